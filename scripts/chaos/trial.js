import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { startProxy } from '../redis/proxy.js';
import { startRedis } from '../redis/server.js';
import { bootApp } from './app.js';
import { dealFaults, Saboteur } from './faults.js';
import { Fleet } from './fleet.js';
import { Producer } from './producer.js';
import { Random } from './random.js';
import { watchStalls } from './stalls.js';
import { createWorkload } from './workload.js';

/** @import { HandlerStats, ScheduleService } from 'nestjs-redis-schedule' */
/** @import { Fault, Occurrence, Run } from './ledger.js' */
/** @import { Plan } from './plan.js' */
/** @import { Workload } from './workload.js' */

/**
 * @typedef {object} Evidence
 * @property {string} server Its name and version.
 * @property {Occurrence[]} occurrences
 * @property {Run[]} runs
 * @property {(Fault & { method: string })[]} faults
 * @property {Fault[]} stalls
 * @property {number} lostWriteReplies
 * @property {{ id: string, expected: number, counted: number }[]} counters Of the Lua scripts.
 * @property {HandlerStats[]} stats The package's own account, at the end.
 * @property {string[]} crashed
 */

const DURABLE = ['--appendonly', 'yes', '--appendfsync', 'always'];
/** Rewrites happen during the run, and restarts stay quick. */
const SMALL_LOG = ['--auto-aof-rewrite-min-size', '16mb'];
const HEAD_START_MS = 2000;
const PROGRESS_MS = 5000;
/** What is left after this long without any progress is taken to be stuck. */
const PATIENCE_MS = 60_000;

/**
 * Puts the package through a plan, and gathers what happened.
 *
 * @param {Plan} plan
 * @param {{ seed: number, dir: string, packageDir: string }} options
 * @returns {Promise<Evidence>}
 */
export async function runTrial(plan, { seed, dir, packageDir }) {
  /** @type {(() => unknown)[]} */
  const cleanups = [];
  try {
    const redis = await startRedis({ args: [...DURABLE, ...SMALL_LOG] });
    const fleet = new Fleet(dir, packageDir, redis.port);
    cleanups.push(redis.stop, () => fleet.stop());
    const proxy = await startProxy(redis.port);
    cleanups.push(() => proxy.stop());
    // It outwaits every outage, so that each write is either acknowledged or a failure of the run.
    const options = { connection: proxy.url, worker: false, commandTimeout: 2 * PATIENCE_MS };
    const { schedules, close } = await bootApp(packageDir, options);
    cleanups.push(close);
    // Booting can take long, so it comes before the timetable is fixed, but nothing may run yet.
    await Promise.all(Array.from({ length: plan.replicas }, () => fleet.add({ offline: true })));
    const { workload, start } = await addRecurring(plan, seed, schedules);
    await Promise.all(fleet.replicas.map((replica) => replica.proxy.restore()));

    /** @type {Fault[]} */
    const stalls = [];
    const noteStall = (/** @type {number} */ from, /** @type {number} */ to) =>
      void stalls.push({ kind: 'stall', from, to });
    cleanups.push(watchStalls(noteStall, () => redis.client.ping().catch(() => {})));

    const cards = dealFaults(plan, new Random(seed));
    const saboteur = new Saboteur(fleet, redis);
    const producer = new Producer(schedules, proxy);
    const progress = setInterval(() => {
      const seconds = Math.round((Date.now() - start) / 1000);
      const well = fleet.replicas.filter(({ isWell }) => isWell).length;
      const faults = `${saboteur.log.length} of ${cards.length} faults, ${well} replicas well`;
      console.log(`${`${seconds}`.padStart(4)} s  ${fleet.runsStarted()} runs, ${faults}`);
    }, PROGRESS_MS);
    cleanups.push(() => clearInterval(progress));

    const end = start + plan.durationMs;
    const work = [producer.feed(workload.oneOffs), saboteur.play(cards, start, end)];
    // Both must be over before anything is cleaned up, or a fault would restart what was stopped.
    await Promise.allSettled(work);
    await Promise.all(work);
    const stats = await drain(schedules);
    fleet.runsStarted();

    const journals = fleet.replicas.map(({ journal }) => journal);
    stalls.push(...journals.flatMap((journal) => journal.stalls));
    await writeFile(
      join(dir, 'faults.json'),
      JSON.stringify([...saboteur.log, ...stalls], null, 1),
    );
    const counts = await redis.client.mget(workload.scripts.map(({ id }) => id));
    return {
      server: serverOf(await redis.client.info('server')),
      occurrences: workload.occurrences.map((occurrence) => ({
        ...occurrence,
        deletedAt: producer.deletedAt.get(occurrence.id),
      })),
      runs: journals.flatMap((journal) => journal.runs),
      faults: saboteur.log,
      stalls,
      lostWriteReplies: producer.lostReplies,
      counters: workload.scripts.map(({ id, maxOccurrences }, index) => ({
        id,
        expected: maxOccurrences,
        counted: Number(counts[index]),
      })),
      stats,
      crashed: fleet.crashed,
    };
  } finally {
    for (const cleanup of cleanups.reverse()) await cleanup();
  }
}

/**
 * A schedule owes no occurrence from before it was added, so a machine that is too slow for the
 * head start begins again with a longer one. No replica may be connected yet.
 *
 * @param {Plan} plan
 * @param {number} seed
 * @param {ScheduleService} schedules
 * @returns {Promise<{ workload: Workload, start: number }>}
 */
async function addRecurring(plan, seed, schedules) {
  for (let headStart = HEAD_START_MS; ; headStart *= 2) {
    const start = Date.now() + headStart;
    const workload = createWorkload(plan, new Random(seed), start);
    await schedules.addMany(workload.recurring);
    await Promise.all(workload.scripts.map((script) => schedules.addScript(script)));
    if (Date.now() < start) return { workload, start };
  }
}

/**
 * @param {ScheduleService} schedules
 * @returns {Promise<HandlerStats[]>} Once nothing is stored or running, or nothing moves any more.
 */
async function drain(schedules) {
  for (let [done, movedAt] = [-1, 0]; ; await sleep(200)) {
    const { handlers } = await schedules.stats();
    const completed = handlers.reduce((sum, handler) => sum + handler.completed, 0);
    if (completed > done) [done, movedAt] = [completed, Date.now()];
    const isEmpty = handlers.every((handler) => handler.schedules + handler.running === 0);
    if (isEmpty || Date.now() - movedAt > PATIENCE_MS) return handlers;
  }
}

/**
 * @param {string} info
 * @returns {string}
 */
function serverOf(info) {
  const valkey = /valkey_version:(\S+)/.exec(info);
  return valkey ? `Valkey ${valkey[1]}` : `Redis ${/redis_version:(\S+)/.exec(info)?.[1]}`;
}
