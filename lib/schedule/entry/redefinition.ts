/** What a changed definition does to the schedule that is stored under its id. */
import type { EffectivePolicy } from '../policy/policy.types.js';
import { immediateOccurrence, keepStart, pinStart } from '../timing/creation.js';
import { firstOccurrence } from '../timing/occurrences.js';
import {
  afterSkip,
  entryAt,
  finished,
  fromNow,
  isRecurring,
  keepingGrid,
  type Recurring,
} from './cadence.js';
import { owing, type Skip } from './debt.js';
import { BY_TIMING, freshEntry, hasBegun, isPending, NO_PAST } from './entry.js';
import type { Definition, Entry, Past, PendingEntry } from './entry.types.js';
import { debtUnder, reexcept } from './exceptions.js';
import { sameCadence, sameDefinition } from './sameness.js';

/** A fresh Redis must not send last year's announcement again. */
const STALE_INSTANT_MS = 3_600_000;
/** `startAt: new Date()` is a little in the past by the time that it is read. */
const START_GRACE_MS = 5000;

export interface Existing {
  readonly definition: Definition;
  readonly entry: Entry;
  readonly held: boolean;
}

export interface Redefinition {
  readonly entry: Entry;
  /** The old main entry, and a run that holds it, go on as a side entry. */
  readonly aside?: boolean;
  /** Owed occurrences that the new main entry cannot carry. */
  readonly sides?: readonly PendingEntry[];
  readonly skips?: readonly Skip[];
  /** What will not run, for the log. */
  readonly dropped?: 'stale-instant' | 'while-disabled';
}

/**
 * A definition as it is stored at `now`, in the place of `old`. It has the start from which it is
 * counted, and lacks `immediately`, which is spent on the first entry.
 */
export function asStored(definition: Definition, now: number, old?: Definition): Definition {
  if (!isRecurring(definition)) return definition;
  const { immediately: _, ...given } = definition.recurrence;
  const recurrence = pinStart(old?.recurrence ? keepStart(given, old.recurrence) : given, now);
  return { ...definition, recurrence };
}

/** The main entry of a recurring schedule whose timing starts now, as was asked for `calledAt`. */
export function firstEntry(
  definition: Recurring,
  now: number,
  isNewId: boolean,
  calledAt = now,
): Entry {
  const recurrence = pinStart(definition.recurrence, now);
  const { cron, startAt = -Infinity } = recurrence;
  const isJustPast = isNewId && cron === undefined && calledAt - startAt <= START_GRACE_MS;
  const from = isJustPast ? Math.min(startAt, now) : now;
  const immediate = isNewId ? immediateOccurrence(recurrence, now) : null;
  const first = immediate ?? firstOccurrence(recurrence, from);
  return keepingGrid(definition, entryAt({ ...definition, recurrence }, first), now);
}

/**
 * What a declaration does, and the definition to store for it. Returns nothing where what is stored is already right.
 *
 * @param dormant It was disabled in every live replica.
 */
export function redeclare(
  declared: Definition,
  policy: EffectivePolicy,
  existing: Existing | undefined,
  now: number,
  dormant = false,
): (Redefinition & { readonly definition: Definition }) | undefined {
  const definition = asStored(declared, now, existing?.definition);
  const plan = existing
    ? (dormant ? wake : redefine)(definition, policy, existing, now)
    : begin(declared, policy, now);
  return plan && { ...plan, definition };
}

/** Nothing is made up for the time that it was disabled, as after a pause. */
function wake(
  definition: Definition,
  policy: EffectivePolicy,
  existing: Existing,
  now: number,
): Redefinition | undefined {
  const { entry: before, held } = existing;
  const { entry, skipped } = fromNow(existing.definition, before, now);
  if (held || !isPending(before) || entry === before)
    return redefine(definition, policy, existing, now);
  const plan = redefine(definition, policy, { ...existing, entry }, now);
  const own: Skip[] = skipped > 0 ? [{ reason: 'paused', at: before.at, count: skipped }] : [];
  return { entry, dropped: 'while-disabled', ...plan, skips: [...own, ...(plan?.skips ?? [])] };
}

function redefine(
  definition: Definition,
  policy: EffectivePolicy,
  existing: Existing,
  now: number,
): Redefinition | undefined {
  const { definition: old, entry } = existing;
  if (!sameCadence(definition, old)) {
    const isOver = isPending(entry) && !isRecurring(old) && goesOn(existing, now);
    const past = isRecurring(old) ? NO_PAST : isOver ? finished(old, entry).past : entry.past;
    const fresh = begin(definition, policy, now, past);
    return { ...fresh, ...retime(definition, fresh.entry, policy, existing, now) };
  }
  const excepted = reexcept(definition, old, existing, now);
  if (excepted) return excepted;
  if (sameDefinition(definition, old)) return undefined;
  // An instant that was too old when first seen may be within the new `maxLateness`.
  const mayBeStale = !isRecurring(definition) && !isPending(entry);
  return mayBeStale ? begin(definition, policy, now, entry.past) : { entry };
}

/**
 * The first entry of a timing that takes over from a recurring one. If both have an occurrence at
 * the present instant, that is the old one's, which may have run it already.
 */
export function takingOver(
  definition: Definition,
  fresh: Entry,
  { definition: old, entry }: Pick<Existing, 'definition' | 'entry'>,
  now: number,
): Entry {
  if (!isRecurring(definition) || !isRecurring(old)) return fresh;
  if (!isPending(fresh) || fresh.at !== now) return fresh;
  const isShared =
    (isPending(entry) && entry.at === now) || firstOccurrence(old.recurrence, now) === now;
  return isShared ? afterSkip(definition, fresh) : fresh;
}

/** Changes to the timing that begins with `fresh`, and keeps what the old one has begun or owes. */
export function retime(
  definition: Definition,
  fresh: Entry,
  policy: Pick<EffectivePolicy, 'missed' | 'overlap'>,
  existing: Existing,
  now: number,
): Redefinition {
  const { definition: old, entry, held } = existing;
  if (!isRecurring(old)) return { entry: fresh, aside: goesOn(existing, now) };
  const aside = held || hasBegun(entry);
  const { times, skips } = debtUnder(definition, old, existing, policy, now);
  const first = takingOver(definition, fresh, existing, now);
  if (isRecurring(definition)) return { entry: owing(definition, times, first), aside, skips };
  return { entry: fresh, aside, skips, sides: times.map((time) => freshEntry(time)) };
}

/** Whether a one-off's occurrence has come, so that a new timing cannot take it back. */
function goesOn({ entry, held }: Existing, now: number): boolean {
  return isPending(entry) && (held || hasBegun(entry) || entry.at <= now);
}

/** `past` is absent where the id is new. */
function begin(
  definition: Definition,
  { maxLateness }: EffectivePolicy,
  now: number,
  past?: Past,
): Redefinition {
  if (isRecurring(definition)) return { entry: firstEntry(definition, now, !past) };
  const at = definition.at!;
  const ended = { due: null, past: past ?? NO_PAST };
  if (ended.past.done.includes(at)) return { entry: ended };
  const isStale = now - at > (maxLateness === Infinity ? STALE_INSTANT_MS : maxLateness);
  if (isStale) return { entry: ended, dropped: 'stale-instant' };
  return { entry: freshEntry(at, BY_TIMING, past) };
}
