import { setImmediate } from 'node:timers';
import type { Clock } from '../../source/clock.js';
import type { ServedHandler } from './served-handler.js';
import type { Ranked } from './start-order.js';

/** Claims that turn out not to fit must go back, so one quick reply is not enough to count on. */
const REPLIES_IN_A_ROW = 4;
/** Handlers that block for longer should leave the next batch to other replicas. */
const LONGEST_TURN_MS = 25;

/** Finds out whether the runs of a shard's backlog end in the turn of the event loop that starts them. */
export class Pace {
  private quickReplies = 0;
  /** Those that had runs in the quick replies. */
  private readonly quickHandlers = new Set<ServedHandler>();
  /** Those that have had an `at-most-once` run. In a crash each further claim is a dead letter. */
  private readonly fragile = new WeakSet<ServedHandler>();
  private backlog: readonly ServedHandler[] = [];
  /** Replies whose turn is not over. A poll sent now could overtake claims that must go back. */
  private undecided = 0;

  constructor(private readonly clock: Clock) {}

  /** The slots that one reply takes will be free again when the next is followed. */
  get isInstant(): boolean {
    if (this.quickReplies < REPLIES_IN_A_ROW || this.undecided > 0) return false;
    return this.backlog.every((handler) => this.quickHandlers.has(handler));
  }

  /** Takes a reply's claims once the runner has them, and so looks after their turn. */
  follow(claims: readonly Ranked[], backlog: readonly ServedHandler[]): void {
    this.backlog = backlog;
    for (const ranked of claims) if (isAtMostOnce(ranked)) this.fragile.add(ranked.handler);
    if (backlog.length === 0) return this.startOver();
    if (claims.length === 0) return;
    const latest = this.clock.monotonic() + LONGEST_TURN_MS;
    this.undecided++;
    setImmediate(() => {
      this.undecided--;
      const handlers = new Set<ServedHandler>();
      for (const { handler } of claims) handlers.add(handler);
      const wasQuick = this.clock.monotonic() <= latest && [...handlers].every(this.countsAsOver);
      if (!wasQuick) return this.startOver();
      this.quickReplies++;
      for (const handler of handlers) this.quickHandlers.add(handler);
    });
  }

  /** Under limits, a further claim would take a permit. */
  private readonly countsAsOver = (handler: ServedHandler): boolean =>
    handler.running === 0 && !handler.limits && !this.fragile.has(handler);

  private startOver(): void {
    if (this.quickReplies > 0) this.quickHandlers.clear();
    this.quickReplies = 0;
  }
}

function isAtMostOnce({ claim, handler }: Ranked): boolean {
  return (claim.definition.policy.delivery ?? handler.usual.delivery) === 'at-most-once';
}
