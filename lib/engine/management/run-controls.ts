import {
  afterRun,
  afterSkip,
  carryOf,
  countFollowing,
  finished,
  isRecurring,
  presentOf,
  type Recurring,
} from '../../schedule/entry/cadence.js';
import { freshEntry, hasBegun, isPending, succeeding } from '../../schedule/entry/entry.js';
import type { Entry } from '../../schedule/entry/entry.types.js';
import { checkName, checkOptions, invalidOption, show } from '../../schedule/input/validation.js';
import { ScheduleError } from '../../schedule/schedule.error.js';
import type { BackfillPeriod, BulkOptions } from '../../schedule/schedule.types.js';
import { pastOccurrences } from '../../schedule/timing/past-occurrences.js';
import { kindOf } from '../../schedule/timing/timing-kinds.js';
import { chunksOf } from '../../source/chunks.js';
import type { Cancellation, StoredSchedule } from '../../source/store.types.js';
import { randomId } from '../random-id.js';
import type { Management } from './management.types.js';

/** After this many writes that something came before, a schedule counts as restless. */
const PATIENCE = 5;
const BACKFILL_STEP = 100;

/** The service's methods that add and take away runs, and leave the schedule's timing alone. */
export class RunControls {
  constructor(private readonly parts: Management) {}

  cancelRuns(id: string): Promise<boolean> {
    const { store, reports } = this.parts;
    return store.order.inTurn([{ id }], async () => {
      checkName(id, 'id');
      await store.allow('cancelRuns');
      const shard = store.source.shardOf(id);
      for (let tries = 0; ; tries++) {
        const stored = await store.find(id);
        // Of a restless schedule only the runs are cancelled. Their holder files the next occurrence.
        const change = stored && tries < PATIENCE ? this.plan(stored, Math.floor(shard.now())) : {};
        const { status, count, running } = await shard.cancel({ id, ...change });
        if (status === 'conflict') continue;
        if (stored && count > running) reports.cancelledByCall(stored, count - running);
        return count > 0;
      }
    });
  }

  backfill(id: string, period: BackfillPeriod, options: BulkOptions = {}): Promise<number> {
    const { store } = this.parts;
    return store.order.inTurn([{ id }], async () => {
      checkOptions(options, ['onProgress'], 'backfill()');
      const { onProgress = (): void => {} } = options;
      if (typeof onProgress !== 'function') {
        throw invalidOption('onProgress', 'a function', onProgress);
      }
      const { definition, entry, incarnation } = await store.require(id);
      if (!isRecurring(definition)) {
        const message = `Schedule ${show(id)} is a one-off, so it has no period to backfill. Use trigger().`;
        throw new ScheduleError('INVALID_TIMING', message, { value: id });
      }
      await store.allow('backfill');
      const shard = store.source.shardOf(id);
      const now = Math.floor(shard.now());
      const anchor = anchorOf(definition, entry);
      const times = pastOccurrences(definition.recurrence, anchor, period, now);
      const cause = { kind: 'backfill', request: randomId().slice(0, 8) } as const;
      let done = 0;
      for (const step of chunksOf(times, BACKFILL_STEP)) {
        onProgress({ done, total: times.length });
        const sides = step.map((at) => ({ ...freshEntry(at, cause), due: now }));
        const { status } = await shard.amend({ id, sides, expect: { incarnation } });
        if (status !== 'done') {
          const message = `Schedule ${show(id)} was replaced or deleted during the backfill, after ${done} of ${times.length} occurrences had been added.`;
          throw new ScheduleError('SCHEDULE_NOT_FOUND', message, { value: id });
        }
        done += step.length;
      }
      onProgress({ done, total: times.length });
      return done;
    });
  }

  /** What becomes of the main entry. It stays as it is if its occurrence is yet to come. */
  private plan(stored: StoredSchedule, now: number): Omit<Cancellation, 'id'> {
    const { definition, entry, held, paused, version } = stored;
    const expect = { version };
    const isUnderWay = held || hasBegun(entry);
    if (!isPending(entry) || !(isUnderWay || (entry.due <= now && !paused))) return { expect };
    const { keepFinished } = this.parts.code.policyOf(definition);
    const own = held ? 0 : 1;
    if (!isRecurring(definition)) {
      const ended = succeeding(finished(definition, entry), entry, keepFinished);
      return { expect, entry: ended, dropped: own };
    }
    const present = paused ? -Infinity : presentOf(definition, entry, now);
    const next = (isUnderWay ? afterRun : afterSkip)(definition, entry, present);
    const isLast = isUnderWay && !isPending(afterRun(definition, entry));
    const following = paused || isLast ? 0 : countFollowing(definition, entry, present);
    const later = following + (carryOf(entry)?.missed ?? 0);
    return { expect, entry: succeeding(next, entry, keepFinished), dropped: own + later };
  }
}

/** Any occurrence, which places the grid of an `every` that has no start. */
function anchorOf({ id, recurrence }: Recurring, entry: Entry): number {
  if (!kindOf(recurrence).needsAnchor || recurrence.startAt !== undefined) return 0;
  const own = isPending(entry) ? entry.at : entry.past.done.at(-1);
  const carry = isPending(entry) ? carryOf(entry) : undefined;
  const anchor = carry?.then ?? carry?.grid ?? own;
  if (anchor !== undefined) return anchor;
  const message = `Schedule ${show(id)} has finished and has no startAt, so its past times are not known.`;
  throw new ScheduleError('INVALID_TIMING', message, { value: id });
}
