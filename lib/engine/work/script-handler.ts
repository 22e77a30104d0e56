import { NO_POLICY } from '../../schedule/policy.js';
import { hasCode, ScheduleError } from '../../schedule/schedule.error.js';
import type { ScheduledScript } from '../../schedule/schedule.types.js';
import { SCRIPT_HANDLER, type ScheduleSource } from '../../source/schedule.source.js';
import type { Handler, Workload } from '../engine.types.js';
import { Run } from './run.js';

/** The handler through which Redis executes scheduled scripts. */
export function scriptHandler(source: ScheduleSource, workload: Workload): Handler {
  const invoke = workload.wrap(async (run) => {
    const { id, incarnation, token, entry } = Run.claimOf(run);
    const problem = await source.shardOf(id).runScript({
      ...(run.payload as ScheduledScript),
      id,
      incarnation,
      token,
      // A dead letter's retry is asked for, so the fence must not take it for a repeat.
      occurrence: entry.progress.replay?.letter ?? run.occurrenceId,
      claimedAt: Math.floor(token / 1000),
    });
    if (problem !== undefined) throw new ScheduleError('SCRIPT_FAILED', problem);
  });
  return { name: SCRIPT_HANDLER, policy: NO_POLICY, invoke };
}

/** Redis did not say that the script ran. Its fence makes another try safe. */
export function isUnconfirmed(error: Error): error is ScheduleError {
  return hasCode(error, 'CONNECTION_FAILED', 'OUT_OF_MEMORY', 'LEASE_LOST', 'CLOSED');
}
