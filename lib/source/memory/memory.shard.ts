import { ScheduleError } from '../../schedule/schedule.error.js';
import type { ScheduleState } from '../../schedule/schedule.types.js';
import type { Clock } from '../clock.js';
import type { Pause, PauseResult } from '../limits.types.js';
import type {
  Eviction,
  EvictionResult,
  PollReply,
  PollRequest,
  Roster,
  ShardListener,
} from '../poll.types.js';
import { rosterOf } from '../roster.js';
import { matches, matchesId } from '../scan-filter.js';
import { FORMAT_VERSION, type Shard } from '../schedule.source.js';
import type {
  Amendment,
  Cancellation,
  CancelResult,
  FoundLetters,
  HandlerTally,
  LetterFilter,
  LogBatch,
  LogPart,
  Put,
  Removal,
  ScanFilter,
  StoredDeadLetter,
  StoredHold,
  StoredRun,
  StoredSchedule,
  WriteResult,
} from '../store.types.js';
import { MemoryGates } from './memory-gates.js';
import { MemoryLimits } from './memory-limits.js';
import { MemoryPolls } from './memory-polls.js';
import { MAIN, type MemoryRecord, MemoryStore } from './memory-store.js';
import { tallyHandlers } from './memory-tally.js';
import { MemoryWrites } from './memory-writes.js';

export function noLuaInMemory(): ScheduleError {
  return new ScheduleError(
    'INVALID_SCRIPT',
    'Scheduled Lua scripts need Redis, and this application keeps its schedules in memory.',
  );
}

/** The shard contract in memory, where nothing is lost, damaged, stored apart or in need of repair. */
export class MemoryShard implements Shard {
  readonly format = FORMAT_VERSION;
  readonly hearsAnnouncements = false;
  readonly store: MemoryStore;
  private readonly writes: MemoryWrites;
  private readonly limits: MemoryLimits;
  private readonly polls: MemoryPolls;
  private savedLedger?: string;

  constructor(clock: Clock) {
    this.store = new MemoryStore(clock);
    const gates = new MemoryGates(this.store);
    this.writes = new MemoryWrites(this.store, gates);
    this.limits = new MemoryLimits(this.store);
    this.polls = new MemoryPolls(this.store, gates, this.limits);
  }

  now(): number {
    return this.store.now();
  }

  onDataLost(): void {}

  async put(puts: readonly Put[]): Promise<WriteResult[]> {
    const now = this.now();
    return puts.map((put) => this.writes.put(put, now));
  }

  async remove(removals: readonly Removal[]): Promise<WriteResult[]> {
    return removals.map((removal) => ({ now: this.now(), status: this.writes.remove(removal) }));
  }

  async amend(amendment: Amendment): Promise<WriteResult> {
    const now = this.now();
    const status = this.writes.amend(amendment, now);
    return { now, status, stored: this.store.read(amendment.id) };
  }

  async removeGroup(group: string): Promise<{ removed: number; more: boolean }> {
    const ids = this.matching({ group });
    for (const id of ids) this.writes.remove({ id });
    return { removed: ids.length, more: false };
  }

  async cancel(cancellation: Cancellation): Promise<CancelResult> {
    return this.writes.cancel(cancellation);
  }

  async pause(pause: Pause): Promise<PauseResult> {
    return this.limits.pause(pause);
  }

  async appendLog(batch: LogBatch, size: number): Promise<void> {
    this.store.log.size ??= size;
    this.store.log.append(batch);
  }

  async readLog(before: number | 'oldest' | undefined, count: number): Promise<LogPart> {
    return this.store.log.read(before, count);
  }

  async countSkips(handler: string, count: number): Promise<void> {
    this.store.count('skipped', handler, count);
  }

  async importDeadLetter(letter: StoredDeadLetter, marker: string): Promise<boolean> {
    if (this.writes.markers.has(marker)) return false;
    this.writes.markers.add(marker);
    this.store.deadLetters.add(letter);
    return true;
  }

  async removeDeadLetter(id: string): Promise<boolean> {
    return this.store.deadLetters.remove(id);
  }

  /** They go with the process. */
  async expireMarkers(): Promise<void> {}

