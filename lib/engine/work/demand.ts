import { parseSidingName } from '../../source/gates.js';
import type { PollReply, PollRequest } from '../../source/poll.types.js';
import type { Clock } from '../../source/clock.js';
import { type Allowance, type Capacity, type Offer, OFFER_LIFE_MS, slotsIn } from './capacity.js';
import type { HandlerRoll } from './handler-roll.js';
import type { LimitPost } from './limit-post.js';
import { Pace } from './pace.js';
import { weightAfter } from './quarantine.js';
import { mayRead } from './readers.js';
import type { ServedHandler } from './served-handler.js';
import type { Ranked } from './start-order.js';
import type { Contender, Turns } from './turns.js';

/** Fewer claims are not worth a second poll. */
const SMALLEST_SPLIT = 40;

/** What a poll asks for. */
export interface Ask {
  readonly offer: Offer;
  readonly passes: PollRequest['passes'];
  /** It leaves slots for another poll, which should follow at once. */
  readonly isFirstOfTwo: boolean;
}

/** The work that one shard is known to have waiting, and the slots that this replica offers it. */
export class Demand implements Contender {
  private readonly pace: Pace;
  private backlog: ServedHandler[] = [];
  private sidings: { name: string; handler: ServedHandler }[] = [];
  private newGroups: readonly string[] = [];
  private offers: Offer[] = [];

  /** @param isOpen Whether the shard's loop may claim for a handler at all just now. */
  constructor(
    private readonly roll: HandlerRoll,
    private readonly shared: { capacity: Capacity; turns: Turns; clock: Clock },
    private readonly startedAt: number,
    private readonly isOpen: (handler: ServedHandler) => boolean,
    private readonly post?: LimitPost,
  ) {
    this.pace = new Pace(shared.clock);
  }

  get hasBacklog(): boolean {
    return this.backlog.length > 0 || this.roll.hasBacklog();
  }

  get hasWork(): boolean {
    return this.hasBacklog || this.sidings.length > 0 || this.withPasses().length > 0;
  }

  get waitingSince(): number {
    return this.shared.turns.waitingSince(this);
  }

  hasBacklogOf(handler: ServedHandler): boolean {
    const isInSiding = this.sidings.some(
      (siding) => siding.handler === handler && this.hasRoomFor(siding.name),
    );
    return (isInSiding || this.backlog.includes(handler)) && this.isOpen(handler);
  }

  /** Whether a poll would claim something. */
  canBeMet(): boolean {
    const { canOffer } = this;
    if (this.backlog.some(canOffer) || this.roll.hasBacklog(canOffer)) return true;
    if (this.withPasses().some(canOffer)) return true;
    return this.sidings.some(({ name, handler }) => this.passesTo(name) > 0 && canOffer(handler));
  }

  awaits(handler: ServedHandler): boolean {
    const oldest = this.shared.clock.monotonic() - OFFER_LIFE_MS;
    for (const offer of this.offers) {
      if (slotsIn(offer, handler) > 0 || offer.madeAt <= oldest) return false;
    }
    return this.isOpen(handler);
  }

  /**
   * Takes its turn's slots for each backlog, and one of `shares` equal parts for other handlers.
   * If it `maySplit` and is the only shard with a backlog, it takes half of that, unless the next
   * poll can have the same slots.
   *
   * @param position How many unanswered polls come before this one.
   */
  ask(shares: number, maySplit: boolean, position: number, now: number): Ask {
    const { capacity } = this.shared;
    const waiting = this.sidings.map(({ handler }) => handler);
    const handlers = this.roll.call(position, now, waiting, this.canOffer, this.backlog.length > 0);
    const passes = this.passes();
    const takesQuarantine = Object.keys(passes ?? {}).some(isQuarantine);
    const withPasses = this.withPasses();
    const isKnown = this.backlog.length + withPasses.length > 0;
    const offerPart = (parts: number): Offer => {
      const of: Allowance['of'] = (handler, free) => {
        const hasWork = this.backlog.includes(handler) || withPasses.includes(handler);
        return Math.ceil(this.allowedOf(handler, free) / (hasWork ? parts : parts * shares));
      };
      const allowance = { ...this.allowance, of };
      return capacity.offer(handlers, allowance, isKnown ? parts : parts * shares, takesQuarantine);
    };
    let offer = offerPart(1);
    const isAlone = maySplit && !this.shared.turns.hasRivals(this);
    const isHalf = isAlone && !this.pace.isInstant && offer.limit >= SMALLEST_SPLIT;
    if (isHalf) {
      capacity.withdraw(offer);
      offer = offerPart(2);
    }
    this.offers.push(offer);
    return { offer, passes, isFirstOfTwo: isHalf || (isAlone && this.pace.isInstant) };
  }

