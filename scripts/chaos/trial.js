import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/until.js';
import { bootApp, loadPackage } from './app.js';
import { dealFaults, Saboteur } from './faults.js';
import { Fleet } from './fleet.js';
import { Mender } from './letters.js';
import { Producer } from './producer.js';
import { Random } from './random.js';
import { openRoute } from './route.js';
import { watchStalls } from './stalls.js';
import { drawUp } from './timetable.js';
import { createWorkload } from './workload.js';

/** @import { HandlerStats, ScheduleService } from 'nestjs-redis-schedule' */
/** @import { Loss } from './failover.js' */
/** @import { Fault, Occurrence, Run } from './ledger.js' */
/** @import { Plan } from './plan.js' */
/** @import { Change } from './timetable.js' */
/** @import { Store, Topology } from './topology.js' */
/** @import { Workload } from './workload.js' */

/**
 * @typedef {object} Evidence
 * @property {string} server Its name and version.
 * @property {Occurrence[]} occurrences
 * @property {Run[]} runs
 * @property {(Fault & { method: string })[]} faults
 * @property {Fault[]} stalls
 * @property {Change[]} changes
 * @property {Loss[]} losses
 * @property {number} undoneWrites
 * @property {number} lostWriteReplies
 * @property {{ id: string, expected: number, counted: number }[]} counters Of the Lua scripts.
 * @property {HandlerStats[]} stats The package's own account, at the end.
 * @property {string[]} leaked Permits that were still out when all work was done.
 * @property {string[]} vanished
 * @property {string[]} crashed
 */

const HEAD_START_MS = 2000;
const MEND_MS = 300;
const PROGRESS_MS = 5000;
/** What is left after this long without any progress is taken to be stuck. */
const PATIENCE_MS = 60_000;

/**
 * Puts the package through a plan, and gathers what happened.
 *
 * @param {Plan} plan
 * @param {Topology} topology
 * @param {{ seed: number, dir: string, packageDirs: string[] }} options This release comes first.
 * @returns {Promise<Evidence>}
 */
