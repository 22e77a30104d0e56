/** Makes entries, and moves one occurrence from stage to stage. */
import type { Cause, EndedEntry, Entry, Past, PendingEntry, Stage } from './entry.types.js';

export const BY_TIMING: Cause = Object.freeze({ kind: 'timing' });
export const FRESH: Stage = Object.freeze({ kind: 'fresh', failures: 0, recoveries: 0 });
export const NO_PAST: Past = Object.freeze({ count: 0, done: Object.freeze([]) });
export const ENDED: EndedEntry = Object.freeze({ due: null, past: NO_PAST });

/** An occurrence that is due at its planned time. */
export function freshEntry(at: number, cause = BY_TIMING, past = NO_PAST): PendingEntry {
  return { due: at, at, cause, stage: FRESH, past };
}

export function isPending(entry: Entry): entry is PendingEntry {
  return entry.due !== null;
}

export function hasBegun(entry: Entry): boolean {
  return isPending(entry) && entry.stage.kind !== 'fresh';
}

/** Someone asked for this very run, so neither a pause nor its lateness stops it. */
export function isRequested({ cause }: PendingEntry): boolean {
  return cause.kind === 'trigger' || cause.kind === 'replay' || cause.kind === 'backfill';
}

/** Whether it ends the run before it under `overlap: 'cancel'`. Backfills and retried letters queue. */
export function supersedes({ stage, cause }: PendingEntry): boolean {
  return stage.kind === 'fresh' && cause.kind !== 'backfill' && cause.kind !== 'replay';
}

export function triggerOf({ cause }: PendingEntry): string | undefined {
  return cause.kind === 'trigger' || cause.kind === 'replay' ? cause.trigger : undefined;
}

/** The entry once a run of it has started. */
export function begun(entry: PendingEntry): PendingEntry {
  return { ...entry, stage: { ...entry.stage, kind: 'begun' } };
}

/** The entry once an attempt has failed, and another is to follow. */
export function retried(entry: PendingEntry): PendingEntry {
  const { failures, recoveries } = entry.stage;
  return { ...entry, stage: { kind: 'begun', failures: failures + 1, recoveries } };
}

/** The entry once it is put off. One that has begun notes from when, in case the clock is wrong. */
export function waiting(entry: PendingEntry, now: number, wait: number): PendingEntry {
  const since = hasBegun(entry) ? Math.floor(now) : entry.since;
  return { ...entry, due: Math.ceil(now + wait), since };
}

/** The entry once it has been taken from a replica that died or lost its lease. */
export function recovered(entry: PendingEntry): PendingEntry {
  const { failures, recoveries } = entry.stage;
  return { ...entry, stage: { kind: 'recovered', failures, recoveries: recoveries + 1 } };
}

/**
 * Makes `next` the successor of a main entry. What a later release noted there passes on, and if
 * no occurrence is left it gets the time for which `keepFinished` keeps the schedule.
 */
export function succeeding(next: Entry, { unknown }: Entry, keepFinished = 0): Entry {
  const entry = unknown ? { ...next, unknown } : next;
  if (isPending(entry) || keepFinished === (entry.keep ?? 0)) return entry;
  return { ...entry, keep: keepFinished || undefined };
}
