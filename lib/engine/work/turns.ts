import type { ServedHandler } from './served-handler.js';

/** A shard's loop, as the others see it. */
export interface Contender {
  /** Whether it would poll for the handler if it were given a slot. */
  awaits(handler: ServedHandler): boolean;
}

/** Lets the shards that have a backlog for a handler take turns at its slots. */
export class Turns {
  /** For each handler, since which turn each contender has been waiting. */
  private readonly queues = new Map<ServedHandler, Map<Contender, number>>();
  private turn = 0;

  /** One that was `served` and still has a backlog goes to the back. */
  update(
    contender: Contender,
    backlog: readonly ServedHandler[],
    served: (handler: ServedHandler) => boolean,
  ): void {
    for (const [handler, queue] of this.queues) {
      if (served(handler) || !backlog.includes(handler)) queue.delete(contender);
      if (queue.size === 0) this.queues.delete(handler);
    }
    for (const handler of backlog) {
      const queue = this.queues.get(handler) ?? new Map<Contender, number>();
      if (!queue.has(contender)) this.queues.set(handler, queue.set(contender, ++this.turn));
    }
  }

  /** Puts a contender that is waiting for the handler before the others. */
  hurry(contender: Contender, handler: ServedHandler): void {
    const queue = this.queues.get(handler);
    if (queue) this.queues.set(handler, new Map([[contender, 0], ...queue]));
  }

  /**
   * The contender's part of the handler's `free` slots. Those before it get theirs first. A turn is
   * half of all its slots, since a poll costs the store much the same whatever it claims. Limits
   * may change that.
   */
  leftFor(contender: Contender, handler: ServedHandler, free: number): number {
    const size = Math.ceil(handler.limiter?.turnOf(handler.limit) ?? handler.limit / 2);
    let behind: number | undefined;
    for (const other of this.queues.get(handler)?.keys() ?? []) {
      if (free <= size * (behind ?? 0)) break;
      if (other === contender) behind = 0;
      else if (!other.awaits(handler)) continue;
      else if (behind === undefined) free -= size;
      else behind++;
    }
    return Math.max(0, Math.min(free, Math.max(size, Math.ceil(free / ((behind ?? 0) + 1)))));
  }

  /** Whether any other contender has a backlog. */
  hasRivals(contender: Contender): boolean {
    return [...this.queues.values()].some((queue) => queue.size > (queue.has(contender) ? 1 : 0));
  }

  /** Whether the contender has been waiting for longer than any has for the handler. */
  comesBefore(contender: Contender, handler: ServedHandler): boolean {
    const [first = Infinity] = this.queues.get(handler)?.values() ?? [];
    return this.waitingSince(contender) < first;
  }

  /** The lower, the longer the contender has been waiting for any handler. */
  waitingSince(contender: Contender): number {
    let since = this.turn + 1;
    for (const queue of this.queues.values())
      since = Math.min(since, queue.get(contender) ?? since);
    return since;
  }
}
