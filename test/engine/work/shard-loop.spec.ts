import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, it, jest } from '@jest/globals';
import { parseWorkerOptions } from '../../../lib/engine/options.js';
import { Reporter } from '../../../lib/engine/reporter.js';
import { Capacity } from '../../../lib/engine/work/capacity.js';
import { HandlerRoll } from '../../../lib/engine/work/handler-roll.js';
import { ServedHandler } from '../../../lib/engine/work/served-handler.js';
import { ShardLoop } from '../../../lib/engine/work/shard-loop.js';
import { Turns } from '../../../lib/engine/work/turns.js';
import { EVICTED } from '../../../lib/source/evicted-reply.js';
import { VirtualClock } from '../../../lib/testing/virtual.clock.js';

/** A loop on a shard that answers when, and as, the test says. */
function scripted(options = {}, names = ['work']) {
  const clock = new VirtualClock();
  const settings: any = { ...parseWorkerOptions({ handlerConcurrency: 100 }), defaults: {} };
  const polls: any[] = [];
  const shard: any = {
    offset: 0,
    now: () => clock.now() + shard.offset,
    poll: (request: object) =>
      new Promise((resolve, reject) => polls.push({ ...request, resolve, reject })),
    listen: async () => {},
    renew: jest.fn(async () => {}),
    evict: jest.fn(async () => ({ recovered: 0, replaced: 0 })),
  };
  const runner: any = {
    accept: jest.fn(),
    abort: jest.fn(),
    holdsFrom: () => [{ id: 'running' }],
    supersedable: new Set(),
  };
  const reporter = new Reporter({ log() {}, warn() {}, error() {} }, clock);
  const capacity = new Capacity(200, clock);
  const executor: any = { constrain: (policy: object) => policy };
  const handlers = names.map(
    (name) => new ServedHandler({ name, policy: {}, ...options }, executor, false, settings),
  );
  const turns = new Turns();
  const loop = new ShardLoop(
    {
      shard,
      replica: 'first',
      info: () => ({ startedAt: 0 }) as any,
      roll: new HandlerRoll(handlers, 10_000),
      deadLetterCaps: () => ({}) as any,
    },
    { settings, capacity, turns, runner, reporter, clock, nudge() {}, onWatch() {} },
  );
  const answer = async (fields = {}) => {
    polls
      .at(-1)
      .resolve({ ...EVICTED, evicted: false, wakeAt: Infinity, now: shard.now(), ...fields });
    await nextTurn();
  };
  const exchange = (fields = {}) => (loop.poll(1), answer(fields));
  const pass = (ms: number) => clock.step(clock.now() + ms);
  return { loop, clock, shard, runner, polls, answer, exchange, pass, handlers, turns };
}

it('sleeps until the next entry is due', async () => {
  const { loop, exchange, pass } = scripted();
  await exchange({ wakeAt: 700 });
  pass(699);
  expect(loop.wantsPoll()).toBe(false);
  pass(1);
  expect(loop.wantsPoll()).toBe(true);
});

it.each([
  [0, 10_000],
  [1, 1000],
])(
  "with %i runs held, polls after %i ms though the store's clock steps back",
  async (heldIds, ms) => {
    const { loop, shard, exchange, pass } = scripted();
    await exchange({ heldIds });
    shard.offset = -600_000;
    pass(ms - 1);
    expect(loop.wantsPoll()).toBe(false);
    pass(1);
    expect(loop.wantsPoll()).toBe(true);
  },
);

it('splits its slots over two polls under a backlog, and sends no third', async () => {
  const { loop, polls, exchange } = scripted();
  await exchange({ backlog: ['work'] });
  while (loop.wantsPoll()) loop.poll(1);
  expect(polls.slice(1)).toMatchObject([
    { sequence: 2, limit: 50, ahead: false },
    { sequence: 3, limit: 50, ahead: true },
  ]);
});

