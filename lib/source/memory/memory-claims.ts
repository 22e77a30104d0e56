import type { PendingEntry } from '../../schedule/entry/entry.types.js';
import { type Permit, recheckAfter, type Want } from '../limits.types.js';
import type { Claim, HandlerSlots, PollRequest } from '../poll.types.js';
import type { MemoryGates } from './memory-gates.js';
import type { MemoryLimits } from './memory-limits.js';
import type { Filed } from './memory-places.js';
import { MAIN, type MemoryStore } from './memory-store.js';
import type { MemoryTurns } from './memory-turns.js';

type Slots = { -readonly [Field in keyof HandlerSlots]: HandlerSlots[Field] };

/** The first entry of a lane or a siding, or the groups of a lane. */
type Head = { readonly slots: Slots; readonly priority: number; readonly time: number } & (
  { readonly filed: Filed } | { readonly turns: MemoryTurns }
);

/** One poll's claims. */
export class MemoryClaims {
  readonly claims: Claim[] = [];
  readonly permits: Permit[] = [];
  readonly wants: Want[] = [];
  /** Handlers with due entries that a free slot could take. */
  readonly backlog: string[] = [];
  wakeAt = Infinity;
  private readonly now: number;
  private readonly passes: Record<string, number>;
  private limit: number;

  constructor(
    private readonly store: MemoryStore,
    private readonly gates: MemoryGates,
    private readonly limits: MemoryLimits,
    private readonly request: PollRequest,
  ) {
    this.now = store.now();
    this.passes = { ...request.passes };
    this.limit = request.limit;
  }

  /** Claims one by one: by priority, then for the handler with the fewest runs, then by time. */
  make(): this {
    const allSlots = this.request.slots.flatMap((slots): Slots[] => {
      const pausedUntil = this.limits.pausedUntil(slots.handler, '');
      this.wakeAt = Math.min(this.wakeAt, pausedUntil ?? Infinity);
      return pausedUntil ? [] : [{ ...slots }];
    });
    for (const slots of allSlots) this.usePasses(slots);
    while (this.limit > 0) {
      const heads = allSlots
        .filter((slots) => slots.free > 0 && !this.isClosed(slots))
        .flatMap((slots) => this.headsOf(slots))
        .filter((head) => head.time <= this.now && this.hasPass(head));
      if (heads.length === 0) break;
      const head = heads.reduce((best, other) => (lead(other, best) > 0 ? other : best));
      if ('filed' in head) this.claim(head.filed, head.slots);
      else this.serve(head.turns, head.slots);
    }
    for (const slots of allSlots) this.lookAhead(slots);
    return this;
  }

  /** With one shard, whether the handler's own limit is used up. */
  isClosed({ handler, limits }: HandlerSlots): boolean {
    if (!limits?.all || !this.request.limits?.alone) return false;
    return this.limits.permits.room(handler, undefined, limits.all).left === 0;
  }

  /** First sorts a fair handler's due entries into their groups' queues. */
  private headsOf(slots: Slots): Head[] {
    const { store } = this;
    const { handler } = slots;
    const isFair = slots.limits?.fair || this.limits.pausesOf(handler).size > 0;
    const isDue = ({ place, due }: Filed): boolean => !place.kind && due <= this.now;
    for (let filed; isFair && (filed = store.places.heads(handler).find(isDue));) {
      store.queueInGroup(store.records.get(filed.id)!, filed.key);
    }
    const heads = store.places.heads(handler).map((filed): Head => {
      const { kind, priority = slots.priority } = filed.place;
      return { slots, filed, priority, time: kind ? Number.MIN_SAFE_INTEGER : filed.due };
    });
    for (const turns of store.places.turnsOf(handler)) {
      heads.push({ slots, turns, priority: turns.priority ?? slots.priority, time: turns.head });
    }
    return heads;
  }

  private hasPass(head: Head): boolean {
    const siding = 'filed' in head ? head.filed.place.subject : undefined;
    return siding === undefined || this.passes[siding] > 0;
  }

