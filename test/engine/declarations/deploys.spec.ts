import { describe, expect, it } from '@jest/globals';
import {
  Cron,
  type CronOptions,
  Interval,
  type IntervalOptions,
  ScheduledAt,
  type ScheduledAtOptions,
} from '../../../lib/index.js';
import { logged } from '../../support/app.js';
import { DAY, Fleet, HOUR, MINUTE, SECOND, SLOW_PULSE, START } from '../support/fleet.js';
import { fail, handler, job, range, type Work } from '../support/jobs.js';

const cron = (expression: string, options?: CronOptions, work?: Work) => [
  job(Cron(expression, { name: 'job', ...options }), work),
];
const interval = (every: string, options?: IntervalOptions, work?: Work) => [
  job(Interval(every, { name: 'job', ...options }), work),
];
const once = (time: number, options?: ScheduledAtOptions, work?: Work) => [
  job(ScheduledAt(START + time, { name: 'job', ...options }), work),
];
const HOURLY = '0 * * * *';
const HALF_PAST = '30 * * * *';

describe('an unchanged declaration', () => {
  it('keeps a 24 h interval on its grid through hourly deploys', async () => {
    const fleet = new Fleet(SLOW_PULSE);
    for (const hour of range(73)) {
      const replica = await fleet.boot(interval('24h'));
      await fleet.advanceTo((hour + 1) * HOUR - MINUTE);
      await replica.stop();
      await fleet.advanceTo((hour + 1) * HOUR + MINUTE);
    }
    expect(fleet.planned(HOUR)).toEqual([24, 48, 72]);
  });

  it('runs the 02:00 occurrence once after an outage from 01:59 to 02:10, in 10 of 10 restarts', async () => {
    const fleet = new Fleet(SLOW_PULSE);
    const bootThree = () => Promise.all(range(3).map(() => fleet.boot(cron(HOURLY))));
    let replicas = await bootThree();
    for (const day of range(10)) {
      await fleet.advanceTo(day * DAY + 119 * MINUTE);
      for (const replica of replicas) await (day % 2 ? replica.crash() : replica.stop());
      await fleet.advance('11m');
      fleet.journal.events.length = 0;
      replicas = await bootThree();
      await fleet.advance('49m');
      expect(fleet.planned(HOUR)).toEqual([day * 24 + 2]);
    }
  });

  it('repeats nothing after a restart seconds after a run', async () => {
    const fleet = new Fleet();
    const first = await fleet.boot(cron('* * * * *'));
    await fleet.advanceTo('62s');
    await first.stop();
    await fleet.boot(cron('* * * * *'));
    await fleet.advanceTo('119s');
    expect(fleet.planned(SECOND)).toEqual([60]);
  });

  it('resumes a one-second cron at once after 30 days, with one count for what it missed', async () => {
    const fleet = new Fleet();
    await (await fleet.boot(cron('* * * * * *'))).stop();
    await fleet.advance('30d');
    await fleet.boot(cron('* * * * * *'));
    await fleet.advance('1s');
    expect(fleet.planned(SECOND)).toEqual([2_592_000, 2_592_001]);
    expect(fleet.journal.skips()).toEqual([['missed', 2_591_999]]);
  });

  it('keeps its pause and its count of runs', async () => {
    const fleet = new Fleet();
    const code = () => interval('1m', { maxOccurrences: 3 });
    const first = await fleet.boot(code());
    await fleet.advanceTo('2m');
    await first.schedules.pause('job');
    await first.stop();
    const second = await fleet.boot(code());
    await fleet.advanceTo('5m30s');
    expect(await second.schedules.get('job')).toMatchObject({ state: 'paused' });
    await second.schedules.resume('job');
    await fleet.advanceTo('9m');
    await second.stop();
    const third = await fleet.boot(code());
    await fleet.advanceTo('12m');
    expect(fleet.starts(MINUTE)).toEqual([1, 2, 6]);
    expect(await third.schedules.get('job')).toMatchObject({ state: 'finished', nextRunAt: null });
  });
});

