import { setImmediate as nextTurn } from 'node:timers/promises';
import { show } from '../../schedule/input/validation.js';
import { ScheduleError } from '../../schedule/schedule.error.js';
import type { Clock } from '../../source/clock.js';
import type { PollReply, PollRequest } from '../../source/poll.types.js';
import type { Shard } from '../../source/schedule.source.js';
import { tallyOf } from '../../source/settlement.js';
import type { EngineSettings } from '../engine.types.js';
import { toError } from '../errors.js';
import { randomId } from '../random-id.js';
import type { Reporter } from '../reporter.js';
import { encodeLog } from '../run-log/log.codec.js';
import type { Capacity } from './capacity.js';
import { type Ask, Demand } from './demand.js';
import { Lease } from './lease.js';
import type { LimitPost } from './limit-post.js';
import { PauseHearing } from './pause-hearing.js';
import { PollSequence } from './poll-sequence.js';
import { Recovery } from './recovery.js';
import type { Runner } from './runner.js';
import type { ServedHandler } from './served-handler.js';
import { Sleep } from './sleep.js';
import { inStartOrder } from './start-order.js';
import { Supersession } from './supersession.js';
import type { Turns } from './turns.js';
import { Upkeep } from './upkeep.js';
import type { Assignment, Origin, PendingSettlement } from './work.types.js';

const PAUSE_AFTER_FAILURE_MS = 250;

/** What the loops of one replica share. */
export interface LoopContext {
  readonly settings: EngineSettings;
  readonly capacity: Capacity;
  readonly turns: Turns;
  readonly runner: Runner;
  readonly reporter: Reporter;
  readonly clock: Clock;
  /** Asks the poller to see which loops want a poll. */
  readonly nudge: () => void;
  /** Called about once a second while runs are held, and with each heartbeat otherwise. */
  readonly onWatch: () => void;
}

type State =
  | { readonly kind: 'working' }
  /** A poll failed, and the next waits a moment. */
  | { readonly kind: 'pausing'; readonly error: Error; readonly cancel: () => void }
  /** It polls again, but claims nothing until it is answered. */
  | { readonly kind: 'retrying'; readonly error: Error }
  | { readonly kind: 'left' };

/**
 * This replica's dealings with one shard: one poll at a time, and sleep in between. With a backlog
 * a second poll may be under way, so that Redis claims one batch while this process runs another.
 */
export class ShardLoop implements Origin {
  readonly shard: Shard;
  readonly isLocal: boolean;
  readonly post?: LimitPost;
  readonly lease: Lease;
  readonly demand: Demand;
  readonly upkeep: Upkeep;
  /** The store lost its data, which is why it no longer knows this replica. */
  dataWasLost = false;
  private state: State = { kind: 'working' };
  /** What the next poll is wanted for, besides settlements and a backlog. */
  private wanted: 'nothing' | 'poll' | 'watch' = 'nothing';
  /** After a failover or a failure here, the store may list runs that this replica does not have. */
  private mustReconcile = false;
  private holding = 0;
  private lastFlight?: Promise<void>;
  private readonly afterPoll: (() => void)[] = [];
  private readonly sequence: PollSequence;
  private readonly recovery: Recovery;
  private readonly hearing: PauseHearing;
  private readonly supersession: Supersession;
  private readonly sleep: Sleep;

  constructor(
    private readonly assignment: Assignment,
    private readonly context: LoopContext,
  ) {
    const { shard, replica, roll, declarations } = assignment;
    const { startedAt } = assignment.info();
    const { clock, reporter, settings, runner } = context;
    this.shard = shard;
    this.isLocal = !declarations;
    this.post = assignment.post;
    this.lease = new Lease(settings.lease, clock, (error) => {
      reporter.fault('Renewing the lease', error);
      runner.abort(this, error);
    });
    // Declared work waits until this replica has seen to its declarations.
    const isOpen = ({ declared }: ServedHandler): boolean =>
      this.state.kind === 'working' && (!declared || (declarations?.isSettled ?? true));
    this.demand = new Demand(roll, context, startedAt, isOpen, this.post);
    this.sequence = new PollSequence(replica);
    this.recovery = new Recovery(settings.lease, clock);
    this.upkeep = new Upkeep(this, startedAt, reporter, clock);
    this.hearing = new PauseHearing(this, runner);
    this.supersession = new Supersession(this, runner, reporter, clock);
    this.sleep = new Sleep(this, assignment, this.recovery, settings, clock);
  }

  /** Why the last poll failed. */
  get failure(): Error | undefined {
    return 'error' in this.state ? this.state.error : undefined;
  }

  get hasLeft(): boolean {
    return this.state.kind === 'left';
  }

  get polling(): boolean {
    return this.sequence.flights > 0;
  }

