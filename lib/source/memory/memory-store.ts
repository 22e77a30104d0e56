import { hasBegun, isPending } from '../../schedule/entry/entry.js';
import type { Definition, Entry, PendingEntry } from '../../schedule/entry/entry.types.js';
import type { Clock } from '../clock.js';
import { BACKFILL_OFFSET } from '../gates.js';
import type { Hold, ShardListener } from '../poll.types.js';
import type { HandlerTally, StoredRun, StoredSchedule, TallyCount } from '../store.types.js';
import { MemoryDeadLetters } from './memory-dead-letters.js';
import { MemoryLog } from './memory-log.js';
import { compareScored, Queue, type Scored } from './memory-order.js';
import { type Filed, MemoryPlaces, type Place } from './memory-places.js';

export const MAIN = '';
/** A read gives no more, as in Redis. */
const SIDES_SHOWN = 128;

export interface Slot {
  readonly entry: Entry;
  filed?: Filed;
}

export interface MemoryRecord {
  definition: Definition;
  readonly incarnation: string;
  edition: string;
  paused: boolean;
  /** The main entry, and side entries under keys of their own. */
  readonly slots: Map<string, Slot>;
  /** The keys of the entries that have begun. */
  readonly begun: Set<string>;
  /** The keys of the entries whose turn it is in a backfill. */
  turns?: Set<string>;
  history: StoredRun[];
  /** Present while `keepFinished` keeps it. The score is when it goes. */
  kept?: Scored;
}

export interface MemoryHold extends Hold {
  readonly replica: string;
  /** The entry that is held, or why it no longer exists. */
  key: string | { readonly detached: 'replaced' | 'deleted' | 'cancelled' };
}

/** A memory shard's state, and the moves that keep its parts in step. */
export class MemoryStore {
  readonly holds = new Map<string, MemoryHold[]>();
  readonly places = new MemoryPlaces();
  readonly deadLetters = new MemoryDeadLetters();
  readonly log = new MemoryLog();
  readonly counts = new Map<string, HandlerTally>();
  readonly listeners = new Map<string, ShardListener>();
  revision = 1;
  /** The latest time at which anything was filed. */
  latest = 0;
  private readonly stored = new Map<string, MemoryRecord>();
  private readonly finished = new Queue<Scored>();
  private lastToken = 0;

  constructor(private readonly clock: Clock) {}

  /** Without the finished schedules whose time is up. */
  get records(): Map<string, MemoryRecord> {
    while ((this.finished.first?.score ?? Infinity) <= this.now()) {
      this.drop(this.stored.get(this.finished.first!.member)!, 'deleted');
    }
    return this.stored;
  }

  now(): number {
    return Math.floor(this.clock.now());
  }

  newToken(): number {
    return (this.lastToken = Math.max(this.lastToken + 1, this.now() * 1000));
  }

  raiseRevision(): void {
    this.revision++;
    this.wake(0);
  }

  wake(due: number, handler?: string): void {
    for (const listener of this.listeners.values()) listener(due, handler);
  }

  count(name: TallyCount, handler: string, change: number): void {
    if (change === 0) return;
    const tally = this.counts.get(handler) ?? {};
    tally[name] = (tally[name] ?? 0) + change;
    this.counts.set(handler, tally);
  }

  holdsOf(id: string): MemoryHold[] {
    return this.holds.get(id) ?? [];
  }

  holdOn(id: string, key: string): MemoryHold | undefined {
    return this.holdsOf(id).find((hold) => hold.key === key);
  }

  release(hold: MemoryHold): void {
    const others = this.holdsOf(hold.id).filter((other) => other !== hold);
    if (others.length > 0) this.holds.set(hold.id, others);
    else this.holds.delete(hold.id);
  }

  entryOf(record: MemoryRecord, key: string): Entry {
    return record.slots.get(key)!.entry;
  }

  /** Sets an entry, and files it in its lane unless it is held, paused or has ended. */
  place(record: MemoryRecord, key: string, entry = this.entryOf(record, key)): void {
    const { id, handler, policy } = record.definition;
    this.unfile(record.slots.get(key));
    record.slots.set(key, { entry });
    if (hasBegun(entry)) record.begun.add(key);
    else record.begun.delete(key);
    this.latest = Math.max(this.latest, this.now());
    if (!isPending(entry) || this.holdOn(id, key) || (key === MAIN && record.paused)) return;
    if (this.file(record, key, { handler, priority: policy.priority }, entry.due)) {
      this.wake(entry.due, handler);
    }
  }