describe('a changed declaration', () => {
  it("keeps an interval's grid when only the policy or the module's zone changes", async () => {
    const fleet = new Fleet(SLOW_PULSE);
    const first = await fleet.boot(interval('10h'));
    await fleet.advanceTo('7h');
    await first.stop();
    const second = await fleet.boot(interval('10h', { timeout: '1m' }), { timeZone: 'Asia/Tokyo' });
    await fleet.advanceTo('21h');
    expect(fleet.starts(HOUR)).toEqual([10, 20]);
    expect((await second.schedules.get('job'))?.policy).toEqual({ timeout: MINUTE });
  });

  it('keeps a pause', async () => {
    const fleet = new Fleet();
    await (await fleet.boot(cron(HOURLY))).schedules.pause('job');
    const { schedules } = await fleet.boot(cron(HALF_PAST));
    expect(await schedules.get('job')).toMatchObject({
      state: 'paused',
      timing: { cron: HALF_PAST },
    });
  });

  it('is not reverted by an old replica that restarts during the rollout', async () => {
    const fleet = new Fleet();
    const old = await fleet.boot(cron(HOURLY));
    const { schedules } = await fleet.boot(cron(HALF_PAST));
    await old.stop();
    await fleet.advance('50s');
    const restarted = await fleet.boot(cron(HOURLY));
    expect((await schedules.get('job'))?.timing.cron).toBe(HALF_PAST);
    await restarted.crash();
    await fleet.advance('5s');
    await fleet.boot(cron(HOURLY));
    await fleet.advanceTo('61m');
    expect(fleet.starts(MINUTE)).toEqual([30]);
  });

  it('is reverted by a rollback, as soon as the old code appears anew', async () => {
    const fleet = new Fleet();
    const old = await fleet.boot(cron(HOURLY));
    await fleet.boot(cron(HALF_PAST));
    await old.stop();
    await fleet.advance('61s');
    const { schedules } = await fleet.boot(cron(HOURLY));
    expect((await schedules.get('job'))?.timing.cron).toBe(HOURLY);
  });

  it.each([
    ['stops', 'stop', '0s'],
    ['crashes', 'crash', '80s'],
  ] as const)('is reverted when its only holder %s', async (_, end, wait) => {
    const fleet = new Fleet();
    const { schedules } = await fleet.boot(cron(HOURLY));
    await (await fleet.boot(cron(HALF_PAST)))[end]();
    await fleet.advance(wait);
    expect((await schedules.get('job'))?.timing.cron).toBe(HOURLY);
  });

  it.each([
    ['a cron', () => cron(HALF_PAST), [60, 90]],
    ['an interval', () => interval('20m'), [60, 90]],
    ['an instant', () => once(90 * MINUTE), [60, 90]],
  ])('still runs an occurrence that was due when it became %s', async (_, code, planned) => {
    const fleet = new Fleet();
    await (await fleet.boot(cron(HOURLY))).stop();
    await fleet.advanceTo('70m');
    await fleet.boot(code());
    await fleet.advanceTo('91m');
    expect(fleet.planned(MINUTE)).toEqual(planned);
  });

  it('still runs an occurrence that was only waiting for its jitter', async () => {
    const fleet = new Fleet();
    const old = await fleet.boot(cron(HOURLY, { jitter: '50m' }));
    await fleet.advanceTo('59m');
    fleet.journal.events.length = 0;
    await fleet.advanceTo(HOUR + 1);
    expect(fleet.journal.runs()).toEqual([]);
    await old.stop();
    await fleet.boot(cron(HOURLY));
    await fleet.advanceTo('2h');
    expect(fleet.planned(HOUR)).toEqual([1, 2]);
  });

  it('still runs an occurrence that was queued behind a triggered run', async () => {
    const fleet = new Fleet();
    const slow: Work = ({ triggered }) => triggered && fleet.sleep('5m');
    const old = await fleet.boot(cron(HOURLY, { overlap: 'queue' }, slow));
    await fleet.advanceTo('59m30s');
    await old.schedules.trigger('job');
    await fleet.advanceTo('60m05s');
    await fleet.boot(cron(HALF_PAST, { overlap: 'queue' }, slow));
    await fleet.advanceTo('91m');
    expect(fleet.planned(MINUTE)).toEqual([59.5, 60, 90]);
  });

  it.each([
    ['once', [3, 3.5], [['missed', 2]]],
    ['all', [1, 2, 3, 3.5], []],
  ] as const)(
    "applies missed: '%s' to what the old timing owed",
    async (missed, planned, skips) => {
      const fleet = new Fleet(SLOW_PULSE);
      await (await fleet.boot(cron(HOURLY, { missed }))).stop();
      await fleet.advanceTo('3h10m');
      await fleet.boot(cron(HALF_PAST, { missed }));
      await fleet.advanceTo('4h10m');
      expect(fleet.planned(HOUR)).toEqual(planned);
      expect(fleet.journal.skips()).toEqual(skips);
    },
  );

  it('keeps what is owed through a second change', async () => {
    const fleet = new Fleet(SLOW_PULSE);
    const waiting = { missed: 'all', initialDelay: 10 * HOUR } as const;
    await (await fleet.boot(cron(HOURLY, waiting))).stop();
    await fleet.advanceTo('2h10m');
    await (await fleet.boot(cron(HALF_PAST, waiting))).stop();
    await fleet.advanceTo('3h40m');
    await fleet.boot(cron('45 * * * *', { missed: 'all' }));
    await fleet.advanceTo('4h');
    expect(fleet.planned(HOUR)).toEqual([1, 2, 2.5, 3.5, 3.75]);
  });

  it('lets a run end, and holds the new timing back meanwhile', async () => {
    const fleet = new Fleet();
    const slow: Work = ({ scheduledAt }) => +scheduledAt === START + MINUTE && fleet.sleep('45s');
    await fleet.boot(interval('1m', {}, slow));
    await fleet.advanceTo('70s');
    await fleet.boot(interval('20s', {}, slow));
    await fleet.advanceTo('130s');
    expect(fleet.starts(SECOND)).toEqual([60, 110, 130]);
    expect(fleet.journal.of('completed')).toHaveLength(3);
    expect(fleet.journal.skips()).toEqual([['overlap', 1]]);
  });

  it.each(['stop', 'crash'] as const)(
    'repeats a run of the old timing that a %s cut short',
    async (end) => {
      const fleet = new Fleet();
      const old = await fleet.boot(cron(HOURLY, {}, () => fleet.sleep('10h')));
      await fleet.advanceTo('61m');
      await fleet.boot(cron(HALF_PAST));
      await old[end]();
      await fleet.advanceTo('91m');
      expect(fleet.planned(MINUTE)).toEqual([60, 60, 90]);
      expect(fleet.journal.of('completed')).toHaveLength(2);
    },
  );

  it('still makes a retry that was waiting', async () => {
    const fleet = new Fleet();
    const retry = { attempts: 2, initialDelay: '5m' };
    const old = await fleet.boot(cron(HOURLY, { retry }, fail));
    await fleet.advanceTo('61m');
    await old.stop();
    await fleet.boot(cron(HALF_PAST, { retry }));
    await fleet.advanceTo('91m');
    expect(fleet.planned(MINUTE)).toEqual([60, 60, 90]);
    expect(fleet.journal.runs().map(({ attempt }) => attempt)).toEqual([1, 2, 1]);
  });
});

