import type { Entry } from '../../schedule/entry/entry.types.js';
import type { EffectivePolicy } from '../../schedule/policy/policy.types.js';
import type {
  Claim,
  PollRequest,
  ReplicaInfo,
  Settlement,
  SettlementResult,
} from '../../source/poll.types.js';
import type { Shard } from '../../source/schedule.source.js';
import type { DeclarationKeeper } from '../declarations/declaration-keeper.js';
import type { LogEntry } from '../run-log/log.codec.js';
import type { HandlerRoll } from './handler-roll.js';
import type { LimitPost } from './limit-post.js';

/** Called once the store has taken a settlement, so that listeners see the store as the event says. */
export type Confirm = (result: Exclude<SettlementResult, 'refused'>) => void;

export type PendingSettlement = Settlement & {
  readonly confirm?: Confirm;
  readonly log?: readonly LogEntry[];
};

/** What a loop is for. Without a keeper of declarations, its shard has this replica's own timers. */
export interface Assignment {
  readonly shard: Shard;
  readonly replica: string;
  /** As it is at present. */
  readonly info: () => ReplicaInfo;
  readonly roll: HandlerRoll;
  readonly deadLetterCaps: () => PollRequest['deadLetterCaps'];
  readonly declarations?: DeclarationKeeper;
  readonly post?: LimitPost;
}

/** Where a claim came from, and where its settlement goes. */
export interface Origin {
  readonly shard: Shard;
  /** Its schedules are this replica's own timers, whose dead letters nobody could list. */
  readonly isLocal: boolean;
  /** Present if any handler has limits. */
  readonly post?: LimitPost;
  settle(settlement: PendingSettlement): void;
}

/** A claim in this replica's hands. */
export interface Task {
  readonly origin: Origin;
  readonly policy: EffectivePolicy;
  /** The store's time at the claim. */
  readonly claimedAt: number;
  claim: Claim;
  /** The main entry that was filed as its run started, where runs may overlap. */
  advancedTo?: Entry;
}
