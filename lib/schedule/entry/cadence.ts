/** How a schedule's main entry moves from one occurrence to the next. */
import type { EffectivePolicy } from '../policy/policy.types.js';
import { isExcepted } from '../timing/except.js';
import { countOccurrences, jitterOffset, nextOccurrence } from '../timing/occurrences.js';
import { kindOf } from '../timing/timing-kinds.js';
import type { Recurrence } from '../timing/timing.types.js';
import { BY_TIMING, FRESH, freshEntry, hasBegun, isPending, NO_PAST } from './entry.js';
import type { Carry, Definition, EndedEntry, Entry, Past, PendingEntry } from './entry.types.js';

/** How many overdue occurrences each `missed` policy runs. */
export const CATCH_UP = { once: 1, all: 1000 } as const;
const REMEMBERED_INSTANTS = 16;

export type Recurring = Definition & { readonly recurrence: Recurrence };

export function isRecurring(definition: Definition): definition is Recurring {
  return definition.recurrence !== undefined;
}

export function jitterOf({ recurrence, id }: Definition): number {
  return recurrence ? jitterOffset(recurrence, id) : 0;
}

export function carryOf({ cause }: PendingEntry): Carry | undefined {
  return cause.kind === 'carried' ? cause.carry : undefined;
}

/** The part of a carry that says how the present timing goes on, which is with `next`. */
export function goingOnWith(next: Entry): Pick<Carry, 'then' | 'grid'> {
  return isPending(next) ? { then: next.at } : { then: null, grid: next.past.done.at(-1) };
}

/** The times that `entry` carries behind its own, as far as they have come by `until`. */
export function owedBy(entry: PendingEntry, until: number): number[] {
  return carryOf(entry)?.owed.filter((time) => time <= until) ?? [];
}

/** The planned time up to which occurrences are due at `now`. Carried ones have no jitter. */
export function presentOf(definition: Definition, entry: PendingEntry, now: number): number {
  const own = carryOf(entry) && entry.at <= now ? [entry.at] : [];
  return Math.max(now - jitterOf(definition), ...own, ...owedBy(entry, now));
}

/** The entry for the occurrence planned `at`, or for the first after it that has not run. */
export function entryAt(definition: Recurring, at: number | null, before = NO_PAST): Entry {
  const { recurrence } = definition;
  const { maxOccurrences = Infinity } = recurrence;
  // Those passed over here stay known until this entry is over, for a repair that is made again.
  const from = at ?? Infinity;
  while (at !== null && before.done.includes(at)) at = nextOccurrence(recurrence, at, at);
  const count = maxOccurrences === Infinity ? 0 : before.count;
  const done = before.done.filter((time) => at !== null && time >= from);
  const past = count === 0 && done.length === 0 ? NO_PAST : { count, done };
  if (at === null || count >= maxOccurrences) return { due: null, past };
  return { due: at + jitterOf(definition), at, cause: BY_TIMING, stage: FRESH, past };
}

/** The entry that follows `entry` once that has run, with nothing planned up to `after`. */
export function afterRun(definition: Recurring, entry: PendingEntry, after = -Infinity): Entry {
  // A carried occurrence does not count towards the present timing's runs, or has been counted.
  const { count, done } = entry.past;
  const past = entry.cause.kind === 'carried' ? entry.past : { count: count + 1, done };
  return following(definition, entry, past, after);
}

/** The entry that follows `entry` once that is skipped, along with all planned up to `after`. */
export function afterSkip(definition: Recurring, entry: PendingEntry, after = -Infinity): Entry {
  return following(definition, entry, entry.past, after);
}

function following(definition: Recurring, entry: PendingEntry, past: Past, after: number): Entry {
  const carry = carryOf(entry);
  if (carry) {
    const [at, ...owed] = carry.owed.filter((time) => time > after);
    if (at !== undefined)
      return freshEntry(at, { kind: 'carried', carry: { ...carry, owed } }, past);
    if (carry.then === null || carry.then > after)
      return keepingGrid(definition, entryAt(definition, carry.then, past), carry.grid);
  }
  const anchor = carry?.then ?? entry.at;
  const next = nextOccurrence(definition.recurrence, anchor, Math.max(anchor, after));
  return keepingGrid(definition, entryAt(definition, next, past), anchor);
}

/**
 * An `every` without `startAt` has its grid only in its entry, and needs it after its end: for a
 * backfill, and to go on if exceptions are taken back. So its ended entry keeps `anchor`, a point of
 * the grid, as `done`.
 */
