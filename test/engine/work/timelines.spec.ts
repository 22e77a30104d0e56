import { describe, expect, it } from '@jest/globals';
import {
  Interval,
  previewSchedule,
  type RedisScheduleOptions,
  type ScheduleDefinition,
  type ScheduleHandlerOptions,
} from '../../../lib/index.js';
import { logged } from '../../support/app.js';
import { DAY, Fleet, HOUR, MINUTE, SECOND, SLOW_PULSE, START } from '../support/fleet.js';
import { fail, handler, job, range, untilAborted, type Work } from '../support/jobs.js';

type Definition = Omit<ScheduleDefinition, 'handler'>;

/** A fleet with the schedule `id` stored, and no worker yet. */
async function stored(definition: Definition, options?: Partial<RedisScheduleOptions>) {
  const fleet = new Fleet(options);
  const { schedules } = await fleet.boot([], { worker: false });
  await schedules.add({ id: 'id', handler: 'work', ...definition });
  const serve = (work?: Work, policy?: ScheduleHandlerOptions) =>
    fleet.boot([handler('work', work, policy)]);
  return { fleet, journal: fleet.journal, schedules, serve };
}

describe('missed', () => {
  it.each([
    ['once', '5h10m', [5, 6], [['missed', 4]]],
    ['all', '5h10m', [1, 2, 3, 4, 5, 6], []],
    ['skip', '5h1m', [5, 6], [['missed', 4]]],
    [
      'skip',
      '5h1m1s',
      [6],
      [
        ['missed', 4],
        ['late', 1],
      ],
    ],
  ] as const)("'%s', down until %s, runs %j", async (missed, back, planned, skips) => {
    const { fleet, journal, serve } = await stored({ every: '1h', missed }, SLOW_PULSE);
    await fleet.advanceTo(back);
    await serve();
    await fleet.advanceTo('6h');
    expect(fleet.planned(HOUR)).toEqual(planned);
    expect(journal.skips()).toEqual(skips);
  });

  it("'all' runs the latest 1,000 in order", async () => {
    const { fleet, journal, serve } = await stored({ cron: '* * * * *', missed: 'all' });
    await fleet.advanceTo(1500 * MINUTE);
    await serve();
    expect(fleet.planned(MINUTE)).toEqual(range(1000).map((index) => 501 + index));
    expect(journal.skips()).toEqual([['missed', 500]]);
  });

  it.each(['skip', 'queue', 'allow'] as const)(
    "'all' catches up with overlap: '%s', though each run takes time",
    async (overlap) => {
      const { fleet, serve } = await stored({ every: '1m', missed: 'all', overlap });
      await fleet.advanceTo('4m');
      await serve(() => fleet.sleep('1s'));
      await fleet.advanceTo('5m');
      expect(fleet.planned(MINUTE)).toEqual([1, 2, 3, 4, 5]);
    },
  );

  it("'all' leaves out what is past maxLateness", async () => {
    const { fleet, journal, serve } = await stored({
      every: '1m',
      missed: 'all',
      maxLateness: '2m',
    });
    await fleet.advanceTo('10m');
    await serve();
    expect(fleet.planned(MINUTE)).toEqual([8, 9, 10]);
    expect(journal.skips()).toEqual([['late', 7]]);
  });

  it('runs the last occurrence of a schedule that ended during the outage', async () => {
    const { fleet, schedules, serve } = await stored({ every: '1m', endAt: START + 3 * MINUTE });
    await fleet.advanceTo('1d');
    await serve();
    expect(fleet.planned(MINUTE)).toEqual([3]);
    expect(await schedules.get('id')).toBeNull();
  });

  it('applies to occurrences that waited for a slot', async () => {
    const { fleet, journal, schedules, serve } = await stored({ every: '10s' });
    await schedules.add({ id: 'long', handler: 'work', delay: 0 });
    await serve(({ scheduleId }) => scheduleId === 'long' && fleet.sleep('35s'), {
      concurrency: 1,
    });
    await fleet.advanceTo('40s');
    expect(fleet.planned(SECOND, 'id')).toEqual([30, 40]);
    expect(journal.skips()).toEqual([['missed', 2]]);
  });
});

