import type { Limit, Limits } from '../../schedule/policy/limits.js';
import {
  FOR_EVER,
  type LimitReply,
  type LimitRequest,
  type Pause,
  type PauseResult,
  type PermitAsk,
  RECHECK_MS,
  recheckAfter,
} from '../limits.types.js';
import type { PollRequest } from '../poll.types.js';
import { MemoryPermits } from './memory-permits.js';
import type { MemoryStore } from './memory-store.js';
import { MemoryWaiters } from './memory-waiters.js';

/** A memory shard's pauses, and its part as the home of limits. */
export class MemoryLimits {
  readonly permits: MemoryPermits;
  /** For each handler, when its groups' pauses end. The empty name is for the whole handler. */
  readonly pauses = new Map<string, Map<string, number>>();
  pauseStamp?: number;
  /** Until when each handler's own limit is known to refuse. */
  readonly limited = new Map<string, number>();
  private readonly waiters = new Map<string, MemoryWaiters>();

  constructor(private readonly store: MemoryStore) {
    this.permits = new MemoryPermits(() => store.now());
  }

  pause({ handler, group = '', duration }: Pause): PauseResult {
    const { store } = this;
    const wasPaused = this.pausedUntil(handler, group) !== undefined;
    const pauses = this.pausesOf(handler);
    const endsAt = Math.min(FOR_EVER, store.now() + duration);
    if (duration === 0) pauses.delete(group);
    else pauses.set(group, Math.max(pauses.get(group) ?? 0, endsAt));
    if (pauses.size > 0) this.pauses.set(handler, pauses);
    if (duration > 0) this.pauseStamp = store.newToken();
    if (duration === 0 && wasPaused && group !== '') store.places.scheduleTurns(handler, group);
    store.wake(store.now(), handler);
    const isRunning = [...store.holds.values()].flat().some((hold) => hold.handler === handler);
    return { wasPaused, stamp: duration > 0 && isRunning ? this.pauseStamp : undefined };
  }

  pausedUntil(handler: string, group: string): number | undefined {
    const end = this.pauses.get(handler)?.get(group) ?? 0;
    return end > this.store.now() ? end : undefined;
  }

  /** Those that have not ended. */
  pausesOf(handler: string): Map<string, number> {
    const pauses = this.pauses.get(handler) ?? new Map<string, number>();
    for (const [group, end] of pauses) if (end <= this.store.now()) pauses.delete(group);
    if (pauses.size === 0) this.pauses.delete(handler);
    return pauses;
  }

  /** Takes all notes but the passes. `wakeAt` is when a limit that has refused may have room. */
  takeNotes(
    { replica, slots }: PollRequest,
    notes: LimitRequest,
  ): Pick<LimitReply, 'answers' | 'opened'> & { wakeAt: number; freed: Set<string> } {
    const { store, permits } = this;
    const { started = [], ended = [], unused = [], spare = [], asks = [], turns = [] } = notes;
    const limitsOf = (name: string): Limits =>
      slots.find(({ handler }) => handler === name)!.limits!;
    const freed = new Set(turns.map(({ handler }) => handler));
    for (const [name, ago] of started) permits.settleStart(name, store.now() - ago);
    for (const name of unused) permits.settleStart(name);
    for (const name of [...ended, ...unused]) {
      const { handler, group } = permits.giveBack(name) ?? {};
      if (handler === undefined) continue;
      if (group === undefined || notes.alone) freed.add(handler);
      if (group === undefined) continue;
      if (notes.alone) store.places.scheduleTurns(handler, group);
      else this.waitersOf(handler).stir(group);
    }
    const opened = spare.flatMap(({ handler, count }) => {
      // A pass would find no use, and leave its group's turn closed.
      const usable = this.pausedUntil(handler, '') ? 0 : count;
      return this.waitersOf(handler).serve(limitsOf(handler).group!, replica, usable);
    });
    let wakeAt = Infinity;
    const answers = asks.map((ask) => {
      const { all, group } = limitsOf(ask.handler);
      const answer = this.answer(ask, ask.group === undefined ? all! : group!, replica);
      if (ask.group === undefined && answer.permits.length < ask.count) {
        wakeAt = Math.min(wakeAt, this.refuse(ask.handler, all!));
      }
      return answer;
    });
    for (const { handler } of spare) wakeAt = Math.min(wakeAt, this.waitersOf(handler).nextAt);
    for (const { handler, group, after } of turns) {
      store.places.scheduleTurns(handler, group, after > 0 ? store.now() + after : undefined);
    }
    return { answers, opened, wakeAt, freed };
  }

  /** Notes that a handler's own limit is used up. Returns when to ask again. */
  refuse(handler: string, limit: Limit): number {
    const { at } = this.permits.room(handler, undefined, limit);
    this.limited.set(handler, at! + 1000);
    return at!;
  }

  isLimited(handler: string): boolean {
    return (this.limited.get(handler) ?? 0) > this.store.now();
  }

  private answer(ask: PermitAsk, limit: Limit, replica: string): LimitReply['answers'][number] {
    const { handler, group, count, shard } = ask;
    const { left, at, maySooner } = this.permits.room(handler, group, limit);
    const permits = Array.from({ length: Math.min(left, count) }, () =>
      this.permits.grant(handler, group, limit, replica),
    );
    if (group === undefined) return { permits };
    const now = this.store.now();
    if (at === undefined) this.waitersOf(handler).stir(group, shard);
    else this.waitersOf(handler).add(group, ask, at);
    const isLong = at !== undefined && at >= recheckAfter(now) && !maySooner;
    return isLong ? { permits, after: at - now + RECHECK_MS } : { permits };
  }

  private waitersOf(handler: string): MemoryWaiters {
    const waiters =
      this.waiters.get(handler) ?? new MemoryWaiters(handler, this.permits, () => this.store.now());
    this.waiters.set(handler, waiters);
    return waiters;
  }
}
