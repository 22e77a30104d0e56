/** What a draft does to the schedule that has its id. */
import { carryOf, isRecurring } from '../../schedule/entry/cadence.js';
import { countOf, owing, type Skip } from '../../schedule/entry/debt.js';
import { freshEntry, isPending, succeeding } from '../../schedule/entry/entry.js';
import type { Definition, Entry } from '../../schedule/entry/entry.types.js';
import { debtUnder, reexcept } from '../../schedule/entry/exceptions.js';
import { asStored, firstEntry, retime, takingOver } from '../../schedule/entry/redefinition.js';
import {
  sameCadence,
  sameDefinition,
  sameMeaning,
  sameTiming,
} from '../../schedule/entry/sameness.js';
import { show } from '../../schedule/input/validation.js';
import { ScheduleError } from '../../schedule/schedule.error.js';
import type { EffectivePolicy } from '../../schedule/policy/policy.types.js';
import { oneOffDue, type OneOffTiming } from '../../schedule/timing/creation.js';
import { SCRIPT_HANDLER } from '../../source/schedule.source.js';
import type { Amendment, Expectation, Put, StoredSchedule } from '../../source/store.types.js';
import type { Draft } from './draft.js';

export type Overwrite =
  /** What is stored is what was asked for. */
  | { readonly kind: 'none' }
  /** The schedule is edited in place. */
  | { readonly kind: 'edit'; readonly amendment: Amendment; readonly skips?: readonly Skip[] }
  /** It is replaced. `resets`: by the same timing, which loses a count or a grid. */
  | {
      readonly kind: 'replace';
      readonly put: Put;
      readonly skips?: readonly Skip[];
      readonly resets?: boolean;
      /** When the new timing begins, if that may be after the write. */
      readonly from?: number;
    };

export interface Situation {
  readonly policy: EffectivePolicy;
  readonly now: number;
  /** The schedule runs so often that its entry never stays as read. The write then expects less. */
  readonly isRestless: boolean;
  /** As `Patience` has it. */
  readonly lead?: number;
}

/** The write for a draft, as it is where the id is new or the old schedule is simply dropped. */
export function toPut(
  { definition, timing, maxWait }: Draft,
  now: number,
  isNewId: boolean,
  calledAt = now,
): Put {
  if (isRecurring(definition)) {
    return {
      definition: asStored(definition, now),
      entry: firstEntry(definition, now, isNewId, calledAt),
    };
  }
  if (timing.kind === 'delay') {
    return { definition, entry: freshEntry(timing.delay), relative: true, maxWait };
  }
  return { definition, entry: freshEntry(oneOffDue(timing as OneOffTiming, now)) };
}

export function neverRuns({ id, recurrence }: Definition): ScheduleError {
  const { endAt, rrule, except } = recurrence ?? {};
  const causes = [
    endAt !== undefined && 'its endAt',
    rrule !== undefined && "its rule's COUNT, UNTIL and INTERVAL",
    except && 'its except',
  ].filter(Boolean);
  const advice = causes.length > 0 ? causes.join(', and ') : 'its year';
  const message = `Schedule ${show(id)} would never run: it has no occurrence from now on. Check ${advice}.`;
  return new ScheduleError('INVALID_TIMING', message, { value: recurrence });
}

export function planOverwrite(
  given: Draft,
  stored: StoredSchedule,
  situation: Situation,
): Overwrite {
  const { definition: old, edition } = stored;
  const { policy, now } = situation;
  const draft = { ...given, definition: asStored(given.definition, now, old) };
  const definition = onStoredGrid(draft.definition, stored);
  const isSameTiming = sameTiming(old, definition) && isSameInstant(draft, stored.entry);
  const mayEdit = draft.ifExists === 'update' && hasSameFence(old, definition);
  if (isSameTiming && sameMeaning(old, definition) && (mayEdit || isRecurring(definition))) {
    const respelt = { ...definition, meta: old.meta, unknown: old.unknown };
    if (sameDefinition(old, respelt)) return { kind: 'none' };
    return { kind: 'edit', amendment: { id: old.id, definition: respelt, expect: { edition } } };
  }
  // `immediately` and a `startAt` that has just passed give an occurrence only under an unused id.
  const hasNone = !isPending(toPut(draft, now, false).entry);
  if (hasNone && !sameTiming(old, definition)) throw neverRuns(definition);
  if (!mayEdit) return replacement(draft, stored, isSameTiming, situation);
  const edited = { ...definition, unknown: old.unknown };
  if (sameCadence(old, definition) && isSameInstant(draft, stored.entry)) {
    return { kind: 'edit', amendment: editOf(edited, stored, policy, now) };
  }
  return retiming({ ...draft, definition: edited }, stored, situation);
}

