import { expect } from '@jest/globals';
import type { RedisServer } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { drained, gate, idsOf, jobs, jobStats, untilMoreTicks } from './support/checks.js';
import { BASE, scenario } from './support/rig.js';

const LOSSES: [string, (redis: RedisServer) => Promise<unknown>][] = [
  ['FLUSHALL', ({ client }) => client.flushall()],
  ['a restart without persistence', (redis) => redis.restart()],
  ['the eviction of the data key alone', ({ client }) => client.del(`${BASE}data`)],
];

for (const [loss, lose] of LOSSES) {
  scenario(`after ${loss}, declared schedules return and dataLost fires once`, async (rig) => {
    const redis = await rig.redis();
    const options = { connection: redis.url, every: 100, pollInterval: 500 };
    const replicas = [await rig.boot(options), await rig.boot(options)];
    const [first] = replicas;
    await first.schedules.addMany([
      ...jobs(5, 'near', { delay: '1m', group: 'g' }),
      ...jobs(5, 'far', { delay: '30d' }),
      ...jobs(2, 'recurring', { every: '1d' }),
    ]);
    first.schedules.on('dataLost', () => first.schedules.addMany(jobs(1, 'far')));

    await lose(redis);

    await until(() => replicas.every(({ events }) => events.dataLost.length > 0));
    await until(() => replicas.some(({ runs }) => runs.length > 0));
    await drained(first);
    await replicas[1].schedules.stop();
    await untilMoreTicks(first, 3);
    expect(replicas.map(({ events }) => events.dataLost.length)).toEqual([1, 1]);
    expect(idsOf(replicas.flatMap(({ runs }) => runs))).toEqual(['far-0']);
    expect(idsOf((await first.schedules.list()).items)).toEqual(['tick']);
    expect((await first.schedules.list({ group: 'g' })).items).toEqual([]);
    expect(idsOf(await first.schedules.upcoming()).filter((id) => id !== 'tick')).toEqual([]);
  });

  scenario(
    `a run under way during ${loss} ends, and spares a schedule added since`,
    async (rig) => {
      const redis = await rig.redis();
      const { open, opened } = gate();
      const replica = await rig.boot({ connection: redis.url, handle: () => opened });
      await replica.schedules.addMany(jobs(1));
      await until(() => replica.runs.length > 0);

      await lose(redis);
      const [restored] = await replica.schedules.addMany(jobs(1, 'job', { delay: '1d' }));
      open();

      await replica.schedules.addMany(jobs(1, 'next'));
      await until(() => replica.events.completed.some(({ run }) => run.scheduleId === 'next-0'));
      expect(await replica.schedules.get('job-0')).toEqual(restored);
      expect(await jobStats(replica)).toMatchObject({ schedules: 1, running: 0 });
      expect(replica.runs[1].token).toBeGreaterThan(replica.runs[0].token);
      expect(replica.events.dataLost).toHaveLength(1);
    },
  );
}

scenario('dataLost fires once for each shard, also in a replica that only adds', async (rig) => {
  const redis = await rig.redis();
  const worker = await rig.boot({ connection: redis.url, shards: 3, every: 100 });
  const producer = await rig.boot({ connection: redis.url, shards: 3, worker: false });

  await redis.client.flushall();
  await producer.schedules.addMany(jobs(30));

  await drained(worker);
  await untilMoreTicks(worker);
  expect(idsOf(worker.runs)).toEqual(idsOf(jobs(30)));
  for (const { events } of [worker, producer]) {
    const shards = events.dataLost.map(({ reason }) => /shard (\d)/.exec(reason)?.[1]);
    expect(shards.sort()).toEqual(['0', '1', '2']);
  }
});

scenario(
  'a restart from an older snapshot repeats what it forgot, and strands nothing',
  async (rig) => {
    const redis = await rig.redis();
    const { open, opened } = gate();
    const replica = await rig.boot({ connection: redis.url, every: 100, handle: () => opened });
    await replica.schedules.addMany(jobs(15));
    await until(() => replica.runs.length === 10);
    await redis.client.save();
    open();
    await drained(replica);
    const lastToken = Math.max(...replica.runs.map(({ token }) => token));

    await redis.restart();

    await until(() => replica.runs.length === 30);
    await drained(replica);
    await untilMoreTicks(replica);
    const repeats = replica.runs.slice(15);
    expect(idsOf(repeats)).toEqual(idsOf(jobs(15)));
    expect(Math.min(...repeats.map(({ token }) => token))).toBeGreaterThan(lastToken);
  },
);

scenario('a snapshot from before a replica registered or left strands nothing', async (rig) => {
  const redis = await rig.redis();
  const options = { connection: redis.url, lease: 2000 };
  const { open, opened } = gate();
  const old = await rig.boot({ ...options, handle: () => opened });
  await old.schedules.addMany(jobs(3));
  await until(() => old.runs.length === 3);
  await redis.client.save();
  open();
  await drained(old);
  await old.app.close();
  const fresh = await rig.boot({ ...options, every: 100 });

  await redis.restart();

  await until(() => fresh.runs.length === 3);
  expect(await drained(fresh)).toMatchObject({ recovered: 3 });
  await untilMoreTicks(fresh);
});
