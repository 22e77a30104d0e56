import { expect, it, jest } from '@jest/globals';
import { range } from '../engine/support/jobs.js';
import { passTime, statsOf } from '../engine/support/stores.js';
import { until } from '../support/until.js';
import { type Method, Processes } from './support/processes.js';

jest.setTimeout(120_000);

const processes = new Processes();
const { store } = processes;

const LEAP_DAY = '0 0 29 2 *';
const LEAP_NOON = '0 12 29 2 *';

it('changes nothing for an unchanged declaration, in a rollout or a restart', async () => {
  const code: Method[] = [
    ['daily', 'Interval', '24h'],
    ['paused', 'Interval', '24h'],
    ['twice', 'Interval', 10, { maxOccurrences: 2 }],
  ];
  const [first, second, third] = await processes.load([code, code, code]);
  const schedules = await store.client();
  await first.boot();
  await schedules.pause('Jobs.paused');
  await until(async () => (await schedules.get('Jobs.twice'))?.state === 'finished');
  const before = await schedules.list({ recurring: true });
  await second.boot();
  await first.close();
  await second.kill();
  await third.boot();
  expect(await schedules.list({ recurring: true })).toEqual(before);
  await third.close();
  expect(processes.runs.map(({ id }) => id)).toEqual(['Jobs.twice', 'Jobs.twice']);
});

it('keeps a new definition while an old replica restarts, and reverts it in a rollback', async () => {
  const [v1, v2]: Method[][] = [LEAP_DAY, LEAP_NOON].map((cron) => [['report', 'Cron', cron]]);
  const [old, restarted, rolledOut, again] = await processes.load([v1, v1, v2, v2], {
    pollInterval: 200,
  });
  const schedules = await store.client();
  const cron = async () => (await schedules.get('Jobs.report'))?.timing.cron;
  await old.boot();
  await rolledOut.boot();
  expect(await cron()).toBe(LEAP_NOON);
  await old.close();
  await restarted.boot();
  expect(await cron()).toBe(LEAP_NOON);

  await rolledOut.close();
  await until(async () => (await cron()) === LEAP_DAY);
  await again.boot();
  expect(await cron()).toBe(LEAP_NOON);
  await again.kill();
  await until(async () => (await cron()) === LEAP_DAY);
  await restarted.close();
  expect(processes.runs).toEqual([]);
});

it('stops a renamed method with the last old replica, and leaves added schedules alone', async () => {
  const remind: Method = ['remind', 'ScheduleHandler', 'remind'];
  const [v1, v2]: Method[][] = ['before', 'after'].map((name) => [[name, 'Interval', 30], remind]);
  const replicas = await processes.load([v1, v1, v2]);
  const [oldOne, oldTwo, renamed] = await Promise.all(replicas.map((replica) => replica.boot()));
  const schedules = await store.client();
  const added = await schedules.add({ handler: 'remind', cron: LEAP_DAY });
  await oldOne.close();
  await processes.more('Jobs.before', 2);
  await expect(schedules.delete('Jobs.before')).rejects.toMatchObject({
    code: 'SCHEDULE_DECLARED',
  });
  await oldTwo.close();

  const runs = processes.of('Jobs.before');
  await processes.more('Jobs.after', 5);
  expect(processes.of('Jobs.before')).toEqual(runs);
  expect(runs.map(({ pid }) => pid)).not.toContain(renamed.pid);
  expect(await schedules.get('Jobs.before')).toMatchObject({ state: 'orphaned' });
  expect(await schedules.delete('Jobs.before')).toBe(true);
  await processes.more('Jobs.after', 2);
  expect(await schedules.get('Jobs.before')).toBeNull();
  expect(await schedules.get(added.id)).toEqual(added);
  await renamed.close();
});