describe('an orphan', () => {
  async function orphaned(code: ReturnType<typeof cron>) {
    const fleet = new Fleet(SLOW_PULSE);
    await (await fleet.boot(code)).stop();
    const client = await fleet.boot([], { worker: false });
    const state = async () => (await client.schedules.get('job'))?.state;
    return { fleet, state, schedules: client.schedules };
  }

  it('applies missed when it is held again', async () => {
    const { fleet, state } = await orphaned(cron(HOURLY));
    await fleet.boot();
    await fleet.advanceTo('5h10m');
    expect(await state()).toBe('orphaned');
    await fleet.boot(cron(HOURLY));
    expect(fleet.planned(HOUR)).toEqual([5]);
    expect(await state()).toBe('scheduled');
  });

  it('is removed after 7 days with live workers, and an unserved added schedule is not', async () => {
    const { fleet, state, schedules } = await orphaned(cron(HOURLY));
    await schedules.add({ id: 'added', handler: 'nobody', cron: HOURLY });
    await fleet.boot();
    await fleet.advanceTo(7 * DAY - HOUR);
    expect(await state()).toBe('orphaned');
    await fleet.advanceTo(7 * DAY + 2 * HOUR);
    expect(await state()).toBeUndefined();
    expect(await schedules.get('added')).toMatchObject({ state: 'scheduled' });
    expect(logged('warn')).toContainEqual(expect.stringMatching(/Removed schedule "job"/));
  });

  it('ages through daily deploys', async () => {
    const { fleet, state } = await orphaned(cron(HOURLY));
    for (let count = 0; count < 8; count++) {
      const replica = await fleet.boot();
      await fleet.advance('1d');
      await replica.stop();
    }
    expect(await state()).toBeUndefined();
  });

  it.each(['stop', 'crash'] as const)(
    'does not age while every worker is down after a %s',
    async (end) => {
      const { fleet, state } = await orphaned(cron(HOURLY));
      await (await fleet.boot())[end]();
      await fleet.advance('8d');
      await fleet.boot();
      await fleet.advance('5h');
      expect(await state()).toBe('orphaned');
    },
  );

  it('starts from no age each time that it is orphaned', async () => {
    const { fleet, state } = await orphaned(cron(HOURLY));
    await fleet.boot();
    await fleet.advance('6d');
    await (await fleet.boot(cron(HOURLY))).stop();
    await fleet.advance('6d');
    expect(await state()).toBe('orphaned');
  });

  it("stays for good with missed: 'all'", async () => {
    const { fleet, state } = await orphaned(cron('0 0 * * *', { missed: 'all' }));
    await fleet.boot();
    await fleet.advance('9d');
    expect(await state()).toBe('orphaned');
    await fleet.boot(cron('0 0 * * *', { missed: 'all' }));
    expect(fleet.planned(DAY)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9]);
  });

  it('can be deleted, and is new when it is declared again', async () => {
    const { fleet, schedules } = await orphaned(cron(HOURLY));
    await fleet.advanceTo('5h10m');
    expect(await schedules.delete('job')).toBe(true);
    await fleet.boot(cron(HOURLY));
    await fleet.advanceTo('6h');
    expect(fleet.planned(HOUR)).toEqual([6]);
  });

  it('does not get in the way of its declaration through a retried dead letter', async () => {
    const fleet = new Fleet(SLOW_PULSE);
    const first = await fleet.boot(once(HOUR, { retry: { attempts: 1 } }, fail));
    await fleet.advanceTo('1h');
    await first.stop();
    const { schedules } = await fleet.boot();
    await schedules.delete('job');
    await schedules.retryDeadLetter((await schedules.listDeadLetters()).items[0].id);
    await fleet.boot(once(2 * HOUR));
    await fleet.advanceTo('2h');
    expect(fleet.planned(HOUR, 'job')).toEqual([1, 1, 2]);
  });
});

