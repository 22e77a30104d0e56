import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, it } from '@jest/globals';
import { Cron, NonRetryableError } from '../../../lib/index.js';
import { logged } from '../../support/app.js';
import { DAY, Fleet, HOUR, MINUTE, SECOND, SLOW_PULSE, START } from '../support/fleet.js';
import { fail, handler, job, range, type Work } from '../support/jobs.js';
import { statsOf } from '../support/stores.js';

const ID = { id: 'id', handler: 'work' };
const advice = () => logged('warn').filter((line) => line.includes('update'));

async function withWorker(work?: Work, options = {}) {
  const fleet = new Fleet(options);
  return { fleet, ...(await fleet.boot([handler('work', work)])) };
}

async function withoutWorker(options = {}) {
  const fleet = new Fleet(options);
  return { fleet, ...(await fleet.boot([], { worker: false })) };
}

describe('an overdue schedule', () => {
  const monthly = { ...ID, cron: '0 0 2 * *', missed: 'all', payload: 'old' } as const;

  it.each([
    ['a new payload', (s) => s.add({ ...monthly, payload: 'new' }), 91],
    ['another zone', (s) => s.reschedule('id', { cron: monthly.cron, timeZone: '-12:00' }), 91.5],
    ['an interval', (s) => s.reschedule('id', { every: '20d' }), 90],
    ['an edited timing', (s) => s.add({ ...monthly, cron: '0 0 3 * *', ifExists: 'update' }), 92],
    [
      'several changes in a row',
      async (s) => {
        await s.add({ ...monthly, payload: 1 });
        await s.reschedule('id', { every: '1d' });
        await s.update('id', { payload: 2 });
        await s.add({ ...monthly, payload: 3 });
      },
      91,
    ],
  ])('runs each month that it owes after %s', async (_, change, next) => {
    const { fleet, schedules } = await withoutWorker({ lease: '3d', pollInterval: '1d' });
    await schedules.add(monthly);
    await fleet.advanceTo('70d');
    await change(schedules);
    await fleet.boot([handler('work')]);
    await fleet.advanceTo('93d');
    expect(fleet.planned(DAY)).toEqual([1, 32, 60, next]);
    expect(fleet.journal.skips()).toEqual([]);
  });

  it.each([
    [{ missed: 'once' }, [3], 2],
    [{ missed: 'skip' }, [], 3],
    [{ missed: 'all', maxLateness: '2h' }, [2, 3], 1],
  ] as const)('is made up after a replacement as %j allows', async (policy, hours, skipped) => {
    const { fleet, schedules } = await withoutWorker();
    await schedules.add({ ...ID, cron: '0 * * * *', ...policy });
    await fleet.advanceTo('3h 30m');
    await schedules.add({ ...ID, cron: '0 12 * * *', ...policy });
    await fleet.boot([handler('work')]);
    expect(fleet.planned(HOUR)).toEqual(hours);
    expect(await statsOf(schedules, 'work')).toMatchObject({ skipped });
    expect(fleet.journal.of('skipped').reduce((sum, { count }) => sum + count, 0)).toBe(skipped);
  });

  it("is made up by its handler's policy, which the replacing replica does not have", async () => {
    const { fleet, schedules } = await withoutWorker();
    await schedules.add({ ...ID, every: '1h' });
    await fleet.advanceTo('3h 30m');
    await schedules.add({ ...ID, every: '1d' });
    await fleet.boot([handler('work', undefined, { missed: 'all' })]);
    expect(fleet.planned(HOUR)).toEqual([1, 2, 3]);
  });

  it('starts its count afresh, beside what it owes and no more than it owes', async () => {
    const { fleet, schedules } = await withoutWorker(SLOW_PULSE);
    const definition = { ...ID, every: '1h', maxOccurrences: 2, missed: 'all' } as const;
    await schedules.add(definition);
    await fleet.advanceTo('5h 30m');
    await schedules.add({ ...definition, payload: 'new' });
    await fleet.boot([handler('work')]);
    await fleet.advanceTo('12h');
    expect(fleet.planned(HOUR)).toEqual([1, 2, 6.5, 7.5]);
    expect(await schedules.get('id')).toBeNull();
  });

  it('counts every occurrence that a one-off in its place drops', async () => {
    const { fleet, schedules } = await withoutWorker();
    await schedules.add({ ...ID, every: '1h', missed: 'all' });
    await fleet.advanceTo('3h 30m');
    await schedules.add({ ...ID, delay: '1h' });
    expect(fleet.journal.skips()).toEqual([['replaced', 3]]);
    expect(await statsOf(schedules, 'work')).toMatchObject({ skipped: 3 });
  });

  it('counts what it owed when a one-off replaces it after the clock was set back', async () => {
    const { fleet, schedules } = await withoutWorker();
    await schedules.add({ ...ID, every: '1h', missed: 'all' });
    await fleet.advanceTo('3h 30m');
    await schedules.reschedule('id', { every: '1d' });
    fleet.clock.startAt(START - 3 * HOUR);
    await schedules.add({ ...ID, delay: '1h' });
    expect(fleet.journal.skips()).toEqual([['replaced', 3]]);
    expect(await statsOf(schedules, 'work')).toMatchObject({ skipped: 3 });
  });

  it('counts nothing that the present timing has ahead, after the clock was set back', async () => {
    const { fleet, schedules } = await withoutWorker();
    await schedules.add({ ...ID, every: '1h', missed: 'all' });
    await fleet.advanceTo('3h 30m');
    await schedules.reschedule('id', { every: '1d' });
    fleet.clock.startAt(START - 3 * HOUR);
    await schedules.reschedule('id', { every: '1m' });
    await schedules.add({ ...ID, delay: '1h' });
    expect(fleet.journal.skips()).toEqual([['replaced', 3]]);
  });

  it.each([
    ['as it was', '0 * * * *'],
    ['with another timing', '30 * * * *'],
  ])('counts what passed while it was disabled, when it is declared %s', async (_, cron) => {
    const fleet = new Fleet(SLOW_PULSE);
    const declare = (expression: string, disabled = false) =>
      fleet.boot([job(Cron(expression, { name: 'bill', missed: 'all', disabled }))]);
    await (await declare('0 * * * *')).stop();
    await fleet.advanceTo('2h 10m');
    await declare('0 * * * *', true);
    await fleet.advanceTo('5h 10m');
    const { schedules } = await declare(cron);
    expect(fleet.journal.runs()).toEqual([]);
    expect(fleet.journal.skips()).toEqual([['paused', 5]]);
    expect(await statsOf(schedules, 'bill')).toMatchObject({ skipped: 5 });
  });

  it('runs what was queued behind a run when it is replaced, after that run', async () => {
    const work = ({ payload }) => payload === 'old' && fleet.sleep('35s');
    const { fleet, schedules } = await withWorker(work);
    const policy = { overlap: 'queue', missed: 'all' } as const;
    await schedules.add({ ...ID, every: '10s', payload: 'old', ...policy });
    await fleet.advanceTo('35s');
    await schedules.add({ ...ID, every: '1m', payload: 'new', ...policy });
    await fleet.advanceTo('100s');
    expect(fleet.planned(SECOND)).toEqual([10, 20, 30, 95]);
    expect(fleet.starts(SECOND)).toEqual([10, 45, 45, 95]);
  });

  it.each([
    ['waits', 0],
    ['has run', '1s'],
  ])(
    'keeps the grid of an interval that exceptions had ended while what it owes %s',
    async (_, wait) => {
      const { fleet, schedules } = await withWorker();
      await schedules.add({ ...ID, every: '1m', keepFinished: '1h' });
      await schedules.pauseHandler('work');
      await fleet.advance('70s');
      await schedules.reschedule('id', { every: '20s', endAt: START + 2 * MINUTE });
      await schedules.update('id', { except: [{ from: START + 80 * SECOND, to: START + HOUR }] });
      await fleet.advance('5s');
      if (wait) await schedules.resumeHandler('work').then(() => fleet.advance(wait));
      await schedules.update('id', { except: null });
      await schedules.resumeHandler('work');
      await fleet.advanceTo('3m');
      expect(fleet.planned(SECOND)).toEqual([60, 90, 110]);
    },
  );

  it('makes up nothing of an earlier timing when it is resumed, whatever the jitter', async () => {
    const { fleet, schedules } = await withWorker();
    await schedules.add({ ...ID, every: '1m' });
    await schedules.pause('id');
    await fleet.advance('3m');
    await schedules.reschedule('id', { every: '1h', jitter: '30m' });
    await schedules.resume('id');
    await fleet.advance('1m');
    expect(fleet.journal.runs()).toEqual([]);
    expect(await statsOf(schedules, 'work')).toMatchObject({ skipped: 3 });
  });

  it('does not repeat the occurrence that ran at the instant of a replacement', async () => {
    const work = ({ payload }) => schedules.add({ ...ID, cron: '* * * * *', payload: payload + 1 });
    const { fleet, schedules } = await withWorker(work);
    await schedules.add({ ...ID, cron: '* * * * *', payload: 0 });
    await fleet.advanceTo('3m');
    expect(fleet.planned(MINUTE)).toEqual([1, 2, 3]);
  });

  describe.each([
    ['runs', '1s'],
    ['has just run', 0],
  ])('whose first occurrence %s', (_, duration) => {
    it.each([
      [{ rrule: 'FREQ=MINUTELY' }, { payload: 'new' }],
      [{ rrule: 'FREQ=MINUTELY' }, { rrule: 'FREQ=MINUTELY;COUNT=9', ifExists: 'update' }],
      [{ every: '1m', startAt: START - HOUR }, { payload: 'new' }],
      [{ cron: '* * * * *', startAt: START }, { payload: 'new' }],
    ] as const)('does not repeat that of %j after %j at that instant', async (timing, change) => {
      const { fleet, schedules } = await withWorker(() => duration && fleet.sleep(duration));
      await schedules.add({ ...ID, ...timing });
      await fleet.advance(0);
      expect(fleet.planned(MINUTE)).toEqual([0]);
      await schedules.add({ ...ID, ...timing, ...change });
      await fleet.advanceTo('90s');
      expect(fleet.planned(MINUTE)).toEqual([0, 1]);
    });
  });

  it('begins a rule at once in the place of a timing that has had no occurrence', async () => {
    const { fleet, schedules } = await withWorker();
    await schedules.add({ ...ID, cron: '* * * * *' });
    await schedules.reschedule('id', { rrule: 'FREQ=DAILY' });
    await fleet.advance('1s');
    expect(fleet.planned(MINUTE)).toEqual([0]);
  });
});

