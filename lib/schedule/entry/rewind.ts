import { nextOccurrence } from '../timing/occurrences.js';
import { carryOf, entryAt, owedBy, type Recurring } from './cadence.js';
import { owing } from './debt.js';
import { hasBegun, isPending } from './entry.js';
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
  if (!isPending(entry) || entry.at <= now) return undefined;
  const { recurrence } = definition;
  const anchor = carryOf(entry)?.then ?? entry.at;
  // A time further off than the wrong clock explains was meant, as an importer's may be.
  if (entry.at > (nextOccurrence(recurrence, anchor, step.from + MARGIN_MS) ?? Infinity)) {
    return undefined;
  }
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
  if (isOwn) return seenThrough(entry, owed, next, now);
  if (owed.length > 0) return { ...owing(definition, owed, next), past: next.past };
  return isPending(next) && next.at < entry.at ? next : undefined;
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
  return { ...entry, due: now, cause: { kind: 'carried', carry }, past: next.past };
}
