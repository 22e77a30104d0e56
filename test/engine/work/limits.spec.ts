import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from '@jest/globals';
import type { ScheduleHandlerOptions, ScheduleRun } from '../../../lib/index.js';
import { SOURCE } from '../../../lib/nest/schedule.tokens.js';
import { commandCounts } from '../../faults/support/checks.js';
import { bootApp, bootVirtualApp, logged } from '../../support/app.js';
import { useRedis } from '../../support/redis-server.js';
import { until } from '../../support/until.js';
import { Fleet, SECOND } from '../support/fleet.js';
import { fail, gate, handler, range, untilAborted } from '../support/jobs.js';
import { onEachStore, statsOf, Store } from '../support/stores.js';

const due = (count: number, groupOf: (n: number) => string | undefined = () => undefined) =>
  range(count).map((n) => ({ handler: 'work', delay: 0, group: groupOf(n) }));

/** A handler that notes the most runs at once, in all and by group, and when each started. */
function meter(work: (run: ScheduleRun) => unknown) {
  const now: Record<string, number> = {};
  const most: Record<string, number> = {};
  const starts: { time: number; group?: string }[] = [];
  const measured = async (run: ScheduleRun) => {
    const keys = ['all', `of ${run.group}`];
    starts.push({ time: performance.now(), group: run.group });
    for (const key of keys) most[key] = Math.max(most[key] ?? 0, (now[key] = (now[key] ?? 0) + 1));
    try {
      await work(run);
    } finally {
      for (const key of keys) now[key]--;
    }
  };
  return { now, most, starts, measured };
}

describe('in virtual time', () => {
  async function threeReplicas(options: ScheduleHandlerOptions, work = (_: Fleet): unknown => 0) {
    const fleet = new Fleet();
    const boot = () => fleet.boot([handler('work', () => work(fleet), options)]);
    const replicas = [await boot(), await boot(), await boot()];
    return { fleet, replicas, schedules: replicas[2].schedules };
  }

  it('starts max at once after a quiet window, and no more in any window', async () => {
    const { fleet, schedules } = await threeReplicas({ rateLimit: { max: 3, window: '10s' } });
    await schedules.addMany(due(1));
    await fleet.advance('4s');
    await schedules.addMany(due(7));
    await fleet.advance('56s');
    await schedules.addMany(due(4));
    await fleet.advance('1m');
    expect(fleet.starts(SECOND)).toEqual([0, 4, 4, 10, 14, 14, 20, 24, 60, 60, 60, 70]);
  });

  it('counts retries as starts, and not the wait as an attempt', async () => {
    const retry = { attempts: 3, initialDelay: 0 };
    const { fleet, schedules } = await threeReplicas(
      { rateLimit: { max: 1, window: '1m' }, retry },
      fail,
    );
    await schedules.addMany(due(1));
    await fleet.advance('10m');
    expect(fleet.starts(SECOND)).toEqual([0, 60, 120]);
    expect(fleet.journal.runs().map(({ isLastAttempt }) => isLastAttempt)).toEqual([
      false,
      false,
      true,
    ]);
  });

  it('gives no place to an occurrence that is skipped as too late', async () => {
    const options = { rateLimit: { max: 1, window: '1m' } };
    const { fleet, schedules } = await threeReplicas(options);
    await schedules.addMany([
      { id: 'a', handler: 'work', delay: 0 },
      { id: 'b', handler: 'work', delay: 1, maxLateness: '5s' },
      { id: 'c', handler: 'work', delay: 2 },
    ]);
    await fleet.advance('5m');
    expect([fleet.starts(SECOND), fleet.journal.skips()]).toEqual([[0, 60], [['late', 1]]]);
  });

  it('gives a crashed replica’s places back with its runs', async () => {
    const options = { globalConcurrency: 2, perGroup: { concurrency: 1 } };
    const { fleet, replicas, schedules } = await threeReplicas(options, (f) => f.sleep('10m'));
    await schedules.addMany(due(4, (n) => `g${n % 2}`));
    await fleet.advance('1s');
    const holders = new Set(fleet.journal.of('started').map(({ replica }) => replica));
    expect(holders.has(2)).toBe(false);
    for (const index of holders) await replicas[index].crash();
    await fleet.advance('2m');
    expect(fleet.journal.of('recovered')).toHaveLength(2);
    await fleet.advance('20m');
    expect(await statsOf(schedules, 'work')).toMatchObject({ completed: 4, schedules: 0 });
  });

  it('applies each replica’s own numbers to the shared counts', async () => {
    const fleet = new Fleet();
    const work = () => fleet.sleep('1m');
    const { schedules } = await fleet.boot([handler('work', work, { globalConcurrency: 2 })]);
    await schedules.addMany(due(9));
    await fleet.advance('1s');
    await fleet.boot([handler('work', work, { globalConcurrency: 5 })]);
    await fleet.advance('1s');
    expect(fleet.journal.of('started').map(({ replica }) => replica)).toEqual([0, 0, 1, 1, 1]);
  });

  it('keeps each group to its own rate in the testing kit, and counts no group as one', async () => {
    const perGroup = { rateLimit: { max: 2, window: '1h' } };
    const { schedules, tester } = await bootVirtualApp({}, [
      handler('work', () => {}, { perGroup }),
    ]);
    await schedules.addMany([...due(5, () => 'a'), ...due(1, () => 'b'), ...due(3)]);
    const groups = async (span: string) =>
      (await tester.advance(span)).map(({ group }) => group ?? '-').sort();
    expect(await groups('59m')).toEqual(['-', '-', 'a', 'a', 'b']);
    expect(await statsOf(schedules, 'work')).toMatchObject({ due: 4, waitsFor: 'limit' });
    expect(await groups('1m')).toEqual(['-', 'a', 'a']);
  });

  it('lifts a timed pause by itself, and applies missed to what waited', async () => {
    const { fleet, schedules } = await threeReplicas({});
    await schedules.add({ id: 'tick', handler: 'work', every: '1m' });
    await schedules.pauseHandler('work', { for: '200s' });
    await fleet.advance('250s');
    expect([fleet.starts(SECOND), fleet.journal.skips()]).toEqual([[200, 240], [['missed', 2]]]);
    expect(await statsOf(schedules, 'work')).not.toHaveProperty('paused');
  });
});

