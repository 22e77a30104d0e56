/**
 * A run of a limited handler needs a permit for each of its limits: the handler's and its group's.
 * They all come from the handler's home, the shard of its name, and go back when the run ends or
 * its replica is evicted. A permit counts as a start from its grant on.
 *
 * With one shard, a poll takes the permits for its own claims. With several, a replica gets the
 * handler's permits first, and claims no more than it has. For a group's, a poll only learns which
 * groups have their turn. The replica asks the home for those, and returns with a pass. A shard
 * that is refused waits in line at the home, which hands the next permit to whoever polls it then.
 */

/** How long a limit or a turn stays closed if nobody says that it has opened, as after a crash. */
export const RECHECK_MS = 2000;

export interface Permit {
  /** Unique, and meaningful only to the store. */
  readonly name: string;
  readonly handler: string;
  /** Absent on the handler's own permit, and empty for the schedules that have no group. */
  readonly group: string | undefined;
}

export interface GroupCount {
  readonly handler: string;
  readonly group: string;
  readonly count: number;
}

export interface Want extends GroupCount {
  /** How many entries the group has there, up to its limit. If refused, it waits in line for these. */
  readonly waiting: number;
}

export interface PermitAsk extends Omit<Want, 'group'> {
  readonly group: string | undefined;
  /** The number of the shard whose group is waiting. */
  readonly shard: number;
}

/** What a replica tells a shard in a poll. Each list is taken in turn, before anything is claimed. */
export interface LimitNotes {
  /** To the home: the runs of these permits started so many ms ago. */
  readonly started: (readonly [permit: string, ago: number])[];
  /** To the home: permits whose runs have ended, and those under which none started. */
  readonly ended: string[];
  readonly unused: string[];
  /** To the home: how many permits the replica would take for shards that are waiting in line. */
  readonly spare: Omit<GroupCount, 'group'>[];
  readonly asks: PermitAsk[];
  /** The group's next turn comes after so many ms. */
  readonly turns: { readonly handler: string; readonly group: string; readonly after: number }[];
  /** Claim up to this many of the group's entries. A handler's passes are together, one a group. */
  readonly passes: GroupCount[];
}

export interface LimitRequest extends Partial<LimitNotes> {
  /** The store has no other shard. */
  readonly alone: boolean;
}

export interface LimitReply {
  /** For the claims of this poll. There may be more than those need. */
  readonly permits: readonly Permit[];
  /**
   * One for each ask. If a group's wait is long, `after` says in how many ms to ask again: only once
   * the line has been served, or the same shard would win the race for each window.
   */
  readonly answers: readonly { readonly permits: readonly Permit[]; readonly after?: number }[];
  /** Groups that have their turn and need permits. No other replica is told of them for a while. */
  readonly wants: readonly Want[];
  readonly opened: readonly Opening[];
}

/** A group has room for a shard that was waiting in line. Without a permit, its turn is to open. */
export interface Opening {
  readonly handler: string;
  readonly group: string;
  readonly shard: number;
  readonly permit?: Permit;
}

/** Stops the claims of a handler, or of one of its groups. */
export interface Pause {
  readonly handler: string;
  readonly group?: string;
  /** From now, in ms. `Infinity` is until it is lifted, and 0 lifts it. No other shortens a pause. */
  readonly duration: number;
}

export interface PauseResult {
  readonly wasPaused: boolean;
  /** What polls tell replicas of it. Absent if none of them can have a claim that it forbids. */
  readonly stamp: number | undefined;
}

/** A pause that has no end. */
export const FOR_EVER = 9e15;

/** Open turns have scores from here up, in their order. A closed one has the time that it opens. */
export const FIRST_TURN = -1e12;

/** Due entries that one poll sorts into their groups' queues. */
export const MOST_SORTED = 300;

/** Groups of one handler whose lines one poll serves. */
export const MOST_OPENED = 100;

/** Rechecks fall on whole seconds, so that they share a poll. */
export function recheckAfter(now: number): number {
  return Math.ceil((now + RECHECK_MS) / 1000) * 1000;
}
