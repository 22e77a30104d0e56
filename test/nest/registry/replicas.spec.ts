import { describe, expect, it, jest } from '@jest/globals';
import type { Provider } from '@nestjs/common';
import { CronJob, CronTime } from 'cron';
import { Cron, Interval, SchedulerRegistry } from '../../../lib/index.js';
import { MemoryShard } from '../../../lib/source/memory/memory.shard.js';
import { DAY, Fleet, HOUR, MINUTE, SLOW_PULSE, START } from '../../engine/support/fleet.js';
import { logged } from '../../support/app.js';

type Setup = (registry: SchedulerRegistry) => unknown;

/** Boots a replica whose `onModuleInit` is `setup`. */
async function boot(fleet: Fleet, setup?: Setup, providers: Provider[] = [], options = {}) {
  let registry!: SchedulerRegistry;
  const hook: Provider = {
    provide: 'hook',
    inject: [SchedulerRegistry],
    useFactory: (own) => ((registry = own), { onModuleInit: () => setup?.(own) }),
  };
  const replica = await fleet.boot([hook, ...providers], options);
  return { ...replica, registry };
}

function job(time: string | Date, onTick: () => any = () => {}) {
  return new CronJob(time, onTick, null, true, 'UTC');
}

const adding = (name: string, time: string, onTick?: () => unknown) => (registry) =>
  registry.addCronJob(name, job(time, onTick));

describe('a job that three replicas add', () => {
  it.each(['at boot', 'later'])('%s runs once at each time', async (when) => {
    const fleet = new Fleet();
    const tick = jest.fn();
    const add = adding('a', '* * * * *', tick);
    for (let n = 0; n < 3; n++) {
      const { registry } = await boot(fleet, when === 'at boot' ? add : undefined);
      if (when === 'later') add(registry);
    }
    await fleet.advance('5m');
    expect(fleet.starts(MINUTE)).toEqual([1, 2, 3, 4, 5]);
    expect(tick).toHaveBeenCalledTimes(5);
  });

  it('runs for as long as one of them has it started, and only there', async () => {
    const fleet = new Fleet();
    const ticks: number[] = [];
    const replicas = [];
    for (const n of [0, 1, 2])
      replicas.push(
        await boot(
          fleet,
          adding('a', '* * * * *', () => ticks.push(n)),
        ),
      );
    replicas[0].registry.getCronJob('a').stop();
    replicas[1].registry.deleteCronJob('a');
    await fleet.advance('2m');
    expect(ticks).toEqual([2, 2]);
    const { handlers, replicas: live } = await replicas[0].schedules.stats();
    expect(handlers.find(({ handler }) => handler === 'a')).toMatchObject({ replicas: 1 });
    expect(live).toHaveLength(3);

    replicas[2].registry.getCronJob('a').stop();
    await fleet.advance('2m');
    expect(ticks).toEqual([2, 2]);
    expect(await replicas[0].schedules.get('a')).toMatchObject({ state: 'orphaned' });
  });

  it('has the time that was set last, until that replica leaves', async () => {
    const fleet = new Fleet();
    await boot(fleet, adding('a', '*/10 * * * *'));
    const changed = await boot(fleet, adding('a', '*/10 * * * *'));
    changed.registry.getCronJob('a').setTime(new CronTime('*/3 * * * *', 'UTC'));
    await fleet.advance('11m');
    await changed.stop();
    await fleet.advance('10m');
    expect(fleet.starts(MINUTE)).toEqual([3, 6, 9, 20]);
  });
});

