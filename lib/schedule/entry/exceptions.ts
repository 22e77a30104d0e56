/** What a change of `except` does to the occurrences that a schedule has filed or owes. */
import type { EffectivePolicy } from '../policy/policy.types.js';
import { exceptedPeriods, isExcepted } from '../timing/except.js';
import { nextOccurrence } from '../timing/occurrences.js';
import {
  afterRun,
  afterSkip,
  carryOf,
  entryAt,
  goingOnWith,
  isRecurring,
  keepingGrid,
  type Recurring,
} from './cadence.js';
import { type Debt, debtOf } from './debt.js';
import { hasBegun, isPending } from './entry.js';
import type { Definition, Entry } from './entry.types.js';

interface Place {
  readonly entry: Entry;
  readonly held: boolean;
}

/**
 * The main entry of a schedule whose timing stays but for `except`. Returns nothing if that stays
 * too. `aside`: the old main entry, and the run that holds it, go on as a side entry.
 */
export function reexcept(
  definition: Definition,
  old: Definition,
  { entry, held }: Place,
  now: number,
): { entry: Entry; aside: boolean } | undefined {
  if (!isRecurring(definition) || !isRecurring(old)) return undefined;
  const [before, after] = [old, definition].map(({ recurrence }) => exceptedPeriods(recurrence));
  if (JSON.stringify(before) === JSON.stringify(after)) return undefined;
  // A run in progress would file its successor by the exceptions that it started with.
  const aside = held && isPending(entry);
  return { entry: refiled(definition, old, aside ? afterRun(old, entry) : entry, now), aside };
}

/** What `old` owes when `definition` takes its place, without what that excepts. */
export function debtUnder(
  { recurrence }: Definition,
  old: Recurring,
  { entry, held }: Place,
  policy: Pick<EffectivePolicy, 'missed' | 'overlap'>,
  now: number,
): Debt {
  if (!recurrence?.except) return debtOf(old, entry, held, policy, now);
  // What is carried may be ahead again, if the clock was set back.
  const carried = isPending(entry) && carryOf(entry) ? [entry.at, ...carryOf(entry)!.owed] : [];
  const latest = Math.max(now, ...carried);
  // As instants, since the two may be in different zones.
  const added = exceptedPeriods(recurrence)
    .filter(({ from, to }) => from <= latest && to >= 0)
    .map(({ from, to }) => ({
      from: new Date(Math.max(from, 0)).toISOString(),
      to: new Date(Math.min(to, latest)).toISOString(),
    }));
  const except = [...(old.recurrence.except ?? []), ...added];
  const owner = { ...old, recurrence: { ...old.recurrence, except } };
  return debtOf(owner, refiled(owner, old, entry, now, held), held, policy, now);
}

/** An occurrence that has `started` is seen through, excepted or not. */
function refiled(
  definition: Recurring,
  old: Recurring,
  entry: Entry,
  now: number,
  started = false,
): Entry {
  const { recurrence } = definition;
  const inPlaceOf = (filed: number | null, anchor = filed ?? now): number | null => {
    const first = nextOccurrence(recurrence, anchor, now);
    const isBack = first !== null && isExcepted(old.recurrence, first);
    if (isBack && first < (filed ?? Infinity)) return first;
    const isGone = filed !== null && isExcepted(recurrence, filed);
    return isGone ? nextOccurrence(recurrence, filed, filed) : filed;
  };
  if (!isPending(entry)) {
    const { count, done } = entry.past;
    const revived = entryAt(definition, inPlaceOf(null, done.at(-1)), { count, done: [] });
    return isPending(revived) ? revived : entry;
  }

  const stays = started || hasBegun(entry);
  const carry = carryOf(entry);
  if (!carry) {
    const at = stays ? entry.at : inPlaceOf(entry.at);
    if (at === entry.at) return entry;
    return keepingGrid(definition, entryAt(definition, at, entry.past), entry.at);
  }
  const owed = carry.owed.filter((time) => !isExcepted(recurrence, time));
  const anchor = carry.then ?? carry.grid;
  const next = keepingGrid(definition, entryAt(definition, inPlaceOf(carry.then, anchor)), anchor);
  const cause = {
    kind: 'carried',
    carry: { owed, missed: carry.missed, ...goingOnWith(next) },
  } as const;
  const carried = { ...entry, cause };
  return stays || !isExcepted(recurrence, entry.at) ? carried : afterSkip(definition, carried);
}
