import { hostname } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { ScheduleError } from '../../schedule/schedule.error.js';
import { type Clock, systemClock } from '../../source/clock.js';
import { MemoryShard } from '../../source/memory/memory.shard.js';
import type { ReplicaInfo } from '../../source/poll.types.js';
import type { ScheduleSource, Shard } from '../../source/schedule.source.js';
import { DeclarationKeeper } from '../declarations/declaration-keeper.js';
import { type Held, heldBy, localPuts } from '../declarations/held-declaration.js';
import type { Declaration, EngineSettings, Workload } from '../engine.types.js';
import { randomId } from '../random-id.js';
import type { Reporter } from '../reporter.js';
import { Capacity } from './capacity.js';
import { Poller } from './poller.js';
import { Runner } from './runner.js';
import { scriptHandler } from './script-handler.js';
import { ServedHandler } from './served-handler.js';
import { type LoopContext, ShardLoop } from './shard-loop.js';

/** The side of a replica that claims and runs: a loop for each shard, and one for local timers. */
export class Worker {
  private readonly context: LoopContext;
  private readonly poller: Poller;
  private readonly keepers: DeclarationKeeper[] = [];
  private readonly cancelDelays: (() => void)[] = [];

  constructor(
    private readonly settings: EngineSettings,
    private readonly reporter: Reporter,
    private readonly clock: Clock,
  ) {
    const capacity = new Capacity(settings.concurrency, clock);
    const runner = new Runner(settings, capacity, reporter, clock);
    this.poller = new Poller(capacity, clock);
    this.context = { settings, capacity, runner, reporter, clock, nudge: this.poller.nudge };
  }

  /** Begins to serve the stored schedules. Rejects if a shard or a declaration failed. */
  async serve(source: ScheduleSource, workload: Workload): Promise<void> {
    const { settings, reporter } = this;
    const stored = workload.declarations.filter(({ local }) => !local);
    const held = stored.filter(({ disabled }) => !disabled).map((d) => heldBy(d, settings));
    const handlers = [
      ...workload.handlers.map((handler) => new ServedHandler(handler, false, settings)),
      ...held.map(({ declaration }) => new ServedHandler(declaration, true, settings)),
    ];
    if (settings.scripts) {
      handlers.push(new ServedHandler(scriptHandler(source, workload), false, settings));
    }
    const replica = randomId();
    const loops = source.shards.map((shard) => {
      const isHere = (name: string): boolean => source.shardOf(name) === shard;
      const here = held.filter(({ definition }) => isHere(definition.id));
      const disabled = stored.filter(({ name, disabled }) => disabled && isHere(name));
      const keeper = new DeclarationKeeper(shard, here, settings, reporter, this.poller.nudge);
      this.keepers.push(keeper);
      const info = describeReplica(shard, handlers, here, disabled);
      return new ShardLoop(shard, replica, info, handlers, this.context, keeper);
    });
    await this.launch(loops, handlers);
    const failure = loops.find((loop) => loop.failure)?.failure;
    if (failure) throw failure;
    await Promise.all(this.keepers.map((keeper) => keeper.firstRound()));
  }

  /** Begins the declarations that run in every replica, from a shard of this replica's own. */
  async serveLocal(declarations: readonly Declaration[]): Promise<void> {
    const enabled = declarations.filter(({ local, disabled }) => local && !disabled);
    if (enabled.length === 0) return;
    const shard = new MemoryShard(this.clock);
    await shard.put(localPuts(enabled, this.settings, shard.now(), this.reporter.log));
    const handlers = enabled.map((handler) => new ServedHandler(handler, true, this.settings));
    const info = describeReplica(shard, handlers, [], []);
    await this.launch([new ShardLoop(shard, 'local', info, handlers, this.context)], handlers);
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
    const { pollInterval, lease } = this.settings;
    const stalledSince = this.clock.monotonic() - Math.min(pollInterval, lease / 3) - lease / 2;
    const problems = this.poller.loops.map(({ failure, lease: { renewedAt } }) => {
      if (failure) return `The poller is failing: ${failure.message}`;
      return renewedAt < stalledSince ? 'The poller has stalled.' : '';
    });
    return [...new Set(problems)].filter(Boolean);
  }

  warnings(): string[] {
    return this.keepers.flatMap(({ problem }) => (problem ? [problem.message] : []));
  }

  /** Resolves when no poll is under way or wanted. */
  async settled(): Promise<void> {
    do await nextTurn();
    while (this.poller.isBusy || this.keepers.some((keeper) => keeper.isBusy));
  }

  /** Leases are renewed until the last handler has returned or been given up. */
  async stop(): Promise<void> {
    const { capacity, runner } = this.context;
    const { shutdownTimeout } = this.settings;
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
      loop.leave().catch((error) => this.reporter.fault('Unregistering', error)),
    );
    await Promise.all(leaving);
  }

  private async launch(loops: ShardLoop[], handlers: readonly ServedHandler[]): Promise<void> {
    if (this.context.capacity.closed) return;
    for (const served of handlers.filter(({ delayed }) => delayed)) {
      const open = (): void => {
        served.delayed = false;
        this.poller.nudge();
      };
      this.cancelDelays.push(this.clock.after(served.handler.initialDelay ?? 0, open));
    }
    this.poller.loops.push(...loops);
    await Promise.all(loops.map((loop) => loop.start()));
  }
}

function describeReplica(
  shard: Shard,
  handlers: readonly ServedHandler[],
  held: readonly Held[],
  disabled: readonly Declaration[],
): ReplicaInfo {
  return {
    host: hostname(),
    pid: process.pid,
    startedAt: Math.floor(shard.now()),
    handlers: handlers.map(({ name }) => name),
    catchingUp: handlers.filter(({ usual }) => usual.missed === 'all').map(({ name }) => name),
    declarations: [
      ...held.map(({ definition, digest }) => [definition.id, digest] as const),
      ...disabled.map(({ name }) => [name, null] as const),
    ],
  };
}
