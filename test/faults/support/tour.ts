import { expect } from '@jest/globals';
import { NonRetryableError, type Page, type ScheduleRun } from '../../../lib/index.js';
import { until } from '../../support/until.js';
import { drained, idsOf, jobs, jobStats, untilMoreTicks } from './checks.js';
import type { BootOptions, Rig } from './rig.js';

async function allPages<T>(fetch: (cursor?: string) => Promise<Page<T>>) {
  const items: T[] = [];
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page: Page<T> = await fetch(cursor);
    items.push(...page.items);
    cursor = page.cursor;
  }
  return items;
}

/** Boots a replica and checks every method of its service, on enough ids to reach every shard. */
export async function tourTheService(rig: Rig, options: BootOptions, scriptKey: string) {
  let failing = true;
  const handle = ({ payload }: ScheduleRun) => {
    if (failing && payload === 'fail') throw new NonRetryableError();
  };
  const replica = await rig.boot({ ...options, handle, every: 200, scripts: true });
  const { schedules, runs } = replica;
  const list = (filter: object) =>
    allPages((cursor) => schedules.list({ ...filter, limit: 7, cursor })).then(idsOf);

  const payload = 'x'.repeat(2000);
  const far = jobs(40, 'far', { group: 'far', payload }).map((job, index) => ({
    ...job,
    delay: `${index + 2}d`,
  }));
  const recurring = jobs(20, 'recurring', { every: '100d' });
  expect((await schedules.addMany(far)).map(({ id }) => id)).toEqual(far.map(({ id }) => id));
  for (const definition of recurring) await schedules.add(definition);
  await schedules.rebuildIndex();

  for (const { id } of far) expect(await schedules.get(id)).toMatchObject({ id, payload });
  expect(await list({ handler: 'job' })).toEqual(idsOf([...far, ...recurring]));
  expect(await list({ group: 'far' })).toEqual(idsOf(far));
  expect(await list({ recurring: true })).toEqual(idsOf([...recurring, { id: 'tick' }]));
  const soonest = (await schedules.upcoming({ limit: 12 })).filter(({ id }) => id !== 'tick');
  expect(soonest.slice(0, 10).map(({ id }) => id)).toEqual(far.slice(0, 10).map(({ id }) => id));

  for (const { id } of recurring) {
    expect(await schedules.pause(id)).toMatchObject({ state: 'paused' });
    expect(await schedules.resume(id)).toMatchObject({ state: 'scheduled' });
    await schedules.trigger(id);
  }
  for (const { id } of far.slice(0, 10)) await schedules.reschedule(id, { delay: 0 });
  await until(async () => (await jobStats(replica)).completed === 30);
  expect(idsOf(runs)).toEqual(idsOf([...recurring, ...far.slice(0, 10)]));
  for (const { id } of recurring) expect(await schedules.history(id)).toHaveLength(1);

  expect(await schedules.delete('far-10')).toBe(true);
  expect(await schedules.deleteGroup('far')).toBe(29);
  expect(await schedules.deleteMany([...idsOf(recurring), 'unknown'])).toBe(20);

  const doomed = jobs(20, 'doomed', { delay: 0, payload: 'fail' });
  await schedules.addMany(doomed);
  expect(await drained(replica)).toMatchObject({ deadLetters: 20, replicas: 1 });
  const letters = await allPages((cursor) => schedules.listDeadLetters({ limit: 7, cursor }));
  expect(idsOf(letters)).toEqual(idsOf(doomed));
  failing = false;
  for (const { id } of letters.slice(0, 10)) await schedules.retryDeadLetter(id);
  for (const { id } of letters.slice(10)) expect(await schedules.deleteDeadLetter(id)).toBe(true);
  expect(await drained(replica)).toMatchObject({ completed: 40, deadLetters: 0 });

  const lua = "return redis.call('INCR', KEYS[1])";
  await schedules.addScript({ id: 'script', lua, keys: [scriptKey], delay: 0 });
  await until(async () => (await schedules.get('script')) === null);
  expect((await schedules.listDeadLetters()).items).toEqual([]);

  await untilMoreTicks(replica);
  expect(await schedules.health()).toEqual({ status: 'up', reasons: [], warnings: [] });
  await schedules.stop();
  expect((await schedules.stats()).replicas).toEqual([]);
  expect(replica.events.error).toEqual([]);
}
