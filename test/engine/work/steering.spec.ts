import { describe, expect, it } from '@jest/globals';
import { Interval, SnoozeError } from '../../../lib/index.js';
import { until } from '../../support/until.js';
import { Fleet, MINUTE, SECOND, START } from '../support/fleet.js';
import { fail, gate, handler, job, range, untilAborted } from '../support/jobs.js';
import { gone, onEachStore, statsOf } from '../support/stores.js';

describe('in virtual time', () => {
  it('runs a snoozed occurrence again as the same attempt, and leaves it out of history', async () => {
    const fleet = new Fleet();
    let snoozes = 2;
    const work = () => (snoozes-- > 0 ? Promise.reject(new SnoozeError('20s')) : undefined);
    const { schedules } = await fleet.boot([handler('work', work, { delivery: 'at-most-once' })]);
    await schedules.add({ id: 'a', handler: 'work', every: '1m' });
    await fleet.advance('110s');
    expect(fleet.starts(SECOND)).toEqual([60, 80, 100]);
    const names = fleet.journal
      .runs()
      .map(({ occurrenceId, attempt }) => `${occurrenceId} ${attempt}`);
    expect(new Set(names).size).toBe(1);
    expect(fleet.journal.of('snoozed').map(({ delayMs }) => delayMs)).toEqual([20_000, 20_000]);
    expect(fleet.journal.of('started').map(({ latenessMs }) => latenessMs)).toEqual([0, 0, 0]);
    expect(await schedules.history('a')).toMatchObject([{ outcome: 'completed' }]);
    expect(await statsOf(schedules, 'work')).toMatchObject({ failed: 0, completed: 1 });
  });

  it('frees a cancelled id after one lease if the handler never returns', async () => {
    const fleet = new Fleet({ lease: '30s' });
    const { schedules } = await fleet.boot([handler('work', () => fleet.sleep('1h'))]);
    await schedules.add({ id: 'a', handler: 'work', delay: 0 });
    await fleet.advance('1s');
    await schedules.cancelRuns('a');
    await schedules.add({ id: 'a', handler: 'work', delay: 0 });
    await fleet.advance('1m');
    expect(fleet.starts(SECOND)).toEqual([0, 31]);
  });

  it('waits no longer for a run that has timed out because it is then cancelled', async () => {
    const fleet = new Fleet({ lease: '30s' });
    const { schedules } = await fleet.boot([handler('work', () => fleet.sleep('1h'))]);
    await schedules.add({ id: 'a', handler: 'work', delay: 0, timeout: '1s' });
    await fleet.advance('20s');
    await schedules.cancelRuns('a');
    await schedules.add({ id: 'a', handler: 'work', delay: 0 });
    await fleet.advance('1m');
    expect(fleet.starts(SECOND)).toEqual([0, 31]);
  });

  it('backfills a finished interval on its own grid, though an earlier one ran last', async () => {
    const fleet = new Fleet();
    const work = () => fleet.sleep(fleet.planned(SECOND).length === 1 ? '1m' : '1s');
    const { schedules } = await fleet.boot([handler('work', work)]);
    const job = { id: 'a', handler: 'work', overlap: 'allow', keepFinished: '1h' } as const;
    await schedules.add({ ...job, every: '10s' });
    await fleet.advance('13s');
    await schedules.add({ ...job, every: '20s', maxOccurrences: 1, ifExists: 'update' });
    await fleet.advanceTo('80s');
    await schedules.backfill('a', { from: START + 40 * SECOND, to: START + MINUTE });
    await fleet.advance('5s');
    expect(fleet.planned(SECOND)).toEqual([10, 33, 53]);
  });

  it('backfills an interval that its endAt has finished', async () => {
    const fleet = new Fleet();
    const { schedules } = await fleet.boot([handler('work')]);
    await fleet.advance('3s');
    const timing = { every: '10s', endAt: START + 30 * SECOND };
    await schedules.add({ id: 'a', handler: 'work', keepFinished: '1h', ...timing });
    await fleet.advance('1m');
    await schedules.backfill('a', { from: START + 10 * SECOND, to: START + MINUTE });
    await fleet.advance('5s');
    expect(fleet.planned(SECOND)).toEqual([13, 23, 13, 23]);
  });

  it('does not recover a cancelled run whose replica has died', async () => {
    const fleet = new Fleet();
    const work = () => fleet.sleep('1h');
    const first = await fleet.boot([handler('work', work)]);
    await first.schedules.add({ id: 'a', handler: 'work', delay: 0 });
    await fleet.advance('1s');
    const { schedules } = await fleet.boot([handler('work', work)]);
    await first.crash();
    expect(await schedules.cancelRuns('a')).toBe(true);
    await fleet.advance('5m');
    expect(fleet.starts(SECOND)).toEqual([0]);
    expect(await statsOf(schedules, 'work')).toMatchObject({ cancelled: 1, running: 0, dead: 0 });
  });

  it('cancels what is overdue, and keeps the cadence', async () => {
    const fleet = new Fleet();
    const { schedules } = await fleet.boot();
    await schedules.add({ id: 'a', handler: 'work', every: '1m', missed: 'all' });
    await fleet.advance('210s');
    expect([await schedules.cancelRuns('a'), await schedules.cancelRuns('a')]).toEqual([
      true,
      false,
    ]);
    await fleet.boot([handler('work')]);
    await fleet.advance('1m');
    expect(fleet.planned(MINUTE)).toEqual([4]);
    expect(fleet.journal.of('cancelled')).toMatchObject([{ count: 3 }]);
  });

  it('cancels all that an earlier timing owes, whatever the jitter', async () => {
    const fleet = new Fleet();
    const { schedules } = await fleet.boot();
    await schedules.add({ id: 'a', handler: 'work', every: '1m', missed: 'all' });
    await fleet.advance('3m');
    await schedules.reschedule('a', { every: '1h', jitter: '30m' });
    await schedules.cancelRuns('a');
    expect(fleet.journal.of('cancelled')).toMatchObject([{ count: 3 }]);
  });

  it('counts no occurrence beyond maxOccurrences as cancelled', async () => {
    const fleet = new Fleet();
    const { schedules } = await fleet.boot([handler('work', untilAborted)]);
    await schedules.add({ id: 'a', handler: 'work', every: '1m', maxOccurrences: 1 });
    await fleet.advance('270s');
    await schedules.cancelRuns('a');
    await fleet.advance('5s');
    expect(await statsOf(schedules, 'work')).toMatchObject({ cancelled: 1, schedules: 0 });
  });

  it.each([{}, { concurrency: 1 }, { perGroup: { concurrency: 1 } }, { globalConcurrency: 1 }])(
    "cancels the run before under overlap 'cancel' and %j",
    async (options) => {
      const fleet = new Fleet();
      const work = (run) => untilAborted(run).catch(() => fleet.sleep('5s'));
      const { schedules } = await fleet.boot([
        handler('work', work, { overlap: 'cancel', ...options }),
      ]);
      await schedules.add({ id: 'a', handler: 'work', every: '1m' });
      await fleet.advance('200s');
      expect(fleet.starts(SECOND)).toEqual([60, 125, 185]);
      expect(await statsOf(schedules, 'work')).toMatchObject({
        cancelled: 2,
        failed: 0,
        skipped: 0,
      });
    },
  );

  it("drops a waiting retry under overlap 'cancel'", async () => {
    const fleet = new Fleet();
    const retry = { attempts: 2, initialDelay: '90s' };
    await fleet.boot([job(Interval('1m', { name: 'a', overlap: 'cancel', retry }), fail)]);
    await fleet.advance('200s');
    expect(fleet.journal.runs().map(({ attempt }) => attempt)).toEqual([1, 1, 1]);
  });

  it('lets the cadence go on through a backfill, and leaves its count alone', async () => {
    const fleet = new Fleet();
    const { schedules } = await fleet.boot([handler('work', () => fleet.sleep('25s'))]);
    await schedules.add({ id: 'a', handler: 'work', every: '1m', maxOccurrences: 2 });
    const period = { from: '2029-12-31T23:56:00Z', to: '2029-12-31T23:59:00Z' };
    expect(await schedules.backfill('a', period)).toBe(4);
    await fleet.advance('10m');
    expect(fleet.planned(MINUTE)).toEqual([-4, -3, -2, 1, -1, 2]);
    expect(fleet.journal.skips()).toEqual([]);
  });
});

