import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Clock } from '../../source/clock.js';
import type { PollReply, PollRequest, ReplicaInfo } from '../../source/poll.types.js';
import type { Shard } from '../../source/schedule.source.js';
import type { DeclarationKeeper } from '../declarations/declaration-keeper.js';
import type { EngineSettings } from '../engine.types.js';
import { randomId } from '../random-id.js';
import type { Reporter } from '../reporter.js';
import { toError } from '../to-error.js';
import { Alarm } from './alarm.js';
import type { Capacity, Offer } from './capacity.js';
import { DEAD_LETTER_CAPS } from './dead-letter.js';
import { Lease } from './lease.js';
import { Outbox } from './outbox.js';
import { Recovery } from './recovery.js';
import type { Runner } from './runner.js';
import type { ServedHandler } from './served-handler.js';
import { Upkeep } from './upkeep.js';
import type { Origin, PendingSettlement } from './work.types.js';

const PAUSE_AFTER_FAILURE_MS = 250;
/** Fewer claims are not worth a second poll. */
const SMALLEST_SPLIT = 40;

/** What the loops of one replica share. */
export interface LoopContext {
  readonly settings: EngineSettings;
  readonly capacity: Capacity;
  readonly runner: Runner;
  readonly reporter: Reporter;
  readonly clock: Clock;
  /** Asks the poller to see which loops want a poll. */
  readonly nudge: () => void;
}

/**
 * This replica's dealings with one shard: one poll at a time, and sleep in between. With a backlog
 * a second poll may be under way, so that Redis claims one batch while this process runs another.
 */
export class ShardLoop implements Origin {
  /** Why the last poll failed. */
  failure?: Error;
  readonly lease: Lease;
  claimedAt = 0;
  /** The store lost its data, which is why it no longer knows this replica. */
  dataWasLost = false;
  /** The number of the poll whose reply is to be followed next. */
  private sequence = 1;
  private flights = 0;
  private lastFlight?: Promise<void>;
  private asked = false;
  private watchAsked = true;
  private pausing = false;
  private left = false;
  private mustReconcile = false;
  private holding = 0;
  private backlog: ServedHandler[] = [];
  private cancelPause?: () => void;
  private afterPoll: (() => void)[] = [];
  private readonly byName: Map<string, ServedHandler>;
  private readonly outbox: Outbox;
  private readonly recovery: Recovery;
  private readonly upkeep: Upkeep;
  private readonly dueAlarm: Alarm;
  private readonly heartbeat: Alarm;

  constructor(
    readonly shard: Shard,
    private replica: string,
    private readonly info: ReplicaInfo,
    private readonly handlers: readonly ServedHandler[],
    private readonly context: LoopContext,
    private readonly declarations?: DeclarationKeeper,
  ) {
    const { clock, reporter, settings, runner } = context;
    const now = (): number => shard.now();
    this.lease = new Lease(settings.lease, clock, (error) => {
      reporter.fault('Renewing the lease', error);
      runner.abort(this, error);
    });
    this.byName = new Map(handlers.map((handler) => [handler.name, handler]));
    this.outbox = new Outbox(reporter);
    this.recovery = new Recovery(settings.lease);
    this.upkeep = new Upkeep(this, reporter);
    this.dueAlarm = new Alarm(clock, now, () => this.ask());
    this.heartbeat = new Alarm(clock, now, () => this.ask(), true);
  }

  /** Resolves after the first poll, however that went. */
  async start(): Promise<void> {
    await this.listen();
    if (this.left) return;
    this.ask();
    await this.nextPoll();
  }

  ask(): void {
    this.asked = true;
    this.context.nudge();
  }

  settle(settlement: PendingSettlement): void {
    if (settlement.move !== 'advance') this.holding--;
    this.outbox.add(settlement);
    this.context.nudge();
  }

  get hasBacklog(): boolean {
    return this.backlog.length > 0;
  }

