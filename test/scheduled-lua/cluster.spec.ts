import { afterAll, beforeAll, expect, it } from '@jest/globals';
import slotOf from 'cluster-key-slot';
import { Cluster } from 'ioredis';
import { type RedisCluster, startCluster } from '../support/cluster.js';
import { until } from '../support/until.js';
import { bootScripts, countOf, deadLetters, fencesOf, INCR, untilFinished } from './support.js';

let cluster: RedisCluster;
let client: Cluster;

beforeAll(async () => {
  cluster = await startCluster();
  client = new Cluster(cluster.nodes);
});
afterAll(async () => {
  client.disconnect();
  await cluster.stop();
});

const FIVE = { every: 5, maxOccurrences: 5, missed: 'all' } as const;

it.each([
  ['no keyPrefix', ''],
  ['a keyPrefix', 'app:'],
  ['a keyPrefix with a hash tag', '{app}:'],
])('runs on keys of any slot, and retires their fences, with %s', async (_, keyPrefix) => {
  const connection = new Cluster(cluster.nodes, { keyPrefix, lazyConnect: true });
  const { schedules, prefix } = await bootScripts(connection, { shards: 2 });
  const keys = ['a', 'b', 'c', '{tag}:d', 'open{', 'close}', '{}empty', 'x{{y}}', '{ü}🕰'];
  for (const key of keys) await schedules.addScript({ id: key, lua: INCR, keys: [key], ...FIVE });
  for (const key of keys) await untilFinished(schedules, key);

  expect(await deadLetters(schedules)).toEqual([]);
  for (const key of keys) expect(await countOf(client, keyPrefix + key)).toBe(5);
  const found = await Promise.all(cluster.servers.map(({ client }) => fencesOf(client, prefix)));
  expect(found.flat()).toHaveLength(keys.length);
  for (const fence of found.flat()) await until(async () => (await client.pttl(fence)) > 0);
});

it('runs on several keys with one hash tag, and on none', async () => {
  const { schedules } = await bootScripts(client);
  const lua = "redis.call('MSET', KEYS[1], 1, KEYS[2], 2)";
  await schedules.addScript({ id: 'pair', lua, keys: ['{pair}:a', '{pair}:b'], delay: 0 });
  await schedules.addScript({ id: 'none', lua: "return redis.call('TIME')", delay: 0 });
  await until(async () => (await schedules.stats()).handlers[0].completed === 2);
  expect(await client.mget('{pair}:a', '{pair}:b')).toEqual(['1', '2']);
});

it.each([
  [['a', 'b'], /"a" and "b" are in different Cluster slots/],
  [['{}{b}'], /empty \{\}/],
])('refuses the keys %j', async (keys, message) => {
  const { schedules } = await bootScripts(client);
  await expect(schedules.addScript({ id: 'a', lua: INCR, keys, delay: 0 })).rejects.toMatchObject({
    code: 'INVALID_SCRIPT',
    message: expect.stringMatching(message),
  });
});

it("counts exactly while its keys' slot and its shard's slot migrate", async () => {
  const { schedules, prefix } = await bootScripts(client);
  const keys = ['{moving}:first', '{moving}:second'];
  // The second key is new at each occurrence, which a half-moved slot would refuse midway.
  const lua = `redis.call('SET', KEYS[2] .. ${INCR}, 1)`;
  await schedules.addScript({ id: 'count', lua, keys, every: 2, missed: 'all' });

  const [keySlot, shardSlot] = [slotOf(keys[0]), slotOf(`{${prefix}:0}`)];
  for (const slot of [keySlot, shardSlot, keySlot, keySlot]) {
    const before = await countOf(client, keys[0]);
    await until(async () => (await countOf(client, keys[0])) > before + 3);
    const source = cluster.ownerOf(slot);
    const refusals = async () => {
      const stats = await source.client.info('commandstats');
      return Number(/cmdstat_evalsha:.*rejected_calls=(\d+)/.exec(stats)?.[1] ?? 0);
    };
    const refusedBefore = await refusals();
    const target = cluster.servers[(cluster.servers.indexOf(source) + 1) % 3];
    const between = () => until(async () => (await refusals()) > refusedBefore);
    await cluster.migrateSlot(slot, target, { between, batchSize: 10 });
  }
  await schedules.pause('count');

  const tally = await until(async () => {
    const [{ running, completed }] = (await schedules.stats()).handlers;
    return running === 0 && completed === (await countOf(client, keys[0])) && completed;
  });
  expect(await client.exists(`${keys[1]}${tally}`)).toBe(1);
  expect(await deadLetters(schedules)).toEqual([]);
});
