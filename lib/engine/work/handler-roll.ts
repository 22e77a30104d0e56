import type { PollReply, PollRequest } from '../../source/poll.types.js';
import { Respite } from './respite.js';
import type { ServedHandler } from './served-handler.js';

const PAGE_SIZE = 100;
/** Of decorated methods, and of the first page. */
const MOST_IN_EVERY_POLL = 16;

/** Some of the declarations, and what the last poll that named them found. Times are the store's. */
interface Page {
  readonly handlers: Set<ServedHandler>;
  wakeAt: number;
  backlog: ServedHandler[];
  /** When a poll last named it, by the clock and by the count of polls. */
  namedAt: number;
  turn: number;
  /** The `quietStamp` of that poll. */
  stamp?: string;
}

/** The handlers that one poll names. */
interface Call {
  readonly handlers: readonly ServedHandler[];
  readonly named: (name: string) => ServedHandler;
  readonly page?: Page;
  /** It leaves out the decorated schedules. */
  readonly isBrief?: boolean;
}

/**
 * The handlers that a replica serves on one shard, and which of them each poll names. A poll costs
 * Redis a look at each lane that it names, and an application may declare thousands of schedules,
 * each its own handler. So all but the first few are on pages, and a poll names every other handler
 * but at most one page: one with something due, or one that has not been looked at for `staleAfter`.
 * The many polls of a backlog leave out those first few as well, while none of them is due.
 */
export class HandlerRoll {
  private fixed: Call;
  private readonly brief: Call;
  private readonly byName: Map<string, ServedHandler>;
  private readonly pages = new Set<Page>();
  private readonly pageOf = new Map<string, Page>();
  /** A repeated poll gets its first reply again, so it must name the same handlers. */
  private readonly unanswered: Call[] = [];
  private readonly respite = new Respite();
  private turn = 0;
  /** The `quietStamp` of the last poll. */
  private stamp?: string;

  constructor(
    handlers: readonly ServedHandler[],
    private readonly staleAfter: number,
  ) {
    this.fixed = callOf(handlers);
    this.brief = { ...this.fixed, isBrief: true };
    this.byName = new Map(handlers.map((handler) => [handler.name, handler]));
  }

  /** Where the handlers of pages begin in a call, if there are any. */
  get pageFrom(): number | undefined {
    return this.pages.size > 0 ? this.fixed.handlers.length : undefined;
  }

  isPaged(name: string): boolean {
    return this.pageOf.has(name);
  }

  named(name: string): ServedHandler | undefined {
    return this.byName.get(name);
  }

  add(handler: ServedHandler, isJob: boolean): void {
    this.byName.set(handler.name, handler);
    this.respite.endBy(0);
    const isFixed =
      !isJob && this.fixed.handlers.filter(({ declared }) => declared).length < MOST_IN_EVERY_POLL;
    if (isFixed) return void (this.fixed = callOf([...this.fixed.handlers, handler]));
    const page = [...this.pages].find(({ handlers }) => handlers.size < PAGE_SIZE) ?? newPage();
    this.pages.add(page);
    this.pageOf.set(handler.name, page);
    page.handlers.add(handler);
    page.wakeAt = 0;
  }

  remove(name: string): void {
    const [handler, page] = [this.byName.get(name), this.pageOf.get(name)];
    if (!handler) return;
    this.byName.delete(name);
    this.pageOf.delete(name);
    const others = (all: readonly ServedHandler[]): ServedHandler[] =>
      all.filter((other) => other !== handler);
    if (!page) return void (this.fixed = callOf(others(this.fixed.handlers)));
    page.handlers.delete(handler);
    page.backlog = others(page.backlog);
    if (page.handlers.size === 0) this.pages.delete(page);
  }

  /** Something of this handler, or of any, may be due at that time. */
  expect(due: number, name?: string): void {
    if (name === undefined || this.named(name)?.declared) this.respite.endBy(due);
    for (const page of name === undefined ? this.pages : [this.pageOf.get(name)]) {
      if (page) page.wakeAt = Math.min(page.wakeAt, due);
    }
  }

