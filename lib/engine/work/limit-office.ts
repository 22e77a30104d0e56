import type { Clock } from '../../source/clock.js';
import type { ScheduleSource } from '../../source/schedule.source.js';
import type { Capacity } from './capacity.js';
import { LimitPost } from './limit-post.js';
import { Limiter } from './limiter.js';
import type { ServedHandler } from './served-handler.js';
import type { ShardLoop } from './shard-loop.js';

/** Joins a replica's limited handlers to its shards: a limiter for each, and a post for each. */
export class LimitOffice {
  readonly posts: LimitPost[];
  readonly limiters = new Map<string, Limiter>();

  /** Gives each of the handlers its limiter. */
  constructor(
    source: ScheduleSource,
    private readonly handlers: readonly ServedHandler[],
    readonly clock: Clock,
    readonly nudge: () => void,
  ) {
    this.posts = source.shards.map((shard, index) => new LimitPost(shard, index, this));
    for (const handler of handlers) {
      const home = this.posts[source.shards.indexOf(source.shardOf(handler.name))];
      handler.limiter = new Limiter(handler.name, handler.limits!, home, clock);
      this.limiters.set(handler.name, handler.limiter);
    }
  }

  /** Call it before choosing which shards to poll. With one shard, no permit outlasts a reply. */
  review(capacity: Capacity, loops: readonly ShardLoop[]): void {
    for (const { post, failure } of loops) if (post) post.isCutOff = failure !== undefined;
    for (const handler of this.posts.length > 1 ? this.handlers : []) {
      const hasBacklog = loops.some(({ demand }) => demand.hasBacklogOf(handler));
      // Groups that are in line at the home must not take every slot from those that await a turn.
      const kept = hasBacklog ? Math.ceil(Math.min(handler.limit, capacity.limit) / 2) : 0;
      handler.limiter!.review(capacity.slotsFor(handler), kept, capacity.offeredTo(handler));
    }
  }
}
