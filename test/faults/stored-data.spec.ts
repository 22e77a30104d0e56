import { expect } from '@jest/globals';
import type { Redis } from 'ioredis';
import { until } from '../support/until.js';
import {
  commandCounts,
  drained,
  idsOf,
  jobs,
  rejection,
  untilHealth,
  untilMoreTicks,
} from './support/checks.js';
import { BASE, scenario } from './support/rig.js';

const US = '\x1f';
const HOUR = 3_600_000;
const field = (position: number, text: string) => (record: string) =>
  record.split(US).with(position, text).join(US);

const DAMAGE: [string, (record: string) => string | Buffer][] = [
  ['header', () => 'not a record'],
  ['encoding', () => Buffer.from([0xff, 0x1e, 0x1f, 0x00, 0xfe])],
  ['due time', field(2, 'soon')],
  ['progress', field(6, '{"at":')],
  ['grid', field(6, '{"carry":{"owed":[],"missed":0,"then":null,"grid":"soon"}}')],
  ['spec', field(7, '{"zone":"Europe/Ber')],
  ['payload', field(8, '={"cut":')],
  ['end', (record) => record.slice(0, record.lastIndexOf(US))],
];

async function damage(client: Redis, id: string, change: (record: string) => string | Buffer) {
  await client.hset(`${BASE}data`, id, change((await client.hget(`${BASE}data`, id))!));
}

/** Moves far one-offs, which share a time list, to an hour that has passed. */
async function ageList(client: Redis, ids: string[]) {
  const [name] = await client.zrange(`${BASE}time_index`, 0, '0');
  const hour = Math.floor(Date.now() / HOUR) - 1;
  for (const [i, id] of ids.entries()) await damage(client, id, field(2, `${hour * HOUR + i}`));
  await client.rename(BASE + name, `${BASE}time:${hour}:0`);
  await client.zrem(`${BASE}time_index`, name);
  await client.zadd(`${BASE}time_index`, hour, `time:${hour}:0`);
}

for (const place of ['lane', 'time list']) {
  for (const [part, change] of DAMAGE) {
    scenario(
      `of 100 due in a ${place}, 99 run and one with a bad ${part} is reported`,
      async (rig) => {
        const redis = await rig.redis();
        const producer = await rig.boot({ connection: redis.url, worker: false });
        const at = Date.now() + (place === 'lane' ? -1000 : 48 * HOUR);
        const all = jobs(100, 'job', { at, payload: { n: 1 }, retry: { attempts: 1 } });
        await producer.schedules.addMany(all);
        if (place !== 'lane') await ageList(redis.client, idsOf(all));
        await damage(redis.client, 'job-0', change);

        const { schedules, runs, events } = await rig.boot({ connection: redis.url });

        await until(() => events.completed.length >= 99);
        await until(() => events.error.length + events.dead.length > 0);
        expect(idsOf(runs)).toEqual(idsOf(all.slice(1)));
        expect((await schedules.listDeadLetters()).items).toMatchObject([{ scheduleId: 'job-0' }]);
        expect((await schedules.list()).items).toEqual([]);
        expect(rig.log.join('\n')).toContain('job-0');
        expect((await schedules.stats()).handlers.filter((stats) => stats.schedules > 0)).toEqual(
          [],
        );
      },
    );
  }
}

scenario(
  'a damaged record that is not due hides no other, and can be replaced or deleted',
  async (rig) => {
    const redis = await rig.redis();
    const replica = await rig.boot({ connection: redis.url });
    const { schedules } = replica;
    await schedules.addMany(jobs(3, 'far', { delay: '30d', group: 'g' }));
    for (const id of ['far-0', 'far-1']) await damage(redis.client, id, () => 'not a record');

    expect((await rejection(schedules.get('far-0'))).code).toBe('UNREADABLE_RECORD');
    expect(idsOf((await schedules.list()).items)).toEqual(['far-2']);
    expect(idsOf((await schedules.list({ group: 'g' })).items)).toEqual(['far-2']);
    expect(idsOf(await schedules.upcoming())).toEqual(['far-2']);

    expect(await schedules.delete('far-0')).toBe(true);
    await schedules.add({ id: 'far-1', handler: 'job', delay: 0 });
    await until(() => replica.events.completed.length > 0);
    expect(idsOf((await schedules.list()).items)).toEqual(['far-2']);
  },
);

scenario('a large payload that is damaged or gone never reaches the handler', async (rig) => {
  const redis = await rig.redis();
  const producer = await rig.boot({ connection: redis.url, worker: false });
  await producer.schedules.addMany(jobs(3, 'job', { delay: 0, payload: 'x'.repeat(5000) }));
  await redis.client.hset(`${BASE}payload`, 'job-0', '"other"');
  await redis.client.hdel(`${BASE}payload`, 'job-1');

  const replica = await rig.boot({ connection: redis.url });

  expect(await drained(replica)).toMatchObject({ completed: 1, deadLetters: 2 });
  expect(idsOf(replica.runs)).toEqual(['job-2']);
});

