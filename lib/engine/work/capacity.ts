import type { Clock } from '../../source/clock.js';
import type { HandlerSlots } from '../../source/poll.types.js';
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
}

/** Shares the replica's slots among its handlers and shards. */
export class Capacity {
  running = 0;
  closed = false;
  private readonly offers = new Set<Offer>();

  constructor(
    private readonly limit: number,
    private readonly clock: Clock,
  ) {}

  get hasOffers(): boolean {
    return this.offers.size > 0;
  }

  /** Whether a run may start now. A late reply can bring more claims than fit. */
  fits(handler: ServedHandler): boolean {
    return !this.closed && this.running < this.limit && handler.running < handler.limit;
  }

  canOffer(handler: ServedHandler): boolean {
    const offers = this.liveOffers();
    return this.freeFor(handler, offers) > 0 && this.freeInAll(offers) > 0;
  }

  /** Sets aside one of `shares` equal parts of what is free, for the handlers that are `open`. */
  offer(
    handlers: readonly ServedHandler[],
    open: (handler: ServedHandler) => boolean,
    shares: number,
  ): Offer {
    const offers = this.liveOffers();
    const slots = handlers.map((handler) => ({
      handler: handler.name,
      free: open(handler) ? Math.ceil(this.freeFor(handler, offers) / shares) : 0,
      running: handler.running,
      priority: handler.usual.priority,
    }));
    const wanted = slots.reduce((sum, { free }) => sum + free, 0);
    const limit = Math.min(Math.ceil(this.freeInAll(offers) / shares), wanted, MOST_CLAIMS);
    const offer = { limit, slots, handlers, madeAt: this.clock.monotonic() };
    this.offers.add(offer);
    return offer;
  }

  withdraw(offer: Offer): void {
    this.offers.delete(offer);
  }

  take(handler: ServedHandler): void {
    this.running++;
    handler.running++;
  }

  give(handler: ServedHandler): void {
    this.running--;
    handler.running--;
  }

  private liveOffers(): Offer[] {
    const oldest = this.clock.monotonic() - OFFER_LIFE_MS;
    return [...this.offers].filter(({ madeAt }) => madeAt > oldest);
  }

  private freeInAll(offers: readonly Offer[]): number {
    const offered = offers.reduce((sum, { limit }) => sum + limit, 0);
    return this.closed ? 0 : Math.max(0, this.limit - this.running - offered);
  }

  private freeFor(handler: ServedHandler, offers: readonly Offer[]): number {
    if (handler.delayed) return 0;
    let free = handler.limit - handler.running;
    for (const { handlers, slots, limit } of offers) {
      free -= Math.min(slots[handlers.indexOf(handler)]?.free ?? 0, limit);
    }
    return Math.max(0, free);
  }
}
