import { once } from 'node:events';
import { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { Injectable, Module } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import superjson from 'superjson';
import {
  Cron,
  Interval,
  RedisScheduleModule,
  ScheduleHandler,
  type ScheduleRun,
  ScheduleService,
} from '../../lib/index.js';
import { RedisScheduleTestingModule, ScheduleTester } from '../../lib/testing/index.js';
import { bootModules, bootVirtualApp, closeAfterTest, logged } from '../support/app.js';

@Injectable()
class Trials {
  reminded: unknown[] = [];

  constructor(readonly schedules: ScheduleService) {}

  start(payload: unknown) {
    return this.schedules.add({ handler: 'remind', delay: '3d', payload });
  }

  @ScheduleHandler('remind')
  remind(run: ScheduleRun) {
    this.reminded.push(run.payload);
  }
}

function handler(work: (run: ScheduleRun) => unknown, options = {}) {
  class Tasks {
    @ScheduleHandler('work', options)
    work(run: ScheduleRun) {
      return work(run);
    }
  }
  return Tasks;
}

afterEach(() => {
  jest.useRealTimers();
  jest.restoreAllMocks();
});

describe('RedisScheduleTestingModule', () => {
  const alone = () => ({ imports: [RedisScheduleTestingModule.forRoot()], providers: [Trials] });

  async function expectReminderAfterThreeDays(app: Awaited<ReturnType<typeof bootModules>>) {
    await app.get(Trials).start('ada');
    expect(await app.get(ScheduleTester).advance('71h59m59s999ms')).toEqual([]);
    expect(await app.get(ScheduleTester).advance(1)).toMatchObject([{ outcome: 'completed' }]);
    expect(app.get(Trials).reminded).toEqual(['ada']);
  }

  it('works alone', async () => {
    await expectReminderAfterThreeDays(await bootModules(alone()));
    expect(logged('warn')).toEqual([]);
  });

  it('works with useMocker', async () => {
    await expectReminderAfterThreeDays(await bootModules(alone(), (b) => b.useMocker(() => ({}))));
  });

  it("works under jest's fake timers", async () => {
    jest.useFakeTimers();
    await expectReminderAfterThreeDays(await bootModules(alone()));
  });

  it('runs handlers despite REDIS_SCHEDULE_DISABLED', async () => {
    jest.replaceProperty(process, 'env', { ...process.env, REDIS_SCHEDULE_DISABLED: 'true' });
    await expectReminderAfterThreeDays(await bootModules(alone()));
  });

  it.each(['before', 'after'])('takes over an AppModule when imported %s it', async (order) => {
    const connect = jest.spyOn(Socket.prototype, 'connect');
    const read = jest.fn();
    const surrounded: string[] = [];
    class Recording {
      use(run: ScheduleRun, next: () => Promise<void>) {
        surrounded.push(run.handler);
        return next();
      }
    }
    const root = RedisScheduleModule.forRoot({
      connection: undefined,
      prefix: undefined as any,
      worker: false,
      migrateFrom: { name: 'old', read },
      timeZone: 'Asia/Tokyo',
      defaults: { retry: { attempts: 2 } },
      serializer: superjson,
      middleware: [Recording],
    });
    @Module({ imports: [root], providers: [Trials, handler(() => Promise.reject(new Error()))] })
    class AppModule {}
    const testing = RedisScheduleTestingModule.forRoot({ now: '2030-01-01 09:00' });

    const app = await bootModules({
      imports: order === 'before' ? [testing, AppModule] : [AppModule, testing],
    });
    const tester = app.get(ScheduleTester);
    expect(tester.now()).toEqual(new Date('2030-01-01T00:00:00Z'));
    await app.get(ScheduleService).add({ handler: 'work', delay: '1m' });
    await app.get(Trials).start(new Set([1]));
    await tester.advanceTo('2030-01-04 09:00');

    expect(tester.now()).toEqual(new Date('2030-01-04T00:00:00Z'));
    expect(surrounded).toEqual(['work', 'work', 'remind']);
    expect([...(app.get(Trials).reminded[0] as Set<number>)]).toEqual([1]);
    expect(read).not.toHaveBeenCalled();
    expect(connect).not.toHaveBeenCalled();
  });

  it('gives each app its own time and schedules, also from one shared registration', async () => {
    const metadata = alone();
    const [first, second] = [await bootModules(metadata), await bootModules(metadata)];
    await first.get(Trials).start('first');
    expect(await second.get(ScheduleTester).advance('4d')).toEqual([]);
    expect(await first.get(ScheduleTester).advance('4d')).toHaveLength(1);
  });

  it('asks for init() when the app has only been compiled', async () => {
    const app = closeAfterTest(await Test.createTestingModule(alone()).compile());
    await expect(app.get(ScheduleTester).advance('1s')).rejects.toThrow(/init\(\)/);
  });
});

describe('ScheduleTester', () => {
  it('runs a year of a nightly cron, each night once, without a complaint', async () => {
    class Tasks {
      @Cron('30 2 * * *', { timeZone: 'Europe/Berlin' })
      nightly() {}
    }
    const { tester } = await bootVirtualApp({}, [Tasks]);
    const runs = await tester.advance('365d');
    expect(new Set(runs.map((run) => run.scheduledAt.toISOString().slice(0, 10))).size).toBe(365);
    expect(runs.map((run) => run.outcome)).toEqual(Array(365).fill('completed'));
    expect([...logged('warn'), ...logged('error')]).toEqual([]);
  });

  it('shows each handler the time of its run, and leaves Date alone', async () => {
    const seen: number[] = [];
    const Tasks = handler((run) => seen.push(+tester.now() - +run.scheduledAt));
    const { tester, schedules } = await bootVirtualApp({ now: '2200-01-01' }, [Tasks]);
    await schedules.addMany(['2h', '1h'].map((delay) => ({ id: delay, handler: 'work', delay })));
    expect(await tester.advance('1d')).toMatchObject([{ scheduleId: '1h' }, { scheduleId: '2h' }]);
    expect(seen).toEqual([0, 0]);
    expect(new Date().getFullYear()).toBeLessThan(2200);
  });

  it('reports each attempt with its outcome', async () => {
    const error = new Error('not yet');
    const Tasks = handler((run) => (run.attempt < 3 ? Promise.reject(error) : undefined));
    const { tester, schedules } = await bootVirtualApp({}, [Tasks]);
    await schedules.add({ handler: 'work', delay: 0 });
    expect(await tester.advance(0)).toMatchObject([{ attempt: 1, outcome: 'failed', error }]);
    expect(await tester.advance('1m')).toMatchObject([
      { attempt: 2, outcome: 'failed' },
      { attempt: 3, outcome: 'completed' },
    ]);
  });

  it('runs what handlers add on the way', async () => {
    const Tasks = handler((run) =>
      schedules.add({ id: run.scheduleId, handler: 'work', delay: '1h' }),
    );
    const { tester, schedules } = await bootVirtualApp({}, [Tasks]);
    await schedules.add({ handler: 'work', delay: '1h' });
    expect(await tester.advance('5h')).toHaveLength(5);
  });

  it('runs more at one instant than there are slots', async () => {
    const { tester, schedules } = await bootVirtualApp({}, [handler(() => sleep(1))]);
    await schedules.addMany(Array.from({ length: 300 }, () => ({ handler: 'work', delay: '1h' })));
    expect(await tester.advance('1h')).toHaveLength(300);
  });

  it('holds time still for a slow handler that has no timeout', async () => {
    class Tasks {
      @Interval('1s')
      slow() {
        return sleep(40);
      }
    }
    const { tester } = await bootVirtualApp({ patience: 5 }, [Tasks]);
    const runs = await tester.advance('3s');
    expect(runs.map((run) => run.outcome)).toEqual(['completed', 'completed', 'completed']);
  });

  const untilAborted = async ({ signal }: ScheduleRun) => {
    await once(signal, 'abort');
    throw signal.reason;
  };
  const limit = { timeout: '10m' };

  it.each([
    ['the handler', untilAborted, {}, limit, {}],
    ['the schedule', untilAborted, {}, {}, limit],
    ['the defaults', untilAborted, limit, {}, {}],
    ['a handler that ignores its signal', () => new Promise(() => {}), {}, limit, {}],
  ])('lets a hung run reach the timeout of %s', async (_name, work, defaults, own, added) => {
    const Tasks = handler(work, own);
    const { tester, schedules } = await bootVirtualApp({ patience: 20, defaults }, [Tasks]);
    await schedules.add({ handler: 'work', delay: 0, retry: { attempts: 2 }, ...added });
    expect(await tester.advance('9m')).toEqual([]);
    expect(await tester.advance('1h')).toMatchObject([
      { attempt: 1, outcome: 'failed', error: { code: 'RUN_TIMEOUT' } },
      { attempt: 2, outcome: 'failed', error: { code: 'RUN_TIMEOUT' } },
    ]);
  });

  it('closes while a handler hangs', async () => {
    let signal!: AbortSignal;
    const Tasks = handler((run) => new Promise(() => (signal = run.signal)), limit);
    const { app, tester, schedules } = await bootVirtualApp({ patience: 20 }, [Tasks]);
    await schedules.add({ handler: 'work', delay: 0 });
    await tester.advance('1s');
    await app.close();
    expect(signal.aborted).toBe(true);
  });

  it('refuses to go back, and to advance twice at once', async () => {
    const { tester } = await bootVirtualApp();
    await expect(tester.advanceTo('2029-12-31')).rejects.toThrow(/cannot go back/);
    await expect(tester.advance('soon')).rejects.toThrow(/soon/);
    const first = tester.advance('1h');
    await expect(tester.advance('1h')).rejects.toThrow(/already advancing/);
    await first;
  });
});