scenario('a declared schedule whose record is damaged is written again', async (rig) => {
  const redis = await rig.redis();
  const replica = await rig.boot({ connection: redis.url, every: 100 });
  await untilMoreTicks(replica);

  await redis.client.hset(`${BASE}data`, 'tick', 'not a record');

  await until(() => replica.events.error.some(({ error }) => /cannot be read/.test(error.message)));
  await untilMoreTicks(replica, 3);
});

scenario(
  'a newer format fails the boot, and stops a replica that is already running',
  async (rig) => {
    const redis = await rig.redis();
    const running = await rig.boot({ connection: redis.url, every: 100 });
    await redis.client.hset(`${BASE}meta`, 'format', 3);
    const before = await redis.client.hgetall(`${BASE}data`);
    const refusal = {
      code: 'UNSUPPORTED_FORMAT',
      message: expect.stringMatching(/format 3.*Upgrade/),
    };

    for (const requireConnection of [true, false]) {
      const boot = rig.boot({ connection: redis.url, requireConnection });
      // Without the requirement, a boot that has stopped waiting leaves the refusal to later calls.
      expect(await rejection(boot.then(({ schedules }) => schedules.list()))).toMatchObject(
        refusal,
      );
    }
    expect(await rejection(running.schedules.addMany(jobs(1)))).toMatchObject(refusal);
    expect((await untilHealth(running, 'down')).reasons.join()).toContain('format 3');
    expect(await redis.client.hgetall(`${BASE}data`)).toEqual(before);
  },
);

scenario('another number of shards fails the boot, and writes nothing', async (rig) => {
  const redis = await rig.redis();
  await rig.boot({ connection: redis.url, shards: 2, worker: false });
  const keys = (await redis.client.keys('*')).sort();

  for (const shards of [1, 3]) {
    expect(await rejection(rig.boot({ connection: redis.url, shards }))).toMatchObject({
      code: 'SHARD_MISMATCH',
      message: expect.stringContaining('shards: 2'),
    });
  }
  expect((await redis.client.keys('*')).sort()).toEqual(keys);
});

scenario(
  'tokens keep all 16 digits, and grow even when the last one is ahead of the clock',
  async (rig) => {
    const redis = await rig.redis();
    const replica = await rig.boot({ connection: redis.url });
    const ahead = (Date.now() + HOUR) * 1000 + 123;
    await redis.client.hset(`${BASE}meta`, 'token', ahead);

    await replica.schedules.add({ id: 'often', handler: 'job', every: 10, maxOccurrences: 5 });
    await drained(replica);

    const tokens = [ahead, ...replica.runs.map(({ token }) => token)];
    const steps = tokens.slice(1).map((token, index) => token - tokens[index]);
    expect(steps).toHaveLength(5);
    expect(steps.filter((step) => step < 1 || step > 20)).toEqual([]);
  },
);

scenario('nothing scans the keyspace, blocks, or expires but receipts', async (rig) => {
  const redis = await rig.redis();
  const replica = await rig.boot({ connection: redis.url, every: 50 });
  const { schedules } = replica;
  await schedules.addMany([...jobs(5), ...jobs(5, 'far', { delay: '30d', group: 'g' })]);
  await untilMoreTicks(replica);
  await Promise.all([schedules.list(), schedules.upcoming(), schedules.health()]);
  await schedules.rebuildIndex();
  await schedules.delete('far-0');

  const commands = Object.keys(await commandCounts(redis.client));
  expect(commands).toContain('evalsha');
  expect(commands.filter((name) => /^(keys|scan|b[lrz]\w+|wait|xread\w*)$/.test(name))).toEqual([]);
  const lasting = (await redis.client.keys('*')).filter((key) => !key.includes(':receipt:'));
  const lives = await Promise.all(lasting.map((key) => redis.client.pttl(key)));
  expect(lasting.filter((_, index) => lives[index] >= 0)).toEqual([]);
});

scenario('an idle poll takes no more commands with 20,000 schedules stored', async (rig) => {
  const redis = await rig.redis();
  const { schedules } = await rig.boot({ connection: redis.url, pollInterval: 5 });
  const commandsPerPoll = async () => {
    await redis.client.config('RESETSTAT');
    const { info: _, ...counts } = await until(async () => {
      const sofar = await commandCounts(redis.client);
      return sofar.evalsha >= 100 && sofar;
    });
    return Object.values(counts).reduce((sum, calls) => sum + calls) / counts.evalsha;
  };
  const spread = (count: number) =>
    jobs(count).map((job, index) => ({ ...job, delay: HOUR / 6 + index * 60_000 }));
  await schedules.addMany([...spread(200), ...jobs(1, 'near', { delay: '4m' })]);
  const few = await commandsPerPoll();

  await schedules.addMany([...spread(19_000), ...jobs(1000, 'near', { delay: '4m' })]);

  // Once a second a poll also looks for dead replicas, which makes the average vary.
  expect(await commandsPerPoll()).toBeLessThan(few + 2);
});
