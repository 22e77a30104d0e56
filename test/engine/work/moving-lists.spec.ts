import { expect, it } from '@jest/globals';
import { useRedis } from '../../support/redis-server.js';
import { until } from '../../support/until.js';
import { handler, range } from '../support/jobs.js';
import { Store } from '../support/stores.js';

const redis = useRedis();
const store = new Store(redis);

it('keeps each one-off that is added just as its time list moves into a lane', async () => {
  const schedules = await store.worker([handler('work')], { pollInterval: 1 });
  const [index, lane] = ['time_index', 'due::work'].map((key) => `{${store.prefix}:0}:${key}`);
  // Redis's clock cannot be set, so the lists are made to look near.
  const bringNear = () =>
    redis.client.eval(
      "for _, list in ipairs(redis.call('ZRANGE', KEYS[1], 0, -1)) do redis.call('ZADD', KEYS[1], 0, list) end",
      1,
      index,
    );
  const ids = range(200).map(String);
  for (const id of ids) {
    await Promise.all([schedules.add({ id, handler: 'work', at: '2099-01-01' }), bringNear()]);
  }
  await bringNear();
  await until(async () => (await redis.client.zcard(index)) === 0);
  expect(await redis.client.zrange(lane, '0', '-1')).toEqual(ids.sort());

  await Promise.all(ids.map((id) => schedules.trigger(id)));
  await store.journal.reach('completed', 200);
  expect(store.journal.ids().sort()).toEqual(ids);
  expect(await redis.client.zcard(lane)).toBe(0);
});
