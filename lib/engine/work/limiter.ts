import type { Limits } from '../../schedule/policy/limits.js';
import type { Clock } from '../../source/clock.js';
import type { LimitReply, Permit, Want } from '../../source/limits.types.js';
import type { LimitPost } from './limit-post.js';

/** A permit that finds no use for this long goes back, since another replica may have one for it. */
const PATIENCE_MS = 1000;
/** Middleware and the event loop come between a start and its handler's first call. */
const LONGEST_MARGIN_MS = 10;
/** A dozen shards then have a turn in little more than a second. */
const TURN_MS = 100;
/** Keeps the home's script short. */
const MOST_ASKED = 250;

interface Pass {
  readonly permit: Permit;
  readonly since: number;
}

/** This replica's permits for one limited handler, as `limits.types.ts` describes them. */
export class Limiter {
  /** The handler's own permits that no run has yet. */
  private spare: Permit[] = [];
  private spareSince = 0;
  /** How many more of those it could use. */
  private missing = 0;
  private state: 'idle' | 'asking' | 'refused' = 'idle';
  /** Groups' permits: for the claims of the reply at hand, for a shard's next poll, and asked for. */
  private readonly atHand = new Map<string, Permit[]>();
  private readonly passes = new Map<LimitPost, Pass[]>();
  private wanted = 0;
  /** For how many passes it has slots to spare. */
  idleSlots = 0;

  constructor(
    readonly handler: string,
    readonly limits: Limits,
    readonly home: LimitPost,
    private readonly clock: Clock,
  ) {}

  /** The most that polls may claim, whatever slots are free. */
  get cap(): number {
    return this.limits.all && !this.home.alone ? this.spare.length : Infinity;
  }

  /** Slots that are kept for groups that have had their turn. */
  get promised(): number {
    let count = this.wanted;
    for (const { length } of this.passes.values()) count += length;
    return count;
  }

  get wantsToAsk(): boolean {
    return this.missing > 0 && this.state === 'idle';
  }

  /** It has a permit for due work, or expects one. */
  get expectsToClaim(): boolean {
    return this.spare.length > 0 || (this.missing > 0 && this.state !== 'refused');
  }

  /**
   * How many of the handler's slots make one shard's turn. A turn of groups takes several polls, so
   * it has all. Scarce permits make it smaller, so that every shard soon has one.
   */
  turnOf(slots: number): number {
    const { all, group } = this.home.alone ? ({} as Limits) : this.limits;
    const { concurrency = Infinity, max = Infinity, window = TURN_MS } = all ?? {};
    return Math.min(group ? slots : slots / 2, concurrency / 2, (max * TURN_MS) / window);
  }

  passesFor(post: LimitPost): number {
    return this.passes.get(post)?.length ?? 0;
  }

  /**
   * With several shards: gives back what is not needed.
   *
   * @param slots How many more runs this replica could have.
   * @param kept How many of them are for the shards that have a backlog. 0 if none has.
   * @param offered How many permits polls under way may use.
   */
  review(slots: number, kept: number, offered: number): void {
    const oldest = this.clock.monotonic() - PATIENCE_MS;
    for (const passes of this.passes.values()) {
      const count = passes.findLastIndex(({ since }) => since < oldest) + 1;
      this.giveBack(passes.splice(0, count).map(({ permit }) => permit));
    }
    const idle = this.state === 'refused' ? 0 : slots - kept - this.promised;
    this.idleSlots = Math.max(0, Math.min(idle, MOST_ASKED));
    if (!this.limits.all) return;
    const need = Math.min(slots, kept > 0 ? Infinity : this.promised);
    this.giveBack(this.spare.splice(Math.max(this.spareSince < oldest ? 0 : need, offered)));
    this.missing = need - this.spare.length;
  }

  /** Every poll of the home asks for what is missing. After a refusal, the home says when to poll. */
  ask(): void {
    if (this.state === 'asking') return;
    const count = Math.min(this.missing, MOST_ASKED);
    this.state = count > 0 ? 'asking' : 'idle';
    if (count <= 0) return;
    const ask = { handler: this.handler, group: undefined, count, waiting: 0, shard: 0 };
    this.home.ask(ask, ({ permits }) => {
      this.state = permits.length < count ? 'refused' : 'idle';
      this.receive(permits);
    });
  }

  /** Asks the home for a group that has its turn on a shard. */
  want(post: LimitPost, { handler, group, count, waiting }: Want): void {
    this.wanted += count;
    this.home.ask({ handler, group, count, waiting, shard: post.index }, ({ permits, after }) => {
      this.wanted -= count;
      this.addPasses(post, permits);
      if (after !== undefined) post.turn(handler, group, after);
    });
  }

  addPasses(post: LimitPost, permits: readonly Permit[]): void {
    const since = this.clock.monotonic();
    const passes = this.passes.get(post) ?? [];
    for (const permit of permits) passes.push({ permit, since });
    this.passes.set(post, passes);
  }

  /** For a claim that came without its group's permit, as one from a siding does. Its turn came first. */
  acquire(post: LimitPost, group: string, then: (answer: LimitReply['answers'][0]) => void): void {
    const ask = { handler: this.handler, group, count: 1, waiting: 1, shard: post.index };
    this.home.ask(ask, then, true);
  }

  takePasses(post: LimitPost, count: number): Permit[] {
    return (this.passes.get(post)?.splice(0, count) ?? []).map(({ permit }) => permit);
  }

  /** The permits of groups are for the reply at hand. */
  receive(permits: readonly Permit[]): void {
    for (const permit of permits) {
      const { group } = permit;
      if (group === undefined) {
        if (this.spare.push(permit) === 1) this.spareSince = this.clock.monotonic();
      } else if (!this.atHand.get(group)?.push(permit)) {
        this.atHand.set(group, [permit]);
      }
    }
  }

  /** The permits for a claim. Without the handler's own it cannot start; its group's may be lacking. */
  take(group = ''): Permit[] | undefined {
    const own = this.limits.all ? this.spare.pop() : undefined;
    if (this.limits.all && !own) return undefined;
    if (own) this.spareSince = this.clock.monotonic();
    const ofGroup = this.atHand.get(group)?.pop();
    return own ? (ofGroup ? [own, ofGroup] : [own]) : ofGroup ? [ofGroup] : [];
  }

  isComplete(permits: readonly Permit[]): boolean {
    return !this.limits.group || permits.at(-1)?.group !== undefined;
  }

  /** The claims of the reply at hand have taken theirs. */
  endReply(): void {
    for (const permits of this.atHand.values()) if (permits.length > 0) this.giveBack(permits);
    this.atHand.clear();
    if (this.home.alone) this.giveBack(this.spare.splice(0));
  }

  /** Call it once the handler has been called. `at` is from before that, on the monotonic clock. */
  noteStart(permits: readonly Permit[], at: number): void {
    const since = this.clock.monotonic() - at;
    for (const permit of permits) {
      const { window } = permit.group === undefined ? this.limits.all! : this.limits.group!;
      if (!window) continue;
      // The time since may have passed before the handler's first line, or be the handler's own work.
      const margin = Math.min(window / 100, LONGEST_MARGIN_MS) + Math.min(since, window / 20);
      this.home.started(permit, at + margin);
    }
  }

  giveBack(permits: readonly Permit[], wereUsed = false): void {
    for (const permit of permits) this.home.giveBack(permit, wereUsed);
  }

  /** The home has evicted this replica, so what it has in hand is void. */
  forget(): void {
    this.spare = [];
    this.passes.clear();
  }
}
