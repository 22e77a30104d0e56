import type { Definition, Entry, PendingEntry } from '../schedule/entry/entry.types.js';
import type { ClockStep } from '../schedule/entry/rewind.js';
import type { Limits } from '../schedule/policy/limits.js';
import type { LimitReply, LimitRequest } from './limits.types.js';
import type { LogBatch, StoredDeadLetter, StoredRun } from './store.types.js';

/** A replica's right to one entry, from its claim until its settlement. */
export interface Hold {
  readonly id: string;
  readonly token: number;
  readonly handler: string;
}

/** Stands for a payload that is too large to come with its record. */
export interface PayloadRef {
  readonly digest: string;
  readonly bytes: number;
}

export interface Claim extends Hold {
  readonly definition: Definition;
  readonly incarnation: string;
  readonly payloadRef: PayloadRef | undefined;
  readonly entry: PendingEntry;
  /** The entry is a side entry. */
  readonly side: boolean;
  /** Its id is occupied. Only a cadence's fresh entry is claimed then, since it may be skipped. */
  readonly busy: boolean;
}

/** A claimed record that this replica cannot read. */
export type Unreadable = Hold & { readonly problem: string } & (
    | /** No release could. */
      { readonly kind: 'damaged'; readonly text: string }
      /** Another release or another Node may. `siding` is where it was drawn from, if anywhere. */
    | { readonly kind: 'foreign'; readonly siding: string | undefined }
  );

/** What becomes of the held entry. `next` counts only while that is still the main entry. */
export type Move =
  /** The occurrence is over, because its handler returned. */
  | ({ readonly move: 'complete' } & Finish)
  /** The occurrence is over, as a counted skip: middleware left the handler out. */
  | ({ readonly move: 'bypass' } & Finish)
  /** The occurrence is over, and is kept as a dead letter unless there is no `letter`. */
  | ({
      readonly move: 'bury';
      readonly letter: StoredDeadLetter | undefined;
      /** What it counts as besides. */
      readonly tally: 'failed' | 'skipped' | undefined;
    } & Finish)
  /** The occurrence is over, because it was cancelled. */
  | ({ readonly move: 'cancel' } & Finish)
  /** The entry is filed for the time that its handler asked for. */
  | { readonly move: 'snooze'; readonly entry: PendingEntry }
  /** An attempt failed. The entry is filed for the next. */
  | { readonly move: 'retry'; readonly entry: PendingEntry; readonly history?: StoredRun }
  /** The entry is filed again, for any replica. */
  | { readonly move: 'release'; readonly entry: PendingEntry }
  /** The entry waits at its id's gate. */
  | { readonly move: 'park' }
  /** The entry waits in a siding, for a replica that can read it. */
  | { readonly move: 'leave'; readonly siding: string }
  /** The policy dropped `count` occurrences, and the cadence goes on with `next`. */
  | { readonly move: 'skip'; readonly next: Entry; readonly count: number }
  /** The entry stays held, as a side entry, and `next` becomes the main one. */
  | { readonly move: 'advance'; readonly next: Entry }
  /** The record is damaged. The schedule is removed, and its text kept. */
  | { readonly move: 'discard'; readonly letter: StoredDeadLetter };

interface Finish {
  /** Without one, the main entry ends. An added schedule goes with its last entry. */
  readonly next?: Entry;
  /** Occurrences between this one and `next`, which `overlap` dropped. */
  readonly overlapped?: number;
  readonly history?: StoredRun;
}

/** With its claim's definition, a completion need not read the record. */
export type Settlement = Move & {
  readonly hold: Hold & Partial<Pick<Claim, 'definition' | 'side'>>;
};

/**
 * - `applied`: as asked.
 * - `aside`: the main entry had become a side entry, so `next` and what it passes over were ignored.
 * - `replaced`, `deleted`: the schedule is gone, and the move was only counted.
 * - `cancelled`: the occurrence had been cancelled, and counts as that unless it completed.
 * - `refused`: the replica no longer held the entry, and nothing changed.
 */
export type SettlementResult =
  'applied' | 'aside' | 'replaced' | 'deleted' | 'cancelled' | 'refused';

export interface ReplicaInfo {
  readonly host: string;
  readonly pid: number;
  readonly startedAt: number;
  /** The newest format that its release writes. Release 1 says nothing. */
  readonly version?: number;
  /** The features that its release has. */
  readonly features?: readonly string[];
  readonly handlers: readonly string[];
  /** The handlers whose own policy or `defaults` say `missed: 'all'`. */
  readonly catchingUp: readonly string[];
  /** Each declaration's id and a digest of its definition, or `null` where it is disabled. */
  readonly declarations: readonly (readonly [string, string | null])[];
  /** Counts the changes to these three lists since the boot. Absent before the first. */
  readonly edition?: number;
  /** This is no replica but a rider, which holds no runs and has the present lists of that one. */
  readonly restates?: string;
}

export interface HandlerSlots {
  readonly handler: string;
  /** Runs that may start now. */
  readonly free: number;
  readonly running: number;
  /** Of schedules that have none of their own. */
  readonly priority: number;
  /** Of schedules that have none of their own, where the store has a part in it. */
  readonly overlap?: 'allow' | 'cancel';
  readonly limits?: Limits;
}