describe('maxLateness', () => {
  it.each([
    [MINUTE, 1],
    [MINUTE + 1, 0],
  ])('of a minute lets a one-off that is %i ms late run %i time(s)', async (lateness, runs) => {
    const { fleet, journal, serve } = await stored({ delay: 0, maxLateness: '1m' });
    await fleet.advance(lateness);
    await serve();
    expect(journal.runs()).toHaveLength(runs);
    expect(journal.of('dead')).toHaveLength(1 - runs);
  });

  it('does not stop a retry', async () => {
    const retry = { attempts: 2, initialDelay: '1m' };
    const { fleet, journal, serve } = await stored({ delay: 0, maxLateness: '1s', retry });
    await serve(({ attempt }) => attempt === 1 && fail());
    await fleet.advance('2m');
    expect(journal.of('completed')).toHaveLength(1);
  });

  it('counts from the jittered time', async () => {
    const { fleet, journal, serve } = await stored(
      { every: '1h', jitter: '1h', maxLateness: '1s' },
      SLOW_PULSE,
    );
    await serve();
    await fleet.advanceTo(3 * HOUR - 1);
    expect(fleet.planned(HOUR)).toEqual([1, 2]);
    expect(journal.skips()).toEqual([]);
  });
});

describe('overlap, with a 10 s period, a 22 s handler and 3 replicas', () => {
  it.each([
    ['skip', [0, 30, 60], [0, 30, 60], 'overlap'],
    ['queue', [0, 22, 44], [0, 20, 40], 'missed'],
    ['allow', [0, 10, 20, 30, 40, 50, 60], [0, 10, 20, 30, 40, 50, 60], undefined],
  ] as const)("'%s' starts at %j", async (overlap, starts, planned, reason) => {
    const fleet = new Fleet();
    const options = { overlap, startAt: START };
    for (let count = 0; count < 3; count++) {
      await fleet.boot([job(Interval('10s', options), () => fleet.sleep('22s'))]);
    }
    await fleet.advanceTo('65s');
    expect(fleet.starts(SECOND)).toEqual(starts);
    expect(fleet.planned(SECOND)).toEqual(planned);
    expect(fleet.journal.of('skipped')[0]?.reason).toBe(reason);
  });

  it("queues by default with missed: 'all', and drops nothing", async () => {
    const { fleet, journal, serve } = await stored({ every: '10s', startAt: START, missed: 'all' });
    for (let count = 0; count < 3; count++) await serve(() => fleet.sleep('22s'));
    await fleet.advanceTo('65s');
    expect(fleet.starts(SECOND)).toEqual([0, 22, 44]);
    expect(fleet.planned(SECOND)).toEqual([0, 10, 20]);
    expect(journal.skips()).toEqual([]);
  });
});