describe('a payload that changes', () => {
  it.each([
    ['update', 3, 0],
    ['replace', 5, 1],
  ] as const)('after two of three runs, by %s, makes %i runs', async (ifExists, runs, warnings) => {
    const { fleet, schedules } = await withWorker();
    const definition = { ...ID, cron: '* * * * *', maxOccurrences: 3 };
    await schedules.add(definition);
    await fleet.advanceTo('150s');
    const { remaining } = await schedules.add({ ...definition, payload: 'new', ifExists });
    await fleet.advanceTo('10m');
    expect(remaining).toBe(runs - 2);
    expect(fleet.journal.runs()).toHaveLength(runs);
    expect(advice()).toHaveLength(warnings);
  });

  it.each([
    ['update', [1, 2, 3, 4, 5], 0],
    ['replace', [], 1],
  ] as const)('twice in each interval, by %s, runs at %j', async (ifExists, seconds, warnings) => {
    const { fleet, schedules } = await withWorker();
    for (const payload of range(10)) {
      await schedules.add({ ...ID, every: '1s', payload, ifExists });
      await fleet.advance(500);
    }
    expect(fleet.starts(SECOND)).toEqual(seconds);
    expect(advice()).toHaveLength(warnings);
  });

  it('draws no advice where neither a count nor a grid is lost', async () => {
    const { fleet, schedules } = await withWorker();
    for (const payload of range(3)) {
      await schedules.add({ ...ID, id: 'cron', cron: '* * * * *', payload });
      await schedules.add({ ...ID, id: 'anchored', every: '1m', startAt: START + 1, payload });
      await schedules.add({ ...ID, id: 'retimed', every: `${payload + 1}m` });
      await fleet.advance('90s');
    }
    expect(advice()).toEqual([]);
  });
});

