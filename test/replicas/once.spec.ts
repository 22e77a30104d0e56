import { expect, it, jest } from '@jest/globals';
import fc from 'fast-check';
import { range } from '../engine/support/jobs.js';
import { listIds, passTime, statsOf } from '../engine/support/stores.js';
import { until } from '../support/until.js';
import { type Method, Processes } from './support/processes.js';

jest.setTimeout(120_000);

const processes = new Processes();

/** With `missed: 'all'` a second that a loaded machine sleeps through is late, never absent. */
const TICK: Method = ['tick', 'Cron', '* * * * * *', { name: 'tick', missed: 'all' }];

function expectEachOnce(id: string, period: number) {
  const times = processes.of(id).map(({ at }) => at);
  times.sort((a, b) => a - b);
  expect(times).toEqual(times.map((_, index) => times[0] + index * period));
}

it('runs a cron and the undeleted half of 2,000 one-offs once, in three processes and after a restart', async () => {
  const code: Method[] = [TICK, ['remind', 'ScheduleHandler', 'remind']];
  const all = await processes.load(range(6).map(() => code));
  const [first, restarted] = [all.slice(0, 3), all.slice(3)];
  const schedules = await processes.store.client();
  const start = Date.now() + 500;
  await schedules.addMany(
    range(2000).map((n) => ({ id: `${n}`, handler: 'remind', at: start + n, payload: n })),
  );
  expect(await schedules.deleteMany(range(1000).map((n) => `${2 * n + 1}`))).toBe(1000);

  await Promise.all(first.map((replica) => replica.boot()));
  await until(async () => (await statsOf(schedules, 'remind'))?.completed === 1000);
  await processes.more('tick');
  await Promise.all(first.map((replica) => replica.close()));
  await Promise.all(restarted.map((replica) => replica.boot()));
  await processes.more('tick', 2);
  await Promise.all(restarted.map((replica) => replica.close()));

  const reminders = processes.runs.filter(({ id }) => id !== 'tick').sort((a, b) => a.at - b.at);
  expect(reminders.map(({ id, at, payload }) => [id, at, payload])).toEqual(
    range(1000).map((n) => [`${2 * n}`, start + 2 * n, 2 * n]),
  );
  expectEachOnce('tick', 1000);
  expect(processes.runs.filter(({ at, startedAt }) => startedAt < at)).toEqual([]);
  expect(await listIds(schedules)).toEqual(['tick']);
});

it('runs each planned time once among five replicas, while four of them come and go', async () => {
  const code: Method[] = [
    ['plain', 'Cron', '* * * * * *'],
    ['fast', 'Interval', 25, { name: 'fast', missed: 'all' }],
    TICK,
  ];
  const [stayer, ...others] = await processes.load(range(9).map(() => code));
  const live = others.splice(0, 4);
  await Promise.all([stayer, ...live].map((replica) => replica.boot()));
  await processes.more('tick', 2);

  const pauses = fc.sample(fc.integer({ min: 0, max: 500 }), { seed: 1, numRuns: 8 });
  await Promise.all(
    live.map(async (replica, n) => {
      await passTime(Date.now() + pauses[n]);
      await Promise.all([others[n].boot(), n % 2 ? replica.close() : replica.kill('SIGTERM')]);
      await passTime(Date.now() + pauses[4 + n]);
      await others[n].close();
    }),
  );
  await processes.more('Jobs.plain');
  await stayer.close();

  expectEachOnce('tick', 1000);
  expectEachOnce('fast', 25);
  const plain = processes.of('Jobs.plain').map(({ at }) => at);
  expect(new Set(plain).size).toBe(plain.length);
  const schedules = await processes.store.client();
  const { skipped } = (await statsOf(schedules, 'Jobs.plain'))!;
  const next = +(await schedules.get('Jobs.plain'))!.nextRunAt!;
  expect(plain.length + skipped).toBeGreaterThanOrEqual((next - Math.min(...plain)) / 1000);
  expect(await schedules.stats()).toMatchObject({ replicas: [] });
});
