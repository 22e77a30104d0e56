/** What a recurring timing still owes when another takes its place. */
import type { EffectivePolicy } from '../policy/policy.types.js';
import { lastOccurrences } from '../timing/occurrences.js';
import {
  afterRun,
  afterSkip,
  carryOf,
  CATCH_UP,
  countFollowing,
  goingOnWith,
  type Recurring,
} from './cadence.js';
import { freshEntry, hasBegun, isPending } from './entry.js';
import type { Entry, PendingEntry } from './entry.types.js';

/** Occurrences that do not run. `at` is the planned time of the first. */
export interface Skip {
  readonly reason: 'missed' | 'overlap' | 'late' | 'replaced' | 'paused';
  readonly at: number;
  readonly count: number;
}

export interface Debt {
  /** The occurrences that must still run, earliest first. One that has begun is not among them. */
  readonly times: readonly number[];
  readonly skips: readonly Skip[];
}

export const NO_DEBT: Debt = { times: [], skips: [] };

/**
 * Goes by planned times, since an occurrence is owed also while it waits out its jitter.
 *
 * @param held A replica holds the entry, which therefore counts as begun.
 */
export function debtOf(
  definition: Recurring,
  entry: Entry,
  held: boolean,
  { missed, overlap }: Pick<EffectivePolicy, 'missed' | 'overlap'>,
  now: number,
): Debt {
  if (!isPending(entry)) return NO_DEBT;
  const skips: Skip[] = [];
  const unreported = carryOf(entry)?.missed;
  if (unreported) skips.push({ reason: 'missed', at: entry.at, count: unreported });

  let first: Entry = entry;
  if (held || hasBegun(entry)) {
    first = afterRun(definition, entry);
    const drops = overlap === 'skip' && missed === 'once' && !carryOf(entry);
    const busyUntil = held ? now : Math.min(entry.due, now);
    if (drops && isPending(first) && first.at <= busyUntil) {
      const count = countFollowing(definition, entry, busyUntil);
      skips.push({ reason: 'overlap', at: first.at, count });
      first = afterRun(definition, entry, busyUntil);
    }
  }
  // What was carried is owed even if the clock has been set back since.
  if (!isPending(first) || (first.at > now && !carryOf(first))) return { times: [], skips };

  const ahead = carryOf(first)?.owed.filter((time) => time > now).length ?? 0;
  const latest = latestFrom(definition, first, CATCH_UP[missed], now);
  const count = 1 + ahead + countFollowing(definition, first, now) - latest.length;
  if (count > 0) skips.push({ reason: 'missed', at: first.at, count });
  return { times: withinCount(definition, first, latest), skips };
}

/** How many occurrences have come by `now` and have not begun, whatever `missed` would make of them. */
export function backlogOf(definition: Recurring, entry: Entry, held: boolean, now: number): number {
  const { times, skips } = debtOf(
    definition,
    entry,
    held,
    { missed: 'all', overlap: 'queue' },
    now,
  );
  return times.length + countOf(skips);
}

/** The latest `limit` of `first` and the occurrences that follow it by `now`. */
function latestFrom(
  { recurrence }: Recurring,
  first: PendingEntry,
  limit: number,
  now: number,
): number[] {
  const carry = carryOf(first);
  const { done } = first.past;
  const carried = carry ? [first.at, ...carry.owed] : [];
  const from = carry ? carry.then : first.at;
  const planned = from === null || from > now ? [] : [from];
  const later =
    from === null ? [] : lastOccurrences(recurrence, from, from, now, limit + done.length);
  return [...carried, ...planned, ...later.filter((time) => !done.includes(time))].slice(-limit);
}

/** Leaves out what `maxOccurrences` would never have reached. Carried ones do not use it up. */
function withinCount(definition: Recurring, first: PendingEntry, times: number[]): number[] {
  const { maxOccurrences = Infinity } = definition.recurrence;
  const carry = carryOf(first);
  const earlier = new Set(carry && [first.at, ...carry.owed]);
  const carried = times.filter((time) => earlier.has(time)).length;
  return times.slice(0, carried + maxOccurrences - first.past.count);
}

/** The main entry that runs the owed `times`, and then goes on as `fresh`. */
export function owing(definition: Recurring, times: readonly number[], fresh: Entry): Entry {
  const [first, ...owed] = times;
  if (first === undefined) return fresh;
  // Two timings can share the present instant, which must not run twice.
  const next = isPending(fresh) && times.includes(fresh.at) ? afterSkip(definition, fresh) : fresh;
  return freshEntry(first, { kind: 'carried', carry: { owed, missed: 0, ...goingOnWith(next) } });
}

export function countOf(skips: readonly Skip[] = []): number {
  return skips.reduce((sum, { count }) => sum + count, 0);
}
