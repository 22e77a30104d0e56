import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { until } from '../support/until.js';
import { commandCounts, jobStats, PATIENT } from './support/checks.js';
import { redisWithClock } from './support/overload.js';
import { scenario } from './support/rig.js';
import { startSlowLink } from './support/slow-link.js';

const ID = { id: 'id', handler: 'job' };
const HOUR = 3_600_000;

for (const ifExists of ['replace', 'update'] as const) {
  scenario(`a backlog that is being worked off outlasts ifExists: '${ifExists}'`, async (rig) => {
    const { connection, shift, port } = await redisWithClock(rig);
    const link = await rig.own(startSlowLink(port, { roundTripMs: 20 }));
    const far = await rig.boot({ connection: connection(link.url), worker: false });
    await far.schedules.add({ ...ID, every: HOUR, missed: 'all' });
    await shift(300.5 * 3600);
    const worker = await rig.boot({ connection: connection(), handle: () => sleep(2) });
    await until(() => worker.runs.length > 0, PATIENT);
    await far.schedules.add({ ...ID, every: '1000d', missed: 'all', ifExists });
    await until(async () => {
      const { due, running } = await jobStats(worker);
      return due + running === 0;
    }, PATIENT);
    expect(await jobStats(worker)).toMatchObject({ completed: 300, skipped: 0 });
    expect(new Set(worker.runs.map((run) => run.occurrenceId)).size).toBe(300);
  });

  scenario(`a schedule that never rests takes ifExists: '${ifExists}'`, async (rig) => {
    const redis = await rig.redis();
    const link = await rig.own(startSlowLink(redis.port, { roundTripMs: 20 }));
    const worker = await rig.boot({ connection: redis.url });
    const { schedules } = await rig.boot({ connection: link.url, worker: false });
    await schedules.add({ ...ID, every: 1 });
    await until(() => worker.runs.length > 0, PATIENT);
    await schedules.add({ ...ID, every: HOUR, ifExists });
    expect(await schedules.get('id')).toMatchObject({ timing: { every: HOUR } });
  });

  scenario(`ifExists: '${ifExists}' repeats nothing that ran during the call`, async (rig) => {
    const redis = await rig.redis();
    const link = await rig.own(startSlowLink(redis.port, { roundTripMs: 60 }));
    const worker = await rig.boot({ connection: redis.url });
    const { schedules } = await rig.boot({ connection: link.url, worker: false });
    const grid = { ...ID, startAt: Date.now(), missed: 'all', overlap: 'queue' } as const;
    await schedules.add({ ...grid, every: 10 });
    await until(() => worker.runs.length > 0, PATIENT);
    await schedules.add({ ...grid, every: 20, payload: 'new', ifExists });
    await until(() => worker.runs.filter(({ payload }) => payload).length > 10, PATIENT);
    const times = worker.runs.map(({ scheduledAt }) => scheduledAt.getTime());
    expect(times).toEqual([...new Set(times)]);
  });
}

scenario('adds and deletes of one id share calls after a call that had to read', async (rig) => {
  const redis = await rig.redis();
  const { schedules } = await rig.boot({ connection: redis.url, worker: false });
  await schedules.add({ ...ID, delay: '1h' });
  const before = (await commandCounts(redis.client)).evalsha;
  const calls: Promise<unknown>[] = [schedules.update('id', { payload: 'edited' })];
  for (let n = 0; n < 100; n++) {
    calls.push(schedules.delete('id'), schedules.add({ ...ID, delay: '1h', payload: n }));
  }
  expect((await Promise.all(calls)).filter((result) => result === true)).toHaveLength(100);
  expect(await schedules.get('id')).toMatchObject({ payload: 99 });
  expect((await commandCounts(redis.client)).evalsha - before).toBeLessThan(20);
});
