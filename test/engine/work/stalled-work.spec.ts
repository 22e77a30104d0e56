import { describe, expect, it } from '@jest/globals';
import { Test } from '@nestjs/testing';
import {
  Cron,
  Interval,
  RedisScheduleModule,
  ScheduleService,
  SnoozeError,
} from '../../../lib/index.js';
import { closeAfterTest, logged } from '../../support/app.js';
import { until } from '../../support/until.js';
import { Fleet, HOUR, MINUTE, SECOND, START } from '../support/fleet.js';
import { fail, handler, job, range } from '../support/jobs.js';
import { onEachStore } from '../support/stores.js';

const ID = { id: 'id', handler: 'work' };

/** Moves the time of day, and leaves the monotonic clock and what each timer has left to wait. */
function shiftClock({ clock }: Fleet, ms: number) {
  clock.startAt(clock.now() - clock.monotonic() + ms);
  for (const timer of clock['timers']) timer.due += ms;
}

/** A schedule that carries an occurrence from a clock that was 90 minutes ahead. No worker is left. */
async function carryFromAhead() {
  const fleet = new Fleet();
  const { schedules } = await fleet.boot([], { worker: false });
  const worker = await fleet.boot([handler('other')]);
  await schedules.add({ ...ID, every: '1h', missed: 'all' });
  shiftClock(fleet, 90 * MINUTE);
  await fleet.advance('20s');
  await schedules.reschedule('id', { every: '1d' });
  await worker.stop();
  shiftClock(fleet, -90 * MINUTE);
  return { fleet, schedules };
}

