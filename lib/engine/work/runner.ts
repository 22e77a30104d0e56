import { Chain, type Link } from '../../schedule/chain.js';
import { jitterOf } from '../../schedule/entry/cadence.js';
import { isRequested } from '../../schedule/entry/entry.js';
import { decodePayload } from '../../schedule/payload/payload.js';
import { type Admission, admit } from '../../schedule/policy/admission.js';
import { decideEnding, type Result } from '../../schedule/policy/ending.js';
import { ScheduleError } from '../../schedule/schedule.error.js';
import type { Clock } from '../../source/clock.js';
import type { Permit } from '../../source/limits.types.js';
import type { Claim, Hold, PayloadRef } from '../../source/poll.types.js';
import { toError } from '../errors.js';
import type { Events } from '../events.js';
import { cancellation, type RunReports } from '../run-reports.js';
import { Run } from '../run.js';
import type { Capacity } from './capacity.js';
import { Outcomes, UNREACHABLE_PAUSE_MS } from './outcomes.js';
import { weightOf } from './quarantine.js';
import type { ServedHandler } from './served-handler.js';
import { StartQueue } from './start-queue.js';
import type { Origin, Task } from './work.types.js';

/** Once the handlers of a batch have blocked the event loop for this long, the rest goes back. */
const LONGEST_BATCH_MS = 1000;

/** The claims of one poll. Its times are on the monotonic clock, but for `claimedAt`. */
export interface Batch {
  readonly origin: Origin;
  readonly claimedAt: number;
  /** After this they may be someone else's. */
  readonly safeUntil: number;
  firstStartAt?: number;
}

/** A task that has a slot. */
export interface Active extends Task {
  readonly handler: ServedHandler;
  readonly batch: Batch;
  /** What it takes of the room for quarantined runs. */
  readonly weight: number;
  /** Its place among the active ones, until it ends. */
  link: Link<Active> | undefined;
  /** Of a limited handler. */
  permits: Permit[] | undefined;
  /** Absent until it starts. */
  run: Run | undefined;
  startedAt: number;
  /** Why its signal was aborted. */
  abortedBy: ScheduleError | undefined;
  cancelTimer: (() => void) | undefined;
}

export interface RunnerParts {
  readonly lease: number;
  readonly capacity: Capacity;
  readonly events: Events;
  readonly reports: RunReports;
  readonly clock: Clock;
  /** Called between any two handlers, either of which may block the event loop. */
  readonly keepLeases: (now: number) => void;
}

/** Takes claims through the run policy and their handlers, to a settlement. */
export class Runner {
  readonly active = new Chain<Active>();
  /** The runs that a later occurrence cancels. */
  readonly supersedable = new Set<Active>();
  readonly starts = new StartQueue<Active>((task) => this.startInTurn(task));
  private readonly outcomes: Outcomes;
  private onDrained: (() => void)[] = [];

  constructor(private readonly parts: RunnerParts) {
    this.outcomes = new Outcomes(parts.events, parts.reports);
  }

  accept(batch: Batch, handler: ServedHandler, claim: Claim): void {
    const { capacity, reports } = this.parts;
    const policy = handler.policyFor(claim.definition);
    const admission = admit(claim, policy, batch.claimedAt);
    const task: Active = {
      origin: batch.origin,
      handler,
      batch,
      claim,
      policy,
      claimedAt: batch.claimedAt,
      weight: admission.kind === 'run' ? weightOf(claim.entry, policy) : 0,
      link: undefined,
      permits: undefined,
      run: undefined,
      startedAt: 0,
      abortedBy: undefined,
      cancelTimer: undefined,
    };
    if (admission.kind === 'run') {
      if (!capacity.fits(handler, task.weight)) return this.outcomes.release(task);
      task.permits = handler.limiter?.take(claim.definition.group);
      if (handler.limiter && !task.permits) return this.outcomes.release(task);
    } else {
      if (claim.entry.stage.kind === 'recovered') reports.recovered(claim);
      // A dead letter keeps the payload, so one that is stored apart is read first.
      if (admission.kind !== 'bury' || !claim.payloadRef)
        return this.outcomes.refused(task, admission);
    }
    capacity.take(handler, task.weight);
    task.link = this.active.add(task);
    if (task.permits && !handler.limiter!.isComplete(task.permits)) this.awaitPermit(task);
    else this.prepare(task, admission);
  }

