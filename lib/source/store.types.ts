import type { Definition, Entry, PendingEntry } from '../schedule/entry/entry.types.js';
import type {
  DeadLetterReason,
  ScheduledScript,
  ScheduleState,
} from '../schedule/schedule.types.js';
import type { GateKind } from './gates.js';
import type { SettlementResult } from './poll.types.js';

export interface StoredSchedule {
  readonly definition: Definition;
  /** New with each create and replace. */
  readonly incarnation: string;
  /** Changes whenever the incarnation or the definition does. */
  readonly edition: string;
  /** Changes whenever the edition, the main entry, `paused` or `held` does. */
  readonly version: string;
  readonly paused: boolean;
  readonly entry: Entry;
  /** A replica holds the main entry. */
  readonly held: boolean;
  /** A replica holds any of its entries. */
  readonly running: boolean;
  /** Side entries that no replica holds; with very many, only some. */
  readonly sides: readonly PendingEntry[];
}

/** What must still be true for a write to happen. Otherwise its status is `conflict`. */
export interface Expectation {
  /** `null`: the id is free. */
  readonly incarnation?: string | null;
  readonly edition?: string;
  readonly version?: string;
  /** A time that the store's clock has yet to reach. */
  readonly before?: number;
  /** The roster's revision. */
  readonly revision?: number;
  /** A dead letter that must exist, and that the write removes. */
  readonly deadLetter?: string;
}

/**
 * Creates a schedule, or replaces one. A replacement keeps the pause, detaches the runs, and drops
 * the old entries. It counts as skipped those of them that had come due or begun.
 */
export interface Put {
  readonly definition: Definition;
  readonly entry: Entry;
  /** The entry's time counts from the store's now. */
  readonly relative?: boolean;
  /** It is due no later than this after the waiting one-off that it replaces was first added. */
  readonly maxWait?: number;
  /** Leave a schedule that has this id alone. */
  readonly ifAbsent?: boolean;
  readonly expect?: Expectation;
  readonly paused?: boolean;
  readonly sides?: readonly PendingEntry[];
  /** Write only the first time that this marker is seen. */
  readonly marker?: string;
  /** What an earlier release stored for the same entry. It is checked as `marker` is, but never stored. */
  readonly formerMarker?: string;
  /**
   * The writer has seen to what the old timing owed, and this many of its occurrences are skipped.
   * Of the old entries, only those that have begun are then counted, and fresh side entries stay.
   */
  readonly succeeds?: { readonly skipped: number };
}

export interface Removal {
  readonly id: string;
  /** A declared schedule is removed only with an expected `revision`. */
  readonly expect?: Expectation;
}

/** Changes a schedule in place. Its incarnation, its runs and its other entries stay. */
export interface Amendment {
  readonly id: string;
  readonly expect?: Expectation;
  readonly definition?: Definition;
  readonly paused?: boolean;
  /** The main entry goes on as a side entry, if it is held, has begun or was planned by now. */
  readonly aside?: boolean;
  /** A new main entry. It is ignored while the old one is held and stays the main one. */
  readonly entry?: Entry;
  /** More side entries. */
  readonly sides?: readonly PendingEntry[];
  /** One more side entry, which is due at the store's now. Only a recurring schedule takes it. */
  readonly trigger?: string;
  /** Occurrences to count as skipped. */
  readonly skipped?: number;
}

/**
 * Cancels the runs of an id, also those of a schedule that is gone, and drops its side entries. The
 * runs keep the id occupied until they are settled.
 */
export interface Cancellation {
  readonly id: string;
  readonly expect?: Expectation;
  /** A new main entry. Without one, a replica that holds the old one is told, and settles it. */
  readonly entry?: Entry;
  /** Occurrences before `entry`, other than a held one. */
  readonly dropped?: number;
}

export interface CancelResult {
  readonly status: WriteStatus;
  /** Occurrences that were cancelled, and those of them that were running. */
  readonly count: number;
  readonly running: number;
}

/** Entries for the run log. The store does not look into their text. */
export interface LogBatch {
  readonly text: string;
  /** How many entries it counts as. */
  readonly weight: number;
}

export interface LogChunk {
  readonly text: string;
  /** The number of its last entry. A shard numbers its entries from 1. */
  readonly last: number;
  /** Of the poll that brought it. */
  readonly results: ReadonlyMap<number, SettlementResult>;
}

