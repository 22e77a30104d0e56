import { setImmediate as nextTurn } from 'node:timers/promises';
import { afterEach, expect, it, jest } from '@jest/globals';
import { Runner } from '../../../lib/engine/work/runner.js';
import { systemClock } from '../../../lib/source/clock.js';
import { RedisShard } from '../../../lib/source/redis/redis.shard.js';
import { useRedis } from '../../support/redis-server.js';
import { until } from '../../support/until.js';
import { gate, handler, range } from '../support/jobs.js';
import { statsOf, Store } from '../support/stores.js';

const store = new Store(useRedis());

afterEach(() => void jest.restoreAllMocks());

it.each([1, 10, 50])(
  'keeps the order and a concurrency of %i when runs that ended at once begin to wait',
  async (limit) => {
    const ids = range(40 * limit).map((n) => `${n}`.padStart(4, '0'));
    const [slow, at] = [gate(), Date.now()];
    const client = await store.client();
    await client.addMany(ids.map((id) => ({ id, handler: 'work', at })));
    // However busy this machine is, no turn takes long.
    const time = jest.spyOn(systemClock, 'monotonic').mockReturnValue(performance.now());
    const accepted = jest.spyOn(Runner.prototype, 'accept').mock;
    // Redis can answer within one turn, and then no second poll is ever sent.
    const { poll } = RedisShard.prototype;
    const polls = jest.spyOn(RedisShard.prototype, 'poll').mockImplementation(function (
      this: RedisShard,
      request,
    ) {
      return poll.call(this, request).finally(nextTurn);
    }).mock;
    const started: string[] = [];
    let quick = 0;
    const work = ({ scheduleId }) => {
      const asked = polls.calls.reduce((sum, [request]) => sum + request.limit, 0);
      if (asked - started.length === 2 * limit) quick ||= started.length;
      started.push(scheduleId);
      return quick > 0 && slow.wait();
    };
    await store.worker([handler('work', work, { concurrency: limit })]);

    // The claims that found no slot have gone back.
    await until(() => quick > 0 && accepted.calls.length === quick + 2 * limit);
    await until(async () => (await statsOf(client, 'work'))?.running === limit);
    expect(started).toEqual(ids.slice(0, quick + limit));

    time.mockRestore();
    slow.open();
    await store.journal.reach('completed', ids.length);
    expect(started).toEqual(ids);
    expect(await statsOf(client, 'work')).toMatchObject({ completed: ids.length, recovered: 0 });
  },
);