export async function runTrial(plan, topology, { seed, dir, packageDirs }) {
  /** @type {(() => unknown)[]} */
  const cleanups = [];
  try {
    const store = await topology.start();
    const fleet = new Fleet(dir, store);
    cleanups.push(store.stop, () => fleet.stop());
    const route = await openRoute(store);
    cleanups.push(() => route.stop());
    // It outwaits every outage, so that each write is either acknowledged or a failure of the run.
    const options = { worker: false, commandTimeout: 2 * PATIENCE_MS };
    /** @type {ScheduleService[]} */
    const apps = [];
    // The oldest release first, so that the prefix gets its format.
    for (const packageDir of [...packageDirs].reverse()) {
      const app = await bootApp(await loadPackage(packageDir), route.address, options);
      cleanups.push(app.close);
      await app.schedules.stats();
      apps.unshift(app.schedules);
    }
    const [schedules] = apps;
    // Loading can take long, so it comes before the timetable is fixed.
    await Promise.all(
      Array.from({ length: plan.replicas }, (_, n) => fleet.add(packageDirs[n % apps.length])),
    );
    const { workload, start } = await addStanding(plan, seed, schedules, topology.hasRelease1);
    await fleet.bootAll(workload);
    for (const { options } of workload.declared)
      await until(() => schedules.get(`${options.name}`));
    const declaredBy = Date.now();

    /** @type {Fault[]} */
    const stalls = [];
    const noteStall = (/** @type {number} */ from, /** @type {number} */ to) =>
      void stalls.push({ kind: 'stall', from, to });
    const ping = () => Promise.allSettled(store.primaries().map(({ client }) => client.ping()));
    cleanups.push(watchStalls(noteStall, ping));

    const cards = dealFaults(plan, new Random(seed), topology.harm);
    const saboteur = new Saboteur(fleet, store);
    const producer = new Producer(apps, route);
    const mender = new Mender(dir, apps, store.losses !== undefined);
    const progress = setInterval(() => {
      const seconds = Math.round((Date.now() - start) / 1000);
      const well = fleet.replicas.filter(({ isWell }) => isWell).length;
      const faults = `${saboteur.log.length} of ${cards.length} faults, ${well} replicas well`;
      console.log(`${`${seconds}`.padStart(4)} s  ${fleet.runsStarted()} runs, ${faults}`);
    }, PROGRESS_MS);
    cleanups.push(() => clearInterval(progress));

    const end = start + plan.durationMs;
    const work = [producer.play(workload), saboteur.play(cards, start, end), mend(mender, end)];
    // All must be over before anything is cleaned up, or a fault would restart what was stopped.
    await Promise.allSettled(work);
    await Promise.all(work);
    const stats = await drain(schedules, mender);
    const leaked = await leakedPermits(store);
    fleet.runsStarted();

    const journals = fleet.replicas.map(({ journal }) => journal);
    stalls.push(...journals.flatMap((journal) => journal.stalls));
    const runs = journals.flatMap((journal) => journal.runs);
    const { losses = [] } = store;
    const calls = { ...producer, retries: mender.retries };
    const timetable = drawUp(workload, calls, { runs, losses, declaredBy });
    await save(join(dir, 'faults.json'), [...saboteur.log, ...stalls]);
    await save(join(dir, 'changes.json'), timetable.changes);
    await save(
      join(dir, 'losses.json'),
      losses.map((loss) => ({ ...loss, names: [...loss.names] })),
    );
    const counts = await Promise.all(workload.scripts.map(({ id }) => store.get(id)));
    return {
      server: serverOf(await store.servers[0].client.info('server')),
      ...timetable,
      runs,
      losses,
      faults: saboteur.log,
      stalls,
      lostWriteReplies: producer.lostReplies,
      counters: workload.scripts.map(({ id, maxOccurrences }, index) => ({
        id,
        expected: maxOccurrences,
        counted: Number(counts[index]),
      })),
      stats,
      leaked,
      vanished: [...producer.vanished],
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
 * @param {boolean} [hasRelease1]
 * @returns {Promise<{ workload: Workload, start: number }>}
 */
async function addStanding(plan, seed, schedules, hasRelease1) {
  for (let headStart = HEAD_START_MS; ; headStart *= 2) {
    const start = Date.now() + headStart;
    const workload = createWorkload(plan, new Random(seed), start, hasRelease1);
    await schedules.addMany(workload.standing);
    await Promise.all(workload.scripts.map((script) => schedules.addScript(script)));
    if (Date.now() < start) return { workload, start };
    // A replacement would keep what has come due meanwhile.
    await schedules.deleteMany([...workload.standing, ...workload.scripts].map(({ id }) => id));
  }
}

/**
 * @param {Mender} mender
 * @param {number} end
 * @returns {Promise<void>}
 */
async function mend(mender, end) {
  for (; Date.now() < end; await sleep(MEND_MS)) await mender.retryLetters();
}

/**
 * @param {ScheduleService} schedules
 * @param {Mender} mender
 * @returns {Promise<HandlerStats[]>} Once nothing is left to run, or nothing moves any more.
 */
async function drain(schedules, mender) {
  for (let [done, movedAt] = [-1, 0]; ; await sleep(MEND_MS)) {
    await mender.retryLetters();
    const { handlers } = await schedules.stats();
    const completed = handlers.reduce((sum, handler) => sum + handler.completed, 0);
    if (completed > done) [done, movedAt] = [completed, Date.now()];
    // A declared schedule stays when it has finished.
    const isEmpty = handlers.every(
      ({ handler, schedules, due, running, deadLetters }) =>
        due + running + deadLetters === 0 && (schedules === 0 || handler.startsWith('declared')),
    );
    if (isEmpty || Date.now() - movedAt > PATIENCE_MS) return handlers;
  }
}

/**
 * A place that never comes back only slows a handler, which the journals would not show.
 *
 * @param {Store} store
 * @returns {Promise<string[]>} What is still out once a dead replica's must have been recovered.
 */
async function leakedPermits(store) {
  for (const deadline = Date.now() + PATIENCE_MS; ; await sleep(MEND_MS)) {
    const out = [];
    for (const { client } of store.primaries()) {
      for (const key of await client.keys('*permits'))
        out.push(...(await client.zrange(key, 0, -1)));
    }
    if (out.length === 0 || Date.now() > deadline) return out.map((name) => JSON.stringify(name));
  }
}

/** @type {(path: string, data: unknown) => Promise<void>} */
const save = (path, data) => writeFile(path, JSON.stringify(data, null, 1));

/**
 * @param {string} info
 * @returns {string}
 */
function serverOf(info) {
  const valkey = /valkey_version:(\S+)/.exec(info);
  return valkey ? `Valkey ${valkey[1]}` : `Redis ${/redis_version:(\S+)/.exec(info)?.[1]}`;
}