onEachStore((store) => {
  it('aborts a run on another replica, and makes no retry or letter of it', async () => {
    await store.worker([handler('work', untilAborted, { retry: { attempts: 5 } })]);
    const client = await store.client();
    const { nextRunAt } = await client.add({ id: 'a', handler: 'work', every: '1h' });
    await Promise.all(range(3).map(() => client.trigger('a')));
    const [{ run }] = await store.journal.reach('started');
    expect(await client.cancelRuns('a')).toBe(true);
    await store.journal.reach('cancelled', 2);
    expect(run.signal.reason).toMatchObject({ code: 'RUN_CANCELLED' });
    expect(await client.get('a')).toMatchObject({ state: 'scheduled', nextRunAt });
    expect(await client.history('a')).toMatchObject([
      { outcome: 'failed', error: 'The run was cancelled.' },
    ]);
    expect(await statsOf(client, 'work')).toMatchObject({
      cancelled: 3,
      due: 0,
      failed: 0,
      dead: 0,
    });
    expect([await client.cancelRuns('a'), await client.cancelRuns('unknown')]).toEqual([
      false,
      false,
    ]);
  });

  it('cancels a one-off that awaits a retry, and the run of one that was deleted', async () => {
    const work = (run) => (run.scheduleId === 'failing' ? fail() : untilAborted(run));
    const schedules = await store.worker([
      handler('work', work, { retry: { attempts: 2, initialDelay: '1h' } }),
    ]);
    await schedules.addMany(
      ['failing', 'deleted'].map((id) => ({ id, handler: 'work', delay: 0 })),
    );
    await schedules.add({ id: 'future', handler: 'work', delay: '1h' });
    await store.journal.reach('failed');
    await store.journal.reach('started', 2);
    await schedules.delete('deleted');
    const results = await Promise.all(
      ['failing', 'deleted', 'future'].map((id) => schedules.cancelRuns(id)),
    );
    expect(results).toEqual([true, true, false]);
    await store.journal.reach('cancelled', 2);
    expect(await statsOf(schedules, 'work')).toMatchObject({
      schedules: 1,
      cancelled: 2,
      running: 0,
    });
  });

  it("lets a replacement cancel the running one-off under overlap 'cancel'", async () => {
    const work = (run) => (run.payload === 'old' ? untilAborted(run) : undefined);
    const schedules = await store.worker([handler('work', work, { overlap: 'cancel' })]);
    await schedules.add({ id: 'a', handler: 'work', delay: 0, payload: 'old' });
    await store.journal.reach('started');
    await schedules.add({ id: 'a', handler: 'work', delay: 0, payload: 'new' });
    await gone(schedules, 'a');
    expect(await statsOf(schedules, 'work')).toMatchObject({
      cancelled: 1,
      completed: 1,
      skipped: 0,
    });
  });

  it('files a snoozed one-off for later', async () => {
    const schedules = await store.worker([
      handler('work', () => Promise.reject(new SnoozeError('1h'))),
    ]);
    await schedules.add({ id: 'a', handler: 'work', delay: 0 });
    await store.journal.reach('snoozed');
    const { state, nextRunAt } = (await schedules.get('a'))!;
    expect([state, Math.round((+nextRunAt! - Date.now()) / 600_000)]).toEqual(['scheduled', 6]);
  });

  describe('backfill', () => {
    const daily = { id: 'a', handler: 'work', cron: '0 9 * * *', timeZone: 'Europe/Berlin' };

    it('runs a period in order as its regular runs were, through a restart', async () => {
      const { wait, open } = gate();
      const work = () => (store.journal.runs().length === 150 ? wait() : undefined);
      const { app, schedules } = await store.boot([handler('work', work)]);
      const { nextRunAt } = await schedules.add({ ...daily, except: ['2024-12-25'] });
      expect(await schedules.backfill('a', { from: '2024-01-01', to: '2024-12-31' })).toBe(365);
      await store.journal.reach('started', 150);
      const closing = app.close();
      open();
      await closing;
      const next = await store.worker([handler('work')]);
      await until(
        () => store.journal.of('completed').filter(({ run }) => run.triggered).length === 365,
      );
      const runs = store.journal.runs().filter(({ triggered }) => triggered);
      const times = runs.map(({ scheduledAt }) => +scheduledAt);
      expect(times).toEqual([...new Set(times)].sort());
      expect(runs[0].occurrenceId).toBe(`a:${Date.parse('2024-01-01T08:00Z')}`);
      expect(+(await next.get('a'))!.nextRunAt!).toBeGreaterThanOrEqual(+nextRunAt!);
    });

    it('is stopped by cancelRuns', async () => {
      const schedules = await store.worker([handler('work', untilAborted)]);
      await schedules.add({ ...daily, cron: '0 0 9 * * * 2020-2024,2099' });
      await schedules.backfill('a', { from: '2023-01-01', to: '2024-12-31' });
      await store.journal.reach('started');
      await schedules.cancelRuns('a');
      await until(async () => (await statsOf(schedules, 'work'))?.cancelled === 731);
      await until(async () => (await statsOf(schedules, 'work'))?.due === 0);
      expect(store.journal.runs()).toHaveLength(1);
    });

    it('refuses too many occurrences whole, a future period and a one-off', async () => {
      const client = await store.client();
      await client.add({ id: 'a', handler: 'work', cron: '0 * * * * * 2024,2099' });
      await client.add({ id: 'once', handler: 'work', delay: '1h' });
      const period = { from: '2024-01-01', to: '2024-01-31' };
      await expect(client.backfill('a', period)).rejects.toThrow(/over 10000 occurrences/);
      await expect(client.backfill('a', { ...period, to: '2099-01-01' })).rejects.toThrow(/future/);
      await expect(client.backfill('once', period)).rejects.toThrow(/is a one-off/);
      expect(await statsOf(client, 'work')).toMatchObject({ due: 0 });
    });
  });
});