it('gives the work of a new handler only to the one replica of four that has it', async () => {
  const v1: Method[] = [['known', 'ScheduleHandler', 'known']];
  const v2: Method[] = [...v1, ['fresh', 'ScheduleHandler', 'fresh']];
  const [newer, ...older] = await processes.load([v2, v1, v1, v1]);
  await Promise.all(older.map((replica) => replica.boot()));
  const schedules = await store.client();
  const addFresh = () => schedules.addMany(range(50).map(() => ({ handler: 'fresh', delay: 0 })));
  await addFresh();
  await schedules.add({ id: 'known', handler: 'known', delay: 10 });
  await until(() => processes.of('known').length);
  expect(await statsOf(schedules, 'fresh')).toMatchObject({ due: 50, replicas: 0 });

  await newer.boot();
  await addFresh();
  await until(async () => (await statsOf(schedules, 'fresh'))?.completed === 100);
  await Promise.all([newer, ...older].map((replica) => replica.close()));
  const fresh = processes.runs.filter(({ id }) => id !== 'known');
  expect(fresh.map(({ pid, attempt }) => [pid, attempt])).toEqual(
    range(100).map(() => [newer.pid, 1]),
  );
});

it('makes up what an orphan missed, and nothing for one that was disabled', async () => {
  const series = (name: string, disabled = false): Method => [
    name,
    'Interval',
    20,
    { name, missed: 'all', disabled },
  ];
  const v1 = [series('orphan'), series('disabled')];
  const [first, between, last] = await processes.load([v1, [series('disabled', true)], v1]);
  await first.boot();
  await processes.more('disabled', 2);
  await between.boot();
  await first.close();
  await passTime(Date.now() + 150);
  await between.close();
  const enabledAt = Date.now();
  await last.boot();
  await until(() => ['orphan', 'disabled'].every((id) => processes.of(id).at(-1)!.at > enabledAt));
  await last.close();

  const orphan = processes.of('orphan').map(({ at }) => at);
  expect(orphan).toEqual(orphan.map((_, index) => orphan[0] + 20 * index));
  const resumed = processes.of('disabled').filter(({ pid }) => pid === last.pid);
  expect(resumed[0].at).toBeGreaterThanOrEqual(enabledAt);
  expect(processes.runs.map(({ pid }) => pid)).not.toContain(between.pid);
});

it('runs an occurrence that was due, and one that was running, when the definition changed', async () => {
  const v1: Method[] = [
    ['due', 'Interval', 20, { initialDelay: 3_600_000 }],
    ['running', 'Interval', 20, { hold: true }],
  ];
  const v2 = ['due', 'running'].map((name): Method => [name, 'Cron', LEAP_DAY]);
  const [old, newer] = await processes.load([v1, v2], { shutdownTimeout: 0 });
  const schedules = await store.client();
  await old.boot();
  await until(() => processes.of('Jobs.running').length);
  await passTime(Date.now() + 20);
  await newer.boot();
  await until(() => processes.of('Jobs.due').length);
  await old.close();
  await until(async () => (await statsOf(schedules, 'Jobs.running'))?.completed);

  const leapDay = { state: 'scheduled', timing: { cron: LEAP_DAY } };
  await until(async () => (await statsOf(schedules, 'Jobs.due'))?.completed);
  expect((await schedules.list()).items).toMatchObject([leapDay, leapDay]);
  await newer.close();
  expect(processes.of('Jobs.due')).toMatchObject([{ pid: newer.pid }]);
  const [{ at }, ...repeats] = processes.of('Jobs.running');
  expect(repeats).toMatchObject([{ at, attempt: 1, pid: newer.pid }]);
});

it('runs each instant of @ScheduledAt once, across a change and a rollback', async () => {
  const instants = [Date.now() - 2000, Date.now() - 1000];
  const [v1, v2]: Method[][] = instants.map((at) => [['announce', 'ScheduledAt', at]]);
  const schedules = await store.client();
  for (const replica of await processes.load([v1, v2, v1])) {
    await replica.boot();
    await until(async () => (await schedules.get('Jobs.announce'))?.state === 'finished');
    await replica.close();
  }
  expect(processes.runs.map(({ at }) => at)).toEqual(instants);
});