describe('disabled', () => {
  it.each(['once', 'all'] as const)(
    "makes up nothing when enabled again, with missed: '%s'",
    async (missed) => {
      const fleet = new Fleet(SLOW_PULSE);
      const enabled = await fleet.boot(cron(HOURLY, { missed }));
      const disabled = await fleet.boot(cron(HOURLY, { missed, disabled: true }));
      await fleet.advanceTo('1h10m');
      await enabled.stop();
      await fleet.advanceTo('5h10m');
      await disabled.stop();
      await fleet.boot(cron(HOURLY, { missed }));
      await fleet.advanceTo('6h');
      expect(fleet.planned(HOUR)).toEqual([1, 6]);
      expect(fleet.journal.of('started').map(({ replica }) => replica)).toEqual([0, 2]);
    },
  );

  it('makes up nothing when it is enabled with another timing', async () => {
    const fleet = new Fleet(SLOW_PULSE);
    await (await fleet.boot(cron(HOURLY))).stop();
    await fleet.boot(cron(HOURLY, { disabled: true }));
    await fleet.advanceTo('5h10m');
    await fleet.boot(cron(HALF_PAST));
    await fleet.advanceTo('6h10m');
    expect(fleet.planned(HOUR)).toEqual([5.5]);
  });

  it('catches up as usual on a later outage', async () => {
    const fleet = new Fleet(SLOW_PULSE);
    for (const disabled of [false, true, false]) {
      await (await fleet.boot(cron(HOURLY, { disabled }))).stop();
    }
    await fleet.advanceTo('2h10m');
    await fleet.boot(cron(HOURLY));
    expect(fleet.planned(HOUR)).toEqual([2]);
  });

  it('does not run an instant that passed meanwhile', async () => {
    const fleet = new Fleet();
    await (await fleet.boot(once(MINUTE))).stop();
    await fleet.boot(once(MINUTE, { disabled: true }));
    await fleet.advanceTo('2m');
    await (await fleet.boot(once(MINUTE))).stop();
    const { schedules } = await fleet.boot(once(MINUTE, { maxLateness: '1d' }));
    expect(fleet.journal.runs()).toEqual([]);
    expect(await schedules.get('job')).toMatchObject({ state: 'finished' });
  });
});

