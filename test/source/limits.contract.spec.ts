import { describe, expect, it } from '@jest/globals';
import type { Limit } from '../../lib/schedule/policy/limits.js';
import { type LimitNotes, RECHECK_MS } from '../../lib/source/limits.types.js';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { completed, HOUR, oneOff, openMemory, openRedis, TestReplica } from './support/sources.js';

const redis = useRedis();
const handler = 'mail';
const group = 'a|\x1f"';

describe.each([
  ['memory', () => openMemory()],
  ['Redis', () => openRedis(redis)],
])('the line at a home in %s', (_, open) => {
  /** Shard 0 has all of the group's permits, and each of the others waits for one. */
  async function lineUp(limit: Limit, shards: number[]) {
    const { shard: home } = await open();
    const replica = new TestReplica(home);
    const limits = { fair: true, group: limit };
    const slots = [{ handler, free: 0, running: 0, priority: 0, overlap: undefined, limits }];
    const tell = async (notes: Partial<LimitNotes>, count = 10) => {
      const request = { alone: false, spare: [{ handler, count }], ...notes };
      const { wakeAt, now, limits: reply } = await replica.poll({ slots, limits: request });
      const { opened } = reply!;
      const served = opened.map(({ shard, permit }) => [shard, permit ? 'permit' : 'turn']);
      const names = opened.flatMap(({ permit }) => permit?.name ?? []);
      return { ...reply!, wakeAt, now, served, names };
    };
    const ask = (shard: number, count = 1, waiting = count) => ({
      handler,
      group,
      count,
      waiting,
      shard,
    });
    const { answers } = await tell({ asks: [ask(0, 100), ...shards.map((shard) => ask(shard))] });
    return { home, tell, ask, names: answers[0].permits.map(({ name }) => name) };
  }

  it('hands a place that comes back to the first shard, before a new ask', async () => {
    const { tell, ask, names } = await lineUp({ concurrency: 1 }, [11, 1, 11]);
    const first = await tell({ ended: names, asks: [ask(0)] });
    expect(first).toMatchObject({
      opened: [{ handler, group, shard: 11, permit: { handler, group } }],
      answers: [{ permits: [] }],
    });
    const second = await tell({ unused: first.names });
    const third = await tell({ ended: second.names });
    const last = await tell({ ended: third.names });
    expect([second.served, third.served, last.served]).toEqual([
      [[1, 'permit']],
      [[0, 'permit']],
      [],
    ]);
  });

  it('gives a shard permits for all that it has waiting, whatever its turn was for', async () => {
    const { tell, ask, names } = await lineUp({ concurrency: 3 }, []);
    await tell({ asks: [ask(1, 1, 2), ask(2, 1, 3)] });
    expect((await tell({ ended: names })).served.map(([shard]) => shard)).toEqual([1, 1, 2]);
  });

  it('opens turns once the replica has no slot to spare', async () => {
    const { tell, ask, names } = await lineUp({ concurrency: 2 }, [5, 11, 1]);
    expect((await tell({ ended: names }, 1)).served).toEqual([
      [5, 'permit'],
      [11, 'turn'],
    ]);
    const { answers } = await tell({ asks: [ask(1, 2)] });
    expect(answers[0].permits).toHaveLength(1);
  });

  it('takes a shard out of the line when its own ask is granted', async () => {
    const { tell, ask, names } = await lineUp({ concurrency: 1 }, [5, 11, 1]);
    await tell({ ended: names }, 0);
    const { answers } = await tell({ asks: [ask(1)] });
    const next = await tell({ ended: [answers[0].permits[0].name] });
    const last = await tell({ ended: next.names });
    expect([next.served, last.served]).toEqual([[[11, 'permit']], []]);
  });

  it('gives no permit for a handler that is paused', async () => {
    const { home, tell, names } = await lineUp({ concurrency: 1 }, [1]);
    await home.pause({ handler, duration: HOUR });
    expect((await tell({ ended: names })).served).toEqual([[1, 'turn']]);
  });

  it('serves as many as a rate allows, once its window has passed', async () => {
    const { tell, names } = await lineUp({ max: 2, window: 200 }, [3, 1, 2]);
    const before = await tell({ started: names.map((name) => [name, 0]), ended: names });
    expect([before.served, before.wakeAt - before.now]).toEqual([[], expect.closeTo(200, -2)]);
    const after = await until(async () => {
      const reply = await tell({});
      return reply.served.length > 0 && reply;
    });
    expect(after.now).toBeGreaterThanOrEqual(before.wakeAt);
    expect(after.served).toEqual([
      [3, 'permit'],
      [1, 'permit'],
    ]);
  });

  it('keeps the line through a long wait, and has no shard ask before it is served', async () => {
    const limit = { max: 1, window: HOUR };
    const { tell, ask, names } = await lineUp(limit, [1]);
    const reply = await tell({ started: [[names[0], 0]], ended: names, asks: [ask(2), ask(0)] });
    const told = { permits: [], after: expect.closeTo(HOUR + RECHECK_MS, -3) };
    expect(reply.answers).toEqual([told, told]);
    expect(reply.wakeAt - reply.now).toBeGreaterThan(3000);
    // A higher limit stands in for the end of the window.
    limit.max = 4;
    await tell({ asks: [ask(5)] });
    expect((await tell({})).served.map(([shard]) => shard)).toEqual([1, 2]);
  });
});

it('keeps no claim in a receipt two polls later', async () => {
  const { shard, base } = await openRedis(redis);
  const replica = new TestReplica(shard);
  await shard.put([oneOff('the-last-one', 1)]);
  await replica.settle(...(await replica.claim()).map(completed));
  await replica.poll({});
  const receipts = await redis.client.mget(
    await redis.client.keys(`${base}receipt:${replica.id}*`),
  );
  expect(receipts).toHaveLength(2);
  expect(receipts.join()).not.toContain('the-last-one');
});
