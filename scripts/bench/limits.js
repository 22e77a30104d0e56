import assert from 'node:assert/strict';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { buildRelease, RELEASE_1 } from '../support/release.js';
import { until } from '../support/until.js';
import { openBullMQ } from './bullmq.js';
import { concurrencyUsed, rateUsed } from './limit-use.js';
import { addInThousands, DAY, median, percentile } from './measure.js';
import { bootApp } from './ours.js';
import { addBacklog, checkOnce, machineTime, Replicas } from './replicas.js';
import { figure, markdownTable } from './report.js';

/** @typedef {import('./replicas.js').Run} Run */
/** @typedef {[label: string, result: string, isMet: boolean]} Row */
/** @typedef {(replicas: Replicas) => AsyncGenerator<Row>} Trial */

const SHARDS = [1, 12];
const onShards = (/** @type {number} */ shards) => (shards > 1 ? `${shards} shards` : '1 shard');

/** @param {Run[]} runs */
const perSecond = (runs) => (1000 * runs.length) / (runs[runs.length - 1].start - runs[0].start);

/** @type {Trial} */
async function* use(replicas) {
  const rateLimit = (/** @type {number} */ max) => ({ max, window: 500 });
  /** @type {[string, number, { concurrency?: number, rateLimit?: { max: number, window: number } }][]} */
  const cases = [
    ['`globalConcurrency` of 20, runs of 200 ms', 0, { concurrency: 20 }],
    ['`rateLimit` of 100 in 500 ms', 0, { rateLimit: rateLimit(100) }],
    ['10 groups, each 2 at once, runs of 200 ms', 10, { concurrency: 2 }],
    ['10 groups, each 10 in 500 ms', 10, { rateLimit: rateLimit(10) }],
  ];
  for (const [label, groups, limit] of cases) {
    const { concurrency, rateLimit } = limit;
    const options = groups ? { perGroup: limit } : { globalConcurrency: concurrency, rateLimit };
    for (const shards of SHARDS) {
      const share = await replicas.trial(shards, async (schedules) => {
        await addBacklog(schedules, 2000, groups);
        await replicas.boot({ shards, options, workMs: concurrency && 200 });
        await replicas.reach(1);
        const from = machineTime();
        await sleep(2300);
        const to = machineTime();
        const runs = await replicas.stop();
        checkOnce(runs);
        const shares = Array.from({ length: groups || 1 }, (_, index) => {
          const own = runs.filter(({ group }) => !groups || group === `g${index}`);
          return rateLimit
            ? rateUsed(own, rateLimit, to)
            : concurrencyUsed(own, Number(concurrency), from, to);
        });
        return shares.reduce((sum, each) => sum + each) / shares.length;
      });
      const result = `Never exceeded, ${figure(share * 100)}% used`;
      yield [`${label}, ${onShards(shards)}`, result, share >= 0.95];
    }
  }
}

/** @type {Trial} */
async function* fairness(replicas) {
  const rateLimit = { max: 10, window: 1000 };
  for (const shards of SHARDS) {
    const [first, ...later] = await replicas.trial(shards, async (schedules) => {
      const add = (/** @type {string} */ id) =>
        schedules.add({ id, handler: 'job', delay: 0, group: id });
      /** Resolves to the seconds until it starts, and the starts before it. @param {string} id */
      const waitFor = async (id, since = machineTime()) => {
        const find = async () => (await replicas.runs()).find((run) => run.id === id);
        const { start } = await until(find, { timeout: 60_000, message: `the start of ${id}` });
        const ahead = (await replicas.runs()).filter(
          (run) => run.start > since && run.start < start,
        );
        return { seconds: Math.max(0, start - since) / 1000, ahead: ahead.length };
      };
      await addBacklog(schedules, 50_000, 1);
      await add('small');
      await replicas.boot({ shards, options: { rateLimit, fair: true } });
      const waits = [await waitFor('small')];
      for (const id of ['second', 'third']) {
        await add(id);
        waits.push(await waitFor(id));
      }
      const runs = await replicas.stop();
      checkOnce(runs);
      rateUsed(runs, rateLimit, 0);
      return waits;
    });
    const ahead = Math.max(...later.map((wait) => wait.ahead));
    yield [
      `One item behind another tenant's 50,000 at 10 a second, ${onShards(shards)}`,
      `Starts in ${figure(first.seconds)} s; once those are sorted, after ${ahead} of them`,
      // A turn is what one poll may claim, which is here all that a window allows.
      first.seconds <= 2 && ahead <= rateLimit.max,
    ];
  }
}