  /** Moves a pending entry to a gate. One that has begun goes first there. */
  park(record: MemoryRecord, key: string, gate: Place): boolean {
    const entry = this.entryOf(record, key) as PendingEntry;
    this.unfile(record.slots.get(key));
    const planned = entry.at + (entry.cause.kind === 'backfill' ? BACKFILL_OFFSET : 0);
    return this.file(record, key, gate, hasBegun(entry) ? -Infinity : planned);
  }

  /** Moves a due entry from its lane to its group's queue. */
  queueInGroup(record: MemoryRecord, key: string): void {
    const { handler, group = '', policy } = record.definition;
    const place = { kind: 'group', handler, subject: group, priority: policy.priority } as const;
    this.unfile(record.slots.get(key));
    this.file(record, key, place, this.entryOf(record, key).due!);
  }

  unfile(slot: Slot | undefined): void {
    if (!slot?.filed) return;
    this.places.remove(slot.filed);
    slot.filed = undefined;
  }

  /** A hold on the main entry may be given, which then holds the new side entry. */
  addSide(record: MemoryRecord, entry: Entry, hold?: MemoryHold): string {
    const key = `${this.newToken()}`;
    if (hold) hold.key = key;
    this.place(record, key, entry);
    return key;
  }

  removeEntry(record: MemoryRecord, key: string): void {
    this.unfile(record.slots.get(key));
    record.slots.delete(key);
    record.turns?.delete(key);
    record.begun.delete(key);
  }

  drop(record: MemoryRecord, detached: 'replaced' | 'deleted'): void {
    for (const slot of record.slots.values()) this.unfile(slot);
    for (const hold of this.holdsOf(record.definition.id)) {
      if (typeof hold.key === 'string') hold.key = { detached };
    }
    this.unkeep(record);
    this.stored.delete(record.definition.id);
  }

  unkeep(record: MemoryRecord): void {
    if (record.kept) this.finished.remove(record.kept);
    record.kept = undefined;
  }

  /** Call it after any change to the entries: an added schedule goes with the last of them. */
  review(record: MemoryRecord): void {
    const { id, declared } = record.definition;
    const main = this.entryOf(record, MAIN);
    if (isPending(main) || record.slots.size > 1 || declared) return this.unkeep(record);
    if (!main.keep) return this.drop(record, 'deleted');
    if (!record.kept)
      this.finished.add((record.kept = { member: id, score: this.now() + main.keep }));
  }

  versionOf(record: MemoryRecord): string {
    const isHeld = this.holdOn(record.definition.id, MAIN) !== undefined;
    return JSON.stringify([record.edition, this.entryOf(record, MAIN), record.paused, isHeld]);
  }

  read(id: string): StoredSchedule | undefined {
    const record = this.records.get(id);
    if (!record) return undefined;
    const sides: PendingEntry[] = [];
    for (const [key, { entry, filed }] of record.slots) {
      if (key !== MAIN && filed && sides.push(entry as PendingEntry) === SIDES_SHOWN) break;
    }
    return {
      definition: record.definition,
      incarnation: record.incarnation,
      edition: record.edition,
      version: this.versionOf(record),
      paused: record.paused,
      entry: this.entryOf(record, MAIN),
      held: this.holdOn(id, MAIN) !== undefined,
      running: this.holdsOf(id).some(({ key }) => typeof key === 'string'),
      sides,
    };
  }

  /** Every entry that is filed, the soonest first. */
  byDueTime(): Filed[] {
    const byDue = (filed: Filed): Filed => ({ ...filed, score: filed.due });
    return this.places.all().map(byDue).sort(compareScored);
  }

  private file(record: MemoryRecord, key: string, place: Place, score: number): boolean {
    const { id } = record.definition;
    const slot = record.slots.get(key)!;
    const member = key === MAIN ? id : `${id}\x1f${key}`;
    return this.places.add((slot.filed = { id, key, due: slot.entry.due!, place, score, member }));
  }
}
