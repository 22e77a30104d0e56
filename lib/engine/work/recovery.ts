import type { Suspect } from '../../source/poll.types.js';

/** How often replicas look for the dead while there is reason to. */
const WATCH_INTERVAL_MS = 1000;
/** Long enough for a live replica to have reconnected several times. */
const ABSENCE_MS = 3000;

/** Decides which replicas of one shard are dead. All times are the store's. */
export class Recovery {
  private lastAnswerAt = -Infinity;
  private lastWatchAt = -Infinity;
  private judgesLeasesFrom = Infinity;
  private absences = new Map<string, { since: number; deadline: number }>();

  constructor(private readonly lease: number) {}

  isWatchDue(now: number): boolean {
    return now >= this.nextWatch(true) || now < this.lastWatchAt - WATCH_INTERVAL_MS;
  }

  /** When to look again. */
  nextWatch(runsAreHeld: boolean): number {
    if (!runsAreHeld && this.absences.size === 0) return Infinity;
    const verdicts = [...this.absences.values()].map(({ since }) => since + ABSENCE_MS);
    const soonest = Math.min(...verdicts, this.lastWatchAt + WATCH_INTERVAL_MS);
    return Math.max(soonest, this.lastWatchAt + 50);
  }

  /** Call it on every reply. */
  noteAnswer(now: number): void {
    // After its own boot, outage or stall a replica cannot tell whether others had the same.
    if (now - this.lastAnswerAt > this.lease * 0.6) this.judgesLeasesFrom = now + this.lease;
    this.lastAnswerAt = now;
  }

  /** Returns the suspects that are dead. */
  judge(suspects: readonly Suspect[], now: number): Suspect[] {
    const wasWatching = now - this.lastWatchAt <= 2 * WATCH_INTERVAL_MS;
    const before = this.absences;
    this.absences = new Map();
    this.lastWatchAt = now;
    return suspects.filter(({ replica, deadline, absent }) => {
      if (deadline === 0 || (deadline < now && now >= this.judgesLeasesFrom)) return true;
      if (!absent) return false;
      const known = before.get(replica);
      // A new deadline is a sign of life. The clock may have been set back since.
      const since = wasWatching && known?.deadline === deadline ? Math.min(known.since, now) : now;
      if (now - since >= ABSENCE_MS) return true;
      this.absences.set(replica, { since, deadline });
      return false;
    });
  }
}
