import type { Clock } from '../../source/clock.js';
import type { HandlerSlots } from '../../source/poll.types.js';
import { QUARANTINE_ROOM } from './quarantine.js';
import type { ServedHandler } from './served-handler.js';

/** Keeps a poll's script short. */
const MOST_CLAIMS = 250;
/** A shard that does not answer must not keep slots from the others. */
export const OFFER_LIFE_MS = 250;

/** Slots set aside for one poll, until it is answered. */
export interface Offer {
  readonly limit: number;
  readonly slots: readonly HandlerSlots[];
  readonly handlers: readonly ServedHandler[];
  readonly madeAt: number;
  /** It has all the room for quarantined runs. */
  readonly takesQuarantine: boolean;
}

/** Of the `free` slots, how many a poll may ask for. */
export interface Allowance {
  readonly of: (handler: ServedHandler, free: number) => number;
  readonly inAll: (free: number) => number;
  /** Whether it may ask again for what an offer has set aside: in all, or of the handler's slots. */
  readonly reuses: (offer: Offer, handler?: ServedHandler) => boolean;
}

/** Shares the replica's slots among its handlers and polls. */
export class Capacity {
  running = 0;
  closed = false;
  private quarantined = 0;
  private offers: Offer[] = [];

  constructor(
    readonly limit: number,
    private readonly clock: Clock,
  ) {}

  get hasOffers(): boolean {
    return this.offers.length > 0;
  }

  /** The weight of quarantined runs that one more poll may claim. */
  get quarantineRoom(): number {
    const isOffered = this.liveOffers().some(({ takesQuarantine }) => takesQuarantine);
    return isOffered ? 0 : QUARANTINE_ROOM - this.quarantined;
  }

  /** Whether a run may start now. A late reply can bring more claims than fit. */
  fits(handler: ServedHandler, weight: number): boolean {
    const hasSlot = this.running < this.limit && handler.running < handler.limit;
    const isOpen = !this.closed && !handler.withdrawn;
    return isOpen && hasSlot && this.fitsQuarantine(weight);
  }

  fitsQuarantine(weight: number): boolean {
    return this.quarantined + weight <= QUARANTINE_ROOM;
  }

  canOffer(handler: ServedHandler, allowance: Allowance): boolean {
    const offers = this.liveOffers();
    const free = this.freeInAll(offers, allowance);
    return free > 0 && this.allowedOf(handler, offers, allowance) > 0 && allowance.inAll(free) > 0;
  }

  /** How many more runs of the handler this replica could have. */
  slotsFor(handler: ServedHandler): number {
    return this.closed ? 0 : Math.min(this.limit - this.running, handler.limit - handler.running);
  }

  /** How many of the handler's slots are set aside for polls. */
  offeredTo(handler: ServedHandler): number {
    return this.liveOffers().reduce((sum, offer) => sum + slotsIn(offer, handler), 0);
  }

  /** Sets aside what each handler is allowed, within one of `shares` equal parts of what is free. */
  offer(
    handlers: readonly ServedHandler[],
    allowance: Allowance,
    shares: number,
    takesQuarantine: boolean,
  ): Offer {
    const offers = this.liveOffers();
    const slots = handlers.map((handler, position) => ({
      handler: handler.name,
      free: this.allowedOf(handler, offers, allowance, position),
      running: handler.running,
      priority: handler.usual.priority,
      overlap: storesPartIn(handler.usual.overlap),
      limits: handler.limits,
    }));
    const wanted = slots.reduce((sum, { free }) => sum + free, 0);
    const inAll = allowance.inAll(this.freeInAll(offers, allowance));
    const limit = Math.min(Math.ceil(inAll / shares), wanted, MOST_CLAIMS);
    const offer = { limit, slots, handlers, madeAt: this.clock.monotonic(), takesQuarantine };
    this.offers.push(offer);
    return offer;
  }

  withdraw(offer: Offer): void {
    this.offers = this.offers.filter((other) => other !== offer);
  }

  take(handler: ServedHandler, weight: number): void {
    this.running++;
    handler.running++;
    this.quarantined += weight;
  }

  give(handler: ServedHandler, weight: number): void {
    this.running--;
    handler.running--;
    this.quarantined -= weight;
  }

  private liveOffers(): Offer[] {
    const oldest = this.clock.monotonic() - OFFER_LIFE_MS;
    return this.offers.filter(({ madeAt }) => madeAt > oldest);
  }

  private freeInAll(offers: readonly Offer[], { reuses }: Allowance): number {
    let free = this.limit - this.running;
    for (const offer of offers) if (!reuses(offer)) free -= offer.limit;
    return this.closed ? 0 : Math.max(0, free);
  }

  private allowedOf(
    handler: ServedHandler,
    offers: readonly Offer[],
    { of, reuses }: Allowance,
    position?: number,
  ): number {
    let free = Math.min(handler.limit - handler.running, handler.limiter?.cap ?? Infinity);
    for (const offer of offers) {
      if (!reuses(offer, handler)) free -= slotsIn(offer, handler, position);
    }
    return of(handler, handler.delayed ? 0 : Math.max(0, free));
  }
}

/** `position` is where the offer most likely lists the handler. */
export function slotsIn(
  { handlers, slots, limit }: Offer,
  handler: ServedHandler,
  position = 0,
): number {
  const index = handlers[position] === handler ? position : handlers.indexOf(handler);
  return Math.min(slots[index]?.free ?? 0, limit);
}

function storesPartIn(overlap: ServedHandler['usual']['overlap']): HandlerSlots['overlap'] {
  return overlap === 'allow' || overlap === 'cancel' ? overlap : undefined;
}
