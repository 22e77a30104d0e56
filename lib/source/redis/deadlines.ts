import { Chain, type Link } from '../../schedule/chain.js';

interface Deadline {
  readonly expire: () => void;
  readonly at: number;
}

/** One timer for the deadlines of all calls. Setting and clearing one for each slows every call. */
export class Deadlines {
  private readonly pending = new Chain<Deadline>();
  private timer?: NodeJS.Timeout;
  private timerAt = Infinity;

  get size(): number {
    return this.pending.size;
  }

  /** Calls `expire` after `at`, by `performance.now()`, unless it is removed before. */
  add(expire: () => void, at: number): Link<Deadline> {
    if (at < this.timerAt) this.arm(at);
    return this.pending.add({ expire, at });
  }

  /** Returns whether it was still pending. */
  remove(deadline: Link<Deadline>): boolean {
    return this.pending.delete(deadline);
  }

  /** Expires whatever is pending, and leaves no timer. */
  flush(): void {
    for (const { expire } of this.pending) expire();
    this.arm(Infinity);
  }

  private arm(at: number): void {
    clearTimeout(this.timer);
    this.timerAt = at;
    if (at === Infinity) return;
    this.timer = setTimeout(() => this.check(), Math.max(0, at - performance.now()));
  }

  /** Timers can fire early, so the time is read again. */
  private check(): void {
    const now = performance.now();
    let next = Infinity;
    for (const { expire, at } of this.pending) {
      // After a blocked event loop, timers come before sockets: let a waiting reply in first.
      if (at <= now) setImmediate(expire);
      else next = Math.min(next, at);
    }
    this.arm(next);
  }
}