describe('the monitor', () => {
  const stop: Setup = (registry) => registry.getCronJob('a').stop();
  const WARNING = '1 due for "a", which no live replica has.';
  const ADVICE = 'If it was disabled or removed on purpose, delete("a") ends this warning.';
  const bootTwo = async (fleet: Fleet) => [
    await boot(fleet, adding('a', '* * * * *')),
    await boot(fleet, adding('a', '* * * * *')),
  ];

  it.each<[string, Setup]>([
    ['stopped', stop],
    ['deleted', (registry) => registry.deleteCronJob('a')],
  ])('sees no backlog in a job that every replica has %s, also after a deploy', async (_, end) => {
    const fleet = new Fleet();
    const replicas = await bootTwo(fleet);
    for (const { registry } of replicas) end(registry);
    await fleet.advance('2m');
    for (const replica of replicas) await replica.stop();
    const { schedules } = await boot(fleet);
    expect((await schedules.health()).warnings).toEqual([]);
    const { handlers, oldestOverdueAt } = await schedules.stats();
    expect(oldestOverdueAt).toBeNull();
    expect(handlers.find(({ handler }) => handler === 'a')).toMatchObject({
      due: 0,
      stopped: true,
    });
  });

  it('warns when the last replica that had a job started is gone', async () => {
    const fleet = new Fleet();
    const [web, worker] = await bootTwo(fleet);
    for (const { registry } of [web, worker]) stop(registry);
    await fleet.advance('2m');
    worker.registry.getCronJob('a').start();
    await fleet.advance('2m');
    await worker.stop();
    await fleet.advance('2m');
    expect((await web.schedules.health()).warnings).toEqual([`${WARNING} ${ADVICE}`]);
  });

  it('says how to end the warning about a method that a deploy has disabled', async () => {
    const release = (disabled: boolean) => {
      class Tasks {
        @Cron('* * * * *', { name: 'a', disabled, missed: 'all' })
        work() {}
      }
      return boot(fleet, undefined, [Tasks]);
    };
    const fleet = new Fleet();
    const old = await release(false);
    const { schedules } = await release(true);
    await old.stop();
    await fleet.advance('2m');
    expect((await schedules.health()).warnings).toEqual([`${WARNING} ${ADVICE}`]);

    await schedules.delete('a');
    await fleet.advance('2m');
    expect((await schedules.health()).warnings).toEqual([]);
    await release(false);
    await fleet.advance('90s');
    expect(fleet.planned(MINUTE)).toEqual([5]);
  });

  it.each(['1s', '2m'])('warns of a trigger for a job that was stopped %s ago', async (wait) => {
    const fleet = new Fleet();
    const { registry, schedules } = await boot(fleet, adding('a', '* * * * *'));
    stop(registry);
    await fleet.advance(wait);
    await schedules.trigger('a');
    expect((await schedules.health()).warnings).toEqual([WARNING]);
  });
});

describe('what comes due', () => {
  class Tasks {
    @Cron('0 * * * *', { name: 'a', missed: 'all' })
    work() {}
  }

  it.each<[string, Setup | undefined, Setup, Setup]>([
    [
      'a method is stopped',
      undefined,
      (r) => r.getCronJob('a').stop(),
      (r) => r.getCronJob('a').start(),
    ],
    [
      'a job is stopped',
      adding('a', '0 * * * *'),
      (r) => r.getCronJob('a').stop(),
      (r) => r.getCronJob('a').start(),
    ],
    [
      'a job is deleted',
      adding('a', '0 * * * *'),
      (r) => r.deleteCronJob('a'),
      adding('a', '0 * * * *'),
    ],
  ])('while %s is not made up', async (_, setup, off, on) => {
    const fleet = new Fleet(SLOW_PULSE);
    const { registry } = await boot(fleet, setup, setup ? [] : [Tasks]);
    await fleet.advance('90m');
    off(registry);
    await fleet.advance('3h');
    on(registry);
    await fleet.advance('1h');
    expect(fleet.starts(HOUR)).toEqual([1, 5]);
  });

  it.each([
    ['1s', [60, 60, 65, 65, 70, 70]],
    ['40s', [60, 60]],
  ])('before a reload of %s, and waits for a slot, starts at %j', async (gap, starts) => {
    const fleet = new Fleet({ concurrency: 2, lease: '30s' });
    const names = [...'abcdef'];
    const load: Setup = (registry) =>
      names.forEach((name) => adding(name, '* * * * *', () => fleet.sleep('5s'))(registry));
    const { registry } = await boot(fleet, load);
    await fleet.advance('61s');
    for (const name of names) registry.deleteCronJob(name);
    await fleet.advance(gap);
    load(registry);
    await fleet.advanceTo('119s');
    expect(fleet.starts(1000)).toEqual(starts);
  });

  it('during a brief stop is not made up', async () => {
    const fleet = new Fleet();
    const { registry } = await boot(fleet, adding('a', '* * * * *'));
    await fleet.advance('59s');
    registry.getCronJob('a').stop();
    await fleet.advance('2s');
    registry.getCronJob('a').start();
    await fleet.advance('1m');
    expect(fleet.starts(MINUTE)).toEqual([2]);
  });

  it('while the application is down is made up, although its shutdown deletes the job', async () => {
    const fleet = new Fleet(SLOW_PULSE);
    const tidy: Provider = {
      provide: 'tidy',
      inject: [SchedulerRegistry],
      useFactory: (registry) => ({ onModuleDestroy: () => registry.deleteCronJob('a') }),
    };
    await (await boot(fleet, adding('a', '0 * * * *'), [tidy])).stop();
    await fleet.advance('150m');
    const { registry } = await boot(fleet);
    adding('a', '0 * * * *')(registry);
    await fleet.advance('1m');
    expect(fleet.planned(HOUR)).toEqual([2]);
  });
});