describe('after replies whose runs have ended at once', () => {
  const replyOf = (policy = {}, backlog = ['work']) => ({
    backlog,
    claims: [{ id: 'a', handler: 'work', definition: { policy }, entry: { due: 0 } }],
  });

  /** The handlers' slots in each poll that follows the replies. */
  async function offersAfter({ loop, polls, exchange }: any, replies: object[]) {
    for (const reply of replies) {
      await exchange(reply);
      await nextTurn();
    }
    while (loop.wantsPoll()) loop.poll(1);
    return polls.slice(replies.length).map(({ slots }) => slots.map(({ free }) => free));
  }
  const quick = Array(4).fill(replyOf());
  const halves = [[50], [50]];

  it('offers all slots twice, but only of the handler that has the backlog', async () => {
    expect(await offersAfter(scripted({}, ['work', 'other']), quick)).toEqual([
      [100, 100],
      [100, 0],
    ]);
  });

  it.each([
    ['three are too few', {}, quick.slice(1)],
    ['the backlog had ended since', {}, [...quick, replyOf({}, []), replyOf()]],
    ['a schedule is at-most-once', {}, [...quick, replyOf({ delivery: 'at-most-once' })]],
    ['an earlier one was', {}, [replyOf({ delivery: 'at-most-once' }, []), ...quick]],
    ['the handler is at-most-once', { policy: { delivery: 'at-most-once' } }, quick],
    ['the handler has limits', { limits: { fair: true } }, quick],
  ])('still splits them if %s', async (_, options, replies) => {
    expect(await offersAfter(scripted(options), replies)).toEqual(halves);
  });

  it('still splits them while a handler that has had no such run has a backlog too', async () => {
    const replies = Array(4).fill(replyOf({}, ['work', 'other']));
    expect(await offersAfter(scripted({}, ['work', 'other']), replies)).toEqual([
      [50, 50],
      [50, 50],
    ]);
  });

  it('offers no slot twice before the runs of the last reply have had their turn', async () => {
    const rig = scripted();
    expect(await offersAfter(rig, quick)).toEqual([[100], [100]]);
    rig.runner.accept.mockImplementation(() => (rig.handlers[0].running = 2));
    // As when something else has nudged the poller just before the reply came.
    setImmediate(() => (rig.loop.ask(), rig.loop.poll(1)));
    rig.polls.at(-2).resolve({ ...EVICTED, evicted: false, now: rig.clock.now(), ...replyOf() });
    await nextTurn();
    expect(rig.polls.slice(quick.length).map(({ limit }) => limit)).toEqual([100, 100, 0]);
  });

  it('still splits them if a run outlasts its turn', async () => {
    const rig = scripted();
    rig.runner.accept.mockImplementation(() => (rig.handlers[0].running = 2));
    expect(await offersAfter(rig, quick)).toEqual([[49], [49]]);
  });

  it('still splits them if the runs block the event loop', async () => {
    const rig = scripted();
    rig.runner.accept.mockImplementation(() => setImmediate(() => rig.pass(26)));
    expect(await offersAfter(rig, quick)).toEqual(halves);
  });

  it('offers no slot twice while another shard has a backlog', async () => {
    const rig = scripted();
    rig.turns.update({ awaits: () => false }, rig.handlers, () => false);
    expect(await offersAfter(rig, quick)).toEqual([[100]]);
  });
});

it('pauses after a failure, claims nothing until it is answered, and then reconciles', async () => {
  const { loop, shard, polls, exchange, pass } = scripted();
  await exchange();
  loop.poll(1);
  polls[1].reject(new Error('cut'));
  await nextTurn();
  loop.ask();
  expect([loop.failure?.message, loop.wantsPoll()]).toEqual(['cut', false]);
  pass(250);
  await exchange();
  expect([polls[2], loop.failure]).toMatchObject([{ sequence: 2, limit: 0 }, undefined]);
  expect(shard.evict).toHaveBeenCalledWith({
    replica: 'first',
    keep: { sequence: 2, holds: [{ id: 'running' }] },
  });
});

it('aborts its runs and registers under a new name once it was evicted', async () => {
  const { loop, runner, polls, exchange } = scripted();
  await exchange();
  await exchange({ evicted: true });
  loop.poll(1);
  expect(runner.abort).toHaveBeenCalledWith(loop, expect.objectContaining({ code: 'LEASE_LOST' }));
  expect(polls[2]).toMatchObject({ sequence: 1, replica: expect.not.stringMatching('first') });
});

it.each([
  ['nothing', () => {}, 0],
  ['the end of its last run unsent', (loop) => loop.settle({ hold: {}, move: 'complete' }), 1],
  ['a poll under way', (loop) => loop.poll(1), 1],
])("with %s, is renewed as need be while another shard's runs block", async (_, act, renewals) => {
  const { loop, clock, shard, exchange } = scripted();
  await exchange();
  act(loop);
  loop.keepLease(clock.monotonic() + 5000);
  expect(shard.renew).toHaveBeenCalledTimes(renewals);
});

it('asks only for the sidings that it can use', async () => {
  const { loop, polls, exchange } = scripted();
  const sidings = (...names: string[]) => ({
    sidings: names.map((name) => ({ name, handler: 'work' })),
  });
  await exchange(sidings('later-kind:1'));
  expect(loop.wantsPoll()).toBe(false);
  await exchange(sidings('quarantine:3', 'quarantine:4'));
  expect(loop.wantsPoll()).toBe(true);
  loop.poll(1);
  expect(polls[2].passes).toEqual({ 'quarantine:4': 4 });
});