describe('a clock that is set back', () => {
  it.each([{ cron: '* * * * * *' }, { every: '1s' }])('lets %j go on in 30 s', async (timing) => {
    const fleet = new Fleet();
    const { schedules } = await fleet.boot([handler('work')]);
    await schedules.add({ ...ID, ...timing });
    shiftClock(fleet, HOUR);
    await fleet.advance('3s');
    shiftClock(fleet, -HOUR);
    await fleet.advance('40s');
    expect(fleet.planned(SECOND).slice(-10)).toEqual(range(10).map((n) => 34 + n));
    expect(logged('warn')).toContainEqual(expect.stringContaining('clock'));
    expect((await schedules.health()).warnings).toContainEqual(expect.stringContaining('clock'));
  });

  it('runs no carried time that is ahead again and that a new timing excepts', async () => {
    const fleet = new Fleet();
    const { schedules } = await fleet.boot([], { worker: false });
    await schedules.add({ ...ID, every: '1m' });
    await fleet.advance('65s');
    await schedules.reschedule('id', { every: '1h' });
    shiftClock(fleet, -10 * SECOND);
    await schedules.reschedule('id', { cron: '*/2 * * * *', except: [START + MINUTE] });
    await fleet.boot([handler('work')]);
    await fleet.advanceTo('150s');
    expect(fleet.planned(MINUTE)).toEqual([2]);
  });

  it("starts nothing early from a group's queue", async () => {
    const fleet = new Fleet();
    const options = { fair: true, concurrency: 1 };
    const { schedules } = await fleet.boot([handler('work', () => fleet.sleep('5s'), options)]);
    await schedules.addMany(range(2).map(() => ({ handler: 'work', delay: '30s' })));
    await fleet.advance('31s');
    shiftClock(fleet, -20 * SECOND);
    await fleet.advance('1m');
    expect(fleet.starts(SECOND)).toEqual([30, 30]);
  });

  it('cancels only the retry of a paused schedule, and none of the times ahead', async () => {
    const fleet = new Fleet();
    const { schedules } = await fleet.boot([handler('work', fail)]);
    await schedules.add({ ...ID, cron: '* * * * *', retry: { attempts: 2, initialDelay: '30s' } });
    shiftClock(fleet, HOUR);
    await fleet.advance('15s');
    await schedules.pause('id');
    shiftClock(fleet, -HOUR);
    await fleet.advance('40s');
    await schedules.cancelRuns('id');
    expect(fleet.journal.of('cancelled')).toMatchObject([{ count: 1 }]);
  });

  it('counts all that is due when a time that ran ahead has since been excepted', async () => {
    const fleet = new Fleet();
    const { schedules } = await fleet.boot([], { worker: false });
    const worker = await fleet.boot([handler('work')]);
    await schedules.add({ ...ID, cron: '* * * * *' });
    shiftClock(fleet, 10 * MINUTE);
    await fleet.advance('150s');
    shiftClock(fleet, -10 * MINUTE);
    await fleet.advance('40s');
    await worker.stop();
    await schedules.update('id', { except: [START + 11 * MINUTE] });
    await fleet.advanceTo('13m 30s');
    await schedules.cancelRuns('id');
    // Minutes 4 to 9, and 13.
    expect(fleet.journal.of('cancelled')).toMatchObject([{ count: 7 }]);
  });

  it('keeps what came due after the step behind what is carried from before it', async () => {
    const { fleet, schedules } = await carryFromAhead();
    await schedules.reschedule('id', { cron: '* * * * *' });
    await fleet.advanceTo('70s');
    await schedules.reschedule('id', { cron: '*/2 * * * *' });
    await fleet.boot([handler('work')]);
    await fleet.advanceTo('150s');
    expect(fleet.planned(MINUTE)).toEqual([1, 2]);
  });

  it.each(['1d', '10m'])(
    'lets a timing of the wrong time go on behind what every %s owed before it',
    async (every) => {
      const fleet = new Fleet();
      const { schedules } = await fleet.boot([handler('work')]);
      await schedules.add({ ...ID, every, startAt: START + SECOND, missed: 'all' });
      await schedules.pauseHandler('work');
      await fleet.advance('5s');
      shiftClock(fleet, HOUR);
      await fleet.advance('15s');
      await schedules.reschedule('id', { cron: '* * * * *' });
      shiftClock(fleet, -HOUR);
      await fleet.advance('30s');
      await schedules.resumeHandler('work');
      await fleet.advanceTo('150s');
      expect(fleet.planned(SECOND)).toEqual([1, 60, 120]);
    },
  );

  it.each([
    ['a retry', new Error('declined')],
    ['a snooze', new SnoozeError('20s')],
  ])('counts %s afresh that holds up a cron from before the wrong time', async (_, thrown) => {
    const fleet = new Fleet();
    const work = () => fleet.journal.runs().length < 3 && Promise.reject(thrown);
    const { schedules } = await fleet.boot([handler('work', work)]);
    await schedules.add({ ...ID, cron: '* * * * *', retry: { attempts: 3, initialDelay: '20s' } });
    await fleet.advance('61s');
    shiftClock(fleet, HOUR);
    await fleet.advance('12s');
    shiftClock(fleet, -HOUR);
    await fleet.advanceTo('190s');
    expect(fleet.planned(MINUTE).slice(0, 3)).toEqual([1, 1, 1]);
    expect(fleet.planned(MINUTE).at(-1)).toBe(3);
    expect(fleet.starts(SECOND)[2]).toBeGreaterThan(90);
  });

  it('leaves a long retry alone that counted from the right time', async () => {
    const fleet = new Fleet();
    const { schedules } = await fleet.boot([handler('work', fail)]);
    await schedules.add({
      ...ID,
      cron: '* * * * *',
      retry: { attempts: 2, initialDelay: '1d', maxDelay: '1d' },
    });
    await fleet.advance('61s');
    const { nextRunAt } = (await schedules.get('id'))!;
    shiftClock(fleet, HOUR);
    await fleet.advance('12s');
    shiftClock(fleet, -HOUR);
    await fleet.advance('1m');
    expect(await schedules.get('id')).toMatchObject({ nextRunAt });
  });

  it('repeats no occurrence that is in the history', async () => {
    const fleet = new Fleet();
    const { schedules } = await fleet.boot([handler('work')]);
    await schedules.add({ ...ID, cron: '* * * * *' });
    await fleet.advance('5m 30s');
    shiftClock(fleet, -3 * MINUTE);
    await fleet.advanceTo('7m');
    expect(fleet.planned(MINUTE)).toEqual([1, 2, 3, 4, 5, 6, 7]);
  });

  it('keeps what a timing that began after the step has come to owe', async () => {
    const { fleet, schedules } = await carryFromAhead();
    await schedules.reschedule('id', { every: '10s' });
    await fleet.advanceTo('45s');
    await fleet.boot([handler('work')]);
    await fleet.advanceTo('1m');
    expect(fleet.planned(SECOND)).toEqual([30, 40, 50, 60]);
  });

  it('costs a run neither its lease nor a second start', async () => {
    const fleet = new Fleet();
    const work = handler('work', () => fleet.sleep('15m'));
    const [{ schedules }] = [await fleet.boot([work]), await fleet.boot([work])];
    await schedules.add({ ...ID, at: START });
    await fleet.advance('5s');
    shiftClock(fleet, -10 * MINUTE);
    await fleet.advance('16m');
    expect(fleet.journal.events.map(({ name }) => name)).toEqual(['started', 'completed']);
  });
});