  holdsFrom(origin: Origin): Hold[] {
    return [...this.active].filter((task) => task.origin === origin).map(({ claim }) => claim);
  }

  /**
   * Aborts the signals of the runs that have a hold or a permit from the origin. Each is still
   * settled when its handler returns.
   */
  abort(origin: Origin, error: ScheduleError): void {
    for (const task of this.active) {
      const home = task.permits?.length ? task.handler.limiter!.home.shard : undefined;
      if (task.origin === origin || home === origin.shard) this.signal(task, error);
    }
  }

  /** As `abort`, for runs that were cancelled. */
  cancel(origin: Origin, holds: readonly Pick<Hold, 'id' | 'token'>[]): void {
    const names = new Set(holds.map(({ id, token }) => `${token} ${id}`));
    for (const task of this.active) {
      const { id, token } = task.claim;
      if (task.origin !== origin || !names.has(`${token} ${id}`)) continue;
      if (task.abortedBy?.code === 'RUN_CANCELLED') continue;
      const hasTimedOut = task.abortedBy?.code === 'RUN_TIMEOUT';
      task.abortedBy = cancellation();
      // The wait that began with its timeout goes on.
      if (!hasTimedOut) this.stopSoon(task, task.abortedBy);
    }
  }

  /** Stops waiting for every handler, and hands its run back. */
  abandonAll(error: ScheduleError): void {
    for (const task of this.active) {
      this.signal(task, error);
      if (task.run) this.conclude(task, { kind: 'unknown', error });
      else this.giveBack(task);
    }
  }

  drained(): Promise<void> {
    if (this.active.size === 0) return Promise.resolve();
    return new Promise((resolve) => this.onDrained.push(resolve));
  }

  private awaitPermit(task: Active): void {
    const limiter = task.handler.limiter!;
    limiter.acquire(task.origin.post!, task.claim.definition.group ?? '', ({ permits }) => {
      if (!task.link) return limiter.giveBack(permits);
      // It returns to its place in its group's queue.
      if (permits.length === 0) return this.giveBack(task);
      task.permits!.push(...permits);
      this.prepare(task, { kind: 'run' });
    });
  }

  private prepare(task: Active, admission: Admission): void {
    const { payloadRef } = task.claim;
    if (payloadRef) void this.loadPayload(task, payloadRef, admission);
    else this.starts.add(task);
  }

  private async loadPayload(task: Active, ref: PayloadRef, admission: Admission): Promise<void> {
    const { claim, origin } = task;
    try {
      const payload = await origin.shard.loadPayload(claim.id, ref);
      if (payload === null) return await this.missPayload(task);
      task.claim = { ...claim, definition: { ...claim.definition, payload } };
    } catch {
      return this.giveBack(task, task.abortedBy ? 0 : UNREACHABLE_PAUSE_MS);
    }
    if (admission.kind === 'run') this.starts.add(task);
    else if (this.end(task)) this.outcomes.refused(task, admission);
  }

  /** Nearly always the schedule was edited, replaced or deleted since the claim. */
  private async missPayload(task: Active): Promise<void> {
    const [stored] = await task.origin.shard.read([task.claim.id]);
    if (!(stored instanceof Error)) return this.giveBack(task);
    const error = new ScheduleError('UNREADABLE_RECORD', 'The stored payload is gone.');
    const run = this.parts.reports.describe(task.claim);
    if (this.end(task)) this.outcomes.bury(task, run, 'unreadable', error);
  }

  private startInTurn(task: Active): boolean {
    const { batch } = task;
    // One whose payload had to be read may be late through the link alone.
    const firstStartAt = task.claim.payloadRef ? undefined : batch.firstStartAt;
    const giveUpAt = (firstStartAt ?? Infinity) + LONGEST_BATCH_MS;
    this.start(task, Math.min(batch.safeUntil, giveUpAt));
    batch.firstStartAt ??= task.startedAt;
    return task.link !== undefined;
  }

