import { noteSuccessors } from './cancels.js';
import { started } from './runs.js';
import { effectivePolicy } from './timetable.js';
import { demand } from './violation.js';

/** @import { ScheduleRun } from '../../../lib/schedule/schedule.types.js' */
/** @import { Definition, Limits } from '../definitions.js' */
/** @import { Setup } from '../history.js' */
/** @import { Replica } from '../replica.js' */
/** @import { Time } from '../time.js' */
/** @import { Account, Occurrence } from './account.js' */
/** @import { Pause } from './pauses.js' */
/** @import { Hold } from './runs.js' */

/** @typedef {'completed' | 'dead' | 'skipped' | 'cancelled' | 'deleted'} Fate */

/** A history's longest window, and the 2 s after which a turn that nobody opens does so itself. */
const LONGEST_CLOSED_TURN_MS = 4500;

/** The fates that the store counts. */
export const COUNTED = /** @type {const} */ (['completed', 'dead', 'skipped', 'cancelled']);

/**
 * A name under which a replica is registered on one shard.
 *
 * @typedef {object} Member
 * @property {Replica} replica
 * @property {number} shard
 * @property {number} sequence
 * @property {number} heardAt
 * @property {number} heardAtElapsed
 * @property {number} lapsedAt When its lease was last seen to be over, in elapsed time.
 * @property {number} [evictedAt] In elapsed time.
 */

/** Every occurrence of a history, and what became of it. It uses none of the package's code. */
export class Ledger {
  /** @type {Map<string, Account>} */
  accounts = new Map();
  /** @type {Map<number, Hold>} Every claim, by its token. */
  claims = new Map();
  /** @type {Set<Hold>} The claims that the store still honours. */
  holds = new Set();
  /** @type {Set<Hold>} The claims whose handler is at work. */
  working = new Set();
  /** @type {Map<string, { occurrence: Occurrence, definition: Definition }>} */
  letters = new Map();
  /** @type {Map<string, Member>} */
  members = new Map();
  /** @type {Map<Replica, Member>} Each one's latest, on the shard that counts the limits. */
  homes = new Map();
  /** @type {Set<Limits>} Those of the workers that have booted. */
  limits = new Set();
  /** @type {{ hold: Hold, at: number, isCounted: boolean }[]} Of the limited handler. */
  starts = [];
  /** How often a start took the last of a limit's room. */
  fillings = 0;
  /** When a replica that may have had permits was last troubled or gone, in elapsed time. */
  upsetAt = -Infinity;
  /** @type {Map<string, number>} Since when each has been out without a run, in elapsed time. */
  permitsIdleSince = new Map();
  /** @type {Pause[]} */
  pauses = [];
  /** The latest time for which a group's turn may have been closed when the clock was set back. */
  turnsClosedUntil = -Infinity;
  /** @type {Set<string>} Declarations that the replicas have recorded as disabled everywhere. */
  dormant = new Set();
  /** @type {Record<Fate, number>} */
  fates = { completed: 0, dead: 0, skipped: 0, cancelled: 0, deleted: 0 };
  /** What the store's counters must say. */
  counters = { completed: 0, dead: 0, skipped: 0, cancelled: 0 };
  /** @type {Record<string, number>} How often each exception to a rule was needed. */
  excuses = {};
  /** @type {Set<number>} The shards that have had a poll, and so know a time that they have shown. */
  polled = new Set();
  /** The shards that can tell of a step back by over a minute, and the sum of the smaller steps back. */
  setBack = { noticedBy: new Set(), waitedOut: 0 };

  /**
   * @param {Time} time
   * @param {Setup} setup
   * @param {number} seed
   * @param {(line: string) => void} [trace]
   */
  constructor(time, setup, seed, trace) {
    this.time = time;
    this.setup = setup;
    this.seed = seed;
    this.trace = trace;
  }

  /** @param {string} id Or a handler's name. */
  shardOf(id) {
    let sum = this.seed;
    for (let index = 0; index < id.length; index++) sum += id.charCodeAt(index);
    return sum % this.setup.shards;
  }

  /**
   * The schedule, brought up to the present.
   *
   * @param {string} id
   */
  account(id) {
    const account = this.accounts.get(id);
    if (!account) return undefined;
    const now = this.time.now();
    account.enterUntil(now);
    if (this.holdsOn(id).length > 0 || account.open.some(({ hasBegun }) => hasBegun)) {
      for (const occurrence of account.open) occurrence.metRun ||= occurrence.at <= now;
    }
    return account;
  }

  /** @param {string} id */
  holdsOn(id) {
    const found = [];
    for (const hold of this.holds) if (hold.account.id === id) found.push(hold);
    return found;
  }

  /**
   * @param {Account} account
   * @param {Replica} replica
   */
  policyOf({ definition: { policy, handler }, recurs }, replica) {
    return effectivePolicy(policy, replica.handlers.get(handler), recurs);
  }

  /**
   * @param {Account} account
   * @param {Occurrence} occurrence
   * @param {Fate} fate
   * @param {boolean} [isCounted] The store has counted it.
   */
  close(account, occurrence, fate, isCounted = true) {
    this.trace?.(`  ${occurrence} is ${fate}`);
    account.open = account.open.filter((other) => other !== occurrence);
    account.noteProgress();
    this.fates[fate]++;
    if (fate !== 'deleted' && isCounted) this.counters[fate]++;
  }

  /** @param {string} name */
  excuse(name) {
    this.trace?.(`  excused: ${name}`);
    this.excuses[name] = (this.excuses[name] ?? 0) + 1;
  }

  /**
   * @param {Replica} replica
   * @param {ScheduleRun} run
   */
  started(replica, run) {
    const hold = this.claims.get(run.token);
    demand(hold?.replica === replica, 'repeated', `${run.occurrenceId} starts without a claim.`);
    return started(this, hold, run);
  }

  /** @param {number} ms */
  beforeClockStep(ms) {
    for (const id of this.accounts.keys()) this.account(id);
    noteSuccessors(this);
    for (const pause of this.pauses) pause.hasLapsed ||= pause.until <= this.time.now();
    const [{ perGroup }] = this.limits;
    const closed = perGroup ? this.time.now() + LONGEST_CLOSED_TURN_MS : -Infinity;
    if (ms < 0) this.turnsClosedUntil = Math.max(this.turnsClosedUntil, closed);
    for (const { open } of ms < 0 ? this.accounts.values() : []) {
      for (const each of open.filter(({ backfill, hold }) => backfill && !hold)) {
        each.turnGivenBy = Math.max(each.turnGivenBy, this.time.now());
      }
    }
    if (ms < -60_000) this.setBack.noticedBy = new Set(this.polled);
    else if (ms < 0) this.setBack.waitedOut -= ms;
  }
}
