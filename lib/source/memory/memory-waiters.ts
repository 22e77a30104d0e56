import type { Limit } from '../../schedule/policy/limits.js';
import { MOST_OPENED, type Opening, type PermitAsk, recheckAfter } from '../limits.types.js';
import type { MemoryPermits } from './memory-permits.js';

interface Line {
  /** When the group may have room. */
  at: number;
  /** How many permits each shard waits for, in order. */
  readonly shards: Map<number, number>;
}

/** The shards that wait at a memory home for the permits of one handler's groups. */
export class MemoryWaiters {
  private readonly lines = new Map<string, Line>();

  constructor(
    private readonly handler: string,
    private readonly permits: MemoryPermits,
    private readonly now: () => number,
  ) {}

  /** When one of the groups may next have room. */
  get nextAt(): number {
    return [...this.lines.values()].reduce((first, { at }) => Math.min(first, at), Infinity);
  }

  /** A shard that is waiting already keeps its place. */
  add(group: string, { shard, waiting }: PermitAsk, at: number): void {
    const shards = this.lines.get(group)?.shards ?? new Map<number, number>();
    if (!shards.has(shard)) shards.set(shard, waiting);
    this.lines.set(group, { at, shards });
  }

  /** The group may have room now. `shard` has got its permits. */
  stir(group: string, shard = -1): void {
    const line = this.lines.get(group);
    if (!line) return;
    line.at = this.now();
    line.shards.delete(shard);
    if (line.shards.size === 0) this.lines.delete(group);
  }

  /** Gives what room the groups have to their first waiters: as `spare` permits, and then as turns. */
  serve(limit: Limit, replica: string, spare: number): Opening[] {
    const { handler, permits } = this;
    const recheck = recheckAfter(this.now());
    const opened: Opening[] = [];
    const ripe = [...this.lines].filter(([, { at }]) => at <= this.now());
    for (const [group, line] of ripe.slice(0, MOST_OPENED)) {
      let { left } = permits.room(handler, group, limit);
      for (const [shard, wanted] of line.shards) {
        const count = Math.min(left, wanted);
        if (count === 0) break;
        if (spare === 0) opened.push({ handler, group, shard });
        for (let given = 0; given < count && spare > 0; given++, spare--) {
          const permit = permits.grant(handler, group, limit, replica);
          opened.push({ handler, group, shard, permit });
        }
        left -= count;
        line.shards.delete(shard);
      }
      line.at = permits.room(handler, group, limit).at ?? recheck;
      if (line.shards.size === 0) this.lines.delete(group);
    }
    return opened;
  }
}