describe('overlap', () => {
  it.each([
    ['skip', [10, 10, 50], 3],
    ['queue', [10, 10, 40, 50], 2],
    ['allow', [10, 20, 30, 40, 10, 50], 0],
  ] as const)("'%s' covers the wait for a retry", async (overlap, planned, skipped) => {
    const retry = { attempts: 2, initialDelay: '35s', maxDelay: '35s' };
    const { fleet, schedules, serve } = await stored({ every: '10s', overlap, retry });
    await serve(
      ({ attempt, scheduledAt }) => attempt === 1 && +scheduledAt === START + 1e4 && fail(),
    );
    await fleet.advanceTo('50s');
    expect(fleet.planned(SECOND)).toEqual(planned);
    expect((await schedules.stats()).handlers).toMatchObject([{ skipped }]);
  });

  it.each([
    ['skip', [5, 30]],
    ['queue', [5, 20, 30]],
    ['allow', [5, 10, 20, 30]],
  ] as const)(
    "'%s' applies to occurrences due during a triggered run",
    async (overlap, planned) => {
      const { fleet, schedules, serve } = await stored({ every: '10s', overlap });
      await serve(({ triggered }) => triggered && fleet.sleep('20s'));
      await fleet.advanceTo('5s');
      await schedules.trigger('id');
      await fleet.advanceTo('30s');
      expect(fleet.planned(SECOND)).toEqual(planned);
    },
  );

  it.each([
    ['queue', '1m'],
    ['skip', '1s'],
  ] as const)(
    "'%s' lets a retry and an occurrence of every %s through, when an outage has made both due",
    async (overlap, every) => {
      const retry = { attempts: 2, initialDelay: '2m', maxDelay: '2m' };
      const { fleet, journal, schedules, serve } = await stored({
        every,
        overlap,
        retry,
        missed: 'all',
      });
      await schedules.trigger('id');
      await (await serve(fail)).stop();
      await fleet.advanceTo('3m');
      await serve();
      await fleet.advance('10s');
      const completed = journal.of('completed').map(({ run }) => run.triggered);
      expect(new Set(completed)).toEqual(new Set([true, false]));
    },
  );

  it('accounts for every occurrence, as run or skipped', async () => {
    const { fleet, journal, schedules, serve } = await stored({
      every: '1s',
      endAt: START + 120 * SECOND,
      retry: { attempts: 2, initialDelay: '2s' },
    });
    const work: Work = async ({ scheduledAt, attempt }) => {
      const second = scheduledAt.getSeconds();
      await fleet.sleep((second * 700) % 4100);
      if (second % 3 === 0 && attempt === 1) fail();
    };
    for (const round of range(6)) {
      const replica = await serve(work);
      await fleet.advance(13_300);
      if (round % 2) await schedules.trigger('id');
      await fleet.advance(1100);
      await replica.stop();
      await fleet.advance(4700);
    }
    await serve(work);
    await fleet.advance('1m');
    const ran = journal.of('completed').filter(({ run }) => !run.triggered);
    const skipped = journal.of('skipped').reduce((sum, { count }) => sum + count, 0);
    expect(new Set(ran.map(({ run }) => run.occurrenceId)).size).toBe(ran.length);
    expect(ran.length + skipped).toBe(120);
  });

  it('warns of a run that has held its schedule up for a lease', async () => {
    const { fleet, serve } = await stored({ every: '10s' });
    await serve(untilAborted);
    await fleet.advance('5m');
    expect(logged('warn').filter((line) => /"id".*has been running/.test(line))).toHaveLength(1);
  });
});

describe('retry', () => {
  const waits = (fleet: Fleet) =>
    fleet.starts(1).flatMap((time, index, all) => (index ? [time - all[index - 1]] : []));
  const jittered = (wait: number) => ({
    asymmetricMatch: (actual: number) => actual >= wait && actual <= wait * 1.2,
  });

  it('gives a one-off three attempts, about 1 s and 2 s apart', async () => {
    const { fleet, journal, serve } = await stored({ delay: 0 });
    await serve(fail);
    await fleet.advance('1m');
    expect(waits(fleet)).toEqual([jittered(1000), jittered(2000)]);
    expect(journal.of('failed').map(({ willRetry }) => willRetry)).toEqual([true, true, false]);
  });

  it('multiplies the wait by factor, up to maxDelay', async () => {
    const retry = { attempts: 5, initialDelay: '2s', factor: 3, maxDelay: '10s' };
    const { fleet, serve } = await stored({ delay: 0, retry });
    await serve(fail);
    await fleet.advance('1m');
    expect(waits(fleet)).toEqual([jittered(2000), jittered(6000), 10_000, 10_000]);
  });

  it('gives each occurrence of a recurring schedule one attempt, or all that are set', async () => {
    const { fleet, journal, schedules, serve } = await stored({ every: '1m' });
    await schedules.add({ id: 'twice', handler: 'work', every: '1m', retry: { attempts: 2 } });
    await serve(fail);
    await fleet.advance('150s');
    expect(journal.runs('id').map(({ attempt }) => attempt)).toEqual([1, 1]);
    expect(journal.runs('twice').map(({ attempt }) => attempt)).toEqual([1, 2, 1, 2]);
    expect(journal.of('dead')).toHaveLength(4);
  });

  it('is set by the schedule, else the handler, else defaults', async () => {
    const fleet = new Fleet({ defaults: { retry: { attempts: 2 } } });
    const { schedules } = await fleet.boot([
      handler('plain', fail),
      handler('own', fail, { retry: { attempts: 4 } }),
    ]);
    await schedules.addMany([
      { id: 'a', handler: 'plain', delay: 0 },
      { id: 'b', handler: 'own', delay: 0 },
      { id: 'c', handler: 'own', delay: 0, retry: { attempts: 1 } },
    ]);
    await fleet.advance('1m');
    expect(['a', 'b', 'c'].map((id) => fleet.journal.runs(id).length)).toEqual([2, 4, 1]);
  });

  it('is brought forward by trigger, as the same occurrence', async () => {
    const retry = { attempts: 2, initialDelay: '1h' };
    const { fleet, journal, schedules, serve } = await stored({ delay: 0, retry });
    await serve(({ attempt }) => attempt === 1 && fail());
    await fleet.advance('5s');
    await schedules.trigger('id');
    await fleet.advance(0);
    const [first, second] = journal.runs();
    expect(second).toMatchObject({ attempt: 2, occurrenceId: first.occurrenceId });
  });
});