  private start(task: Active, latest: number): void {
    const { claim, policy, handler } = task;
    const { events, reports, clock, capacity, keepLeases } = this.parts;
    task.startedAt = clock.monotonic();
    keepLeases(task.startedAt);
    if (task.startedAt > latest || task.abortedBy || capacity.closed) return this.giveBack(task);

    if (claim.entry.stage.kind === 'recovered') reports.recovered(claim);
    if (policy.overlap === 'allow' || policy.overlap === 'cancel') this.outcomes.advance(task);
    if (policy.overlap === 'cancel' && claim.entry.cause.kind !== 'backfill') {
      this.supersedable.add(task);
    }
    try {
      const payload = decodePayload(claim.definition.payload, handler.executor.serializer);
      const run = (task.run = new Run(claim, payload, policy.retry.attempts));
      if (events.wants('started')) events.emit('started', { run, latenessMs: latenessOf(task) });
      if (policy.timeout !== Infinity) this.limitTime(task);
      handler.executor.execute(run, claim, (result) => this.conclude(task, result));
    } catch (error) {
      task.run ??= reports.describe(claim);
      this.conclude(task, { kind: 'threw', error: toError(error) });
    }
    if (task.permits) handler.limiter!.noteStart(task.permits, task.startedAt);
  }

  private limitTime(task: Active): void {
    const { timeout } = task.policy;
    task.cancelTimer = this.parts.clock.after(timeout, () => {
      const message = `The run passed its timeout of ${timeout} ms.`;
      this.stopSoon(task, new ScheduleError('RUN_TIMEOUT', message));
    });
  }

  /** The handler may still be at work, so its slot and its id wait for it, but not for ever. */
  private stopSoon(task: Active, error: ScheduleError): void {
    const { clock, lease } = this.parts;
    if (!task.run) return;
    task.cancelTimer?.();
    task.cancelTimer = clock.after(lease, () => this.conclude(task, { kind: 'unknown', error }));
    this.signal(task, error);
  }

  private signal(task: Active, error: ScheduleError): void {
    task.abortedBy ??= error;
    if (task.run) Run.abort(task.run, task.abortedBy);
  }

  /** For a task that has started. */
  private conclude(task: Active, result: Result): void {
    const now = this.parts.clock.monotonic();
    this.parts.keepLeases(now);
    if (!this.end(task)) return;
    const run = task.run!;
    const circumstances = {
      abortedBy: task.abortedBy,
      tookSignal: Run.tookSignal(run),
      attempt: run.attempt,
    };
    const ending = decideEnding(result, circumstances, task.policy);
    this.outcomes.ended(task, run, ending, now - task.startedAt);
    this.starts.noteEnd(task);
  }

  /** For a task that has not. */
  private giveBack(task: Active, pause = 0): void {
    if (!this.end(task)) return;
    if (task.abortedBy?.code !== 'RUN_CANCELLED') return this.outcomes.release(task, pause);
    this.outcomes.cancelled(task, this.parts.reports.describe(task.claim));
  }

  /** Frees the task's slot. Returns `false` if that was done before. */
  private end(task: Active): boolean {
    if (!task.link) return false;
    this.active.delete(task.link);
    task.link = undefined;
    task.cancelTimer?.();
    this.parts.capacity.give(task.handler, task.weight);
    if (task.policy.overlap === 'cancel') this.supersedable.delete(task);
    if (task.permits) task.handler.limiter!.giveBack(task.permits, task.run !== undefined);
    if (this.active.size === 0 && this.onDrained.length > 0) {
      for (const resolve of this.onDrained) resolve();
      this.onDrained = [];
    }
    return true;
  }
}

/** A retry or a snooze is late from its own time, and anything else from when its occurrence was due. */
function latenessOf({ claim: { definition, entry }, origin, claimedAt }: Task): number {
  const hasOwnTime = entry.stage.kind !== 'fresh' || isRequested(entry);
  const due = hasOwnTime ? entry.due : Math.min(entry.due, entry.at + jitterOf(definition));
  return Math.max(origin.shard.now(), claimedAt) - due;
}
