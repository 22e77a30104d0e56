import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { Duty } from '../../../lib/engine/work/duty.js';
import { HandlerRoll } from '../../../lib/engine/work/handler-roll.js';
import { Cron, Interval } from '../../../lib/index.js';
import { RedisShard } from '../../../lib/source/redis/redis.shard.js';
import { commandCounts } from '../../faults/support/checks.js';
import { useRedis } from '../../support/redis-server.js';
import { until } from '../../support/until.js';
import { gate, handler, job, range } from '../support/jobs.js';
import { Store } from '../support/stores.js';

const redis = useRedis();
const store = new Store(redis);

function delaysAmong(replicas: object[], due: number) {
  const roster: any = {
    replicas: replicas.map((own, id) => ({ id: `${id}`, version: 2, handlers: ['a'], ...own })),
  };
  return roster.replicas.map(({ id }) => {
    const duty = new Duty();
    duty.follow(id, roster);
    return duty.timeFor(due) - due;
  });
}

it('puts two replicas on duty for each time, and all of them in turn', () => {
  const all = range(200).map((n) =>
    delaysAmong(
      range(6).map(() => ({})),
      1.8e12 + n * 1000,
    ),
  );
  for (const delays of all)
    expect(delays.toSorted((a, b) => a - b)).toEqual([0, 0, 40, 500, 500, 500]);
  const duties = range(6).map((replica) => all.filter((delays) => delays[replica] === 0).length);
  expect(Math.min(...duties)).toBeGreaterThan(50);
});

it.each([
  [[{}, {}, {}]],
  [[{}, {}, {}, { handlers: ['b'] }]],
  [[{}, {}, {}, { version: undefined }]],
])('keeps every replica on duty among %j', (replicas) =>
  expect(new Set(delaysAmong(replicas, 1.8e12))).toEqual(new Set([0])),
);

describe('six replicas with a backlog of one handler', () => {
  let schedules, listener, announced: number[], slots;

  async function fill(name: string) {
    const before = store.journal.runs().length;
    await schedules.addMany(range(7).map(() => ({ handler: name, delay: 200 })));
    const started = (await store.journal.reach('started', before + 6)).slice(before);
    expect(new Set(started.map(({ replica }) => replica)).size).toBe(6);
  }

  beforeEach(async () => {
    [slots, announced, listener] = [gate(), [], redis.client.duplicate()];
    for (let n = 0; n < 6; n++) {
      const slow = ['a', 'b'].map((name) => handler(name, slots.wait, { concurrency: 1 }));
      schedules = await store.worker([...slow, handler('quick')]);
    }
    listener.on('message', (_, text) => text.endsWith('\x1c') && announced.push(parseInt(text)));
    await listener.subscribe(`{${store.prefix}:0}:wake`);
    await fill('a');
    await until(() => announced.includes(0));
  });

  afterEach(() => {
    slots.open();
    listener.disconnect();
  });

  it('work it off', async () => {
    slots.open();
    expect(await store.journal.reach('completed', 7)).toHaveLength(7);
  });

  it('call on each other when those on duty have no slot for a second one', async () => {
    announced.length = 0;
    await fill('b');
    await until(() => announced.includes(0));
  });

  it('still announce when another is next due', async () => {
    const at = Date.now() + 60_000;
    await schedules.addMany([
      { handler: 'quick', delay: 50 },
      { handler: 'quick', at },
    ]);
    await store.journal.reach('completed');
    await until(() => announced.includes(at));
  });
});

it('does not look at idle declared schedules for each run, and still runs one that is due', async () => {
  const idle = range(300).map((n) => job(Cron('0 0 0 1 1 * 2099', { name: `idle-${n}` })));
  const last = job(Interval('1000d', { name: 'last' }));
  const schedules = await store.worker([handler('work'), ...idle, last], {
    pollInterval: '1m',
    lease: '3m',
  });
  await schedules.trigger('last');
  await store.journal.reach('completed', 1, 'last');
  await redis.client.config('RESETSTAT');
  for (const n of range(20)) {
    await schedules.add({ handler: 'work', delay: 5 });
    await store.journal.reach('completed', n + 2);
  }
  const { zrange, evalsha } = await commandCounts(redis.client);
  expect(zrange / evalsha).toBeLessThan(40);
});