describe('timeout', () => {
  const retry = { attempts: 2, initialDelay: 0 };

  it('makes the retry and the slot wait for the handler to settle', async () => {
    const { fleet, journal, schedules, serve } = await stored({ delay: 0, timeout: '5s', retry });
    await schedules.add({ id: 'next', handler: 'work', delay: '1s' });
    await serve(
      ({ scheduleId, attempt }) => scheduleId === 'id' && attempt === 1 && fleet.sleep('20s'),
      { concurrency: 1 },
    );
    await fleet.advanceTo('5s');
    expect(journal.runs()[0].signal.aborted).toBe(true);
    await fleet.advanceTo('1m');
    expect(fleet.starts(SECOND)).toEqual([0, 20, 20]);
    expect(journal.of('failed')).toMatchObject([{ error: { code: 'RUN_TIMEOUT' } }]);
  });

  it('waits for at most one lease', async () => {
    const { fleet, journal, serve } = await stored({ delay: 0, timeout: '5s', retry });
    await serve(({ attempt }) => attempt === 1 && fleet.sleep('2m'));
    await fleet.advanceTo('3m');
    expect(fleet.starts(SECOND)).toEqual([0, 65]);
    expect(journal.of('completed')).toHaveLength(1);
  });

  it('leaves the signal of a run that ended in time alone', async () => {
    const { fleet, journal, serve } = await stored({ delay: 0, timeout: '5s' });
    await serve(() => fleet.sleep('4s'));
    await fleet.advanceTo('1m');
    expect(journal.of('completed')[0].run.signal.aborted).toBe(false);
  });
});

describe('delivery, after a crash', () => {
  it('runs the occurrence again at no cost in attempts, up to 5 times', async () => {
    const { fleet, journal, schedules, serve } = await stored({ delay: 0, retry: { attempts: 1 } });
    for (let count = 0; count < 7; count++) {
      const replica = await serve(untilAborted);
      await fleet.advance('90s');
      await replica.crash();
    }
    expect(journal.runs().map(({ attempt }) => attempt)).toEqual([1, 1, 1, 1, 1, 1]);
    expect((await schedules.listDeadLetters()).items).toMatchObject([{ reason: 'interrupted' }]);
  });

  it("makes a dead letter with 'at-most-once', and the schedule goes on", async () => {
    const { fleet, schedules, serve } = await stored({ every: '5m', delivery: 'at-most-once' });
    const first = await serve(untilAborted);
    await fleet.advanceTo('5m');
    await first.crash();
    await serve();
    await fleet.advanceTo('10m');
    expect(fleet.planned(MINUTE)).toEqual([5, 10]);
    expect((await schedules.listDeadLetters()).items).toMatchObject([
      { reason: 'interrupted', scheduledAt: new Date(START + 5 * MINUTE) },
    ]);
  });
});