/** @type {Trial} */
async function* waiting(replicas) {
  const redis = replicas.server.client;
  const groups = 50;
  const options = { perGroup: { rateLimit: { max: 1, window: 500 } } };
  const scriptCalls = async () =>
    Number(/cmdstat_evalsha:calls=(\d+)/.exec(await redis.info('commandstats'))?.[1]);
  /** @param {number} shards @param {number} count */
  const callsPerStart = (shards, count) =>
    replicas.trial(shards, async (schedules) => {
      await addBacklog(schedules, count, groups);
      // These come last on their shards, so all the others are sorted when they have started.
      const last = Array.from({ length: shards * 5 }, (_, index) => `last${index}`);
      await schedules.addMany(last.map((id) => ({ id, handler: 'job', delay: 0, group: id })));
      await replicas.boot({ shards, options });
      const isSorted = async () =>
        (await replicas.runs()).filter(({ id }) => last.includes(id)).length === last.length;
      await until(isSorted, { timeout: 60_000, message: 'the backlog to be sorted' });
      const [calls, starts] = [await scriptCalls(), await replicas.count()];
      await replicas.reach(starts + 3 * groups);
      const ratio = ((await scriptCalls()) - calls) / ((await replicas.count()) - starts);
      checkOnce(await replicas.stop());
      return ratio;
    });
  for (const shards of SHARDS) {
    const [few, many] = [await callsPerStart(shards, 2000), await callsPerStart(shards, 100_000)];
    yield [
      `100,000 waiting at the rates of ${groups} groups, ${onShards(shards)}`,
      `${figure(many)} script calls a start; ${figure(few)} with 2,000 waiting`,
      many <= Math.max(1, 2 * few),
    ];
  }
}

/** Resolves to runs a second. @param {Replicas} replicas @param {number} count */
async function drained(replicas, count) {
  await replicas.reach(count);
  const runs = await replicas.runs();
  checkOnce(runs, count);
  return perSecond(runs);
}

/** @type {Trial} */
async function* manyGroups(replicas) {
  const { client: redis, url } = replicas.server;
  const theirs = await replicas.trial(1, async () => {
    const queue = await openBullMQ(url);
    await addInThousands(queue.addMany, 30_000, () => 0);
    await queue.close();
    await replicas.bootBullMQ();
    return drained(replicas, 30_000);
  });
  const count = 100_000;
  for (const shards of SHARDS) {
    yield await replicas.trial(shards, async (schedules) => {
      await addBacklog(schedules, count, count);
      await replicas.boot({ shards, options: { perGroup: { concurrency: 1 } } });
      const ours = await drained(replicas, count);
      await until(async () => (await schedules.stats()).handlers[0].completed === count);
      // The run log and the replicas' last replies are bounded, whatever the groups.
      const keys = (await redis.keys('{bench:*')).filter((key) => !/:log$|:receipt:/.test(key));
      const sizes = await Promise.all(keys.map((key) => redis.memory('USAGE', key)));
      const bytes = sizes.map(Number).reduce((sum, size) => sum + size);
      /** @type {Row} */
      const row = [
        `100,000 groups, each one at a time, ${onShards(shards)}`,
        `${figure(ours)}/s, ${figure(ours / theirs)}x BullMQ with no limit; ${figure(bytes)} bytes left`,
        ours >= 2 * theirs && bytes < count,
      ];
      return row;
    });
  }
}