describe('definitions that mean the same', () => {
  const hourly = { every: '1h' };

  it.each([
    [hourly, { every: 3_600_000 }],
    [hourly, { every: 'PT60M', timeZone: 'UTC' }],
    [hourly, { every: '1h', timeZone: 'Etc/UTC' }],
    [{ cron: '0 * * * *' }, { cron: ' 0  0 * * * * ' }],
    [{ cron: '0 * * * *' }, { cron: '@hourly' }],
    [{ cron: '0 * * * MON-FRI' }, { cron: '0 0-23 * * 1,2,3,4,5' }],
    [
      { cron: '30 * * * *', timeZone: 'Asia/Kolkata' },
      { cron: '30 * * * *', timeZone: 'asia/calcutta' },
    ],
    [
      { ...hourly, startAt: '2030-01-01T01:00Z' },
      { ...hourly, startAt: new Date(START + HOUR) },
    ],
    [
      { ...hourly, payload: { a: 1, b: { c: new Date(0), d: 2 } } },
      { ...hourly, payload: { b: { d: 2, c: new Date(0) }, a: 1, e: undefined } },
    ],
    [
      { ...hourly, timeout: '1m', retry: { attempts: 2, initialDelay: '2s' } },
      { ...hourly, retry: { initialDelay: 2000, attempts: 2 }, timeout: 60_000, group: undefined },
    ],
    [hourly, { ...hourly, jitter: 0 }],
  ])('keep count and cadence: %j and %j', async (first, second) => {
    const { fleet, schedules } = await withWorker(undefined, SLOW_PULSE);
    await schedules.add({ ...ID, maxOccurrences: 3, ...first });
    await fleet.advanceTo('90m');
    await schedules.add({ ...ID, maxOccurrences: 3, ...second });
    await fleet.advanceTo('6h');
    expect(fleet.starts(HOUR)).toEqual([1, 2, 3]);
    expect(advice()).toEqual([]);
  });

  it.each([hourly, { cron: '0 * * * *' }])('include what get() returns for %j', async (first) => {
    const { fleet, schedules } = await withWorker(undefined, SLOW_PULSE);
    await schedules.add({ ...ID, ...first, maxOccurrences: 3 });
    await fleet.advanceTo('90m');
    const { timing } = (await schedules.get('id'))!;
    await schedules.add({ ...ID, ...timing, payload: 'new', ifExists: 'update' });
    await fleet.advanceTo('6h');
    expect(fleet.starts(HOUR)).toEqual([1, 2, 3]);
  });
});

