import { ScheduleError } from '../../schedule/schedule.error.js';
import type { Clock } from '../../source/clock.js';
import type { PollReply, PollRequest, ReplicaInfo } from '../../source/poll.types.js';
import type { Shard } from '../../source/schedule.source.js';
import type { DeclarationKeeper } from '../declarations/declaration-keeper.js';
import type { EngineSettings } from '../engine.types.js';
import { randomId } from '../random-id.js';
import type { Reporter } from '../reporter.js';
import { toError } from '../to-error.js';
import { Alarm } from './alarm.js';
import type { Capacity } from './capacity.js';
import { DEAD_LETTER_CAPS } from './dead-letter.js';
import { Outbox } from './outbox.js';
import { Recovery } from './recovery.js';
import type { Runner } from './runner.js';
import type { ServedHandler } from './served-handler.js';
import { Upkeep } from './upkeep.js';
import type { Origin, PendingSettlement } from './work.types.js';

const PAUSE_AFTER_FAILURE_MS = 250;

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

/** This replica's dealings with one shard: one poll at a time, and sleep in between. */
export class ShardLoop implements Origin {
  /** Why the last poll failed. */
  failure?: Error;
  /** On the monotonic clock. */
  answeredAt: number;
  claimedAt = 0;
  polling = false;
  /** The store lost its data, which is why it no longer knows this replica. */
  dataWasLost = false;
  private sequence = 1;
  private asked = false;
  private watchAsked = true;
  private pausing = false;
  private left = false;
  private mustReconcile = false;
  private holding = 0;
  private backlog: ServedHandler[] = [];
  private cancelLeaseTimer?: () => void;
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
    const { clock, reporter, settings } = context;
    const now = (): number => shard.now();
    this.answeredAt = clock.monotonic();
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

  wantsPoll(): boolean {
    if (this.polling || this.pausing || this.left) return false;
    if (this.asked || this.outbox.size > 0) return true;
    const { capacity } = this.context;
    return this.backlog.some((handler) => this.isOpen(handler) && capacity.canOffer(handler));
  }

  /** Claims with one of `shares` equal parts of the free slots. Never rejects. */
  async poll(shares: number): Promise<void> {
    const { capacity, settings, clock } = this.context;
    const offer = capacity.offer(this.handlers, (handler) => this.isOpen(handler), shares);
    const watches = this.watchAsked || this.recovery.isWatchDue(this.shard.now());
    const request: PollRequest = {
      replica: this.replica,
      sequence: this.sequence,
      info: this.info,
      lease: settings.lease,
      settlements: this.outbox.batch(),
      limit: offer.limit,
      slots: offer.slots,
      watch: watches ? (settings.fastRecovery ? 'presence' : 'lease') : undefined,
      deadLetterCaps: DEAD_LETTER_CAPS,
    };
    const sentAt = clock.monotonic();
    this.polling = true;
    this.asked = this.watchAsked = false;
    this.dueAlarm.clear();
    this.heartbeat.clear();
    this.guardLease(sentAt);
    try {
      const reply = await this.shard.poll(request).finally(() => capacity.withdraw(offer));
      if (!this.left)
        await this.follow(reply, watches, clock.monotonic() - sentAt > settings.lease);
    } catch (error) {
      if (!this.left) this.fail(toError(error));
    }
    this.polling = false;
    for (const resolve of this.afterPoll.splice(0)) resolve();
    this.context.nudge();
  }

  /** Settles what is left, then unregisters. Gives up when Redis does not answer. */
  async leave(): Promise<void> {
    // A poll that was already failing gets one more try, if there is anything to settle.
    let tries = this.failure ? (this.outbox.size > 0 ? 2 : 0) : 1;
    while (tries > 0 && (this.polling || this.outbox.size > 0)) {
      await this.nextPoll();
      tries = this.failure ? tries - 1 : 1;
    }
    this.left = true;
    this.dueAlarm.clear();
    this.heartbeat.clear();
    this.cancelLeaseTimer?.();
    this.cancelPause?.();
    this.outbox.giveUp();
    for (const resolve of this.afterPoll.splice(0)) resolve();
    const chores = Promise.all([this.upkeep.stop(), this.declarations?.stop()]);
    if (this.failure || this.sequence === 1) return;
    await Promise.all([chores, this.shard.evict({ replica: this.replica })]);
    await this.declarations?.noteDeparture();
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
        if (this.sequence > 1) this.ask();
        return;
      }
      const handler = this.byName.get(name);
      if (handler && this.sequence > 1) this.dueAlarm.bringForward(due);
    });
  }

  private async follow(reply: PollReply, watched: boolean, stale: boolean): Promise<void> {
    const { settings, clock, runner, reporter } = this.context;
    const { now } = reply;
    this.cancelLeaseTimer?.();
    this.cancelLeaseTimer = undefined;
    this.answeredAt = clock.monotonic();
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
    const nextWatch = this.recovery.nextWatch(reply.heldIds > this.holding + this.outbox.size);
    const renewal = now + Math.min(settings.pollInterval, settings.lease / 3);
    this.heartbeat.bringForward(Math.min(renewal, nextWatch));
    this.dueAlarm.bringForward(reply.wakeAt);

    // After a failover the store may believe that this replica holds runs that it has settled.
    this.mustReconcile ||= reply.rewound;
    if (!this.mustReconcile) return;
    const holds = [...runner.holdsFrom(this), ...this.outbox.holds()];
    await this.shard.evict({ replica: this.replica, keep: { sequence, holds } });
    this.mustReconcile = false;
    this.asked = true;
  }

  private startRuns({ claims, now }: PollReply, stale: boolean): void {
    if (claims.length === 0) return;
    this.claimedAt = this.answeredAt;
    const priorityOf = (claim: (typeof claims)[number]): number =>
      claim.definition.policy.priority ?? this.byName.get(claim.handler)!.usual.priority;
    claims.sort((a, b) => priorityOf(b) - priorityOf(a) || a.entry.due - b.entry.due);
    for (const claim of claims) {
      this.context.runner.accept(this, this.byName.get(claim.handler)!, claim, now, stale);
    }
  }

  private async registerAgain(): Promise<void> {
    const before = this.replica;
    if (!this.dataWasLost) this.loseLease('Other replicas took this one for dead');
    this.replica = randomId();
    this.sequence = 1;
    this.asked = this.watchAsked = true;
    this.declarations?.unsettle();
    await Promise.all([this.shard.evict({ replica: before }), this.listen()]);
  }

  /** Once a lease has passed in silence, the runs may be someone else's. */
  private guardLease(sentAt: number): void {
    if (this.holding === 0 || this.cancelLeaseTimer) return;
    const { clock, settings } = this.context;
    const left = Math.max(this.answeredAt + settings.lease - sentAt, settings.lease / 6);
    const lose = (): void => this.loseLease('Redis has not answered for a whole lease');
    this.cancelLeaseTimer = clock.after(left, lose, true);
  }

  private loseLease(why: string): void {
    const error = new ScheduleError('LEASE_LOST', `${why}, so its runs may be repeated elsewhere.`);
    this.context.reporter.fault('Renewing the lease', error);
    this.context.runner.abort(this, error);
  }

  private fail(error: Error): void {
    this.failure = error;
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