  get polling(): boolean {
    return this.flights > 0;
  }

  wantsPoll(): boolean {
    if (this.flights >= (this.mayOverlap ? 2 : 1) || this.pausing || this.left) return false;
    if (this.asked || this.outbox.hasMoreThan(this.flights)) return true;
    const { capacity } = this.context;
    return this.backlog.some((handler) => this.isOpen(handler) && capacity.canOffer(handler));
  }

  /** Claims with one of `shares` equal parts of the free slots. */
  poll(shares: number): void {
    const { settings } = this.context;
    const offer = this.takeOffer(shares);
    const watches = this.watchAsked || this.recovery.isWatchDue(this.shard.now());
    const request: PollRequest = {
      replica: this.replica,
      sequence: this.sequence + this.flights,
      ahead: this.polling,
      info: this.info,
      lease: settings.lease,
      settlements: this.outbox.batch(this.flights),
      limit: offer.limit,
      slots: offer.slots,
      watch: watches ? (settings.fastRecovery ? 'presence' : 'lease') : undefined,
      deadLetterCaps: DEAD_LETTER_CAPS,
    };
    this.flights++;
    this.asked = this.watchAsked = false;
    this.dueAlarm.clear();
    this.heartbeat.clear();
    if (this.holding > 0) this.lease.guard();
    this.lastFlight = this.fly(request, offer, this.lastFlight);
  }

  /** Settles what is left, then unregisters. Gives up when Redis does not answer. */
  async leave(): Promise<void> {
    // A poll that was already failing gets one more try, if there is anything to settle.
    let tries = this.failure ? (this.outbox.size > 0 ? 2 : 0) : 1;
    while (tries > 0 && (this.polling || this.outbox.hasMoreThan(0))) {
      await this.nextPoll();
      tries = this.failure ? tries - 1 : 1;
    }
    this.left = true;
    this.dueAlarm.clear();
    this.heartbeat.clear();
    this.lease.end();
    this.cancelPause?.();
    this.outbox.giveUp();
    for (const resolve of this.afterPoll.splice(0)) resolve();
    const chores = Promise.all([this.upkeep.stop(), this.declarations?.stop()]);
    if (this.failure || this.sequence === 1) return;
    await Promise.all([chores, this.shard.evict({ replica: this.replica })]);
    await this.declarations?.noteDeparture();
  }

  private get mayOverlap(): boolean {
    return this.hasBacklog && this.sequence > 1 && !this.mustReconcile;
  }

  private takeOffer(shares: number): Offer {
    const { capacity, nudge } = this.context;
    const isOpen = (handler: ServedHandler): boolean => this.isOpen(handler);
    const whole = capacity.offer(this.handlers, isOpen, shares);
    if (this.polling || !this.mayOverlap || whole.limit < SMALLEST_SPLIT) return whole;
    capacity.withdraw(whole);
    nudge();
    return capacity.offer(this.handlers, isOpen, shares * 2);
  }

  /** Follows replies in the order of their polls. One whose turn never comes is asked for again. */
  private async fly(request: PollRequest, offer: Offer, before?: Promise<void>): Promise<void> {
    const { capacity, settings, clock, nudge } = this.context;
    const sentAt = clock.monotonic();
    const [outcome] = await Promise.allSettled([this.shard.poll(request), before]);
    capacity.withdraw(offer);
    if (!this.left && request.replica === this.replica && request.sequence === this.sequence) {
      const isStale = clock.monotonic() - sentAt > settings.lease;
      try {
        if (outcome.status === 'rejected') throw outcome.reason;
        await this.follow(outcome.value, request.watch !== undefined, isStale);
      } catch (error) {
        if (!this.left) this.fail(toError(error));
      }
    }
    this.flights--;
    for (const resolve of this.afterPoll.splice(0)) resolve();
    nudge();
    // Replies that came together are followed a turn apart, with a poll sent in between. Otherwise
    // both next polls would leave together too, and Redis and this process would take turns again.
    if (this.polling) await nextTurn();
  }