describe('an edit', () => {
  const retry = { attempts: 5, initialDelay: '1m', factor: 1 };

  it('leaves the time of a waiting retry, whose attempt obeys the new policy', async () => {
    const { fleet, schedules } = await withWorker(fail);
    await schedules.add({ ...ID, delay: 0, retry });
    await fleet.advanceTo('30s');
    const { nextRunAt } = (await schedules.get('id'))!;
    const edited = await schedules.update('id', { retry: { attempts: 2 }, payload: 'new' });
    expect(edited).toMatchObject({ state: 'retrying', nextRunAt });
    await fleet.advanceTo('10m');
    expect(fleet.starts(1)).toEqual([0, +nextRunAt! - START]);
    expect((await schedules.listDeadLetters()).items).toMatchObject([{ payload: 'new' }]);
  });

  it.each([{ every: '1h' }, { delay: '1h' }])(
    'to the timing %j sees a waiting retry through',
    async (timing) => {
      const { fleet, schedules } = await withWorker(({ payload }) => payload ?? fail());
      await schedules.add({ ...ID, every: '10m', retry });
      await fleet.advanceTo('10m 30s');
      const retryAt = +(await schedules.get('id'))!.nextRunAt! - START;
      await schedules.add({ ...ID, ...timing, retry, payload: 'new', ifExists: 'update' });
      await fleet.advanceTo('80m');
      expect(fleet.starts(MINUTE)).toEqual([10, retryAt / MINUTE, 70.5]);
      expect(fleet.journal.skips()).toEqual([]);
    },
  );

  it('to another timing keeps a pause', async () => {
    const { fleet, schedules } = await withWorker();
    await schedules.add({ ...ID, every: '1m' });
    await schedules.pause('id');
    await schedules.add({ ...ID, every: '2m', ifExists: 'update' });
    await fleet.advanceTo('5m');
    expect(await schedules.resume('id')).toMatchObject({ nextRunAt: new Date(START + 6 * MINUTE) });
    expect(fleet.starts(MINUTE)).toEqual([]);
  });

  it('to another handler hands the cadence and the count over', async () => {
    const { fleet, schedules } = await withWorker();
    await fleet.boot([handler('other')]);
    const definition = { ...ID, every: '1m', maxOccurrences: 3 };
    await schedules.add(definition);
    await fleet.advanceTo('90s');
    await schedules.add({ ...definition, handler: 'other', ifExists: 'update' });
    await fleet.advanceTo('5m');
    expect(fleet.starts(MINUTE)).toEqual([1, 2, 3]);
    expect(fleet.journal.runs().map((run) => run.handler)).toEqual(['work', 'other', 'other']);
  });

  it('of overlap loses nothing that was queued', async () => {
    const { fleet, schedules } = await withWorker(() => fleet.sleep('1h'));
    await schedules.add({
      ...ID,
      every: '10s',
      overlap: 'queue',
      missed: 'all',
      maxOccurrences: 2,
    });
    await fleet.advanceTo('25s');
    await schedules.update('id', { overlap: 'allow' });
    await fleet.advanceTo('3h');
    expect(fleet.planned(SECOND)).toEqual([10, 20]);
  });

  it.each([
    ['update', (s) => s.update('id', { payload: 'new' }), [['old'], ['new']], 0],
    ['reschedule', (s) => s.reschedule('id', { delay: '1d' }), [['old']], 1],
  ])(
    'by %s, from a handler that is then killed, is accounted for',
    async (_, edit, runs, skipped) => {
      const doomed = await withWorker(() => edit(doomed.schedules).then(() => fleet.sleep('1d')));
      const { fleet } = doomed;
      await doomed.schedules.add({ ...ID, delay: 0, payload: 'old', retry });
      await fleet.advance('1s');
      await doomed.crash();
      const { schedules } = await fleet.boot([handler('work')]);
      await fleet.advanceTo('5m');
      expect(fleet.journal.runs().map(({ payload }) => [payload])).toEqual(runs);
      expect(await statsOf(schedules, 'work')).toMatchObject({ skipped, running: 0 });
      expect(logged('warn').filter((line) => line.includes('(replaced)'))).toHaveLength(skipped);
    },
  );
});