it('runs the callback of a job that has replaced another, at its time', async () => {
  const fleet = new Fleet();
  const [before, after] = [jest.fn(), jest.fn()];
  const { registry } = await boot(fleet, adding('a', '* * * * *', before));
  await fleet.advance('1m');
  registry.deleteCronJob('a');
  registry.addCronJob('a', job('*/2 * * * *', after));
  await fleet.advance('3m');
  expect(fleet.starts(MINUTE)).toEqual([1, 2, 4]);
  expect([before.mock.calls.length, after.mock.calls.length]).toEqual([1, 2]);
});

describe.each(['job', 'method'])('a %s', (kind) => {
  class Tasks {
    @Cron('* * * * *', { name: 'a' })
    work() {}
  }
  const bootWithIt = (fleet: Fleet) =>
    kind === 'job' ? boot(fleet, adding('a', '* * * * *')) : boot(fleet, undefined, [Tasks]);

  it.each([
    ['*/90 * * * *', /steps past/],
    [new Date(START - MINUTE), /Date in past/],
  ])('goes on as it was when setTime refuses %p', async (time, message) => {
    const fleet = new Fleet();
    const { registry } = await bootWithIt(fleet);
    expect(() => registry.getCronJob('a').setTime(new CronTime(time))).toThrow(message);
    await fleet.advance('2m');
    expect(fleet.starts(MINUTE)).toEqual([1, 2]);
  });

  it('can be replaced after it was dropped from the map of getCronJobs', async () => {
    const fleet = new Fleet();
    const { registry } = await bootWithIt(fleet);
    registry.getCronJob('a').stop();
    registry.getCronJobs().clear();
    adding('a', '*/2 * * * *')(registry);
    await fleet.advance('4m');
    expect(fleet.starts(MINUTE)).toEqual([2, 4]);
  });
});

it('refuses a job of cron 2, whose zone and months it would misread', async () => {
  const { registry } = await boot(new Fleet());
  const old: any = new CronJob('0 9 1 3 *', () => {});
  // The fields of its time in cron 2.4.
  old.cronTime = { source: '0 9 1 3 *', zone: 'Asia/Tokyo', sendAt() {} };
  expect(() => registry.addCronJob('a', old)).toThrow(/addCronJob\("a"\).*counts months from 0/);
  expect(registry.doesExist('cron', 'a')).toBe(false);
});

it('lets a run go on, alone, through changes of its own and other jobs', async () => {
  const fleet = new Fleet();
  const { registry } = await boot(
    fleet,
    adding('slow', '* * * * *', () => fleet.sleep('150s')),
  );
  await fleet.advance('70s');
  registry.addCronJob('other', job('0 0 * * *'));
  registry.getCronJob('slow').setTime(new CronTime('10 * * * * *', 'UTC'));
  await fleet.advanceTo('255s');
  expect(fleet.starts(1000)).toEqual([60, 250]);
  expect(fleet.journal.of('completed')).toHaveLength(1);
});

it('forgets the jobs of a replica that crashed, and keeps those of a live one for days', async () => {
  const fleet = new Fleet({ lease: '30m', pollInterval: '10m' });
  const [live, doomed] = [await boot(fleet), await boot(fleet)];
  adding('kept', '0 0 * * *')(live.registry);
  adding('lost', '0 0 * * *')(doomed.registry);
  await fleet.advance('1m');
  await doomed.crash();
  await fleet.advance('2d');
  expect(fleet.starts(DAY, 'kept')).toEqual([1, 2]);
  expect(await live.schedules.get('lost')).toMatchObject({ state: 'orphaned' });
  expect(logged('warn')).toEqual([]);
});