  get isBusy(): boolean {
    return this.polling || this.upkeep.isBusy || this.supersession.isBusy;
  }

  /** Resolves after the first poll, however that went. */
  async start(): Promise<void> {
    await this.listen();
    if (this.hasLeft) return;
    this.ask('watch');
    await this.nextPoll();
  }

  ask(wanted: 'poll' | 'watch' = 'poll'): void {
    if (this.wanted !== 'watch') this.wanted = wanted;
    this.context.nudge();
  }

  settle(settlement: PendingSettlement): void {
    if (settlement.move !== 'advance') this.holding--;
    this.sequence.add(settlement);
    this.context.nudge();
  }

  /** Renews the lease at once if handlers have kept the event loop from polling. */
  keepLease(now: number): void {
    // Ends that the store has not confirmed, and claims on their way here, would be lost too.
    const hasStake = this.hasStake || this.polling || this.sequence.hasUnsent;
    if (this.state.kind !== 'working' || !hasStake || !this.lease.takeOverdue(now)) return;
    // The next poll reports whatever is wrong.
    this.shard.renew(this.sequence.replica, this.context.settings.lease).catch(() => {});
  }

  wantsPoll(): boolean {
    if (this.state.kind === 'pausing' || this.hasLeft) return false;
    if (this.sequence.flights >= (this.mayPollAhead ? 2 : 1)) return false;
    if (this.wanted !== 'nothing' || this.sequence.hasUnsent || this.post?.hasMail) return true;
    return this.demand.canBeMet();
  }

  /** Claims with one of `shares` equal parts of the free slots. */
  poll(shares: number): void {
    const { settings, nudge } = this.context;
    const maySplit = !this.polling && this.mayPollAhead;
    const ask = this.demand.ask(shares, maySplit, this.sequence.flights, this.shard.now());
    const limits = this.post?.depart(this.sequence.flights, ask.offer);
    const logs = !this.isLocal && settings.runLog > 0;
    const watches = this.wanted === 'watch' || this.recovery.isWatchDue;
    const { replica, sequence, ahead, settlements } = this.sequence.depart();
    const request: PollRequest = {
      replica,
      sequence,
      ahead,
      settlements,
      info: this.assignment.info(),
      lease: settings.lease,
      limit: ask.offer.limit,
      slots: ask.offer.slots,
      passes: ask.passes,
      watch: watches ? (settings.fastRecovery ? 'presence' : 'lease') : undefined,
      pageFrom: this.assignment.roll.pageFrom,
      announces: this.sleep.duty.isShared || undefined,
      besideRelease1: this.assignment.declarations?.seesRelease1,
      deadLetterCaps: this.assignment.deadLetterCaps(),
      log: logs ? encodeLog(settlements) : undefined,
      logSize: settings.runLog,
      limits,
      heard: this.hearing.stamp,
    };
    if (ask.isFirstOfTwo) nudge();
    this.wanted = 'nothing';
    this.sleep.end();
    this.lease.notePoll(this.hasStake);
    this.lastFlight = this.fly(request, ask, this.lastFlight);
  }

  /** Settles what is left, then unregisters. Gives up when Redis does not answer. */
  async leave(): Promise<void> {
    const { sequence, assignment } = this;
    // A poll that was already failing gets one more try, if there is anything to settle.
    let tries = this.failure ? (sequence.holds().length > 0 ? 2 : 0) : 1;
    while (tries > 0 && (this.polling || sequence.hasUnsent)) {
      await this.nextPoll();
      tries = this.failure ? tries - 1 : 1;
    }
    const isReachable = !this.failure && sequence.isRegistered;
    if (this.state.kind === 'pausing') this.state.cancel();
    this.state = { kind: 'left' };
    this.sleep.end();
    this.lease.end();
    const unconfirmed = sequence.giveUp();
    if (unconfirmed > 0) {
      this.context.reporter.log.warn(
        `Redis did not confirm the end of ${unconfirmed} run(s) before shutdown. They may run again.`,
      );
    }
    for (const resolve of this.afterPoll.splice(0)) resolve();
    const chores = Promise.all([this.upkeep.stop(), assignment.declarations?.stop()]);
    if (!isReachable) return;
    await Promise.all([chores, this.upkeep.takeBack({ replica: sequence.replica })]);
    await assignment.declarations?.noteDeparture();
  }

  /** Whether it has anything to lose with its lease. */
  private get hasStake(): boolean {
    return this.holding > 0 || Boolean(this.post?.out.size);
  }

  private get mayPollAhead(): boolean {
    return this.demand.hasBacklog && this.sequence.isRegistered && !this.mustReconcile;
  }

