import type { Clock } from '../source/clock.js';

interface Timer {
  due: number;
  background: boolean;
  callback: () => void;
}

/** A clock that stands still until it is stepped. */
export class VirtualClock implements Clock {
  private readonly timers = new Set<Timer>();
  private origin = 0;
  private elapsed = 0;

  /** Sets the time. It is known only with the module's zone, after the clock has been made. */
  startAt(origin: number): void {
    this.origin = origin;
  }

  now(): number {
    return this.origin + this.elapsed;
  }

  monotonic(): number {
    return this.elapsed;
  }

  after(ms: number, callback: () => void, background = false): () => void {
    const timer = { due: this.now() + Math.max(0, Math.ceil(ms)), background, callback };
    this.timers.add(timer);
    return () => void this.timers.delete(timer);
  }

  /**
   * Moves to the next timer, or to `limit` if that is sooner, and returns whether any fired.
   * Heartbeats fire only where it stops anyway, or a year would take millions of steps.
   */
  step(limit: number): boolean {
    let stop = limit;
    for (const { due, background } of this.timers) if (!background) stop = Math.min(stop, due);
    this.elapsed = stop - this.origin;
    const due = [...this.timers].filter((timer) => timer.due <= stop).sort((a, b) => a.due - b.due);
    for (const timer of due) {
      // An earlier callback may have cancelled it.
      if (this.timers.delete(timer)) timer.callback();
    }
    return due.length > 0;
  }
}
