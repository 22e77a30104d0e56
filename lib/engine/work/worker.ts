import { setImmediate as nextTurn } from 'node:timers/promises';
import { NO_POLICY } from '../../schedule/policy/policy.js';
import { ScheduleError } from '../../schedule/schedule.error.js';
import { type Clock, systemClock } from '../../source/clock.js';
import type { DeadLetterCaps, ReplicaInfo } from '../../source/poll.types.js';
import { SCRIPT_HANDLER, type ScheduleSource, type Shard } from '../../source/schedule.source.js';
import type { DeclarationKeeper } from '../declarations/declaration-keeper.js';
import type { DeclarationSet } from '../declarations/declaration-set.js';
import { LocalDeclarations } from '../declarations/local-declarations.js';
import { Statement } from '../declarations/statement.js';
import { type Serving, StoredDeclarations } from '../declarations/stored-declarations.js';
import type { EngineSettings, Handler, Workload } from '../engine.types.js';
import { randomId } from '../random-id.js';
import type { Reporter } from '../reporter.js';
import type { RunReports } from '../run-reports.js';
import { fieldsOf } from '../structured-log.js';
import { Capacity } from './capacity.js';
import { capsPerShard } from './dead-letter.js';
import { methodExecutor, scriptExecutor } from './executor.js';
import { LimitOffice } from './limit-office.js';
import { Poller } from './poller.js';
import { type Active, Runner } from './runner.js';
import { ServedHandler } from './served-handler.js';
import { type LoopContext, ShardLoop } from './shard-loop.js';
import { findStalls, type Stall } from './stalls.js';
import { Turns } from './turns.js';
import { describeStep } from './upkeep.js';

export interface WorkerParts {
  readonly settings: EngineSettings;
  readonly reporter: Reporter;
  readonly reports: RunReports;
  readonly clock: Clock;
  /** Called with each look for dead replicas, for other checks that need no call of their own. */
  readonly onWatch: () => void;
}

/** The side of a replica that claims and runs: a loop for each shard, and one for local timers. */
export class Worker {
  private readonly context: LoopContext;
  private readonly poller: Poller;
  private readonly serving: Serving;
  private readonly keepers: DeclarationKeeper[] = [];
  private readonly cancelDelays: (() => void)[] = [];
  private readonly warnedOf = new WeakSet<Active>();

  constructor(private readonly parts: WorkerParts) {
    const { settings, reporter, reports, clock } = parts;
    const capacity = new Capacity(settings.concurrency, clock);
    this.poller = new Poller(capacity, clock);
    const { nudge, keepLeases } = this.poller;
    const { lease } = settings;
    const runner = new Runner({
      lease,
      capacity,
      events: reporter.events,
      reports,
      clock,
      keepLeases,
    });
    const onWatch = (): void => {
      this.warnOfStalls();
      parts.onWatch();
    };
    const turns = new Turns();
    this.context = { settings, capacity, turns, runner, reporter, clock, nudge, onWatch };
    this.serving = {
      handlerFor: (declaration) => this.served(declaration, true),
      ask: (shard) => this.poller.loops.find((loop) => loop.shard === shard)?.ask(),
      nudge,
    };
  }

  /** Begins to serve the stored schedules. Rejects if a shard or a declaration failed. */
  async serve(
    source: ScheduleSource,
    workload: Workload,
    declarations: DeclarationSet,
  ): Promise<void> {
    const { settings } = this.parts;
    const handlers = workload.handlers.map((handler) => this.served(handler, false));
    if (settings.scripts) {
      const handler = { name: SCRIPT_HANDLER, policy: NO_POLICY };
      handlers.push(new ServedHandler(handler, scriptExecutor(source, workload), false, settings));
    }
    const replica = randomId();
    const deadLetterCaps = (): DeadLetterCaps => capsPerShard(source.shards.length);
    const stored = new StoredDeclarations(source, handlers, declarations, this.parts, this.serving);
    const limited = handlers.filter(({ limits }) => limits);
    if (limited.length > 0) {
      this.poller.limits = new LimitOffice(source, limited, this.parts.clock, this.poller.nudge);
    }
    const loops = stored.posts.map(({ shard, roll, statement, keeper }, index) => {
      const post = this.poller.limits?.posts[index];
      this.keepers.push(keeper);
      const info = (): ReplicaInfo => statement.edition.info;
      return new ShardLoop(
        { shard, replica, info, roll, deadLetterCaps, declarations: keeper, post },
        this.context,
      );
    });
    await this.launch(loops, [...handlers, ...stored.handlers]);
    const failure = loops.find((loop) => loop.failure)?.failure;
    if (failure) throw failure;
    await Promise.all(this.keepers.map((keeper) => keeper.firstRound()));
  }

