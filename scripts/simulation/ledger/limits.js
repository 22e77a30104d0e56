/** Limits across replicas: when they forbid a start, and when they explain a wait. */
import { demand } from './violation.js';

/** @import { MemoryShard } from '../../../lib/source/memory/memory.shard.js' */
/** @import { Definition, Limits, Rate } from '../definitions.js' */
/** @import { Replica } from '../replica.js' */
/** @import { Ledger } from './ledger.js' */
/** @import { Hold } from './runs.js' */

/** The one handler that may have limits. */
export const LIMITED = 'work';
/** For how long a sound replica may have a permit and no run. */
const LONGEST_IDLE_MS = 5000;
/** A turn that a lost replica had taken opens by itself, and a start then takes three calls. */
const RESTART_MS = 1000;

/**
 * @param {Limits} limits
 * @param {Definition} definition
 * @returns {{ name: string, concurrency?: number, rateLimit?: Rate, covers: (hold: Hold) => boolean }[]}
 */
function boundsOn({ globalConcurrency, rateLimit, perGroup }, { handler, group }) {
  if (handler !== LIMITED) return [];
  const covers = (/** @type {Hold} */ hold) => hold.definition.handler === handler;
  return [
    { name: `"${handler}"`, concurrency: globalConcurrency, rateLimit, covers },
    {
      name: `The group "${group ?? ''}"`,
      ...perGroup,
      covers: (hold) => covers(hold) && hold.definition.group === group,
    },
  ];
}

/**
 * Whether the manual lets a handler that is still at work do without its place.
 *
 * @param {Ledger} ledger
 * @param {Hold} hold
 */
function isGivenUp({ time, setup }, { replica, policy, startedAt = NaN, cancelledAt = Infinity }) {
  const stoppedAt = Math.min(startedAt + policy.timeout, cancelledAt);
  const until = Math.min(stoppedAt + setup.lease, replica.stoppingSince + setup.shutdownTimeout);
  return replica.state === 'gone' || time.elapsed >= until;
}

/**
 * Call it once the run is among those at work.
 *
 * @param {Ledger} ledger
 * @param {Hold} hold
 */
export function checkLimits(ledger, hold) {
  const { time, starts } = ledger;
  if (hold.definition.handler !== LIMITED) return;
  hold.home ??= ledger.homes.get(hold.replica);
  // A step forward ends a window early, and a step back does not bring it back.
  const at = time.elapsed + time.gained;
  starts.push({ hold, at, isCounted: hold.home?.evictedAt === undefined });

  /** @type {(name: string, most: number, unit: string, all: number, counted: number) => void} */
  const check = (name, most, unit, all, counted) => {
    const message = `${name} has ${counted} ${unit}, not ${most}, when ${hold.occurrence} starts.`;
    demand(counted <= most, 'exceeded', message);
    if (all > most) ledger.excuse('over a limit after a lost lease');
    else if (all === most) ledger.fillings++;
  };
  // During a rollout, the largest number bounds the total.
  const versions = [...ledger.limits].map((limits) => boundsOn(limits, hold.definition));
  for (const [index, { name, concurrency, rateLimit, covers }] of versions[0].entries()) {
    const alike = versions.map((bounds) => bounds[index]);
    if (concurrency) {
      const all = [...ledger.working].filter((each) => covers(each) && !isGivenUp(ledger, each));
      const counted = all.filter(({ home }) => home?.evictedAt === undefined);
      const most = Math.max(...alike.map((each) => each.concurrency ?? 0));
      check(name, most, 'runs at once', all.length, counted.length);
    }
    if (rateLimit) {
      const all = starts.filter((each) => each.at > at - rateLimit.window && covers(each.hold));
      const counted = all.filter(({ isCounted }) => isCounted);
      const most = Math.max(...alike.map((each) => each.rateLimit?.max ?? 0));
      check(name, most, `starts in ${rateLimit.window} ms`, all.length, counted.length);
    }
  }
}

/**
 * A place that never comes back may only slow its handler, so the home is asked what is out.
 *
 * @param {Ledger} ledger
 * @param {MemoryShard} home
 */
export function checkPermits(ledger, home) {
  const { time, permitsIdleSince: before } = ledger;
  const taken = [...ledger.holds, ...ledger.working];
  ledger.permitsIdleSince = new Map();
  for (const { name, replica: id } of home['limits'].permits.grants.values()) {
    const replica = ledger.members.get(`${ledger.shardOf(LIMITED)} ${id}`)?.replica;
    demand(replica, 'stalled', `A permit of "${LIMITED}" has outlasted its replica's lease.`);
    if (taken.some((hold) => hold.replica === replica && hold.definition.handler === LIMITED))
      continue;
    const since = before.get(name) ?? time.elapsed;
    ledger.permitsIdleSince.set(name, since);
    const isKept = time.elapsed - Math.max(since, ledger.upsetAt) >= LONGEST_IDLE_MS;
    demand(!isKept, 'stalled', `${replica.name} keeps a permit of "${LIMITED}" without a run.`);
  }
}

/**
 * Whether one of the replica's limits may have no room for the schedule.
 *
 * @param {Ledger} ledger
 * @param {Replica} replica
 * @param {Definition} definition
 */
export function mayBeFull(ledger, replica, definition) {
  const { time, starts, upsetAt } = ledger;
  const taken = [...new Set([...ledger.holds, ...ledger.working])];
  return boundsOn(replica.limits, definition).some(({ concurrency, rateLimit, covers }) => {
    if (!concurrency && !rateLimit) return false;
    // Nobody knows what a troubled replica has started, and so its permits count as starts.
    if (time.elapsed <= upsetAt + (rateLimit?.window ?? 0) + RESTART_MS) return true;
    const own = taken.filter((hold) => covers(hold) && hold.replica.state !== 'gone');
    if (own.length >= (concurrency ?? Infinity)) return true;
    if (!rateLimit) return false;
    const since = time.elapsed - rateLimit.window;
    const recent = starts.filter(({ hold }) => (hold.startedAt ?? NaN) > since && covers(hold));
    return recent.length + own.filter(({ run }) => !run).length >= rateLimit.max;
  });
}