describe('remaining', () => {
  it('counts down as occurrences start, and not for triggers or retries', async () => {
    const work = ({ attempt }) => fleet.sleep('1s').then(() => attempt > 1 || fail());
    const { fleet, schedules } = await withWorker(work);
    await schedules.add({ ...ID, every: '1m', maxOccurrences: 2, retry: { attempts: 2 } });
    await schedules.trigger('id');
    const remaining: unknown[] = [];
    for (const time of [500, 30_000, 60_500, 61_500, 62_500, 90_000, 120_500]) {
      await fleet.advanceTo(time);
      remaining.push((await schedules.get('id'))!.remaining);
    }
    expect(remaining).toEqual([2, 2, 1, 1, 1, 1, 0]);
  });

  it('is absent without maxOccurrences', async () => {
    const { schedules } = await withWorker();
    for (const timing of [{ every: '1m' }, { delay: '1m' }]) {
      expect((await schedules.add({ ...ID, ...timing })).remaining).toBeUndefined();
    }
  });
});

describe('maxWait', () => {
  const debounced = { ...ID, delay: '10s', maxWait: '25s' };

  it('runs a stream of adds once in each period, with the latest payload', async () => {
    const { fleet, schedules } = await withWorker();
    for (const second of range(15).map((n) => n * 4)) {
      await fleet.advanceTo(second * SECOND);
      await schedules.add({ ...debounced, payload: second });
    }
    await fleet.advanceTo('2m');
    expect(fleet.starts(SECOND)).toEqual([25, 53, 66]);
    expect(fleet.journal.runs().map(({ payload }) => payload)).toEqual([24, 52, 56]);
    expect(fleet.journal.skips()).toEqual([]);
  });

  it('keeps a run due that waits for a worker past its limit', async () => {
    const { fleet, schedules } = await withoutWorker();
    await schedules.add(debounced);
    await fleet.advanceTo('1m');
    await schedules.add({ ...debounced, payload: 'last' });
    await fleet.boot([handler('work')]);
    expect(fleet.journal.runs()).toMatchObject([{ payload: 'last' }]);
  });

  it('counts afresh after a delete', async () => {
    const { fleet, schedules } = await withoutWorker();
    await schedules.add(debounced);
    await fleet.advanceTo('1m');
    await schedules.delete('id');
    expect((await schedules.add(debounced)).nextRunAt).toEqual(new Date(START + 70 * SECOND));
  });

  it.each([
    { handler: 'work', delay: '1s' },
    { ...ID, at: START + HOUR },
    { ...ID, every: '1s' },
    { ...ID, delay: '1s', ifExists: 'keep' as const },
    { ...ID, delay: '1s', maxWait: 'soon' },
  ])('is refused in %j', async (definition) => {
    const { schedules } = await withoutWorker();
    await expect(schedules.add({ maxWait: '1m', ...definition })).rejects.toThrow('maxWait');
  });
});

