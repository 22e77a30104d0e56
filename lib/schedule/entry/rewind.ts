import { nextOccurrence } from '../timing/occurrences.js';
import { carryOf, entryAt, owedBy, type Recurring } from './cadence.js';
import { owing } from './debt.js';
import { hasBegun, isPending, waiting } from './entry.js';
import type { Entry, PendingEntry } from './entry.types.js';

/** The clock may have run on unseen for this long before it was set back. */
const MARGIN_MS = 60_000;

/** The store's clock was set back. */
export interface ClockStep {
  /** The latest time that it had shown. */
  readonly from: number;
  /** Its time when the step was noticed. */
  readonly to: number;
}

/**
 * The main entry with which a recurring schedule goes on from the corrected time. Returns nothing
 * if the wrong time did not move it.
 *
 * @param ran The planned times of its recent runs, which are not repeated.
 */
export function rewound(
  definition: Recurring,
  entry: Entry,
  ran: readonly number[],
  step: ClockStep,
  now: number,
): Entry | undefined {
  if (!isPending(entry)) return undefined;
  const { at, due, since = now } = entry;
  const waitsWrongly = hasBegun(entry) && at <= now && since > now + MARGIN_MS;
  if (!waitsWrongly) return replanned(definition, entry, ran, step, now);
  const sooner = waiting(entry, now, Math.max(0, due - since));
  return replanned(definition, sooner, ran, step, now) ?? sooner;
}

function replanned(
  definition: Recurring,
  entry: PendingEntry,
  ran: readonly number[],
  step: ClockStep,
  now: number,
): Entry | undefined {
  const hasCome = entry.at <= now;
  const then = carryOf(entry)?.then ?? undefined;
  if (hasCome && then === undefined) return undefined;
  const { recurrence } = definition;
  const anchor = then ?? entry.at;
  // A time further off than the wrong clock explains was meant, as an importer's may be.
  const furthest = nextOccurrence(recurrence, anchor, step.from + MARGIN_MS) ?? Infinity;
  if ((hasCome ? anchor : entry.at) > furthest) return undefined;
  // A timing that began after the step may have come due behind what the entry carries.
  const first = anchor <= now ? anchor : nextOccurrence(recurrence, anchor, now);
  const isOwn = hasBegun(entry);
  const known = new Set([...entry.past.done, ...ran, ...(isOwn ? [entry.at] : [])]);
  // The history also has runs of earlier timings, which must not be taken off this one's skips.
  const done = [...known]
    .filter((time) => time > now && nextOccurrence(recurrence, anchor, time - 1) === time)
    .sort((a, b) => a - b);
  const counted = isOwn && !carryOf(entry) ? 1 : 0;
  const next = entryAt(definition, first, { count: entry.past.count + counted, done });
  // So may a timing that has since been replaced as well.
  const owed = owedBy(entry, now);
  if (hasCome) return withRest(entry, owed, next);
  if (isOwn) return seenThrough(entry, owed, next, now);
  if (owed.length > 0) return { ...owing(definition, owed, next), past: next.past };
  return isPending(next) && next.at < entry.at ? next : undefined;
}

/** A carried occurrence that has come by the corrected time too stays. Only what follows it moves. */
function withRest(entry: PendingEntry, owed: number[], next: Entry): Entry | undefined {
  const carry = carryOf(entry)!;
  const then = isPending(next) ? next.at : null;
  const isSooner = (then ?? Infinity) < carry.then!;
  if (!isSooner && owed.length === carry.owed.length) return undefined;
  return { ...entry, cause: { kind: 'carried', carry: { ...carry, owed, then } }, past: next.past };
}

/** An occurrence that has begun gets its retry now, and carries the place at which to go on. */
function seenThrough(
  entry: PendingEntry,
  owed: number[],
  next: Entry,
  now: number,
): Entry | undefined {
  const then = isPending(next) ? next.at : null;
  if (carryOf(entry) && (then === null || then >= (carryOf(entry)!.then ?? -Infinity))) {
    return undefined;
  }
  const carry = { owed, missed: 0, then };
  return { ...waiting(entry, now, 0), cause: { kind: 'carried', carry }, past: next.past };
}