it('names the one-offs that hang and fill the slots of their handler', async () => {
  const fleet = new Fleet();
  const { schedules } = await fleet.boot([handler('work', () => fleet.sleep('10m'))]);
  await schedules.addMany(range(10).map((n) => ({ ...ID, id: `hung-${n}`, delay: 0 })));
  await fleet.advance('5m');
  for (const lines of [logged('warn'), (await schedules.health()).warnings]) {
    expect(lines.join().match(/hung-\d/g)).toHaveLength(10);
  }
  await fleet.advance('6m');
  expect((await schedules.health()).warnings).toEqual([]);
});

it.each([
  [{ globalConcurrency: 4 }, 1, true],
  [{ globalConcurrency: 5 }, 2, true],
  [{ perGroup: { concurrency: 2 } }, 1, true],
  [{ globalConcurrency: 5 }, 1, false],
  [{ perGroup: { concurrency: 3 } }, 1, false],
  [{ globalConcurrency: 4, timeout: '1h' }, 1, false],
])('with %j on %d replicas, warns of four hung runs: %s', async (options, replicas, warns) => {
  const fleet = new Fleet();
  let schedules;
  for (let n = 0; n < replicas; n++) {
    ({ schedules } = await fleet.boot([handler('work', () => fleet.sleep('10m'), options)]));
  }
  await schedules.addMany(
    range(4).map((n) => ({ ...ID, id: `hung-${n}`, group: `${n % 2}`, delay: 0 })),
  );
  await fleet.advance('1m');
  expect(/hung-\d/.test(logged('warn').join())).toBe(warns);
  await fleet.advance('10m');
});

it('names no dead letter when a perReplica method fails', async () => {
  const fleet = new Fleet();
  await fleet.boot([job(Interval(1000, { perReplica: true }), fail)]);
  await fleet.advance('2s');
  expect(logged('error').join()).toContain('boom');
  expect(logged().join()).not.toContain('dead letter');
});

it('says in health that an app which was never initialised has not started', async () => {
  const imports = [RedisScheduleModule.forRoot({ connection: 'memory', prefix: 'idle' })];
  const app = closeAfterTest(await Test.createTestingModule({ imports }).compile());
  expect(await app.get(ScheduleService).health()).toMatchObject({
    status: 'down',
    reasons: [expect.stringContaining('not started')],
  });
});

onEachStore((store) => {
  it('lets a lifecycle hook trigger a declared schedule on a new prefix', async () => {
    const useFactory = (schedules: ScheduleService) => ({
      async onApplicationBootstrap() {
        await schedules.trigger('sync');
        expect(await schedules.get('sync')).toMatchObject({ declared: true });
        expect(store.journal.runs()).toEqual([]);
      },
    });
    const hook = { provide: 'HOOK', inject: [ScheduleService], useFactory };
    await store.worker([hook, job(Cron('0 0 1 1 *', { name: 'sync' }))]);
    await store.journal.reach('completed');
    expect(store.journal.runs()).toMatchObject([{ triggered: true }]);
  });

  it.each([
    ['a cause', new Error('sync failed', { cause: new Error('refused') }), /sync failed.*refused/],
    ['a thrown object', { code: 'E_CARD' }, /E_CARD/],
    ['the errors of an aggregate', new AggregateError([new Error('refused')]), /refused/],
    [
      'the message of an error whose getter throws',
      Object.defineProperty(new Error('declined'), 'code', { get: fail }),
      /declined/,
    ],
    ['the mark of a cut', new Error('x'.repeat(3000)), /xxx.*cut/],
  ])('keeps %s in the log, the history and the letter', async (_, thrown, text) => {
    const schedules = await store.worker([handler('work', () => Promise.reject(thrown))]);
    await schedules.add({ ...ID, every: '1d' });
    await schedules.trigger('id');
    const letter = await until(async () => (await schedules.listDeadLetters()).items[0]);
    expect(letter.error).toMatch(text);
    expect((await schedules.history('id'))[0].error).toMatch(text);
    expect(logged('error')[0]).toMatch(text);
    if (thrown instanceof Error) expect(letter.stack).toContain('stalled-work.spec');
  });
});