  private serve(turns: MemoryTurns, slots: Slots): void {
    const { handler } = slots;
    const limit = slots.limits?.group;
    const group = turns.next(this.now)!;
    const pausedUntil = group === '' ? undefined : this.limits.pausedUntil(handler, group);
    if (pausedUntil) return turns.set(group, pausedUntil);
    const place = { kind: 'group', handler, subject: group, priority: turns.priority } as const;
    if (limit && !this.request.limits!.alone) {
      const share = Math.max(1, Math.floor(Math.min(slots.free, this.limit) / turns.size));
      const { concurrency = Infinity, max = Infinity } = limit;
      const waiting = Math.min(concurrency, max, this.store.places.sizeOf(place));
      const count = Math.min(share, waiting);
      this.wants.push({ handler, group, count, waiting });
      slots.free -= count;
      this.limit -= count;
      return turns.set(group, recheckAfter(this.now));
    }
    const { at } = limit ? this.limits.permits.room(handler, group, limit) : {};
    turns.set(group, at);
    if (at !== undefined || !this.claim(this.store.places.first(place)!, slots) || !limit) return;
    this.permits.push(this.limits.permits.grant(handler, group, limit, this.request.replica));
  }

  private usePasses(slots: Slots): void {
    for (const { handler, group, count } of this.request.limits?.passes ?? []) {
      if (handler !== slots.handler) continue;
      if (group !== '' && this.limits.pausedUntil(handler, group)) continue;
      const lanes = this.headsOf(slots).flatMap((head) => ('turns' in head ? [head] : []));
      let left = count;
      for (const { turns } of lanes.sort((a, b) => b.priority - a.priority)) {
        const place = { kind: 'group', handler, subject: group, priority: turns.priority } as const;
        for (; left > 0 && turns.has(group); left--) {
          turns.set(group);
          this.claim(this.store.places.first(place)!, slots);
        }
      }
    }
  }

  /** Returns whether its gates were open. */
  private claim({ id, key, place }: Filed, slots: Slots): boolean {
    const { store, gates, request } = this;
    const record = store.records.get(id)!;
    const siding = place.kind === 'group' ? undefined : place.subject;
    const { group } = record.definition;
    if (siding !== undefined && group && this.limits.pausedUntil(slots.handler, group)) {
      store.queueInGroup(record, key);
      return false;
    }
    // A clock that was set back can put a queued entry ahead again.
    if (place.kind === 'group' && store.entryOf(record, key).due! > this.now) {
      store.place(record, key);
      return false;
    }
    const admitted = gates.tryAll(record, key, slots, siding);
    if (admitted) {
      const { handler, limits } = slots;
      const hold = { id, token: store.newToken(), handler };
      store.unfile(record.slots.get(key));
      store.holds.set(id, [...store.holdsOf(id), { ...hold, replica: request.replica, key }]);
      this.claims.push({
        ...hold,
        definition: record.definition,
        incarnation: record.incarnation,
        payloadRef: undefined,
        entry: store.entryOf(record, key) as PendingEntry,
        side: key !== MAIN,
        busy: admitted.busy,
      });
      slots.free--;
      slots.running++;
      this.limit--;
      if (siding !== undefined) this.passes[siding]--;
      if (limits?.all && request.limits?.alone) {
        this.permits.push(
          this.limits.permits.grant(handler, undefined, limits.all, request.replica),
        );
      }
    }
    gates.check(id);
    return admitted !== undefined;
  }

  private lookAhead(slots: Slots): void {
    const heads = this.headsOf(slots);
    const isSiding = (head: Head): boolean =>
      'filed' in head && head.filed.place.kind !== undefined;
    const due = heads.filter(({ time }) => time <= this.now);
    for (const { time } of heads) if (time > this.now) this.wakeAt = Math.min(this.wakeAt, time);
    if (due.length > 0 && this.isClosed(slots)) {
      this.wakeAt = Math.min(this.wakeAt, this.limits.refuse(slots.handler, slots.limits!.all!));
    } else if (!due.every(isSiding)) {
      this.backlog.push(slots.handler);
    }
  }
}

function lead(a: Head, b: Head): number {
  return a.priority - b.priority || b.slots.running - a.slots.running || b.time - a.time;
}