describe('bounds and jitter', () => {
  it('includes startAt and endAt, and removes the schedule afterwards', async () => {
    const bounds = { startAt: START + 2 * MINUTE, endAt: START + 4 * MINUTE };
    const { fleet, schedules, serve } = await stored({ cron: '* * * * *', ...bounds });
    await serve();
    await fleet.advance('6m');
    expect(fleet.starts(MINUTE)).toEqual([2, 3, 4]);
    expect(await schedules.get('id')).toBeNull();
  });

  it.each(['skip', 'queue', 'allow'] as const)(
    "counts neither skips, retries nor triggers towards maxOccurrences, with overlap: '%s'",
    async (overlap) => {
      const { fleet, journal, schedules, serve } = await stored({
        every: '1m',
        maxOccurrences: 3,
        overlap,
        retry: { attempts: 2 },
      });
      await fleet.advanceTo('5m');
      await serve(({ attempt }) => attempt === 1 && fail());
      await fleet.advanceTo('5m30s');
      await schedules.trigger('id');
      await fleet.advanceTo('10m');
      const ran = journal.of('completed').map(({ run }) => (+run.scheduledAt - START) / MINUTE);
      expect(ran).toEqual([5, 5.5, 6, 7]);
      expect(await schedules.get('id')).toBeNull();
    },
  );

  it('delays each schedule by its own constant offset, below the period', async () => {
    const fleet = new Fleet();
    const { schedules } = await fleet.boot([handler('work')]);
    const added = await schedules.addMany(
      range(20).map((n) => ({ id: `${n}`, handler: 'work', every: '10s', jitter: '1h' })),
    );
    await fleet.advanceTo(40 * SECOND - 1);
    const offsets = added.map(({ nextRunAt }) => +nextRunAt! - START - 10 * SECOND);
    for (const [n, offset] of offsets.entries()) {
      expect(fleet.planned(SECOND, `${n}`)).toEqual([10, 20, 30]);
      expect(fleet.starts(1, `${n}`)).toEqual([10, 20, 30].map((at) => at * SECOND + offset));
    }
    expect(new Set(offsets).size).toBeGreaterThan(15);
  });

  it('runs what previewSchedule lists, across a clock change', async () => {
    const timing = { cron: '30 2 * * *', timeZone: 'Europe/Berlin', startAt: '2030-03-29' };
    const { fleet, journal, serve } = await stored(timing, SLOW_PULSE);
    await fleet.advanceTo(86 * DAY);
    await serve();
    await fleet.advance('6d');
    expect(journal.runs().map(({ scheduledAt }) => scheduledAt)).toEqual(
      previewSchedule(timing, { after: START, count: 5 }),
    );
  });
});

describe('resume', () => {
  it.each([
    ['once', [1, 6]],
    ['all', [1, 2, 3, 4, 5, 6]],
  ] as const)("with missed: '%s' on another replica's handler runs %j", async (missed, planned) => {
    const { fleet, schedules, serve } = await stored({ every: '1m' });
    await serve(undefined, { missed });
    await fleet.advanceTo('90s');
    await schedules.pause('id');
    await fleet.advanceTo('5m30s');
    await schedules.resume('id');
    await fleet.advanceTo('6m');
    expect(fleet.planned(MINUTE)).toEqual(planned);
  });

  it.each(['skip', 'queue'] as const)(
    "makes a waiting retry and nothing else from the pause, with overlap: '%s'",
    async (overlap) => {
      const retry = { attempts: 2, initialDelay: '10s' };
      const { fleet, schedules, serve } = await stored({ every: '1m', retry, overlap });
      await serve(() => fleet.clock.now() === START + MINUTE && fail());
      await fleet.advanceTo('65s');
      await schedules.pause('id');
      await fleet.advanceTo('5m30s');
      expect(fleet.planned(MINUTE)).toEqual([1]);
      await schedules.resume('id');
      await fleet.advanceTo('6m');
      expect(fleet.planned(MINUTE)).toEqual([1, 1, 6]);
    },
  );

  it('finishes a schedule whose end passed during the pause', async () => {
    const { fleet, schedules } = await stored({ every: '1m', endAt: START + 2 * MINUTE });
    await schedules.pause('id');
    await fleet.advance('5m');
    expect(await schedules.resume('id')).toMatchObject({ state: 'finished', nextRunAt: null });
    expect(await schedules.get('id')).toBeNull();
  });

  it('drops nothing from a schedule that is not paused', async () => {
    const { fleet, schedules, serve } = await stored({ every: '1m' });
    await fleet.advance('90s');
    await schedules.resume('id');
    await serve();
    expect(fleet.planned(MINUTE)).toEqual([1]);
  });
});

it('limits the log lines for skips, and neither their events nor their count', async () => {
  const { fleet, journal, schedules, serve } = await stored({ every: '1s' });
  await serve(() => fleet.sleep(1500));
  const lines = () => logged('warn').filter((line) => /"id".*skipped/.test(line));
  await fleet.advanceTo('61s');
  expect(journal.of('skipped')).toHaveLength(30);
  expect((await schedules.stats()).handlers).toMatchObject([{ skipped: 30 }]);
  expect(lines()).toHaveLength(10);
  await fleet.advanceTo('63s');
  expect(lines()[10]).toMatch(/20 earlier lines/);
});