/** @type {Trial} */
async function* unlimited(replicas) {
  const { client: redis, url } = replicas.server;
  const count = 30_000;
  const release1 = pathToFileURL(join(await buildRelease(RELEASE_1), 'dist/esm/index.js')).href;
  /** @param {string} entry */
  async function drain(entry) {
    await redis.flushall('SYNC');
    const { app, schedules } = await bootApp(url, {}, await import(entry));
    await addBacklog(schedules, count);
    await app.close();
    await replicas.boot({ shards: 1, entry });
    const rate = await drained(replicas, count);
    await replicas.stop();
    return rate;
  }
  /** @type {number[][]} */
  const rounds = [];
  for (let round = 0; round < 3; round++) {
    rounds.push([await drain('nestjs-redis-schedule'), await drain(release1)]);
  }
  const [ours, before] = [0, 1].map((side) => median(rounds.map((round) => round[side])));
  const result = `${figure(ours)}/s; release 1 does ${figure(before)}/s`;
  yield ['A handler without limits', result, ours >= before];
}

/** @type {Trial} */
async function* backfill(replicas) {
  const count = 10_000;
  const from = (Math.floor(Date.now() / DAY) - 10) * DAY;
  const times = Array.from({ length: count }, (_, index) => from + index * 60_000);
  yield await replicas.trial(1, async (schedules) => {
    const report = { id: 'report', handler: 'job', every: '1m', startAt: from };
    await schedules.add({ ...report, except: [{ from: Date.now(), to: Date.now() + DAY }] });
    await replicas.boot({ shards: 1 });
    await schedules.add({ id: 'other', handler: 'job', every: 20 });
    const lateness = (/** @type {Run[]} */ runs) =>
      percentile(
        runs.filter(({ id }) => id === 'other').map(({ late }) => late),
        0.99,
      );
    await replicas.reach(50);
    const calm = await replicas.runs();

    assert.equal(await schedules.backfill('report', { from, to: times[count - 1] }), count);
    await replicas.reach(count / 2);
    const before = (await replicas.stop()).slice(calm.length);
    await replicas.boot({ shards: 1 });
    const bootedAt = Date.now();
    const left = count - before.filter(({ id }) => id === 'report').length;
    assert(left > 0, 'the restart came too late');
    await replicas.reach(left);
    await until(async () =>
      (await replicas.runs()).some(({ planned }) => planned === times.at(-1)),
    );
    const after = await replicas.stop();

    const filled = [...before, ...after].filter(({ id }) => id === 'report');
    assert.deepEqual(
      filled.map(({ planned }) => planned),
      times,
    );
    const busy = lateness([...before, ...after.filter(({ planned }) => planned > bootedAt)]);
    /** @type {Row} */
    const row = [
      'A backfill of 10,000, with a restart of all replicas halfway',
      `In order, ${figure(perSecond(filled))}/s; another schedule's p99 lateness is ${busy} ms, and ${lateness(calm)} ms before`,
      busy <= lateness(calm) + 20,
    ];
    return row;
  });
}

const TRIALS = { use, fairness, waiting, manyGroups, unlimited, backfill };

/**
 * Limits, fairness and backfill, with three replicas in processes of their own. A limit that is
 * exceeded, or a run that is doubled, throws. A missed target is marked in the table.
 *
 * @param {import('../redis/server.js').RedisServer} server
 * @param {string[]} [names] The trials to run.
 */
export async function limits(server, names = Object.keys(TRIALS)) {
  const replicas = new Replicas(server);
  const rows = [];
  try {
    for (const [, trial] of Object.entries(TRIALS).filter(([name]) => names.includes(name))) {
      for await (const [label, result, isMet] of trial(replicas)) {
        console.error(`${label}: ${result}`);
        rows.push([label, isMet ? result : `${result} (short of the target)`]);
      }
    }
  } finally {
    replicas.close();
  }
  return markdownTable(['With three replicas', 'Result'], rows);
}
