import { afterOccurrence, afterRun, finished, isRecurring } from '../../schedule/entry/cadence.js';
import { begun, freshEntry, retried, succeeding, waiting } from '../../schedule/entry/entry.js';
import type { Entry, PendingEntry } from '../../schedule/entry/entry.types.js';
import type { Admission } from '../../schedule/policy/admission.js';
import type { Ending } from '../../schedule/policy/ending.js';
import { retryDelay } from '../../schedule/policy/policy.js';
import type { DeadLetterReason } from '../../schedule/schedule.types.js';
import type { Move } from '../../source/poll.types.js';
import { tallyOf } from '../../source/settlement.js';
import type { StoredRun } from '../../source/store.types.js';
import { explain } from '../errors.js';
import type { Events } from '../events.js';
import { LOG_ERROR_LENGTH, type LogEntry } from '../run-log/log.codec.js';
import { cancellation, type RunReports } from '../run-reports.js';
import type { Run } from '../run.js';
import { toDeadLetter } from './dead-letter.js';
import type { Confirm, Task } from './work.types.js';

/** How long work that could not reach Redis waits before it is claimed again. */
export const UNREACHABLE_PAUSE_MS = 250;
const HISTORY_ERROR_LENGTH = 500;

/** Turns each way in which a claim can end into its settlement, events and log lines. */
export class Outcomes {
  constructor(
    private readonly events: Events,
    private readonly reports: RunReports,
  ) {}

  /** The run policy does not let the claimed entry start. */
  refused(task: Task, admission: Exclude<Admission, { kind: 'run' }>): void {
    const { claim, policy } = task;
    switch (admission.kind) {
      case 'park':
        return this.settle(task, { move: 'park' });
      case 'skip': {
        const { reason, count } = admission.skip;
        const next = succeeding(admission.next, claim.entry, policy.keepFinished);
        const run = this.reports.describe(claim);
        const logged = entryOf(task, run, 'skipped', undefined, { reason, count });
        return this.settle(task, { move: 'skip', next, count }, logged, (result) => {
          if (result === 'applied') this.reports.skipped(run, reason, count);
        });
      }
      case 'bury':
        return this.bury(task, this.reports.describe(claim), admission.reason, admission.error);
    }
  }

  ended(task: Task, run: Run, ending: Ending, durationMs: number): void {
    const { events, reports } = this;
    const { entry, definition } = task.claim;
    switch (ending.kind) {
      case 'completed': {
        const history = historyOf(task, run, durationMs);
        const logged = entryOf(task, run, 'completed', durationMs);
        const confirm = events.wants('completed')
          ? (): void => events.emit('completed', { run, durationMs })
          : undefined;
        // Most runs are one-offs that leave nothing behind.
        if (!history && !definition.declared) {
          return task.origin.settle({ hold: task.claim, move: 'complete', confirm, log: [logged] });
        }
        const move = { move: 'complete', ...successorOf(task), history } as const;
        return this.settle(task, move, logged, confirm);
      }
      case 'bypassed': {
        const logged = entryOf(task, run, 'skipped', durationMs, {
          reason: 'middleware',
          count: 1,
        });
        return this.settle(task, { move: 'bypass', ...successorOf(task) }, logged, () =>
          reports.skipped(run, 'middleware', 1),
        );
      }
      case 'retry':
      case 'failed':
        return this.failed(task, run, ending, durationMs);
      case 'snoozed': {
        const { error } = ending;
        const { delayMs } = error;
        const move = { move: 'snooze', entry: after(task, begun(entry), delayMs) } as const;
        return this.settle(task, move, entryOf(task, run, 'snoozed', durationMs), (result) => {
          if (result === 'applied') events.emit('snoozed', { run, error, durationMs, delayMs });
        });
      }
      case 'cancelled':
        return this.cancelled(task, run, durationMs);
      case 'handedBack': {
        const { error } = ending;
        const isCutOff = error.code !== 'LEASE_LOST' && error.code !== 'SHUTDOWN';
        reports.handedBack(run, error);
        const again = isCutOff ? after(task, begun(entry), UNREACHABLE_PAUSE_MS) : begun(entry);
        const logged = entryOf(task, run, 'interrupted', durationMs, detailsOf(error));
        return this.settle(task, { move: 'release', entry: again }, logged);
      }
      case 'interrupted':
        return this.bury(task, run, 'interrupted', ending.error, { durationMs });
    }
  }

  /** Files an entry again that has not started, for this or another replica to claim. */
  release(task: Task, pause = 0): void {
    const { entry } = task.claim;
    this.settle(task, { move: 'release', entry: pause ? after(task, entry, pause) : entry });
  }

  /** Without a duration, no run had started. */
  cancelled(task: Task, run: Run, durationMs?: number): void {
    const history =
      durationMs === undefined ? undefined : historyOf(task, run, durationMs, cancellation());
    const move = { move: 'cancel', ...successorOf(task), history } as const;
    this.settle(task, move, entryOf(task, run, 'cancelled', durationMs), () =>
      this.reports.cancelled(run, 1, durationMs),
    );
  }

  /** Lets the next occurrence come while this one still runs. */
  advance(task: Task): void {
    const { claim, origin, policy } = task;
    if (!isRecurring(claim.definition) || claim.side) return;
    const next = succeeding(
      afterRun(claim.definition, claim.entry),
      claim.entry,
      policy.keepFinished,
    );
    task.claim = { ...claim, side: true };
    task.advancedTo = next;
    origin.settle({ hold: claim, move: 'advance', next });
  }