  private nextPoll(): Promise<void> {
    return new Promise((resolve) => this.afterPoll.push(resolve));
  }

  /** Declared work waits until this replica has seen to its declarations. */
  private isOpen(handler: ServedHandler): boolean {
    return !this.failure && (!handler.declared || (this.declarations?.isSettled ?? true));
  }

  private listen(): Promise<void> {
    return this.shard.listen(this.replica, (due, name) => {
      if (this.left) return;
      if (name === undefined) {
        this.watchAsked = true;
        this.ask();
      } else if (this.byName.has(name)) {
        this.dueAlarm.bringForward(due);
      }
    });
  }

  private async follow(reply: PollReply, watched: boolean, stale: boolean): Promise<void> {
    const { settings, runner, reporter } = this.context;
    const { now } = reply;
    this.lease.renew();
    if (this.failure) {
      reporter.log.log('Redis answers again.');
      this.failure = undefined;
      this.asked = true;
    }
    if (reply.evicted) return this.registerAgain();
    const sequence = this.sequence++;
    this.dataWasLost = false;
    this.holding += reply.claims.length + reply.unreadable.length;
    this.backlog = reply.backlog.map((name) => this.byName.get(name)!);
    this.outbox.confirm(reply.results);
    this.upkeep.follow(reply);
    this.startRuns(reply, stale);

    this.recovery.noteAnswer(now);
    if (watched) {
      this.upkeep.evict(this.recovery.judge(reply.suspects, now), () => this.ask());
      runner.warnOfOverruns(this, now);
    }
    this.declarations?.follow(reply.revision, now);
    // A holder watches too: its polls are its sign of life if its subscription breaks unnoticed.
    const nextWatch = this.recovery.nextWatch(reply.heldIds > 0);
    const renewal = now + Math.min(settings.pollInterval, settings.lease / 3);
    this.heartbeat.bringForward(Math.min(renewal, nextWatch));
    this.dueAlarm.bringForward(reply.wakeAt);

    // After a failover or a failure here, the store may list runs that this replica does not have.
    this.mustReconcile ||= reply.rewound;
    if (!this.mustReconcile || this.outbox.unansweredPolls > 0) return;
    const holds = [...runner.holdsFrom(this), ...this.outbox.holds()];
    await this.shard.evict({ replica: this.replica, keep: { sequence, holds } });
    this.mustReconcile = false;
    this.asked = true;
  }

  private startRuns({ claims, now }: PollReply, stale: boolean): void {
    if (claims.length === 0) return;
    this.claimedAt = this.lease.renewedAt;
    const priorityOf = (claim: (typeof claims)[number]): number =>
      claim.definition.policy.priority ?? this.byName.get(claim.handler)!.usual.priority;
    claims.sort((a, b) => priorityOf(b) - priorityOf(a) || a.entry.due - b.entry.due);
    for (const claim of claims) {
      this.context.runner.accept(this, this.byName.get(claim.handler)!, claim, now, stale);
    }
  }

  private async registerAgain(): Promise<void> {
    const before = this.replica;
    if (!this.dataWasLost) this.lease.lose('Other replicas took this one for dead');
    this.replica = randomId();
    this.sequence = 1;
    this.asked = this.watchAsked = true;
    this.declarations?.unsettle();
    await Promise.all([this.shard.evict({ replica: before }), this.listen()]);
  }

  private fail(error: Error): void {
    this.failure = error;
    this.mustReconcile = true;
    this.context.reporter.fault('Polling', error);
    this.pausing = true;
    const resume = (): void => {
      this.pausing = false;
      this.watchAsked = true;
      this.ask();
    };
    this.cancelPause = this.context.clock.after(PAUSE_AFTER_FAILURE_MS, resume, true);
  }
}
