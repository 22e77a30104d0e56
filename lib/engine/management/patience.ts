import { CATCH_UP, isRecurring } from '../../schedule/entry/cadence.js';
import { backlogOf } from '../../schedule/entry/debt.js';
import type { StoredSchedule } from '../../source/store.types.js';

const LEAST_TRIES = 3;
/** A try fails because a run began or ended, so the longest backlog is worked off within these. */
const MOST_TRIES = 2 * CATCH_UP.all;
/** A schedule whose occurrences are this far apart rests for longer than a round trip. */
const RESTFUL_MS = 1000;

/**
 * For how long one call tries to change a schedule's timing or `except` with care. A careful write
 * keeps what the schedule owes, and fails if the schedule has moved on since it was read.
 */
export class Patience {
  /** How many ms ahead a new timing must begin, for a write without that care to arrive in time. */
  lead = 0;
  private tries = 0;
  private since = Infinity;

  /** Call it once for each try. Returns whether to write without that care. */
  isSpent({ definition, entry, held }: StoredSchedule, now: number): boolean {
    this.since = Math.min(this.since, now);
    if (++this.tries <= LEAST_TRIES) return false;
    if (this.tries > MOST_TRIES || !isRecurring(definition)) return true;
    const { every } = definition.recurrence;
    const mayNeverRest = typeof every === 'number' && every < RESTFUL_MS;
    return mayNeverRest && backlogOf(definition, entry, held, this.since) === 0;
  }

  noteLateWrite(): void {
    this.lead = 2 * this.lead + 5;
  }
}