describe('the polls of a backlog', () => {
  const served = (name, declared): any => ({ name, declared });
  let roll;

  function poll(now, reply = {}, isBehind = true) {
    const names = roll.call(0, now, [], () => true, isBehind).map(({ name }) => name);
    roll.follow({ settlements: [] }, { backlog: ['work'], wakeAt: Infinity, ...reply });
    return names.join();
  }

  beforeEach(() => {
    roll = new HandlerRoll([served('work', false)], 10_000);
    roll.add(served('cron', true), false);
  });

  it('leave out decorated schedules for 100 ms, and then ask for a whole poll', () => {
    expect([1000, 1001, 1099].map((now) => poll(now))).toEqual(['work,cron', 'work', 'work']);
    expect(roll.wakeAt(1099)).toBe(1100);
    expect(poll(1100)).toBe('work,cron');
    expect(roll.wakeAt(1100)).toBe(Infinity);
  });

  it.each([
    ['one is due', () => poll(1000, { wakeAt: 1020 })],
    ['one has a backlog', () => poll(1000, { backlog: ['work', 'cron'] })],
    ['one is announced', () => poll(1000) && roll.expect(1020, 'cron')],
    ['anything may be due', () => poll(1000) && roll.expect(0)],
    ['one is new', () => poll(1000) && roll.add(served('other', true), false)],
    ['the clock was set back', () => poll(5000)],
  ])('name them when %s', (_, before) => {
    before();
    expect(poll(1020)).toContain('cron');
  });

  it('name them while one waits for a slot, also in a poll that is sent ahead', () => {
    const sent = (now) => [0, 1].map((place) => roll.call(place, now, [], () => true, true).length);
    poll(1000, { backlog: ['work', 'cron'] });
    expect(sent(1001)).toEqual([2, 2]);
    expect([1001, 1001, 1002, 1003].map((now) => poll(now)).at(-1)).toBe('work');
  });

  it('name them when the backlog is over', () => {
    poll(1000);
    expect(poll(1001, {}, false)).toBe('work,cron');
  });
});

/** A producer whose wake-ups are lost. */
async function muteClient() {
  await redis.client.acl('SETUSER', 'mute', 'on', 'nopass', '~*', '+@all', '-publish');
  const connection = { host: '127.0.0.1', port: redis.port, username: 'mute', password: 'x' };
  return store.client({ connection });
}

it('finds by its next pulse what a lost wake-up would have told it', async () => {
  const schedules = await store.worker([handler('work')], { pollInterval: 100 });
  await (await muteClient()).add({ id: 'a', handler: 'work', delay: 300 });
  await store.journal.reach('completed');
  expect(await schedules.get('a')).toBeNull();
});

it('runs a decorated schedule whose wake-up was lost during a backlog', async () => {
  const mute = await muteClient();
  const work = handler('work', (run) => run.scheduleId === 'last' && mute.trigger('sync'), {
    concurrency: 1,
  });
  const options = { pollInterval: '1m', lease: '3m' };
  const schedules = await store.worker([work, job(Interval('1000d', { name: 'sync' }))], options);
  const ids = [...range(20).map((n) => `item-${n}`), 'last'];
  await schedules.addMany(ids.map((id) => ({ id, handler: 'work', delay: 0 })));
  expect(await store.journal.reach('completed', 1, 'sync')).toHaveLength(1);
});

it('looks at a page again whose wake-up was lost before a poll for something else', async () => {
  const jobs = range(40).map((n) => job(Interval('1000d', { name: `job-${n}` })));
  const schedules = await store.worker([handler('work'), ...jobs], { pollInterval: '1s' });
  const mute = await muteClient();
  await schedules.trigger('job-38');
  await store.journal.reach('completed');
  const renew = jest.spyOn(RedisShard.prototype, 'renew');
  try {
    await mute.trigger('job-39');
    await schedules.add({ handler: 'work', delay: 0 });
    await store.journal.reach('started', 1, 'job-39');
    expect(renew.mock.calls.length).toBeLessThan(2);
  } finally {
    renew.mockRestore();
  }
});