onEachStore((store) => {
  async function threeReplicas(
    options: ScheduleHandlerOptions,
    work: (run: ScheduleRun) => unknown,
  ) {
    await store.worker([handler('work', work, options)]);
    await store.worker([handler('work', work, options)]);
    return store.worker([handler('work', work, options)]);
  }

  async function expectNothingLeft() {
    if (!store.redis) return;
    const left = async () =>
      (await store.redis!.client.keys(`{${store.prefix}:*`)).filter((key) =>
        /}:(permits|queued|due|waiting|waiters|reopens)/.test(key),
      );
    await until(async () => (await left()).length === 0, { message: 'no key of a limit' });
  }

  it('keeps to globalConcurrency and to each group’s, and uses them', async () => {
    const { wait, open } = gate();
    const { now, most, measured } = meter(() => wait().then(() => sleep(2)));
    const options = { globalConcurrency: 5, perGroup: { concurrency: 2 } };
    const schedules = await threeReplicas(options, measured);
    await schedules.addMany(due(90, (n) => `g${n % 3}`));
    await until(() => now.all === 5);
    await until(async () => (await statsOf(schedules, 'work'))?.waitsFor === 'limit');
    open();
    await store.journal.reach('completed', 90);
    expect(most).toEqual({ all: 5, 'of g0': 2, 'of g1': 2, 'of g2': 2 });
    expect(store.journal.runs()).toHaveLength(90);
    await expectNothingLeft();
  });

  it.each([
    ['the handler', (rateLimit) => ({ rateLimit })],
    ['a group', (rateLimit) => ({ perGroup: { rateLimit } })],
  ])('keeps to the rate of %s', async (_, optionsOf) => {
    const rateLimit = { max: 4, window: 100 };
    const schedules = await threeReplicas(optionsOf(rateLimit), () => {});
    await schedules.addMany(due(30, () => 'a|\x1f"'));
    await store.journal.reach('completed', 30);
    const times = store.journal.of('started').map(({ time }) => time);
    const spans = times.slice(4).map((time, index) => time - times[index]);
    expect(Math.min(...spans)).toBeGreaterThanOrEqual(99);
    await expectNothingLeft();
  });

  it('starts a small tenant’s run before most of another’s backlog', async () => {
    const client = await store.client();
    await client.addMany(due(1500, () => 'big'));
    await client.add({ id: 'small', handler: 'work', delay: 0, group: 'small' });
    await threeReplicas({ fair: true, concurrency: 2 }, () => sleep(5));
    await store.journal.reach('started', 1, 'small');
    expect(store.journal.ids().indexOf('small')).toBeLessThan(100);
    await client.deleteGroup('big');
    await expectNothingLeft();
  });

  it('holds no place for a retry that waits', async () => {
    const options = { perGroup: { concurrency: 1 }, retry: { attempts: 2, initialDelay: '1h' } };
    const schedules = await threeReplicas(options, fail);
    await schedules.addMany(due(3, () => 'a'));
    expect(await store.journal.reach('failed', 3)).toHaveLength(3);
  });

  it('follows an edit of the group, and a delete, of an entry that waits', async () => {
    const schedules = await threeReplicas({ perGroup: { concurrency: 1 } }, untilAborted);
    await schedules.add({ id: 'first', handler: 'work', delay: 0, group: 'a' });
    await store.journal.reach('started');
    await schedules.addMany(
      ['b', 'c'].map((id) => ({ id, handler: 'work', delay: 0, group: 'a' })),
    );
    await until(async () => (await statsOf(schedules, 'work'))?.waitsFor === 'limit');
    expect((await schedules.upcoming()).map(({ id }) => id)).toEqual(
      expect.arrayContaining(['b', 'c']),
    );
    await schedules.rebuildIndex();
    await schedules.delete('c');
    await schedules.update('b', { group: 'other' });
    await store.journal.reach('started', 1, 'b');
    expect(await statsOf(schedules, 'work')).toMatchObject({ due: 0, running: 2 });
    await Promise.all(['first', 'b'].map((id) => schedules.cancelRuns(id)));
    await expectNothingLeft();
  });

  it('starts nothing once pauseHandler has resolved, and all after resumeHandler', async () => {
    const schedules = await threeReplicas({}, () => sleep(1));
    await schedules.addMany(due(400));
    await store.journal.reach('started');
    await schedules.pauseHandler('work');
    const started = store.journal.runs().length;
    await schedules.addMany(due(1));
    await store.journal.reach('completed', started);
    expect(await statsOf(schedules, 'work')).toMatchObject({
      due: 401 - started,
      waitsFor: 'pause',
      paused: { until: null },
    });
    expect((await schedules.health()).warnings).toContainEqual(
      expect.stringMatching(/"work" is paused/),
    );
    expect(store.journal.runs()).toHaveLength(started);
    expect([await schedules.resumeHandler('work'), await schedules.resumeHandler('work')]).toEqual([
      true,
      false,
    ]);
    await store.journal.reach('completed', 401);
  });

  it.each([{}, { perGroup: { concurrency: 1 } }])('pauses one group under %j', async (options) => {
    const schedules = await threeReplicas(options, () => {});
    await schedules.pauseHandler('work', { group: 'a' });
    await schedules.addMany(due(30, (n) => ['a', 'b', undefined][n % 3]));
    await store.journal.reach('completed', 20);
    await until(async () => (await statsOf(schedules, 'work'))?.waitsFor === 'pause');
    expect(await statsOf(schedules, 'work')).toMatchObject({
      due: 10,
      pausedGroups: [{ group: 'a', until: null }],
    });
    expect(store.journal.runs().filter(({ group }) => group === 'a')).toEqual([]);
    await schedules.resumeHandler('work', { group: 'a' });
    await store.journal.reach('completed', 30);
    await expectNothingLeft();
  });

  it.each([undefined, 'a'])(
    'lengthens a pause of group %s, and never shortens it',
    async (group) => {
      const client = await store.client();
      await client.addMany(due(1, () => 'a'));
      const hoursAfter = async (duration?: string) => {
        await client.pauseHandler('work', { group, for: duration });
        const { paused, pausedGroups } = (await statsOf(client, 'work'))!;
        const { until: end } = paused ?? pausedGroups![0];
        return end && Math.round((+end - Date.now()) / 3_600_000);
      };
      const hours = [];
      for (const duration of ['2h', '1h', '3h', undefined, '1h'])
        hours.push(await hoursAfter(duration));
      expect(hours).toEqual([2, 2, 3, null, null]);
    },
  );

  it('tells a group at its limit from one that is paused', async () => {
    const perGroup = { rateLimit: { max: 1, window: '1h' } };
    const schedules = await store.worker([handler('work', () => {}, { perGroup })]);
    const waitsFor = (reason: string) =>
      until(async () => (await statsOf(schedules, 'work'))?.waitsFor === reason);
    await schedules.pauseHandler('work', { group: 'idle' });
    await schedules.addMany(due(12, () => 'a').map((item, n) => ({ ...item, priority: n % 3 })));
    await store.journal.reach('completed');
    await waitsFor('limit');
    await schedules.pauseHandler('work', { group: 'a' });
    await waitsFor('pause');
  });

  it('says that due work waits for a replica, or for a slot', async () => {
    const client = await store.client();
    await client.addMany(due(3));
    expect((await statsOf(client, 'work'))?.waitsFor).toBe('replica');
    await client.pauseHandler('wrok', { for: '1m' });
    expect(logged('warn')).toContainEqual(expect.stringMatching(/"wrok" is paused, but no live/));
    const { wait, open } = gate();
    await store.worker([handler('work', wait, { concurrency: 1 })]);
    await store.journal.reach('started');
    expect((await statsOf(client, 'work'))?.waitsFor).toBe('slot');
    open();
  });
});

