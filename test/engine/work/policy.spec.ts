import { describe, expect, it } from '@jest/globals';
import { Cron, NonRetryableError } from '../../../lib/index.js';
import { until } from '../../support/until.js';
import { fail, gate, handler, job, range, untilAborted } from '../support/jobs.js';
import { addSeries, gone, onEachStore, passTime, statsOf } from '../support/stores.js';

const SERIES = { id: 'id', handler: 'work' };

onEachStore((store) => {
  const planned = () => store.journal.runs().map(({ scheduledAt }) => +scheduledAt);
  const startsAndEnds = () =>
    store.journal.events.map(({ name }) => name).filter((name) => name !== 'skipped');

  describe('missed', () => {
    it.each([
      [{ missed: 'once' }, [4], [['missed', 4]]],
      [{ missed: 'all' }, [0, 1, 2, 3, 4], []],
      [{ missed: 'all', maxLateness: 1 }, [], [['late', 5]]],
    ] as const)('%j runs overdue occurrences %j', async (policy, indexes, skips) => {
      const schedules = await store.client();
      const times = await addSeries(schedules, 5, { ...SERIES, ...policy });
      await passTime(times[4] + 2);
      await Promise.all(range(2).map(() => store.worker([handler('work')])));
      await gone(schedules, 'id');
      await store.journal.reach('skipped', skips.length);
      expect(planned()).toEqual(indexes.map((index) => times[index]));
      expect(store.journal.skips()).toEqual(skips);
      expect(await statsOf(schedules, 'work')).toMatchObject({
        completed: indexes.length,
        skipped: 5 - indexes.length,
        dead: 0,
      });
    });
  });

  describe('overlap, across two replicas', () => {
    async function twoReplicas() {
      const held = gate();
      const [schedules] = await Promise.all(
        range(2).map(() => store.worker([handler('work', held.wait)])),
      );
      return { schedules, open: held.open };
    }

    it.each(['skip', 'queue'] as const)(
      "'%s' starts nothing during a run, and reports each occurrence that it leaves out",
      async (overlap) => {
        const { schedules, open } = await twoReplicas();
        await schedules.add({ ...SERIES, every: 50, overlap, maxOccurrences: 2 });
        const [{ time }] = await store.journal.reach('started');
        await passTime(time + 160);
        expect(store.journal.runs()).toHaveLength(1);
        open();
        await gone(schedules, 'id');
        const [first, second] = planned();
        const reported = () =>
          store.journal
            .of('skipped')
            .reduce((sum, { run, count }) => sum + (+run.scheduledAt > first ? count : 0), 0);
        expect(second - first).toBeGreaterThanOrEqual(150);
        await until(() => reported() === (second - first) / 50 - 1);
      },
    );

    it("'allow' runs them side by side, and the schedule lasts until they end", async () => {
      const { schedules, open } = await twoReplicas();
      await schedules.add({ ...SERIES, every: 5, overlap: 'allow', maxOccurrences: 4 });
      await store.journal.reach('started', 4);
      expect(new Set(planned()).size).toBe(4);
      expect(await schedules.get('id')).toMatchObject({ state: 'running' });
      open();
      await gone(schedules, 'id');
      expect(await statsOf(schedules, 'work')).toMatchObject({ completed: 4, running: 0 });
    });

    it('skips the occurrences of a replacement while the old run lasts', async () => {
      const { schedules, open } = await twoReplicas();
      await schedules.add({ ...SERIES, delay: 0, payload: 'old' });
      await store.journal.reach('started');
      await schedules.add({ ...SERIES, every: 10, payload: 'new', maxOccurrences: 1 });
      await until(() => store.journal.skips().some(([reason]) => reason === 'overlap'));
      expect(store.journal.runs()).toHaveLength(1);
      open();
      await gone(schedules, 'id');
      expect(store.journal.runs().map(({ payload }) => payload)).toEqual(['old', 'new']);
    });

    it.each(['a trigger', 'a one-off'])('makes %s wait for the run of its id', async (what) => {
      const { schedules, open } = await twoReplicas();
      await schedules.add({ ...SERIES, every: '9d' });
      await schedules.trigger('id');
      await store.journal.reach('started');
      if (what === 'a trigger') await schedules.trigger('id');
      else await schedules.add({ ...SERIES, delay: 0 });
      await schedules.add({ id: 'marker', handler: 'work', delay: 40 });
      await store.journal.reach('started', 1, 'marker');
      expect(store.journal.runs('id')).toHaveLength(1);
      open();
      await store.journal.reach('completed', 2, 'id');
      expect(store.journal.skips()).toEqual([]);
    });

    it("starts a trigger at once with 'allow'", async () => {
      const { schedules, open } = await twoReplicas();
      await schedules.add({ ...SERIES, every: '9d', overlap: 'allow' });
      await Promise.all(range(3).map(() => schedules.trigger('id')));
      await store.journal.reach('started', 3);
      expect(startsAndEnds()).toEqual(['started', 'started', 'started']);
      open();
    });

    it('gets through triggers that all fail and wait for each other', async () => {
      const retry = { attempts: 2, initialDelay: 5 };
      const schedules = await store.worker([handler('work', fail)]);
      await store.worker([handler('work', fail)]);
      await schedules.add({ ...SERIES, every: '9d', retry });
      await Promise.all(range(4).map(() => schedules.trigger('id')));
      await store.journal.reach('dead', 4);
      expect(store.journal.runs()).toHaveLength(8);
    });
  });

  describe('retry', () => {
    it('repeats the occurrence with a higher attempt and token, after its wait', async () => {
      const schedules = await store.worker([
        handler('work', ({ attempt }) => attempt < 3 && fail()),
      ]);
      await schedules.add({ ...SERIES, delay: 0, retry: { attempts: 5, initialDelay: 20 } });
      await store.journal.reach('completed');
      const [one, two, three] = store.journal.of('started');
      const { occurrenceId, scheduledAt } = one.run;
      expect(store.journal.runs()).toMatchObject(
        [1, 2, 3].map((attempt) => ({ attempt, occurrenceId, scheduledAt })),
      );
      expect(one.run.token < two.run.token && two.run.token < three.run.token).toBe(true);
      expect(three.time - one.time).toBeGreaterThan(40);
      expect(await statsOf(schedules, 'work')).toMatchObject({ failed: 2, completed: 1, dead: 0 });
    });

    it('shows a waiting retry, which outlives its replica', async () => {
      const { app, schedules } = await store.boot([handler('work', fail)]);
      const retry = { attempts: 2, initialDelay: '2h' };
      const { nextRunAt: at } = await schedules.add({ ...SERIES, delay: 0, retry });
      await store.journal.reach('failed');
      await app.close();
      const next = await store.worker([handler('work')]);
      const waiting = await next.get('id');
      expect(waiting).toMatchObject({ state: 'retrying', timing: { at } });
      expect(+waiting!.nextRunAt! - +at!).toBeGreaterThan(7_199_000);
      await next.trigger('id');
      expect(await store.journal.reach('completed')).toMatchObject([{ run: { attempt: 2 } }]);
    });

    it('ends at a NonRetryableError, and a recurring schedule goes on', async () => {
      const error = new NonRetryableError('no such user');
      const schedules = await store.worker([handler('work', () => Promise.reject(error))]);
      await schedules.add({ ...SERIES, every: 5, maxOccurrences: 2, retry: { attempts: 9 } });
      const dead = await store.journal.reach('dead', 2);
      expect(dead).toMatchObject(
        range(2).map(() => ({ error, reason: 'failed', run: { attempt: 1 } })),
      );
      expect(store.journal.of('failed').map(({ willRetry }) => willRetry)).toEqual([false, false]);
    });
  });

  describe('timeout', () => {
    it('aborts the signal and fails the attempt', async () => {
      const schedules = await store.worker([handler('work', untilAborted, { timeout: 10 })]);
      await schedules.add({ ...SERIES, delay: 0, retry: { attempts: 2, initialDelay: 0 } });
      const [{ run, error }] = await store.journal.reach('dead');
      expect(error).toMatchObject({ code: 'RUN_TIMEOUT' });
      expect([run.attempt, run.signal.reason]).toEqual([2, error]);
    });

    it('fails a run that ignores its signal, once it returns', async () => {
      const { wait, open } = gate();
      const schedules = await store.worker([handler('work', wait)]);
      await schedules.add({ ...SERIES, delay: 0, timeout: 10, retry: { attempts: 1 } });
      const [{ run }] = await store.journal.reach('started');
      await until(() => run.signal.aborted);
      expect(await schedules.get('id')).toMatchObject({ state: 'running' });
      open();
      await store.journal.reach('dead');
      expect(startsAndEnds()).toEqual(['started', 'failed', 'dead']);
    });
  });

  if (store.shards === 1) {
    it('starts due runs by priority, then by time, whoever set the priority', async () => {
      const schedules = await store.client();
      const expected = [
        { id: 'a', handler: 'plain', priority: 10, at: '2020-01-09' },
        { id: 'b', handler: 'urgent', at: '2020-01-07' },
        { id: 'c', handler: 'plain', priority: 5, at: '2020-01-08' },
        { id: 'd', handler: 'plain', at: '2020-01-04' },
        { id: 'e', handler: 'urgent', priority: 0, at: '2020-01-05' },
        { id: 'f', handler: 'plain', at: '2020-01-06' },
        { id: 'g', handler: 'urgent', priority: -10, at: '2020-01-01' },
      ];
      await schedules.addMany([...expected].reverse());
      const handlers = [handler('plain'), handler('urgent', undefined, { priority: 5 })];
      await store.worker(handlers, { concurrency: 1 });
      await store.journal.reach('completed', 7);
      expect(store.journal.ids().join('')).toBe('abcdefg');
    });
  }

  describe('concurrency', () => {
    it.each([
      [{ handlerConcurrency: 3 }, { own: 2, plain: 3, all: 5 }],
      [{ concurrency: 3 }, { own: expect.any(Number), plain: expect.any(Number), all: 3 }],
    ])('with %j is reached and never passed', async (options, peaks) => {
      const { wait, open } = gate();
      const now = { own: 0, plain: 0, all: 0 };
      const most = { ...now };
      const count = (name: 'own' | 'plain', step: number) => {
        for (const key of [name, 'all'] as const)
          most[key] = Math.max(most[key], (now[key] += step));
      };
      const work = (name: 'own' | 'plain') => async () => {
        count(name, 1);
        await wait();
        await new Promise(setImmediate);
        count(name, -1);
      };
      const schedules = await store.worker(
        [handler('own', work('own'), { concurrency: 2 }), handler('plain', work('plain'))],
        options,
      );
      await schedules.addMany(
        range(80).map((n) => ({ handler: n % 2 ? 'own' : 'plain', delay: 0 })),
      );
      await store.journal.reach('started', peaks.all);
      open();
      await store.journal.reach('completed', 80);
      expect(most).toEqual(peaks);
    });

    it('leaves to other replicas what this one cannot start', async () => {
      const { wait, open } = gate();
      const schedules = await store.worker([handler('work', wait, { concurrency: 1 })]);
      await schedules.addMany(range(20).map(() => ({ handler: 'work', delay: 0 })));
      await store.journal.reach('started');
      await store.worker([handler('work')]);
      expect(await store.journal.reach('completed', 19)).toHaveLength(19);
      open();
    });

    it('gives a free slot to a handler with no runs before an older backlog', async () => {
      const gates = range(2).map(gate);
      const busy = () => gates[Math.min(store.journal.runs().length - 1, 1)].wait();
      const schedules = await store.worker([handler('busy', busy), handler('quiet')], {
        concurrency: 2,
      });
      await schedules.addMany(range(200).map(() => ({ handler: 'busy', at: '2020-01-01' })));
      await store.journal.reach('started', 2);
      await schedules.add({ id: 'id', handler: 'quiet', delay: 0 });
      gates[1].open();
      await store.journal.reach('completed', 1, 'id');
      gates[0].open();
      // Shards take turns, so it may wait for a run or two from each of the others.
      expect(store.journal.ids().indexOf('id')).toBeLessThan(2 * store.shards + 2);
    });
  });

  it('neither declares nor claims with worker: false, and work that nobody serves blocks nothing', async () => {
    const code = [handler('work'), job(Cron('* * * * * *', { name: 'declared' }))];
    const client = await store.worker(code, { worker: false });
    await client.addMany(
      range(300).map(() => ({ handler: 'work', at: '2020-01-01', priority: 9 })),
    );
    await client.add({ id: 'id', handler: 'other', delay: 20 });
    await store.worker([handler('other')]);
    await store.journal.reach('completed');
    expect(store.journal.ids()).toEqual(['id']);
    expect(await client.get('declared')).toBeNull();
  });
});