describe('keepFinished', () => {
  const kept = { keepFinished: '1h' };

  it.each([
    ['the schedule', kept, {}, {}],
    ['its handler', {}, kept, {}],
    ['the defaults', {}, {}, kept],
  ])('of %s counts from the end of the run', async (_, own, ofHandler, defaults) => {
    const fleet = new Fleet({ defaults });
    const { schedules } = await fleet.boot([handler('work', () => fleet.sleep('10m'), ofHandler)]);
    await schedules.add({ ...ID, delay: 0, ...own });
    await fleet.advanceTo('69m 59s');
    expect(await schedules.get('id')).toMatchObject({ state: 'finished' });
    await fleet.advanceTo('70m 1s');
    expect(await schedules.get('id')).toBeNull();
    expect(await schedules.history('id')).toEqual([]);
    expect(fleet.journal.runs()).toHaveLength(1);
  });

  it('ends on time though no worker is left', async () => {
    const { fleet, schedules, stop } = await withWorker();
    const message = { ...ID, ...kept, delay: 0, ifExists: 'keep' } as const;
    await schedules.add(message);
    await fleet.advance('1s');
    await stop();
    const client = await fleet.boot([], { worker: false });
    await fleet.advanceTo('2h');
    expect(await client.schedules.get('id')).toBeNull();
    expect(await client.schedules.add(message)).toMatchObject({ state: 'scheduled' });
  });

  it('keeps a one-off that became a dead letter, whose retry runs once', async () => {
    let isDown = true;
    const work = () => isDown && Promise.reject(new NonRetryableError());
    const { fleet, schedules } = await withWorker(work);
    const message = { ...ID, ...kept, delay: 0, ifExists: 'keep' } as const;
    await schedules.add(message);
    await fleet.advance('1m');
    expect(await schedules.add(message)).toMatchObject({ state: 'finished' });
    isDown = false;
    await schedules.retryDeadLetter((await schedules.listDeadLetters()).items[0].id);
    await fleet.advance('1m');
    expect(await schedules.add(message)).toMatchObject({ state: 'finished' });
    expect(fleet.journal.of('completed')).toHaveLength(1);
  });

  it('takes the same definition again after its endAt', async () => {
    const { fleet, schedules } = await withWorker();
    const definition = { ...ID, ...kept, every: '1m', endAt: START + 2 * MINUTE };
    await schedules.add(definition);
    await fleet.advanceTo('10m');
    expect(await schedules.add(definition)).toMatchObject({ state: 'finished' });
    expect(fleet.starts(MINUTE)).toEqual([1, 2]);
  });

  it('does not remove what has replaced the finished schedule', async () => {
    const { fleet, schedules } = await withWorker();
    await schedules.add({ ...ID, ...kept, delay: 0 });
    await fleet.advanceTo('30m');
    await schedules.add({ ...ID, delay: '90m' });
    await fleet.advanceTo('3h');
    expect(fleet.starts(HOUR)).toEqual([0, 2]);
    expect(fleet.journal.skips()).toEqual([]);
  });

  it('is neither renewed nor run again by an edit, a pause or a resume', async () => {
    const { fleet, schedules } = await withWorker();
    await schedules.add({ ...ID, ...kept, at: START });
    await fleet.advanceTo('30m');
    await schedules.update('id', { payload: 1 });
    await schedules.add({ ...ID, ...kept, at: START, payload: 2, ifExists: 'update' });
    await schedules.pause('id');
    await schedules.resume('id');
    await fleet.advanceTo('61m');
    expect(await schedules.get('id')).toBeNull();
    expect(fleet.starts(HOUR)).toEqual([0]);
  });
});