  /** `ran` is for an occurrence whose run has just ended. */
  bury(
    task: Task,
    run: Run,
    reason: DeadLetterReason,
    error: Error,
    ran?: { durationMs: number; history?: StoredRun; report?: () => void },
  ): void {
    const letter = task.origin.isLocal ? undefined : toDeadLetter(task, run, reason, error);
    const tally = reason === 'failed' ? 'failed' : reason === 'late' ? 'skipped' : undefined;
    const move = { move: 'bury', letter, tally, history: ran?.history } as const;
    const outcome = tally ?? (reason === 'interrupted' ? reason : 'failed');
    const logged = entryOf(task, run, outcome, ran?.durationMs, {
      ...detailsOf(error),
      ...(reason === 'late' && { reason, count: 1 }),
      deadLetterId: letter?.id,
    });
    this.settle(task, { ...move, ...successorOf(task) }, logged, (result) => {
      ran?.report?.();
      if (reason === 'late') this.reports.skipped(run, 'late', 1);
      const isStored = result === 'applied' || result === 'aside';
      if (letter && isStored) this.reports.dead(run, letter.id, reason, error);
    });
  }

  private failed(
    task: Task,
    run: Run,
    { kind, error }: Extract<Ending, { kind: 'retry' | 'failed' }>,
    durationMs: number,
  ): void {
    const history = historyOf(task, run, durationMs, error);
    const report = (willRetry = false): void =>
      this.events.emit('failed', { run, error, durationMs, willRetry });
    this.reports.logFailure(run, error);
    if (kind === 'failed') {
      return this.bury(task, run, 'failed', error, { durationMs, history, report });
    }
    const wait = retryDelay(task.policy.retry, run.attempt, Math.random());
    const entry = after(task, retried(task.claim.entry), wait);
    const logged = entryOf(task, run, 'failed', durationMs, detailsOf(error));
    this.settle(task, { move: 'retry', entry, history }, logged, (result) =>
      report(result === 'applied'),
    );
  }

  /** Also reports what the store counts by itself. */
  private settle(task: Task, move: Move, logged?: LogEntry, report?: Confirm): void {
    const { reports } = this;
    const { claim, origin } = task;
    const passed = this.overlappedBy(task, move);
    const confirm: Confirm = (result) => {
      const tally = tallyOf(move);
      if (result === 'cancelled' && tally !== 'completed' && tally !== 'cancelled') {
        return reports.cancelled(logged?.run ?? reports.describe(claim), 1, logged?.durationMs);
      }
      report?.(result);
      if (result === 'replaced' && (tally === undefined || tally === 'failed')) {
        reports.skipped(reports.describe(claim), 'replaced', 1);
      }
      if (result === 'applied' && passed) {
        reports.skipped(passed.run, 'overlap', passed.details!.count!);
      }
    };
    const log = logged && (passed ? [passed, logged] : [logged]);
    origin.settle({ ...move, hold: claim, confirm, log });
  }

  /** The occurrences that came due during the run, if the move drops any. */
  private overlappedBy(task: Task, move: Move): LogEntry | undefined {
    const { definition, entry } = task.claim;
    const count = 'overlapped' in move ? move.overlapped : 0;
    if (!count || !isRecurring(definition)) return undefined;
    const { at } = afterRun(definition, entry) as PendingEntry;
    const run = this.reports.describe({ ...task.claim, entry: freshEntry(at) });
    return entryOf(task, run, 'skipped', undefined, { reason: 'overlap', count });
  }
}

function entryOf(
  { origin }: Task,
  run: Run,
  outcome: LogEntry['outcome'],
  durationMs?: number,
  details?: LogEntry['details'],
): LogEntry {
  return { run, outcome, endedAt: Math.floor(origin.shard.now()), durationMs, details };
}

function detailsOf(error: Error): LogEntry['details'] {
  return { error: explain(error, LOG_ERROR_LENGTH) };
}

function after({ origin }: Task, entry: PendingEntry, wait: number): PendingEntry {
  return waiting(entry, origin.shard.now(), wait);
}

/** The main entry that follows the task's, if the task has the main one and anything follows. */
function successorOf({ claim, origin, policy, claimedAt, advancedTo }: Task): {
  next?: Entry;
  overlapped?: number;
} {
  const { definition, entry, side } = claim;
  // A failover may have lost the advance, and the cadence would then end with this entry.
  if (side) return { next: advancedTo };
  if (!isRecurring(definition)) {
    const stays = definition.declared || policy.keepFinished > 0;
    return stays
      ? { next: succeeding(finished(definition, entry), entry, policy.keepFinished) }
      : {};
  }
  const endedAt = Math.floor(origin.shard.now());
  const { next, overlapped } = afterOccurrence(definition, entry, policy, { claimedAt, endedAt });
  return { next: succeeding(next, entry, policy.keepFinished), overlapped };
}

function historyOf(
  { claim, claimedAt, policy }: Task,
  { attempt, triggered }: Run,
  durationMs: number,
  error?: Error,
): StoredRun | undefined {
  if (!claim.definition.recurrence && policy.keepFinished === 0) return undefined;
  return {
    at: claim.entry.at,
    startedAt: claimedAt,
    durationMs: Math.round(durationMs),
    attempt,
    triggered: triggered || undefined,
    error: error && explain(error, HISTORY_ERROR_LENGTH),
  };
}