  async saveLedger(ledger: string, revision: number): Promise<boolean> {
    if (revision !== this.store.revision) return false;
    this.savedLedger = ledger;
    this.store.raiseRevision();
    return true;
  }

  async upgrade(): Promise<boolean> {
    return true;
  }

  async read(ids: readonly string[]): Promise<(StoredSchedule | null)[]> {
    return ids.map((id) => this.store.read(id) ?? null);
  }

  async scan(
    filter: ScanFilter,
    cursor: string,
    count: number,
  ): Promise<{ ids: string[]; cursor: string | null }> {
    const rest = this.matching(filter).filter((id) => id > cursor);
    const ids = rest.sort().slice(0, count);
    return { ids, cursor: rest.length > count ? ids[count - 1] : null };
  }

  async soonest(limit: number): Promise<string[]> {
    const ids = new Set(this.store.byDueTime().map(({ id }) => id));
    return [...new Set([...[...ids].slice(0, limit), ...this.store.holds.keys()])];
  }

  async holds(ids: readonly string[]): Promise<StoredHold[][]> {
    return ids.map((id) =>
      this.store.holdsOf(id).map(({ token, replica }) => ({ token, replica })),
    );
  }

  async history(id: string): Promise<StoredRun[]> {
    return this.store.records.get(id)?.history ?? [];
  }

  async deadLetterIds(limit: number, before?: string): Promise<string[]> {
    return this.store.deadLetters.find({}, limit, before).heads.map(({ id }) => id);
  }

  async findDeadLetters(
    filter: LetterFilter,
    count: number,
    before?: string,
  ): Promise<FoundLetters> {
    return this.store.deadLetters.find(filter, count, before);
  }

  async readDeadLetters(ids: readonly string[]): Promise<(StoredDeadLetter | null)[]> {
    return ids.map((id) => this.store.deadLetters.get(id) ?? null);
  }

  async tally(): Promise<{ handlers: Map<string, HandlerTally>; droppedDeadLetters: number }> {
    const handlers = tallyHandlers(this.store, this.limits);
    return { handlers, droppedDeadLetters: this.store.deadLetters.dropped };
  }

  async isLimited(handler: string): Promise<boolean> {
    return this.limits.isLimited(handler);
  }

  async unheard(stamp: number): Promise<string[]> {
    return [...this.polls.replicas]
      .filter(([, { deadline, heard = 0 }]) => deadline >= this.now() && heard < stamp)
      .map(([id]) => id);
  }

  async roster(): Promise<Roster> {
    const replicas = [...this.polls.replicas].map(([id, { info, deadline }]) => ({
      ...info,
      id,
      deadline,
    }));
    return rosterOf(this.now(), this.store.revision, replicas);
  }

  async ledger(): Promise<string | undefined> {
    return this.savedLedger;
  }

  async poll(request: PollRequest): Promise<PollReply> {
    return this.polls.poll(request);
  }

  async renew(replica: string, lease: number): Promise<undefined> {
    this.polls.renew(replica, lease);
  }

  async listen(replica: string, listener: ShardListener): Promise<void> {
    this.store.listeners.set(replica, listener);
  }

  async loadPayload(id: string): Promise<string | null> {
    return this.store.records.get(id)?.definition.payload ?? null;
  }

  async evict(eviction: Eviction): Promise<EvictionResult> {
    return this.polls.evict(eviction);
  }

  async rebuild(): Promise<boolean> {
    return false;
  }

  async runScript(): Promise<never> {
    throw noLuaInMemory();
  }

  async retireFences(): Promise<void> {}

  private matching(filter: ScanFilter): string[] {
    const { records, holds } = this.store;
    return [...(filter.state === 'running' ? holds : records).keys()].filter((id) => {
      const record = records.get(id);
      if (!record) return filter.state === 'running' && matchesId(id, filter);
      return matches(record.definition, filter) && mayHave(record, filter.state);
    });
  }
}

function mayHave(
  { definition, paused, slots, begun }: MemoryRecord,
  state?: ScheduleState,
): boolean {
  if (state === 'paused') return paused;
  if (state === 'orphaned') return definition.declared;
  if (state === 'finished') return slots.get(MAIN)!.entry.due === null;
  if (state === 'retrying') return begun.size > 0;
  return state !== 'scheduled' || !paused;
}