/** A gate that no event opens. Its entries go to whichever replica asks for them by its name. */
export interface Siding {
  readonly name: string;
  readonly handler: string;
}

export interface DeadLetterCaps {
  readonly oneOff: number;
  readonly recurring: number;
  /** Of the recurring schedules' letters that are larger than `LARGE_LETTER_BYTES`, together. */
  readonly largeBytes: number;
}

export interface PollRequest {
  readonly replica: string;
  /** Counts from 1. A poll that got no reply is sent again with its number and settlements. */
  readonly sequence: number;
  /** The poll before it is still unanswered. If the store has not had that one, this one fails. */
  readonly ahead?: boolean;
  /** Registers the replica when `sequence` is 1. */
  readonly info: ReplicaInfo;
  readonly lease: number;
  readonly settlements: readonly Settlement[];
  /** Claims in all. */
  readonly limit: number;
  readonly slots: readonly HandlerSlots[];
  /** The position in `slots` from which handlers are not named in every poll. */
  readonly pageFrom?: number;
  /** Tell all replicas when the next due time changes, or a backlog begins. */
  readonly announces?: boolean;
  /** How many of the claims may come from sidings, by their name. */
  readonly passes?: Readonly<Record<string, number>>;
  /** Also look for replicas that may be dead: by their lease, or by their presence too. */
  readonly watch?: 'lease' | 'presence';
  /** A worker on release 1, which opens no gate, may be registered. */
  readonly besideRelease1?: boolean;
  readonly deadLetterCaps: DeadLetterCaps;
  /** What the settlements add to the run log, and how many entries that is to keep. */
  readonly log?: LogBatch;
  readonly logSize?: number;
  /** Present if any of the slots has limits. */
  readonly limits?: LimitRequest;
  /** The replica will start no claim that was made before the pause with this stamp. */
  readonly heard?: number;
}

/** A replica that may be dead. */
export interface Suspect {
  readonly replica: string;
  /** 0 when its eviction has begun. */
  readonly deadline: number;
  /** It was present on this very server, and is not now. */
  readonly absent: boolean;
}

export interface PollReply {
  readonly now: number;
  /** The replica is not registered, and the poll did nothing. */
  readonly evicted: boolean;
  /** The store has forgotten earlier polls, as after a failover. */
  readonly rewound: boolean;
  /** By position in the request, where it is not `applied`. */
  readonly results: ReadonlyMap<number, SettlementResult>;
  readonly claims: Claim[];
  readonly unreadable: readonly Unreadable[];
  /** Handlers with due entries left in their lanes. */
  readonly backlog: readonly string[];
  /** Those of them whose next group has not had a turn yet. */
  readonly newGroups?: readonly string[];
  /** All that have entries, whatever their handler. */
  readonly sidings: readonly Siding[];
  /** When the next poll is worthwhile, `backlog` and `sidings` aside. */
  readonly wakeAt: number;
  /** The same for the handlers from `pageFrom` on. If it is absent, `wakeAt` covers them. */
  readonly pageWakeAt?: number;
  /** Present if no run is held and nothing needs seeing to. It changes with every wake-up. */
  readonly quietStamp?: string;
  /** Runs held by all replicas together, one for each id. With several shards, permits count too. */
  readonly heldIds: number;
  readonly revision: number;
  readonly suspects: readonly Suspect[];
  /** Ids of the dead letters that a cap pushed out. */
  readonly droppedDeadLetters: readonly string[];
  /** The replica's runs that were cancelled. Only a poll that watches is told, and only once. */
  readonly cancelled: readonly Pick<Hold, 'id' | 'token'>[];
  /** Of the latest pause of a handler or a group. */
  readonly pauseStamp?: number;
  readonly limits?: LimitReply;
  /** Present for an hour after the store's clock was set back by over a minute. */
  readonly clockStep: ClockStep | undefined;
  readonly needsRebuild: boolean;
  /** A write has left side entries to the steps of a rebuild, though nothing was lost. */
  readonly needsSweep: boolean;
  readonly hasEndedScripts: boolean;
}

/** Without a handler, the replica should poll whatever it serves. */
export type ShardListener = (due: number, handler?: string) => void;

export interface Eviction {
  readonly replica: string;
  /** Do nothing if the replica has renewed its lease since this was read. */
  readonly deadline?: number;
  /** Leave the replica registered, and these runs and permits with it. Void after its next poll. */
  readonly keep?: {
    readonly sequence: number;
    readonly holds: readonly Hold[];
    readonly permits?: readonly string[];
  };
}

export interface EvictionResult {
  /** Runs that were filed again. */
  readonly recovered: number;
  /** Runs whose schedule had been replaced, which are counted skips. */
  readonly replaced: number;
}

export type Registration = ReplicaInfo & { readonly id: string; readonly deadline: number };

export interface Roster {
  readonly now: number;
  /** Grows when a replica joins or leaves, and when the ledger changes. */
  readonly revision: number;
  /** Each as its newest rider describes it. */
  readonly replicas: readonly Registration[];
  /** Replicas and riders, as they were registered. */
  readonly registrations: readonly Registration[];
}