export interface LogPart {
  /** The numbers of the oldest and the newest entry that the log keeps. */
  readonly first: number;
  readonly last: number;
  /** The oldest first. */
  readonly chunks: readonly LogChunk[];
}

export type WriteStatus =
  | 'done'
  /** A put that is done, and left the schedule paused. */
  | 'paused'
  /** The same recurring definition is there, to the letter. */
  | 'unchanged'
  | 'exists'
  | 'missing'
  | 'declared'
  | 'conflict'
  /** The marker is known. */
  | 'imported';

export interface WriteResult {
  readonly status: WriteStatus;
  /** The store's time at the write. */
  readonly now: number;
  /** The schedule that is there now: after `unchanged`, `exists`, and an amendment of any status. */
  readonly stored?: StoredSchedule | Error;
  /** The due time that `maxWait` gave. */
  readonly due?: number;
  /** A put counted `count` old entries as skipped. `old` lacks a payload that was stored apart. */
  readonly replaced?: { readonly count: number; readonly old: StoredSchedule | undefined };
}

export interface ScanFilter {
  readonly group?: string;
  readonly handler?: string;
  readonly recurring?: boolean;
  /** A source may pass over ids that cannot have it. With `running`, it looks at held ids alone. */
  readonly state?: ScheduleState;
  readonly idContains?: string;
}

export interface StoredHold {
  /** The store's time at the claim in microseconds, or more if its clock has stepped back. */
  readonly token: number;
  readonly replica: string;
}

/** What a source can tell of a dead letter without reading it. */
export interface LetterFilter {
  readonly handler?: string;
  /** The letter's id may name another schedule: see `mayBeOf`. */
  readonly scheduleId?: string;
}

export interface LetterHead {
  readonly id: string;
  /** What reading it costs. */
  readonly bytes: number;
}

/** One step of a search among dead letters. */
export interface FoundLetters {
  /** Newest first. */
  readonly heads: LetterHead[];
  /** The id down to which every letter was examined, or `null` if none is left. */
  readonly reached: string | null;
}

export interface StoredRun {
  readonly at: number;
  readonly startedAt: number;
  readonly durationMs: number;
  readonly attempt: number;
  readonly triggered?: boolean;
  /** Absent when the run completed. */
  readonly error?: string;
}

export interface StoredDeadLetter {
  /** `<token>:<schedule id>`, which sorts by time and names the shard. */
  readonly id: string;
  readonly scheduleId: string;
  /** Of the schedule that failed. Empty where it could not be read. */
  readonly incarnation: string;
  readonly handler: string;
  readonly group?: string;
  readonly recurring: boolean;
  readonly timeZone: string;
  readonly policy: Definition['policy'];
  readonly scriptKey?: string;
  readonly payload?: string;
  readonly meta?: Definition['meta'];
  readonly at: number;
  readonly trigger?: string;
  readonly failedAt: number;
  readonly attempts: number;
  readonly reason: DeadLetterReason;
  readonly error: string;
  readonly stack?: string;
}

export const TALLY_COUNTS = [
  'schedules',
  'due',
  'running',
  'deadLetters',
  'completed',
  'failed',
  'skipped',
  'recovered',
  'dead',
] as const;

export type TallyCount = (typeof TALLY_COUNTS)[number] | 'cancelled';

export interface HandlerTally extends Partial<Record<TallyCount | 'oldestDue', number>> {
  /** Those of `due` that wait at a gate, by its kind, each with the first one's id and due time. */
  parked?: Partial<Record<GateKind, { count: number; first: string; since: number }>>;
  /** With any `due`: entries in lanes and groups whose turn is open, and groups whose turn is not. */
  ready?: number;
  closedGroups?: number;
  /** Those of `closedGroups` that are not paused. */
  limitedGroups?: number;
  /** When some of them end, by group. The empty name, if it has a pause, is for the whole handler. */
  pauses?: Map<string, number>;
}

export interface ScriptCall extends ScheduledScript {
  readonly id: string;
  readonly incarnation: string;
  readonly token: number;
  /** The same for every run of one occurrence. */
  readonly occurrence: string;
  /** A call that comes long after this has no effect, since its fence may have lapsed. */
  readonly claimedAt: number;
}