export function keepingGrid({ recurrence }: Recurring, entry: Entry, anchor?: number): Entry {
  if (isPending(entry) || anchor === undefined || recurrence.startAt !== undefined) return entry;
  if (!kindOf(recurrence).needsAnchor) return entry;
  return { ...entry, past: { count: entry.past.count, done: [anchor] } };
}

/** How many occurrences follow `entry`'s own, up to and including `until`. */
export function countFollowing(definition: Recurring, entry: PendingEntry, until: number): number {
  const { recurrence } = definition;
  const carry = carryOf(entry);
  const ran = (from: number): number => countDone(recurrence, entry.past, from, until);
  if (!carry) return countOccurrences(recurrence, entry.at, entry.at, until) - ran(entry.at);
  const { then } = carry;
  const present =
    then === null ? 0 : countOccurrences(recurrence, then, then - 1, until) - ran(then);
  return owedBy(entry, until).length + present;
}

/** How many occurrences of a period have run while the clock was ahead. An excepted time is none. */
function countDone(
  recurrence: Recurring['recurrence'],
  { done }: Past,
  after: number,
  until: number,
): number {
  return done.filter((time) => time > after && time <= until && !isExcepted(recurrence, time))
    .length;
}

/** The entry from which a schedule goes on without making anything up, and what that skips. */
export function fromNow(
  definition: Definition,
  entry: Entry,
  now: number,
): { entry: Entry; skipped: number } {
  if (!isPending(entry)) return { entry, skipped: 0 };
  const present = presentOf(definition, entry, now);
  if (!hasBegun(entry) && entry.at > present) return { entry, skipped: 0 };
  if (!isRecurring(definition)) {
    return hasBegun(entry)
      ? { entry, skipped: 0 }
      : { entry: finished(definition, entry), skipped: 1 };
  }
  const passed = countFollowing(definition, entry, present) + (carryOf(entry)?.missed ?? 0);
  if (!hasBegun(entry)) {
    return { entry: afterSkip(definition, entry, present), skipped: 1 + passed };
  }

  // An occurrence that has begun is seen through, and carries the place at which to go on.
  const next = afterRun(definition, entry, present);
  if (next.due === afterRun(definition, entry).due) return { entry, skipped: 0 };
  const rest = isPending(next) && carryOf(next);
  const carry = rest
    ? { ...rest, owed: [next.at, ...rest.owed], missed: 0 }
    : { owed: [], missed: 0, ...goingOnWith(next) };
  // The `done` of an ended entry is its grid, which has not run.
  const past = isPending(next) ? next.past : { count: next.past.count, done: [] };
  return {
    entry: { ...entry, cause: { kind: 'carried', carry }, past },
    skipped: passed,
  };
}

/** What a one-off's main entry becomes once its occurrence is over. */
export function finished(definition: Definition, entry: PendingEntry): EndedEntry {
  const at = definition.at ?? entry.at;
  const done = [...entry.past.done.filter((instant) => instant !== at), at];
  return { due: null, past: { count: 0, done: done.slice(-REMEMBERED_INSTANTS) } };
}

/**
 * The main entry once its occurrence is over, and how many occurrences `overlap` dropped.
 * Filing it only now is what keeps a schedule's own runs from overlapping, on whichever replica.
 */
export function afterOccurrence(
  definition: Recurring,
  entry: PendingEntry,
  policy: EffectivePolicy,
  run: { claimedAt: number; endedAt: number },
): { next: Entry; overlapped: number } {
  const next = afterRun(definition, entry);
  const drops = policy.overlap === 'skip' && entry.cause.kind !== 'carried';
  if (!drops || next.due === null || next.due > run.endedAt) return { next, overlapped: 0 };

  const jitter = jitterOf(definition);
  const between = (after: number, until: number): number =>
    countOccurrences(definition.recurrence, entry.at, after, until) -
    countDone(definition.recurrence, entry.past, after, until);
  // What came due while nobody claimed this entry was missed, and is left to that policy.
  const waitedUntil = Math.max(entry.at, entry.due - jitter);
  const wasLeft = between(waitedUntil, run.claimedAt - jitter) > 0;
  const busyUntil = wasLeft ? waitedUntil : run.endedAt - jitter;
  return { next: afterRun(definition, entry, busyUntil), overlapped: between(entry.at, busyUntil) };
}