describe('@ScheduledAt', () => {
  it('runs each instant once, through restarts, a change and a rollback', async () => {
    const fleet = new Fleet();
    for (const minute of [1, 1, 3, 1, 3]) {
      const replica = await fleet.boot(once(minute * MINUTE));
      await fleet.advance('2m');
      await replica.stop();
    }
    expect(fleet.planned(MINUTE)).toEqual([1, 3]);
  });

  it('remembers 16 instants', async () => {
    const fleet = new Fleet();
    await fleet.advance('1m');
    for (const second of [...range(17), 1, 0])
      await (await fleet.boot(once(second * SECOND))).stop();
    expect(fleet.planned(SECOND)).toEqual([...range(17), 0]);
  });

  it('remembers an instant that was running at the change', async () => {
    const fleet = new Fleet();
    await fleet.boot(once(MINUTE, {}, () => fleet.sleep('1m')));
    await fleet.advanceTo('90s');
    await (await fleet.boot(once(HOUR))).stop();
    await fleet.advanceTo('5m');
    expect(fleet.planned(MINUTE)).toEqual([1]);
    expect(fleet.journal.of('completed')).toHaveLength(1);
  });

  it('runs an instant that was due before the change, and drops one that was not', async () => {
    const fleet = new Fleet();
    await (await fleet.boot(once(MINUTE))).stop();
    await fleet.advanceTo('2m');
    await (await fleet.boot(once(4 * MINUTE))).stop();
    await fleet.boot(once(5 * MINUTE));
    await fleet.advanceTo('6m');
    expect(fleet.planned(MINUTE)).toEqual([1, 5]);
  });

  it('runs however late, if it was stored in time', async () => {
    const fleet = new Fleet();
    await (await fleet.boot(once(HOUR))).stop();
    await fleet.advance('30d');
    await fleet.boot(once(HOUR));
    expect(fleet.planned(HOUR)).toEqual([1]);
  });

  it.each([
    [-HOUR, undefined, 1],
    [-HOUR - 1, undefined, 0],
    [-DAY, '2d', 1],
    [-2 * MINUTE, '1m', 0],
  ])(
    'first seen at %i ms, with maxLateness %s, runs %i time(s)',
    async (time, maxLateness, runs) => {
      const fleet = new Fleet();
      await fleet.boot(once(time, { maxLateness }));
      expect(fleet.journal.runs()).toHaveLength(runs);
      expect(logged('warn').filter((line) => /"job" will not run/.test(line))).toHaveLength(
        1 - runs,
      );
    },
  );

  it('runs an instant that was too old once maxLateness allows it, as the warning says', async () => {
    const fleet = new Fleet();
    for (const maxLateness of [undefined, '2d', '3d']) {
      await (await fleet.boot(once(-DAY, { maxLateness }))).stop();
    }
    expect(fleet.planned(DAY)).toEqual([-1]);
  });

  it('does not run again at its instant after a trigger', async () => {
    const fleet = new Fleet();
    const first = await fleet.boot(once(5 * MINUTE));
    await first.schedules.trigger('job');
    await fleet.advance('1m');
    await first.stop();
    await fleet.boot(once(5 * MINUTE, { timeout: '1m' }));
    await fleet.advance('10m');
    expect(fleet.starts(MINUTE)).toEqual([0]);
  });
});

it('fails the boot of a declaration that has the id of an added schedule, and leaves that alone', async () => {
  const fleet = new Fleet();
  const { schedules } = await fleet.boot([handler('mail')]);
  await schedules.add({ id: 'job', handler: 'mail', delay: '1m' });
  await expect(fleet.boot(cron(HOURLY))).rejects.toMatchObject({ code: 'INVALID_DECLARATION' });
  await fleet.advance('1m');
  expect(fleet.journal.runs()).toMatchObject([{ scheduleId: 'job', handler: 'mail' }]);
});
