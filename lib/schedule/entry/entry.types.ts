import type { Policy } from '../policy/policy.types.js';
import type { Recurrence } from '../timing/timing.types.js';

/** Stored fields that a later release wrote. They mean nothing here, and are written back. */
export type UnknownFields = Readonly<Record<string, unknown>>;

/** What a schedule is, apart from how far it has come. */
export interface Definition {
  readonly id: string;
  readonly handler: string;
  readonly group?: string;
  readonly declared: boolean;
  readonly timeZone: string;
  /** Absent on a one-off. */
  readonly recurrence?: Recurrence;
  /** A declared one-off's instant. An added one-off has its time in its entry alone. */
  readonly at?: number;
  readonly policy: Policy;
  /** A scheduled script's first key, which decides where its fence lives. */
  readonly scriptKey?: string;
  /** As the serializer wrote it. */
  readonly payload?: string;
  readonly meta?: Readonly<Record<string, string>>;
  readonly unknown?: { readonly spec: UnknownFields; readonly policy: UnknownFields };
}

/**
 * A schedule's place in time. Each schedule has one main entry, which carries its cadence.
 * Triggers, backfills, retried dead letters and runs that the cadence has moved on from are side entries.
 */
export type Entry = PendingEntry | EndedEntry;

/** One occurrence that is yet to be seen through. */
export interface PendingEntry {
  /** When it may be claimed. Jitter and the wait for a retry make it later than `at`. */
  readonly due: number;
  /** The planned time, which a handler gets as `scheduledAt`. */
  readonly at: number;
  readonly cause: Cause;
  readonly stage: Stage;
  readonly past: Past;
  /**
   * From when its wait counts: the first of the adds that `maxWait` has merged into this one, or
   * once it has begun, the end of its last run.
   */
  readonly since?: number;
  readonly unknown?: UnknownFields;
}

/** A main entry with no occurrence left. */
export interface EndedEntry {
  readonly due: null;
  readonly past: Past;
  /** How long an added schedule stays once its side entries are over too. */
  readonly keep?: number;
  readonly unknown?: UnknownFields;
}

/** Why an occurrence exists. */
export type Cause =
  /** The schedule's timing has it. */
  | { readonly kind: 'timing' }
  /** As `timing`, and `missed` has picked it among overdue ones, so it must not pick again. */
  | { readonly kind: 'chosen' }
  /** An earlier timing had it, so it says nothing of where the present one goes on. */
  | { readonly kind: 'carried'; readonly carry: Carry }
  /** `trigger` asked for it. The text tells it from every other trigger. */
  | { readonly kind: 'trigger'; readonly trigger: string }
  /** `backfill` asked for it. It runs as the regular occurrence of its time would have. */
  | { readonly kind: 'backfill'; readonly request: string }
  /** A dead letter was retried. It runs as the occurrence that failed. */
  | {
      readonly kind: 'replay';
      readonly letter: string;
      readonly scheduleId: string;
      readonly trigger?: string;
    };

/** What follows a carried occurrence. */
export interface Carry {
  /** Further occurrences that the earlier timing owes. */
  readonly owed: readonly number[];
  /** Occurrences that it missed, and that no replica has reported yet. */
  readonly missed: number;
  /** The first occurrence of the present timing. */
  readonly then: number | null;
  /** Where it has none and is an `every` without `startAt`, a point of its grid. */
  readonly grid?: number;
}

/** How far an occurrence has come. */
export interface Stage {
  /**
   * - `fresh`: no run of it has started.
   * - `begun`: a run failed, snoozed or was handed back. It occupies its id until it is over.
   * - `recovered`: begun, and taken from a lost replica. `delivery` has yet to be applied.
   */
  readonly kind: 'fresh' | 'begun' | 'recovered';
  readonly failures: number;
  readonly recoveries: number;
}

/** What a schedule remembers of earlier occurrences. It passes from main entry to main entry. */
export interface Past {
  /** Occurrences that count towards `maxOccurrences`. */
  readonly count: number;
  /**
   * Instants that have run and must not again, oldest first: a one-off's own, and those that a
   * recurring schedule ran while Redis's clock was ahead.
   */
  readonly done: readonly number[];
}
