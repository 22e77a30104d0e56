import { setImmediate } from 'node:timers';
import type { Clock } from '../../source/clock.js';
import type { Ranked } from './start-order.js';

/** Claims that turn out not to fit must go back, so one quick reply is not enough to count on. */
const REPLIES_IN_A_ROW = 4;
/** Handlers that block for longer should leave the next batch to other replicas. */
const LONGEST_TURN_MS = 25;

/** Finds out whether the runs of a shard's backlog end in the turn of the event loop that starts them. */
export class Pace {
  private quickReplies = 0;

  constructor(private readonly clock: Clock) {}

  /** The slots that one reply takes will be free again when the next is followed. */
  get isInstant(): boolean {
    return this.quickReplies >= REPLIES_IN_A_ROW;
  }

  /** Takes a reply's claims once the runner has them, and so looks after their turn. */
  follow(claims: readonly Ranked[], hasBacklog: boolean): void {
    if (!hasBacklog) this.quickReplies = 0;
    if (!hasBacklog || claims.length === 0) return;
    const latest = this.clock.monotonic() + LONGEST_TURN_MS;
    setImmediate(() => {
      const wasQuick = this.clock.monotonic() <= latest && claims.every(countsAsOver);
      this.quickReplies = wasQuick ? this.quickReplies + 1 : 0;
    });
  }
}

/** A further claim would take a permit, or under `at-most-once` become a dead letter in a crash. */
function countsAsOver({ claim, handler }: Ranked): boolean {
  const delivery = claim.definition.policy.delivery ?? handler.usual.delivery;
  return handler.running === 0 && !handler.limits && delivery === 'at-least-once';
}