describe('a startAt in the past', () => {
  it.each([
    [0, [0, 24]],
    [1, [0, 24]],
    [5000, [0, 24]],
    [5001, [24]],
  ])('by %i ms runs after hours %j', async (age, hours) => {
    const { fleet, schedules } = await withWorker(undefined, SLOW_PULSE);
    await schedules.add({ ...ID, every: '1d', startAt: new Date(START - age) });
    await fleet.advanceTo('25h');
    expect(fleet.starts(HOUR).map(Math.round)).toEqual(hours);
  });

  it('is the first occurrence of every item, however long addMany takes', async () => {
    const { fleet, schedules } = await withoutWorker();
    const item = (n: number) => ({ ...ID, id: `${n}`, every: '1d', startAt: new Date(START) });
    const adding = schedules.addMany(range(2001).map(item));
    await nextTurn();
    fleet.clock.startAt(START + MINUTE);
    expect(new Set((await adding).map(({ nextRunAt }) => +nextRunAt!))).toEqual(new Set([START]));
  });

  it.each(['replace', 'update'] as const)(
    'is refused by %s under a used id if no occurrence follows, and removes nothing',
    async (ifExists) => {
      const { schedules } = await withoutWorker();
      await schedules.add({ ...ID, delay: '1h' });
      const timing = { every: '1d', startAt: START - SECOND, endAt: START + HOUR };
      await expect(schedules.add({ ...ID, ...timing, ifExists })).rejects.toThrow('never run');
      expect(await schedules.get('id')).toMatchObject({ nextRunAt: new Date(START + HOUR) });
    },
  );

  it('is no second first occurrence when the id is in use', async () => {
    const { fleet, schedules } = await withWorker();
    for (const payload of range(3)) {
      await schedules.add({ ...ID, every: '1d', startAt: START, payload });
      await fleet.advance('1s');
    }
    expect(fleet.starts(SECOND)).toEqual([0]);
  });
});

it('gives each item of a long addMany its own values', async () => {
  const { schedules } = await withoutWorker();
  const items = range(10_002).map((n) => ({
    ...ID,
    id: `${n}`,
    priority: (n >> 2) % 2,
    ...(n % 7 < 2 ? { every: (1 + (n % 3)) * HOUR } : { at: START + (n >> 1) * SECOND }),
  }));
  const added = await schedules.addMany(items);
  for (const n of [...range(50), 10_001]) expect(added[n]).toEqual(await schedules.get(`${n}`));
});

it('takes a payload with dates for the same, whatever the order of its keys', async () => {
  const { fleet, schedules } = await withoutWorker();
  const [from, to] = [new Date(5), new Date(6)];
  await schedules.add({ ...ID, every: '1h', payload: { from, to } });
  await fleet.advance('10m');
  const nextAfter = async (payload) =>
    +(await schedules.add({ ...ID, every: '1h', payload })).nextRunAt!;
  expect(await nextAfter({ to, from })).toBe(START + HOUR);
  expect(await nextAfter({ to: from, from: to })).toBe(START + 70 * MINUTE);
});