describe('on 12 shards', () => {
  const redis = useRedis();
  const store = new Store(redis, 12);

  it('polls only the shard that is served when a group’s rate opens', async () => {
    const perGroup = { rateLimit: { max: 1, window: 40 } };
    const schedules = await store.worker([handler('work', () => {}, { perGroup })]);
    await schedules.addMany(due(120, () => 'a'));
    await store.journal.reach('completed', 3);
    await redis.client.config('RESETSTAT');
    const before = store.journal.runs().length;
    await store.journal.reach('completed', before + 20);
    // Were all 12 to ask, a start would take more calls than that.
    expect((await commandCounts(redis.client)).evalsha / 20).toBeLessThan(12);
  });

  it('gives a new group a slot while others wait in line for their places', async () => {
    const ends: (() => void)[] = [];
    const work = () => new Promise<void>((resolve) => ends.push(resolve));
    const { app, schedules } = await store.boot(
      [handler('work', work, { perGroup: { concurrency: 1 }, concurrency: 2 })],
      { shutdownTimeout: 0 },
    );
    await schedules.addMany(due(100, () => 'a'));
    await until(async () => (await statsOf(schedules, 'work'))?.waitsFor === 'limit');
    await schedules.addMany(due(100, () => 'b'));
    await until(() => ends.length === 2);
    await schedules.add({ id: 'small', handler: 'work', delay: 0, group: 'small' });
    for (let ended = 0; ended < 8 && !store.journal.ids().includes('small'); ended++) {
      await app.get(SOURCE).shards[0].roster();
      ends.shift()!();
      await until(() => ends.length === 2);
    }
    expect(store.journal.ids()).toContain('small');
  });

  it('gives a new group its turn before another round of the shards', async () => {
    const options = { fair: true, rateLimit: { max: 1, window: 150 } };
    const schedules = await store.worker([handler('work', () => {}, options)]);
    await schedules.addMany(due(600, () => 'big'));
    await store.journal.reach('started', 13);
    await schedules.add({ id: 'small', handler: 'work', delay: 0, group: 'small' });
    const before = store.journal.runs().length;
    await store.journal.reach('started', 1, 'small');
    expect(store.journal.ids().indexOf('small') - before).toBeLessThan(6);
  });
});