it('removes deleted jobs after seven days', async () => {
  const fleet = new Fleet(SLOW_PULSE);
  const { registry, schedules } = await boot(fleet);
  for (const name of 'abc') adding(name, '0 0 1 1 *')(registry);
  await fleet.advance('1h');
  for (const name of 'abc') registry.deleteCronJob(name);
  await fleet.advance('6d');
  expect((await schedules.list()).items).toHaveLength(3);
  await fleet.advance('2d');
  expect((await schedules.list()).items).toEqual([]);
});

it('runs a job for a date once, and not again at the next boot', async () => {
  const fleet = new Fleet();
  const add: Setup = (registry) => registry.addCronJob('a', job(new Date(START + MINUTE)));
  const replicas = [await boot(fleet, add), await boot(fleet, add)];
  await fleet.advance('2m');
  await boot(fleet, add);
  await fleet.advance('2m');
  expect(fleet.starts(MINUTE)).toEqual([1]);
  expect(replicas.map(({ registry }) => registry.getCronJob('a').isActive)).toEqual([false, false]);
});

it('stops and starts a perReplica method in one replica', async () => {
  class Local {
    @Cron('* * * * *', { name: 'a', perReplica: true, disabled: true })
    work() {}
  }
  const fleet = new Fleet();
  const [{ registry }] = [
    await boot(fleet, undefined, [Local]),
    await boot(fleet, undefined, [Local]),
  ];
  await fleet.advance('90s');
  registry.getCronJob('a').start();
  await fleet.advance('2m');
  registry.getCronJob('a').setTime(new CronTime('*/5 * * * *'));
  await fleet.advance('2m');
  registry.getCronJob('a').stop();
  await fleet.advance('10m');
  expect(fleet.starts(MINUTE)).toEqual([2, 3, 5]);
});

it('makes up what a replica with intervals: false has sat out', async () => {
  class Tasks {
    @Interval('1h')
    work() {}
  }
  const fleet = new Fleet(SLOW_PULSE);
  await boot(fleet, undefined, [Tasks], { intervals: false });
  await (await boot(fleet, undefined, [Tasks])).stop();
  await fleet.advance('90m');
  await boot(fleet, undefined, [Tasks]);
  await fleet.advance('1m');
  expect(fleet.starts(MINUTE)).toEqual([90]);
});

describe('350 jobs', () => {
  const names = Array.from({ length: 350 }, (_, n) => `job-${n}`);
  const addAll: Setup = (registry) =>
    names.forEach((name, n) => registry.addCronJob(name, job(`${n % 7} * * * * *`)));

  it.each(['heard', 'lost'])('start on time in small polls, with wake-ups %s', async (wakeUps) => {
    const poll = jest.spyOn(MemoryShard.prototype, 'poll');
    const listen = jest.spyOn(MemoryShard.prototype, 'listen');
    if (wakeUps === 'lost') listen.mockResolvedValue();
    try {
      const fleet = new Fleet({ concurrency: 8 });
      await boot(fleet, addAll);
      await fleet.advance('66s');
      const started = fleet.journal.of('started');
      expect(started).toHaveLength(300 + 350);
      // Only a message tells of the first occurrences, which a poll did not file.
      const from = wakeUps === 'lost' ? 300 : 0;
      expect(fleet.starts(1000).slice(from)).toEqual(fleet.planned(1000).slice(from));
      expect(Math.max(...poll.mock.calls.map(([{ slots }]) => slots.length))).toBeLessThan(105);
    } finally {
      poll.mockRestore();
      listen.mockRestore();
    }
  });

  it('each take a trigger at once, and a run that a crashed replica held', async () => {
    const fleet = new Fleet();
    const yearly = (onTick?: () => unknown) => (registry) =>
      names.forEach((name) => adding(name, '0 0 1 6 *', onTick)(registry));
    const doomed = await boot(
      fleet,
      yearly(() => fleet.sleep('1h')),
    );
    await doomed.schedules.trigger('job-349');
    await fleet.advance(0);
    const { schedules } = await boot(fleet, yearly());
    await doomed.crash();
    await fleet.advance('2m');
    await schedules.trigger('job-150');
    await fleet.advance(0);
    expect(fleet.journal.of('completed').map(({ run }) => run.scheduleId)).toEqual([
      'job-349',
      'job-150',
    ]);
  });
});
