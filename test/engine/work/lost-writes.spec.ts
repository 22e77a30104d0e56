import { afterEach, expect, it, jest } from '@jest/globals';
import { RedisShard } from '../../../lib/source/redis/redis.shard.js';
import { useRedis } from '../../support/redis-server.js';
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
