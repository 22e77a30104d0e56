import type { Clock } from '../../source/clock.js';
import type {
  GroupCount,
  LimitNotes,
  LimitReply,
  LimitRequest,
  Permit,
  PermitAsk,
} from '../../source/limits.types.js';
import type { Shard } from '../../source/schedule.source.js';
import type { Offer } from './capacity.js';
import type { Limiter } from './limiter.js';

/** Of each kind, which keeps a poll's script short. */
const MOST_NOTES = 250;

type OnAnswer = (answer: LimitReply['answers'][number]) => void;

/** What one poll carries. */
interface Letter {
  readonly request: LimitRequest;
  readonly onAnswers: readonly OnAnswer[];
  readonly passes: readonly Permit[];
}

/** What the posts of one replica share. */
interface Office {
  /** By the number of their shard. */
  readonly posts: readonly LimitPost[];
  readonly limiters: ReadonlyMap<string, Limiter>;
  readonly clock: Clock;
  readonly nudge: () => void;
}

/** Carries the notes of limited handlers to one shard with its polls, and hands out the replies. */
export class LimitPost {
  /** The permits that this shard has given, and that have not been sent back. */
  readonly out = new Set<string>();
  /** Its shard's polls are failing. */
  isCutOff = false;
  private readonly starts: { name: string; at: number }[] = [];
  private readonly ended: string[] = [];
  private readonly unused: string[] = [];
  private readonly asks: { ask: PermitAsk; onAnswer: OnAnswer }[] = [];
  private readonly turns: LimitNotes['turns'] = [];
  /** A poll that is sent again carries the same. */
  private readonly unanswered: Letter[] = [];

  constructor(
    readonly shard: Shard,
    readonly index: number,
    private readonly office: Office,
  ) {}

  get alone(): boolean {
    return this.office.posts.length === 1;
  }

  get hasMail(): boolean {
    const lists = [this.starts, this.ended, this.unused, this.asks, this.turns];
    return lists.some(({ length }) => length > 0) || this.own().some((each) => each.wantsToAsk);
  }

  /** Those that get their permits apart from their claims, which with one shard none does. */
  get limiters(): Limiter[] {
    return this.alone ? [] : [...this.office.limiters.values()];
  }

  handlersWithPasses(): string[] {
    return this.limiters.filter((each) => each.passesFor(this) > 0).map(({ handler }) => handler);
  }

  /** `at` is on the monotonic clock. */
  started({ name }: Permit, at: number): void {
    this.starts.push({ name, at });
    this.office.nudge();
  }

  giveBack({ name }: Permit, wasUsed: boolean): void {
    this.out.delete(name);
    (wasUsed ? this.ended : this.unused).push(name);
    this.office.nudge();
  }

  ask(ask: PermitAsk, onAnswer: OnAnswer, goesFirst = false): void {
    this.asks[goesFirst ? 'unshift' : 'push']({ ask, onAnswer });
    this.office.nudge();
  }

  turn(handler: string, group: string, after: number): void {
    this.turns.push({ handler, group, after });
  }

  /** @param position How many unanswered polls come before this one. */
  depart(position: number, offer: Offer): LimitRequest {
    return (this.unanswered[position] ??= this.write(offer)).request;
  }

  /** Takes the next poll's reply. Call `endReply` once its claims have been accepted. */
  follow({ permits, answers, wants, opened }: LimitReply): void {
    const { limiters, posts } = this.office;
    const { onAnswers, passes } = this.unanswered.shift()!;
    for (const { name } of permits) this.out.add(name);
    for (const permit of [...permits, ...passes]) {
      const limiter = limiters.get(permit.handler)!;
      if (limiter.home.out.has(permit.name)) limiter.receive([permit]);
    }
    answers.forEach((answer, index) => {
      for (const { name } of answer.permits) this.out.add(name);
      onAnswers[index](answer);
    });
    for (const want of wants) limiters.get(want.handler)!.want(this, want);
    for (const { handler, group, shard, permit } of opened) {
      if (permit) {
        this.out.add(permit.name);
        limiters.get(handler)!.addPasses(posts[shard], [permit]);
      } else {
        posts[shard].turn(handler, group, 0);
      }
    }
  }

  endReply(): void {
    for (const limiter of this.office.limiters.values()) limiter.endReply();
  }

  /** The shard has evicted this replica, and taken its permits back. */
  forget(): void {
    this.out.clear();
    for (const limiter of this.own()) limiter.forget();
  }

  private own(): Limiter[] {
    return this.limiters.filter(({ home }) => home === this);
  }

  private write({ handlers, slots, limit }: Offer): Letter {
    const now = this.office.clock.monotonic();
    for (const limiter of this.own()) limiter.ask();
    const passes: Permit[] = [];
    const counts: GroupCount[] = [];
    for (const [position, { limiter }] of this.alone ? [] : handlers.entries()) {
      const count = Math.min(slots[position].free, limit - passes.length);
      const taken = limiter?.takePasses(this, count) ?? [];
      passes.push(...taken);
      counts.push(...countByGroup(taken));
    }
    const asks = this.asks.splice(0, MOST_NOTES);
    const starts = this.starts.splice(0, MOST_NOTES);
    const request = {
      alone: this.alone,
      started: starts.map(({ name, at }) => [name, Math.max(0, Math.floor(now - at))] as const),
      // A permit does not go back before its start is known.
      ended: this.starts.length > 0 ? [] : this.ended.splice(0, MOST_NOTES),
      unused: this.unused.splice(0, MOST_NOTES),
      spare: this.own()
        .filter(({ limits }) => limits.group)
        .map(({ handler, idleSlots }) => ({ handler, count: idleSlots })),
      asks: asks.map(({ ask }) => ask),
      turns: this.turns.splice(0, MOST_NOTES),
      passes: counts,
    };
    return { request, onAnswers: asks.map(({ onAnswer }) => onAnswer), passes };
  }
}

/** For permits of one handler. */
function countByGroup(permits: readonly Permit[]): GroupCount[] {
  const counts = new Map<string, GroupCount>();
  for (const { handler, group = '' } of permits) {
    counts.set(group, { handler, group, count: (counts.get(group)?.count ?? 0) + 1 });
  }
  return [...counts.values()];
}