  /** Begins the declarations that run in every replica, from a shard of this replica's own. */
  async serveLocal(declarations: DeclarationSet): Promise<void> {
    if (!declarations.all().some(({ local }) => local)) return;
    const { shard, roll, handlers } = new LocalDeclarations(declarations, this.parts, this.serving);
    const { info } = new Statement(Math.floor(shard.now())).edition;
    const assignment = {
      shard,
      replica: 'local',
      info: () => info,
      roll,
      deadLetterCaps: () => capsPerShard(1),
    };
    await this.launch([new ShardLoop(assignment, this.context)], handlers);
  }

  /** A loss on one shard is reason to look at all of them. */
  noteDataLost(shard: Shard): void {
    for (const loop of this.poller.loops) {
      if (loop.shard === shard) loop.dataWasLost = true;
      loop.ask();
    }
  }

  /** Why this replica is not getting its work, if it is not. */
  problems(): string[] {
    if (this.context.capacity.closed) return [];
    const { pollInterval, lease } = this.parts.settings;
    const stalledSince =
      this.parts.clock.monotonic() - Math.min(pollInterval, lease / 3) - lease / 2;
    const problems = this.poller.loops.map(({ failure, lease: { renewedAt } }) => {
      if (failure) return `The poller is failing: ${failure.message}`;
      return renewedAt < stalledSince ? 'The poller has stalled.' : '';
    });
    return [...new Set(problems)].filter(Boolean);
  }

  warnings(): string[] {
    const step = this.poller.loops.find(({ upkeep }) => upkeep.clockStep)?.upkeep.clockStep;
    return [
      ...this.keepers.flatMap(({ problem }) => (problem ? [problem.message] : [])),
      ...(step ? [describeStep(step)] : []),
      ...this.stalls()
        .map(({ message }) => message)
        .slice(0, 10),
    ];
  }

  /** Resolves when no poll or start is under way or wanted. */
  async settled(): Promise<void> {
    do await nextTurn();
    while (
      this.poller.isBusy ||
      !this.context.runner.starts.isEmpty ||
      this.keepers.some((keeper) => keeper.isBusy)
    );
  }

  /** Leases are renewed until the last handler has returned or been given up. */
  async stop(): Promise<void> {
    const { capacity, runner } = this.context;
    const { shutdownTimeout } = this.parts.settings;
    capacity.closed = true;
    for (const cancel of this.cancelDelays) cancel();
    const message = `The replica is shutting down, and has waited its ${shutdownTimeout} ms.`;
    // In real time even under a virtual clock, which nobody advances any more.
    const cancel = systemClock.after(shutdownTimeout, () =>
      runner.abandonAll(new ScheduleError('SHUTDOWN', message)),
    );
    await runner.drained();
    cancel();
    const leaving = this.poller.loops.map((loop) =>
      loop.leave().catch((error) => this.parts.reporter.fault('Unregistering', error)),
    );
    await Promise.all(leaving);
  }

  private served(handler: Handler, declared: boolean): ServedHandler {
    const { settings } = this.parts;
    const executor = methodExecutor(handler.invoke, settings.serializer);
    return new ServedHandler(handler, executor, declared, settings);
  }

  private async launch(loops: ShardLoop[], handlers: readonly ServedHandler[]): Promise<void> {
    if (this.context.capacity.closed) return;
    for (const served of handlers.filter(({ delayed }) => delayed)) {
      const open = (): void => {
        served.delayed = false;
        this.poller.nudge();
      };
      this.cancelDelays.push(this.parts.clock.after(served.initialDelay, open));
    }
    this.poller.loops.push(...loops);
    await Promise.all(loops.map((loop) => loop.start()));
  }

  private stalls(): Stall[] {
    const { settings, clock } = this.parts;
    const replicas = this.keepers[0]?.roster?.replicas ?? [];
    return findStalls(
      this.context.runner.active,
      clock.monotonic(),
      settings.lease,
      settings.concurrency,
      (name) => replicas.filter(({ handlers }) => handlers.includes(name)).length || 1,
    );
  }

  private warnOfStalls(): void {
    for (const { runs, message } of this.stalls()) {
      if (runs.every((run) => this.warnedOf.has(run))) continue;
      for (const run of runs) this.warnedOf.add(run);
      this.parts.reporter.warn(
        'stall',
        message,
        runs.length === 1 ? fieldsOf(runs[0].run!) : undefined,
      );
    }
  }
}
