import { ScheduleError } from '../../schedule/schedule.error.js';
import type { Clock } from '../../source/clock.js';

/** This replica's own view of its lease on one shard. */
export class Lease {
  /** On the monotonic clock. */
  renewedAt: number;
  private cancelTimer?: () => void;

  constructor(
    private readonly length: number,
    private readonly clock: Clock,
    private readonly onLost: (error: ScheduleError) => void,
  ) {
    this.renewedAt = clock.monotonic();
  }

  /** A poll is on its way. If the lease ends before any is answered, the runs may be another's. */
  guard(): void {
    if (this.cancelTimer) return;
    // After a stall of its own, the replica first gets a moment to hear whether it was replaced.
    const left = Math.max(this.renewedAt + this.length - this.clock.monotonic(), this.length / 6);
    const lose = (): void => this.lose('Redis has not answered for a whole lease');
    this.cancelTimer = this.clock.after(left, lose, true);
  }

  renew(): void {
    this.cancelTimer?.();
    this.cancelTimer = undefined;
    this.renewedAt = this.clock.monotonic();
  }

  end(): void {
    this.cancelTimer?.();
  }

  lose(why: string): void {
    this.onLost(new ScheduleError('LEASE_LOST', `${why}, so its runs may be repeated elsewhere.`));
  }
}