/** Changes a definition and leaves its entries, but for `except` and how long an ended one is kept. */
export function editOf(
  definition: Definition,
  stored: StoredSchedule,
  { keepFinished }: EffectivePolicy,
  now: number,
): Amendment {
  const { definition: old, entry, edition, version } = stored;
  const { id } = definition;
  const excepted = reexcept(definition, old, stored, now);
  if (excepted && (isPending(entry) || excepted.entry !== entry)) {
    const next = succeeding(excepted.entry, entry, keepFinished);
    return { id, definition, entry: next, aside: excepted.aside, expect: { version } };
  }
  if (isPending(entry) || definition.policy.keepFinished === old.policy.keepFinished) {
    return { id, definition, expect: { edition } };
  }
  return { id, definition, entry: succeeding(entry, entry, keepFinished), expect: { version } };
}

function retiming(draft: Draft, stored: StoredSchedule, situation: Situation): Overwrite {
  const { definition } = draft;
  const { policy, now, isRestless } = situation;
  const put = toPut(draft, now, false);
  const fresh = put.relative ? freshEntry(now + put.entry.due!) : put.entry;
  const { id } = definition;
  if (isRestless) {
    const { entry: first, expect } = aheadOf(stored, draft, fresh, situation);
    const entry = succeeding(first, stored.entry, policy.keepFinished);
    return { kind: 'edit', amendment: { id, definition, entry, aside: true, expect } };
  }
  const { entry, aside, sides, skips } = retime(definition, fresh, policy, stored, now);
  const changes = {
    entry: succeeding(entry, stored.entry, policy.keepFinished),
    aside,
    sides,
    skipped: countOf(skips),
  };
  const amendment = { id, definition, ...changes, expect: { version: stored.version } };
  return { kind: 'edit', amendment, skips };
}

/**
 * The first entry after a restless schedule, which goes on running until the write arrives. That
 * must be before the entry's time, or the old timing may have run the same occurrence.
 */
function aheadOf(
  stored: StoredSchedule,
  draft: Draft,
  fresh: Entry,
  { now, lead = 0 }: Situation,
): { entry: Entry; expect: Expectation; from?: number } {
  const { definition } = draft;
  const { edition } = stored;
  if (!isRecurring(definition)) return { entry: fresh, expect: { edition } };
  const from = now + lead;
  const entry = takingOver(definition, toPut(draft, from, false).entry, stored, from);
  return { entry, expect: { edition, before: isPending(entry) ? entry.at : undefined }, from };
}

function replacement(
  draft: Draft,
  stored: StoredSchedule,
  isSameTiming: boolean,
  situation: Situation,
): Overwrite {
  const { definition: old, entry, held, edition, version } = stored;
  const { policy, now, isRestless } = situation;
  const { definition } = draft;
  const put = toPut(draft, now, false);
  const dropping = (first: Entry, expect: Expectation, from?: number): Overwrite => ({
    kind: 'replace',
    put: { ...put, entry: succeeding(first, entry, policy.keepFinished), expect },
    from,
  });
  if (!isRecurring(old) || !isRecurring(definition) || old.handler !== definition.handler) {
    return dropping(put.entry, { edition });
  }
  if (isRestless) {
    const ahead = aheadOf(stored, draft, put.entry, situation);
    return dropping(ahead.entry, ahead.expect, ahead.from);
  }
  const first = takingOver(definition, put.entry, stored, now);
  const { times, skips } = debtUnder(definition, old, { entry, held }, policy, now);
  const { every, startAt, maxOccurrences } = old.recurrence;
  const hasCounted = maxOccurrences !== undefined && (entry.past.count > 0 || held);
  return {
    kind: 'replace',
    put: {
      definition,
      entry: succeeding(owing(definition, times, first), entry, policy.keepFinished),
      succeeds: { skipped: countOf(skips) },
      expect: { version },
    },
    skips,
    resets: isSameTiming && (hasCounted || (typeof every === 'number' && startAt === undefined)),
  };
}

/** A script's fence is found through its first key, and must not change under an occurrence. */
function hasSameFence(a: Definition, b: Definition): boolean {
  return (
    (a.handler === SCRIPT_HANDLER) === (b.handler === SCRIPT_HANDLER) && a.scriptKey === b.scriptKey
  );
}

/** A delay counts from now, so it names another time with each call. */
function isSameInstant({ timing }: Draft, entry: Entry): boolean {
  if (timing.kind === 'recurring') return true;
  return (
    timing.kind === 'at' && timing.at === (isPending(entry) ? entry.at : entry.past.done.at(-1))
  );
}

/** `Schedule.timing` names a point on a grid as its `startAt`. Given back, it means that grid. */
function onStoredGrid(
  definition: Definition,
  { definition: old, entry }: StoredSchedule,
): Definition {
  const { startAt, ...unanchored } = definition.recurrence ?? { timeZone: '' };
  const { every } = unanchored;
  const isGrid = typeof every === 'number' && old.recurrence?.every === every;
  if (
    !isGrid ||
    startAt === undefined ||
    old.recurrence.startAt !== undefined ||
    !isPending(entry)
  ) {
    return definition;
  }
  const point = carryOf(entry)?.then ?? entry.at;
  const isOnIt = startAt <= point && (point - startAt) % every === 0;
  return isOnIt ? { ...definition, recurrence: unanchored } : definition;
}