describe('on one shard', () => {
  const redis = useRedis();
  const store = new Store(redis);

  it.each([{ concurrency: 1 }, { rateLimit: { max: 1, window: 5 } }])(
    'starts a group’s runs by priority and then due time under %j',
    async (perGroup) => {
      const client = await store.client();
      const start = Date.now() - 10_000;
      const items = range(24).map((n) => ({ id: `${n}`, priority: n % 3, at: start - n }));
      await client.addMany(items.map((item) => ({ ...item, handler: 'work', group: 'a' })));
      await Promise.all(
        range(3).map(() => store.worker([handler('work', () => {}, { perGroup })])),
      );
      await store.journal.reach('completed', 24);
      const inOrder = items.toSorted((a, b) => b.priority - a.priority || a.at - b.at);
      expect(store.journal.ids()).toEqual(inOrder.map(({ id }) => id));
    },
  );

  it('sorts no further while a crowd of new groups waits, and then runs them all', async () => {
    const { wait, open } = gate();
    await (await store.client()).addMany(due(3000, (n) => `g${n}`));
    const schedules = await store.worker([handler('work', wait, { fair: true, concurrency: 50 })]);
    const sorted = () => store.redis!.client.zcard(`{${store.prefix}:0}:queued::work`);
    await until(async () => (await sorted()) >= 1000);
    expect(await statsOf(schedules, 'work')).toMatchObject({ due: 2950, running: 50 });
    expect(await sorted()).toBe(1150);
    open();
    await store.journal.reach('completed', 3000);
    expect(new Set(store.journal.ids()).size).toBe(3000);
  });

  it('lets a group with a backlog go on under a stream of new ones', async () => {
    const options = { fair: true, concurrency: 1 };
    const work = async () => {
      const count = store.journal.runs().length;
      if (count < 40) await schedules.add({ handler: 'work', delay: 0, group: `new-${count}` });
    };
    const schedules = await store.worker([handler('work', work, options)]);
    await schedules.addMany(due(5, () => 'big'));
    await store.journal.reach('completed', 30);
    expect(store.journal.runs().filter(({ group }) => group === 'big')).toHaveLength(5);
  });

  it('makes no calls for entries that wait at a limit', async () => {
    const perGroup = { rateLimit: { max: 1, window: '1h' } };
    const schedules = await store.worker([handler('work', () => {}, { perGroup })]);
    await schedules.addMany(due(3000, (n) => `g${n % 500}`));
    await store.journal.reach('completed', 500);
    await until(async () => (await statsOf(schedules, 'work'))?.waitsFor === 'limit');
    await redis.client.config('RESETSTAT');
    await schedules.add({ id: 'later', handler: 'work', delay: 1000, group: 'other' });
    await store.journal.reach('completed', 1, 'later');
    expect((await commandCounts(redis.client)).evalsha).toBeLessThan(15);
  });
});

it('takes null for a limit that is not set', async () => {
  const options = { globalConcurrency: null, rateLimit: null, perGroup: null, fair: null };
  const { schedules, tester } = await bootVirtualApp({}, [handler('work', () => {}, options)]);
  await schedules.addMany(due(3));
  expect(await tester.advance(0)).toHaveLength(3);
});

it.each([
  [{ globalConcurrency: 0 }, /globalConcurrency to be a whole number of 1 or more/],
  [{ rateLimit: 10 }, /rateLimit to be an object such as/],
  [{ rateLimit: { max: 10 } }, /rateLimit\.window/],
  [{ rateLimit: { max: 10, duration: 1000 } }, /Unknown option "duration" in rateLimit/],
  [{ perGroup: {} }, /concurrency, rateLimit or both/],
  [{ perGroup: { concurrency: 1 }, fair: false }, /cannot go with fair: false/],
])('fails the boot for %j, and names the method', async (options, message) => {
  const booting = bootApp({}, [handler('work', () => {}, options as ScheduleHandlerOptions)]);
  await expect(booting).rejects.toThrow(message);
  await expect(booting).rejects.toThrow('@ScheduleHandler on Jobs.run');
});