  private async fly(request: PollRequest, ask: Ask, before?: Promise<void>): Promise<void> {
    const { clock, nudge } = this.context;
    const sentAt = clock.monotonic();
    const [outcome] = await Promise.allSettled([this.shard.poll(request), before]);
    this.demand.withdraw(ask);
    if (!this.hasLeft && this.sequence.isNext(request)) {
      try {
        if (outcome.status === 'rejected') throw outcome.reason;
        await this.follow(request, outcome.value, sentAt);
      } catch (error) {
        if (!this.hasLeft) this.fail(toError(error));
      }
    }
    this.sequence.land();
    for (const resolve of this.afterPoll.splice(0)) resolve();
    nudge();
    // Replies that came together are followed a turn apart, with a poll sent in between. Otherwise
    // both next polls would leave together too, and Redis and this process would take turns again.
    if (this.polling) await nextTurn();
  }

  private nextPoll(): Promise<void> {
    return new Promise((resolve) => this.afterPoll.push(resolve));
  }

  private listen(): Promise<void> {
    return this.shard.listen(this.sequence.replica, this.sleep.hear);
  }

  private async follow(request: PollRequest, reply: PollReply, sentAt: number): Promise<void> {
    const { settings, reporter } = this.context;
    this.lease.noteAnswer();
    if (this.failure) {
      reporter.log.log('Redis answers again.');
      this.state = { kind: 'working' };
      this.ask();
    }
    if (reply.evicted) return this.registerAgain();
    this.dataWasLost = false;
    this.holding += reply.claims.length + reply.unreadable.length;
    const { roll } = this.assignment;
    const handlerNamed = roll.follow(request, reply);
    this.demand.follow(reply);
    for (const settlement of this.sequence.confirm(reply.results)) this.reportRefusal(settlement);
    this.upkeep.follow(reply);
    if (this.hearing.follow(reply.pauseStamp)) this.ask();
    if (reply.limits) this.post!.follow(reply.limits);
    this.startRuns(reply, handlerNamed, sentAt + settings.lease);
    this.post?.endReply();
    if (reply.cancelled.length > 0) this.context.runner.cancel(this, reply.cancelled);
    this.supersession.follow(reply, request.watch !== undefined);

    this.recovery.noteAnswer(reply.now);
    if (request.watch) {
      this.upkeep.evict(this.recovery.judge(reply.suspects), () => this.ask());
      this.context.onWatch();
    }
    this.assignment.declarations?.follow(request.replica, reply.revision, reply.now);
    this.sleep.begin(request.replica, reply);

    this.mustReconcile ||= reply.rewound;
    if (this.mustReconcile && this.sequence.isAnswered) await this.reconcile(request);
  }

  private startRuns(
    { claims, now }: PollReply,
    handlerNamed: (name: string) => ServedHandler,
    safeUntil: number,
  ): void {
    const batch = { origin: this, claimedAt: now, safeUntil };
    const ranked = inStartOrder(claims, handlerNamed);
    for (const { claim, handler } of ranked) this.context.runner.accept(batch, handler, claim);
    this.demand.followRuns(ranked);
  }

  /** Gives back the runs that the store thinks this replica has, and that it knows nothing of. */
  private async reconcile({ replica, sequence }: PollRequest): Promise<void> {
    const holds = [...this.context.runner.holdsFrom(this), ...this.sequence.holds()];
    const permits = this.post && [...this.post.out];
    await this.upkeep.takeBack({ replica, keep: { sequence, holds, permits } });
    this.mustReconcile = false;
    this.ask();
  }

  private async registerAgain(): Promise<void> {
    const before = this.sequence.replica;
    if (!this.dataWasLost) this.lease.lose('Other replicas took this one for dead');
    this.post?.forget();
    this.sequence.restart(randomId());
    this.ask('watch');
    this.assignment.declarations?.unsettle();
    await Promise.all([this.upkeep.takeBack({ replica: before }), this.listen()]);
  }

  private reportRefusal(settlement: PendingSettlement): void {
    const isHandBack = settlement.move === 'release' && settlement.entry.stage.kind === 'begun';
    // No run had started under any other move.
    if (!isHandBack && !tallyOf(settlement) && settlement.move !== 'bury') return;
    const { id } = settlement.hold;
    const message = `Schedule ${show(id)} was no longer held by this replica, so its run may be repeated.`;
    const error = new ScheduleError('LEASE_LOST', message, { value: id });
    this.context.reporter.fault('Settling a run', error);
  }

  private fail(error: Error): void {
    const resume = (): void => {
      this.state = { kind: 'retrying', error };
      this.ask('watch');
    };
    const cancel = this.context.clock.after(PAUSE_AFTER_FAILURE_MS, resume, true);
    if (this.state.kind === 'pausing') this.state.cancel();
    this.state = { kind: 'pausing', error, cancel };
    this.mustReconcile = true;
    this.context.reporter.fault('Polling', error);
  }
}
