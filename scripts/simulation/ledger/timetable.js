/** When a timing's occurrences are, and what a policy means, worked out from the manual alone. */
import { createHash } from 'node:crypto';
import { START } from '../time.js';

/** @import { Policy } from '../../../lib/schedule/policy/policy.types.js' */
/** @import { Timing } from '../definitions.js' */

const START_GRACE_MS = 5000;

/** @param {Timing} timing */
export function recurs({ every, cron, rule, months }) {
  return (every ?? cron ?? rule ?? months) !== undefined;
}

/**
 * @param {Pick<Timing, 'except'>} timing
 * @param {number} time
 */
export function isExcepted({ except = [] }, time) {
  return except.some(([from, to]) => START + from <= time && time <= START + to);
}

/**
 * @param {Timing} timing
 * @param {number} now When it begins.
 * @returns {(time: number) => number} The first instant of its pattern after a time, bounds aside.
 */
function patternOf({ every, cron, rule, months, startAt }, now) {
  const start = startAt === undefined ? now : START + startAt;
  if (months) {
    return (time) => {
      const date = new Date(start);
      while (+date <= time) date.setUTCMonth(date.getUTCMonth() + months);
      return +date;
    };
  }
  if (rule) {
    const next = (/** @type {number} */ time) => {
      let second = Math.floor(time / 1000) + 1;
      while (!rule.seconds.includes(second % 60)) second++;
      return second * 1000;
    };
    let last = rule.count ? start - 1 : Infinity;
    for (let left = rule.count ?? 0; left > 0; left--) last = next(last);
    return (time) => (time < last ? next(time) : Infinity);
  }
  const period = every ?? (cron?.step ?? NaN) * 1000;
  const origin = cron ? START + cron.second * 1000 : start;
  return (time) => origin + (Math.floor((time - origin) / period) + 1) * period;
}

/** The occurrences of a recurring timing. */
export class Timetable {
  #pattern;

  /**
   * @param {string} id
   * @param {Timing} timing
   * @param {number} now When it begins.
   * @param {boolean} isNewId
   */
  constructor(id, timing, now, isNewId) {
    const { every, cron, startAt, endAt, maxOccurrences, jitter, immediately, except } = timing;
    this.#pattern = patternOf(timing, now);
    this.except = except;
    this.earliest = START + (startAt ?? -Infinity);
    this.latest = START + (endAt ?? Infinity);
    /** How many more may start. */
    this.remaining = maxOccurrences ?? Infinity;
    // A history's rules and months have less jitter than any of their gaps.
    const gap = every ?? (cron?.step ?? Infinity) * 1000;
    const digest = jitter && createHash('sha256').update(`jitter:${id}`).digest();
    this.jitter = digest ? digest.readUIntBE(0, 6) % Math.min(jitter, gap) : 0;
    const isJustPast = isNewId && now - this.earliest <= START_GRACE_MS;
    const from = isJustPast ? Math.min(now, this.earliest) : now;
    const runsNow = immediately && isNewId && now <= this.latest && !isExcepted(this, now);
    this.isFixedGrid = every !== undefined && startAt !== undefined;
    this.first = runsNow ? now : this.firstFrom(from);
  }

  /**
   * @param {number} time
   * @returns {number} Its first occurrence if it begins then.
   */
  firstFrom(time) {
    return this.after(time === this.earliest || this.isFixedGrid ? time - 1 : time);
  }

  /**
   * @param {Timing} timing Its own. Only an interval without a start moves.
   * @param {number} time
   */
  moveGridTo(timing, time) {
    this.#pattern = patternOf(timing, time);
  }

  /**
   * @param {number} time
   * @returns {number} `Infinity` if there is none.
   */
  after(time) {
    let next = this.#pattern(Math.max(time, this.earliest - 1));
    while (isExcepted(this, next)) next = this.#pattern(next);
    return next <= this.latest ? next : Infinity;
  }
}

/**
 * @param {Policy} own
 * @param {Policy | undefined} ofHandler
 * @param {boolean} isRecurring
 */
export function effectivePolicy(own, ofHandler, isRecurring) {
  const { missed, ...policy } = { ...ofHandler, ...own };
  const retry = { ...ofHandler?.retry, ...own.retry };
  return {
    catchesUp: missed === 'all',
    maxLateness: policy.maxLateness ?? (missed === 'skip' ? 60_000 : Infinity),
    overlap: policy.overlap ?? (missed === 'all' ? 'queue' : 'skip'),
    attempts: retry.attempts ?? (isRecurring ? 1 : 3),
    initialDelay: retry.initialDelay ?? 1000,
    timeout: policy.timeout ?? Infinity,
    isAtMostOnce: policy.delivery === 'at-most-once',
    keepFinished: policy.keepFinished ?? 0,
  };
}

/** @typedef {ReturnType<typeof effectivePolicy>} EffectivePolicy */
