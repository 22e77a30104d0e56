import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, expect, it, jest } from '@jest/globals';
import { RedisShard } from '../../../lib/source/redis/redis.shard.js';
import { useRedis } from '../../support/redis-server.js';
import { until } from '../../support/until.js';
import { fail, handler } from '../support/jobs.js';
import { Store } from '../support/stores.js';

const store = new Store(useRedis());

afterEach(() => void jest.restoreAllMocks());

it.each([
  ['allow', 'completes', () => {}],
  ['allow', 'fails', fail],
  ['cancel', 'completes', () => {}],
] as const)(
  'under overlap %s, goes on after a run that %s though a failover lost its next occurrence',
  async (overlap, _, work) => {
    const { poll } = RedisShard.prototype;
    jest.spyOn(RedisShard.prototype, 'poll').mockImplementation(function (this: any, request) {
      const settlements = request.settlements.filter(({ move }) => move !== 'advance');
      return poll.call(this, { ...request, settlements });
    });
    const schedules = await store.worker([handler('work', work)]);
    const policy = { overlap, missed: 'all', retry: { attempts: 1 } } as const;
    await schedules.add({ id: 'id', handler: 'work', every: 50, ...policy });
    await store.journal.reach('started', 3);
    const times = store.journal.runs().map(({ scheduledAt }) => scheduledAt.getTime());
    expect(times.slice(0, 3).map((time) => time - times[0])).toEqual([0, 50, 100]);
  },
);

it.each([
  ['allow', 0],
  ['cancel', 0],
  ['cancel', 150],
] as const)('under overlap %s, has no move of %d ms runs refused', async (overlap, ms) => {
  const poll = jest.spyOn(RedisShard.prototype, 'poll');
  const schedules = await store.worker([handler('work', () => ms && sleep(ms))]);
  const policy = { overlap, missed: 'all', maxOccurrences: 4 } as const;
  await schedules.add({ id: 'id', handler: 'work', every: 50, ...policy });
  await until(async () => (await schedules.get('id')) === null);
  expect(store.journal.runs()).toHaveLength(4);
  const replies: any[] = await Promise.all(poll.mock.results.map(({ value }) => value));
  expect(replies.flatMap(({ results }) => [...results.values()])).not.toContain('refused');
});