  /** When those that the last poll left out are next worth one, their backlog aside. */
  wakeAt(now: number): number {
    let soonest = this.respite.wakeAt(now);
    for (const page of this.pages) soonest = Math.min(soonest, this.wakeAtOf(page, now));
    return soonest;
  }

  /** Whether a job that passes the test is known to have due entries. */
  hasBacklog(test: (handler: ServedHandler) => boolean = () => true): boolean {
    for (const { backlog } of this.pages) if (backlog.some(test)) return true;
    return false;
  }

  /**
   * The handlers for a poll.
   *
   * @param position How many unanswered polls come before it.
   * @param wanted Handlers to name whichever page they are on.
   * @param isBehind Whether more polls are sure to follow.
   */
  call(
    position: number,
    now: number,
    wanted: readonly ServedHandler[],
    canOffer: (handler: ServedHandler) => boolean,
    isBehind: boolean,
  ): readonly ServedHandler[] {
    return (this.unanswered[position] ??= this.choose(now, wanted, canOffer, isBehind)).handlers;
  }

  /** Takes the next poll's reply. Returns that poll's handlers, of which some may be gone by now. */
  follow(request: PollRequest, reply: PollReply): (name: string) => ServedHandler {
    const { named, page, isBrief } = this.unanswered.shift()!;
    this.stamp = reply.quietStamp;
    if (!isBrief) {
      const isOwed = reply.backlog.some((name) => named(name).declared);
      this.respite.follow(isOwed, reply.wakeAt);
    }
    if (page) {
      page.stamp = reply.quietStamp;
      page.wakeAt = Math.min(page.wakeAt, reply.pageWakeAt ?? reply.wakeAt);
      page.backlog = reply.backlog.map(named).filter((handler) => page.handlers.has(handler));
    }
    // A settlement files the next occurrence, and the message that tells of it may be lost.
    for (const { hold } of this.pages.size > 0 ? request.settlements : []) {
      if (this.pageOf.get(hold.handler) !== page) this.expect(0, hold.handler);
    }
    return named;
  }

  private choose(
    now: number,
    wanted: readonly ServedHandler[],
    canOffer: (handler: ServedHandler) => boolean,
    isBehind: boolean,
  ): Call {
    const isDue = (page: Page): boolean =>
      this.wakeAtOf(page, now) <= now || page.backlog.some(canOffer);
    const hasAny = this.byName.size > this.brief.handlers.length;
    const wantsBrief = isBehind && hasAny && wanted.length === 0 && ![...this.pages].some(isDue);
    if (this.respite.take(now, wantsBrief)) return this.brief;
    if (this.pages.size === 0) return this.fixed;
    const isWanted = (page: Page): boolean =>
      (this.pages.size === 1 && page.handlers.size <= MOST_IN_EVERY_POLL) || isDue(page);
    const page = [...this.pages].sort((a, b) => a.turn - b.turn).find(isWanted);
    if (page) {
      Object.assign(page, { wakeAt: Infinity, backlog: [], namedAt: now, turn: ++this.turn });
    }
    const served = wanted.filter(({ withdrawn }) => !withdrawn);
    const jobs = [...(page?.handlers ?? []), ...served.slice(0, PAGE_SIZE)];
    return callOf([...new Set([...this.fixed.handlers, ...jobs])], page);
  }

  /**
   * Staleness sets an alarm only for a page whose stamp is not the last one: a pulse would not notice
   * a wake-up that was lost between the two. The clock may have been set back.
   */
  private wakeAtOf({ wakeAt, namedAt, stamp }: Page, now: number): number {
    if (Math.abs(now - namedAt) >= this.staleAfter) return 0;
    return stamp === this.stamp ? wakeAt : Math.min(wakeAt, namedAt + this.staleAfter);
  }
}

function callOf(handlers: readonly ServedHandler[], page?: Page): Call {
  let byName: Map<string, ServedHandler> | undefined;
  const named = (name: string): ServedHandler =>
    (byName ??= new Map(handlers.map((handler) => [handler.name, handler]))).get(name)!;
  return { handlers, named, page };
}

function newPage(): Page {
  return { handlers: new Set(), wakeAt: 0, backlog: [], namedAt: 0, turn: 0 };
}
