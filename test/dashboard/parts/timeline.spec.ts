import { expect, it } from '@jest/globals';
import { SLOTS, timelineRows } from '../../../lib/dashboard/parts/timeline.js';
import type { Schedule, Timing } from '../../../lib/index.js';

const NOW = Date.UTC(2030, 0);
const MINUTE = 60_000;
const at = (minutes: number) => new Date(NOW + minutes * MINUTE);
const schedule = (timing: Timing, nextRunAt: Date | null) =>
  ({ handler: 'h', timing, nextRunAt }) as Schedule;
const oneOff = (minutes: number) => schedule({ at: at(minutes) }, at(minutes));

/** The counts that are not zero, by slot. A slot is a minute. */
function filled(...schedules: Schedule[]) {
  const slots = timelineRows(schedules, NOW, SLOTS * MINUTE)[0]?.slots ?? [];
  return Object.fromEntries([...slots.entries()].filter(([, count]) => count > 0));
}

it('counts one-offs by slot, overdue ones in the first and later ones nowhere', () => {
  expect(filled(...[-5, 0.5, 7, 7, 7.9, SLOTS].map(oneOff))).toEqual({ 0: 2, 7: 3 });
});

it('draws every occurrence of a recurring schedule up to its end', () => {
  const timing = { cron: '*/30 * * * *', endAt: at(60) };
  expect(filled(schedule(timing, at(30)))).toEqual({ 30: 1, 60: 1 });
});

it('keeps to the grid of an interval', () => {
  expect(filled(schedule({ every: '50m', startAt: at(3) }, at(3)))).toEqual({
    3: 1,
    53: 1,
    103: 1,
  });
});

it('counts a very frequent schedule once in each slot', () => {
  expect(Object.values(filled(schedule({ every: 1, startAt: at(0) }, at(0))))).toEqual(
    Array(SLOTS).fill(1),
  );
});

it('draws nothing of a paused schedule, and only the next run of a limited one', () => {
  expect(filled(schedule({ every: '1m' }, null))).toEqual({});
  expect(filled(schedule({ cron: '* * * * *', maxOccurrences: 9 }, at(1)))).toEqual({ 1: 1 });
});