  withdraw({ offer }: Ask): void {
    this.offers = this.offers.filter((other) => other !== offer);
    this.shared.capacity.withdraw(offer);
  }

  follow({ backlog, sidings, claims, limits, newGroups = [] }: PollReply): void {
    this.backlog = backlog.flatMap((name) => this.roll.named(name) ?? []);
    this.sidings = sidings.flatMap(({ name, handler: handlerName }) => {
      const handler = this.roll.named(handlerName);
      return handler && (isQuarantine(name) || this.passesTo(name) > 0) ? [{ name, handler }] : [];
    });
    const served = ({ name }: ServedHandler): boolean =>
      [claims, limits?.wants ?? []].some((list) => list.some(({ handler }) => handler === name));
    this.shared.turns.update(this, this.backlog, served);
    // A group is on few shards, so a small one would otherwise wait for a turn of each of the others.
    for (const name of newGroups) {
      if (!this.newGroups.includes(name)) this.shared.turns.hurry(this, this.roll.named(name)!);
    }
    this.newGroups = newGroups;
  }

  /** Takes the claims of the reply that it followed last, once the runner has them. */
  followRuns(claims: readonly Ranked[]): void {
    this.pace.follow(claims, this.backlog);
  }

  private readonly canOffer = (handler: ServedHandler): boolean =>
    this.shared.capacity.canOffer(handler, this.allowance);

  private readonly allowance: Allowance = {
    of: (handler, free) => this.allowedOf(handler, free),
    inAll: (free) => this.allowedInAll(free),
    reuses: (offer, handler) =>
      this.offers.includes(offer) &&
      (!handler || this.backlog.includes(handler)) &&
      this.pace.isInstant &&
      !this.shared.turns.hasRivals(this),
  };

  /** Slots that are promised to groups go to the shards that have them, whoever's turn it is. */
  private allowedOf(handler: ServedHandler, free: number): number {
    if (!this.isOpen(handler) || handler.withdrawn) return 0;
    const { limiter } = handler;
    const others = Math.max(0, free - (limiter?.promised ?? 0));
    const passes = Math.min(free, limiter?.passesFor(this.post!) ?? 0);
    return passes + this.shared.turns.leftFor(this, handler, others);
  }

  /**
   * A permit from another shard takes a call to fetch. Were no slot kept for it meanwhile, the
   * backlogs of other handlers would get each one that comes free.
   */
  private allowedInAll(free: number): number {
    let [kept, usable] = [0, 0];
    for (const limiter of this.post?.limiters ?? []) {
      if (limiter.home.isCutOff) continue;
      const handler = this.roll.named(limiter.handler)!;
      const passes = limiter.passesFor(this.post!);
      kept += limiter.promised - passes;
      usable += passes;
      if (!limiter.expectsToClaim) continue;
      const spare = limiter.cap - this.shared.capacity.offeredTo(handler);
      if (spare > 0 && this.hasBacklogOf(handler) && this.allowedOf(handler, spare) > 0) usable++;
      else if (!this.shared.turns.comesBefore(this, handler)) kept++;
    }
    return Math.max(free - kept, Math.min(free, usable));
  }

  private withPasses(): ServedHandler[] {
    return this.post?.handlersWithPasses().map((name) => this.roll.named(name)!) ?? [];
  }

  /** The room in quarantine goes to one siding: that of the most recoveries for which it is enough. */
  private passes(): PollRequest['passes'] {
    if (this.sidings.length === 0) return undefined;
    const open = this.sidings.filter(
      ({ name, handler }) => this.passesTo(name) > 0 && this.canOffer(handler),
    );
    const names = open.map(({ name }) => name).sort();
    const quarantine = names.findLast(isQuarantine);
    const chosen = names.filter((name) => name === quarantine || !isQuarantine(name));
    return Object.fromEntries(chosen.map((name) => [name, this.passesTo(name)]));
  }

  /** As `passesTo`, but a poll under way may be the one that has the room. */
  private hasRoomFor(siding: string): boolean {
    const { subject } = parseSidingName(siding);
    return (
      !isQuarantine(siding) || this.shared.capacity.fitsQuarantine(weightAfter(Number(subject)))
    );
  }

  /** How many entries this replica can take from a siding now. A later release may have others. */
  private passesTo(siding: string): number {
    const { kind, subject } = parseSidingName(siding);
    const { quarantineRoom, limit } = this.shared.capacity;
    if (kind === 'quarantine') return Math.floor(quarantineRoom / weightAfter(Number(subject)));
    return kind === 'unread' && mayRead(siding, this.startedAt) ? limit : 0;
  }
}

function isQuarantine(siding: string): boolean {
  return parseSidingName(siding).kind === 'quarantine';
}
