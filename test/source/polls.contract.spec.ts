import { beforeEach, describe, expect, it } from '@jest/globals';
import { begun, ENDED, freshEntry, retried } from '../../lib/schedule/entry/entry.js';
import type { Shard } from '../../lib/source/schedule.source.js';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';
import {
  buried,
  completed,
  HOUR,
  letterFor,
  oneOff,
  openMemory,
  openRedis,
  readOne,
  recurring,
  TestReplica,
} from './support/sources.js';

const redis = useRedis();
const idsOf = (holds: readonly { id: string }[]) => holds.map(({ id }) => id);

describe.each([
  ['memory', () => openMemory()],
  ['Redis', () => openRedis(redis)],
])('polls in %s', (_, open) => {
  let shard: Shard;
  let now: number;
  let a: TestReplica;
  let b: TestReplica;
  beforeEach(async () => {
    ({ shard } = await open());
    now = Math.floor(shard.now());
    a = new TestReplica(shard, ['mail', 'sms']);
    b = new TestReplica(shard, ['mail', 'sms']);
  });

  it('claims what is due and served, earliest first, for one replica only', async () => {
    await shard.put([
      oneOff('second', now - 1),
      oneOff('first', now - 2),
      oneOff('later', now + 100_000),
      oneOff('foreign', now - 3, { handler: 'other' }),
    ]);
    const reply = await a.poll({ limit: 1 });
    expect([idsOf(reply.claims), reply.backlog]).toEqual([['first'], ['mail']]);
    expect(await b.poll()).toMatchObject({
      claims: [{ id: 'second' }],
      backlog: [],
      wakeAt: now + 100_000,
      heldIds: 2,
    });
    expect(await a.claim()).toEqual([]);
  });

  it('takes higher priorities first, and shares a limit within one', async () => {
    const backlog = Array.from({ length: 20 }, (_, i) => oneOff(`m${i}`, now - 100 + i));
    await shard.put([
      ...backlog,
      oneOff('sms', now - 1, { handler: 'sms' }),
      oneOff('low', now - 900, { policy: { priority: -1 } }),
      oneOff('high', now - 1, { policy: { priority: 5 } }),
    ]);
    expect(idsOf(await a.claim(4)).sort()).toEqual(['high', 'm0', 'm1', 'sms']);
  });

  it('answers a repeated poll as before, and counts its settlements once', async () => {
    await shard.put([oneOff('x', now - 3), oneOff('y', now - 2), oneOff('z', now - 1)]);
    const request = { settlements: (await a.claim(1)).map(completed), limit: 1 };
    const first = await a.poll(request);
    const again = await a.poll({ ...request, sequence: a.sequence });
    expect([again.claims, again.results.size]).toEqual([first.claims, 0]);
    expect((await shard.tally()).handlers.get('mail')).toMatchObject({
      completed: 1,
      running: 1,
      due: 1,
      schedules: 2,
    });
  });

  it.each([
    [7, 1000],
    [8, 1000],
    [14, 1000],
    [15, 1000],
    [100, 90],
  ])('brings %i claims with %i bytes each whole, also when asked again', async (count, bytes) => {
    const payloads = Array.from({ length: count }, (_, i) => `${i}`.padEnd(bytes / 2, 'é'));
    await shard.put(payloads.map((payload, i) => oneOff(`m${i}`, now - 200 + i, { payload })));
    const first = await a.poll({ limit: count });
    expect(first.claims.map(({ definition }) => definition.payload)).toEqual(payloads);
    expect((await a.poll({ limit: count, sequence: a.sequence })).claims).toEqual(first.claims);
  });

  it.each([
    ['one-offs', oneOff, {}],
    ['occurrences', recurring, { next: freshEntry(8e12), history: { at: 1, attempt: 1 } }],
  ])('judges %s of several polls each by its own token', async (_, put, fields) => {
    await shard.put([0, 1, 2, 3, 4, 5].map((n) => put(`m${n}`, now - 10 + n)));
    const [early, late] = [await a.claim(3), await a.claim(3)];
    const stale = { ...late[1], token: early[0].token };
    const holds = [early[0], late[0], stale, early[1], early[2], late[2]];
    const settlements = holds.map((hold) => ({ ...completed(hold), ...fields }));
    const { results } = await a.poll({ settlements } as object);
    expect([...results]).toEqual([[2, 'refused']]);
    expect((await shard.tally()).handlers.get('mail')).toMatchObject({ completed: 5, running: 1 });
  });

  it('answers either of two polls that were under way together', async () => {
    await shard.put([oneOff('x', now - 3), oneOff('y', now - 2), oneOff('z', now - 1)]);
    const sendBoth = async () => {
      const polls = [1, 2].map((sequence) => a.poll({ sequence, ahead: sequence > 1, limit: 1 }));
      return (await Promise.all(polls)).map(({ claims }) => idsOf(claims));
    };
    expect(await sendBoth()).toEqual([['x'], ['y']]);
    expect(await sendBoth()).toEqual([['x'], ['y']]);
  });

  it('does not execute a poll that overtook the one before it', async () => {
    await a.poll();
    await shard.put([oneOff('x', now - 2), oneOff('y', now - 1)]);
    const sendThird = () => a.poll({ sequence: 3, ahead: true, limit: 1 });
    const [third, second] = await Promise.all([
      sendThird().catch(sendThird),
      a.poll({ sequence: 2, limit: 1 }),
    ]);
    expect([idsOf(second.claims), idsOf(third.claims), third.rewound]).toEqual([
      ['x'],
      ['y'],
      false,
    ]);
  });

  it('never lets a run touch the schedule that replaced its own', async () => {
    await shard.put([oneOff('x', now - 1), oneOff('y', now - 1)]);
    const holds = await a.claim();
    await shard.put([oneOff('x', now + HOUR)]);
    await shard.remove([{ id: 'y' }]);
    expect(await a.settle(...holds.map(completed))).toEqual(['replaced', 'deleted']);
    expect(await shard.read(['x', 'y'])).toMatchObject([{ entry: { due: now + HOUR } }, null]);
  });

  it('says that an id is busy across a replacement', async () => {
    await shard.put([recurring('x', now - 1)]);
    const [old] = await a.claim();
    await shard.put([recurring('x', now - 1, { payload: '1' })]);
    const [next] = await b.claim();
    expect([old.busy, next.busy]).toEqual([false, true]);
    expect(next.token).toBeGreaterThan(old.token);
  });

  it("gives an evicted replica's runs to another, and refuses its settlement", async () => {
    await shard.put([oneOff('x', now - 1)]);
    const [lost] = await a.claim();
    expect((await shard.evict({ replica: a.id })).recovered).toBe(1);
    const [taken] = await b.claim();
    expect(taken.entry).toMatchObject({
      due: now - 1,
      stage: { kind: 'recovered', recoveries: 1 },
    });
    expect(taken.token).toBeGreaterThan(lost.token);
    expect((await a.poll({ settlements: [completed(lost)] })).evicted).toBe(true);
    expect(await b.settle(completed(lost))).toEqual(['refused']);
    expect((await readOne(shard, 'x')).running).toBe(true);
  });

  it('suspects a replica past its lease, and spares one that renewed since', async () => {
    await a.poll({ lease: 1 });
    const { replica, deadline } = await until(
      async () => (await b.poll({ watch: 'lease' })).suspects[0],
    );
    await a.poll();
    await shard.evict({ replica, deadline });
    expect((await a.poll()).evicted).toBe(false);
  });

  it('notices skipped polls, and takes back only what the replica does not know of', async () => {
    await shard.put([oneOff('known', now - 2), oneOff('forgotten', now - 1)]);
    const [known] = await a.claim();
    a.sequence++;
    expect((await a.poll()).rewound).toBe(true);
    const evict = async (sequence: number) =>
      (await shard.evict({ replica: a.id, keep: { sequence, holds: [known] } })).recovered;
    expect([await evict(a.sequence - 1), await evict(a.sequence)]).toEqual([0, 1]);
    expect(idsOf(await a.claim())).toEqual(['forgotten']);
  });

  it('keeps a schedule until the runs that its cadence left behind are over', async () => {
    await shard.put([recurring('x', now - 1)]);
    const [hold] = await a.claim();
    await a.settle({ hold, move: 'advance', next: ENDED });
    await a.settle({
      hold,
      move: 'retry',
      entry: { ...retried(hold.entry), due: now },
    });
    const [retry] = await b.claim();
    expect(retry).toMatchObject({ side: true, entry: { stage: { failures: 1 } } });
    await b.settle(completed(retry));
    expect(await shard.read(['x'])).toEqual([null]);
  });

  it('runs a trigger of a paused schedule, and parks one behind a waiting retry', async () => {
    const retry = begun(freshEntry(now + HOUR));
    await shard.put([{ ...recurring('x', 0), entry: retry }, recurring('y', now - 1)]);
    await shard.amend({ id: 'x', trigger: 'a' });
    await shard.amend({ id: 'y', paused: true, trigger: 'b' });
    expect(await a.claim()).toMatchObject([{ id: 'y', side: true, busy: false }]);
    expect((await shard.tally()).handlers.get('mail')).toMatchObject({
      due: 1,
      parked: { overlap: { count: 1, first: 'x' } },
    });
  });

  it('lets a run go on as a side entry of a new definition', async () => {
    await shard.put([recurring('x', now - 1, { declared: true })]);
    await a.claim();
    const changed = recurring('x', now + HOUR, { declared: true, policy: { priority: 1 } });
    await shard.amend({ id: 'x', ...changed, aside: true });
    await shard.evict({ replica: a.id });
    const [again] = await b.claim();
    expect(again).toMatchObject({
      side: true,
      entry: { due: now - 1, stage: { kind: 'recovered' } },
    });
    await b.settle({ ...completed(again), next: freshEntry(5) });
    expect(await readOne(shard, 'x')).toMatchObject({ entry: { due: now + HOUR }, sides: [] });
  });

  it('remembers the last ten runs, newest first', async () => {
    await shard.put([recurring('x', now - 1)]);
    for (let at = 1; at <= 12; at++) {
      const [hold] = await a.claim();
      const history = { at, startedAt: at, durationMs: 0, attempt: 1 };
      await a.settle({ ...completed(hold), next: hold.entry, history });
    }
    expect((await shard.history('x')).map(({ at }) => at)).toEqual([
      12, 11, 10, 9, 8, 7, 6, 5, 4, 3,
    ]);
  });

  it('caps each kind of dead letter apart, and reports what it drops', async () => {
    const letters: string[] = [];
    const dropped: string[] = [];
    for (const isRecurring of [false, true, true, true]) {
      await shard.put([oneOff('x', now - 1)]);
      const [hold] = await a.claim();
      const deadLetter = letterFor(hold, { recurring: isRecurring });
      const reply = await a.poll({
        settlements: [buried(hold, deadLetter)],
        deadLetterCaps: { oneOff: 2, recurring: 2, largeBytes: 1e9 },
      });
      letters.push(deadLetter.id);
      dropped.push(...reply.droppedDeadLetters);
    }
    expect(dropped).toEqual([letters[1]]);
    expect(await shard.deadLetterIds(9)).toEqual([letters[3], letters[2], letters[0]]);
    expect(await shard.deadLetterIds(1, letters[2])).toEqual([letters[0]]);
    expect((await shard.tally()).droppedDeadLetters).toBe(1);
  });

  it('announces an entry only when it becomes the first of its lane', async () => {
    const heard: unknown[] = [];
    await shard.listen(a.id, (due, handler) => handler && heard.push([due - now, handler]));
    for (const delay of [5000, 6000, 4000]) await shard.put([oneOff(`x${delay}`, now + delay)]);
    await until(() => heard.length >= 2);
    expect(heard).toEqual([
      [5000, 'mail'],
      [4000, 'mail'],
    ]);
  });
});
