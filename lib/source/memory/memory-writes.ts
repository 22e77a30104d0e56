import { ENDED, freshEntry, hasBegun, isPending } from '../../schedule/entry/entry.js';
import type { Entry, PendingEntry } from '../../schedule/entry/entry.types.js';
import { sameDefinition } from '../../schedule/entry/sameness.js';
import type {
  Amendment,
  Cancellation,
  CancelResult,
  Expectation,
  Put,
  Removal,
  WriteResult,
  WriteStatus,
} from '../store.types.js';
import type { MemoryGates } from './memory-gates.js';
import { MAIN, type MemoryRecord, type MemoryStore } from './memory-store.js';

/** Creates, changes and removes a memory shard's schedules, as `store.types.ts` describes. */
export class MemoryWrites {
  readonly markers = new Set<string>();

  constructor(
    private readonly store: MemoryStore,
    private readonly gates: MemoryGates,
  ) {}

  put(put: Put, now: number): WriteResult {
    const { store } = this;
    const { definition } = put;
    const old = store.records.get(definition.id);
    const refusal = this.refusalOf(put, old);
    if (refusal) {
      const isShown = refusal === 'unchanged' || refusal === 'exists';
      return { status: refusal, now, stored: isShown ? store.read(definition.id) : undefined };
    }

    const entry = this.entryFor(put, old, now);
    const { replaced, stay } = old
      ? this.replace(old, put, entry, now)
      : { replaced: undefined, stay: [] };
    const incarnation = `${store.newToken()}`;
    const record: MemoryRecord = {
      definition,
      incarnation,
      edition: incarnation,
      paused: Boolean(old?.paused || put.paused),
      slots: new Map(),
      begun: new Set(),
      history: old?.definition.recurrence && definition.recurrence ? old.history : [],
    };
    store.records.set(definition.id, record);
    for (const side of [...stay, ...(put.sides ?? [])]) store.addSide(record, side);
    store.place(record, MAIN, entry);
    this.gates.regroup(record);
    store.review(record);
    const due = put.maxWait === undefined ? undefined : entry.due!;
    return { status: record.paused ? 'paused' : 'done', now, due, replaced };
  }

  remove({ id, expect }: Removal): WriteStatus {
    const record = this.store.records.get(id);
    if (!record) return 'missing';
    const { declared } = record.definition;
    if (declared && expect?.revision === undefined) return 'declared';
    if (!this.meets(expect, record)) return 'conflict';
    this.store.drop(record, 'deleted');
    if (declared) this.store.raiseRevision();
    return 'done';
  }

  amend(amendment: Amendment, now: number): WriteStatus {
    const { store, gates } = this;
    const { id, expect, definition, paused, aside, entry, sides = [], trigger } = amendment;
    const record = store.records.get(id);
    if (!record) return 'missing';
    if (trigger !== undefined && !record.definition.recurrence) return 'conflict';
    if (!this.meets(expect, record)) return 'conflict';

    const { handler, group, policy } = record.definition;
    const changesLane =
      definition &&
      (definition.handler !== handler ||
        definition.group !== group ||
        definition.policy.priority !== policy.priority);
    if (definition && !definition.recurrence && record.definition.recurrence) record.history = [];
    if (definition) Object.assign(record, { definition, edition: `${store.newToken()}` });
    record.paused = paused ?? record.paused;
    if (changesLane) {
      for (const key of [...record.slots.keys()]) store.place(record, key);
      gates.regroup(record);
    }
    const main = store.entryOf(record, MAIN);
    const hold = store.holdOn(id, MAIN);
    if (aside && (hold || hasCome(main, now))) {
      store.addSide(record, main, hold);
      store.place(record, MAIN, ENDED);
    }
    if (!store.holdOn(id, MAIN) && (entry || paused !== undefined)) {
      if (entry) store.unkeep(record);
      store.place(record, MAIN, entry);
    }
    if (definition) gates.reconsider(record);
    for (const side of sides) gates.arrive(record, side);
    if (trigger !== undefined) gates.arrive(record, freshEntry(now, { kind: 'trigger', trigger }));
    store.count('skipped', record.definition.handler, amendment.skipped ?? 0);
    store.review(record);
    gates.check(id);
    return 'done';
  }

  cancel(cancellation: Cancellation): CancelResult {
    const { id, expect } = cancellation;
    const record = this.store.records.get(id);
    if (!this.meets(expect, record)) return { status: 'conflict', count: 0, running: 0 };
    const result = this.gates.cancel.all(cancellation);
    this.gates.check(id);
    return { status: 'done', ...result };
  }

  private refusalOf(put: Put, old: MemoryRecord | undefined): WriteStatus | undefined {
    const { definition, marker } = put;
    if (marker !== undefined) {
      if (this.markers.has(marker) || this.markers.has(put.formerMarker ?? marker))
        return 'imported';
      if (!old) this.markers.add(marker);
    }
    const isSame = old && definition.recurrence && sameDefinition(old.definition, definition);
    if (old && put.ifAbsent) return isSame ? 'unchanged' : 'exists';
    if (old?.definition.declared && !definition.declared) return 'declared';
    if (!this.meets(put.expect, old)) return 'conflict';
    return isSame ? 'unchanged' : undefined;
  }

  private entryFor(put: Put, old: MemoryRecord | undefined, now: number): Entry {
    if (!put.relative) return put.entry;
    const due = now + put.entry.due!;
    if (put.maxWait === undefined) return freshEntry(due);
    const waiting = old && this.waitingOneOff(old, put);
    const since = waiting
      ? (waiting.since ?? Math.min(now, Math.floor(+old.incarnation / 1000)))
      : now;
    return { ...freshEntry(Math.min(due, since + put.maxWait)), since };
  }

  private waitingOneOff(old: MemoryRecord, { definition }: Put): PendingEntry | undefined {
    const main = this.store.entryOf(old, MAIN);
    const isAlike = !old.definition.recurrence && old.definition.handler === definition.handler;
    const waits = isPending(main) && !hasBegun(main) && !this.store.holdOn(definition.id, MAIN);
    return isAlike && waits ? main : undefined;
  }

  /** Clears the old schedule away. Returns what was skipped, and the side entries that stay. */
  private replace(
    old: MemoryRecord,
    put: Put,
    entry: Entry,
    now: number,
  ): { replaced: WriteResult['replaced']; stay: Entry[] } {
    const { store } = this;
    const { id, handler, recurrence } = old.definition;
    const { succeeds } = put;
    const unheld = [...old.slots].filter(([key]) => !store.holdOn(id, key));
    const isSameOccurrence =
      !put.definition.recurrence && this.waitingOneOff(old, put)?.due === entry.due;
    const isLost = ([key, slot]: (typeof unheld)[number]): boolean => {
      if (succeeds) return hasBegun(slot.entry);
      return key !== MAIN || (hasCome(slot.entry, now) && !isSameOccurrence);
    };
    const count = unheld.filter(isLost).length;
    const stay = unheld.filter((slot) => slot[0] !== MAIN && !isLost(slot));
    const isShown = !succeeds && (count > 0 || recurrence !== undefined || old.slots.size > 1);
    const replaced =
      count > 0 || isShown ? { count, old: isShown ? store.read(id) : undefined } : undefined;
    store.count('skipped', handler, count + (succeeds?.skipped ?? 0));
    store.drop(old, 'replaced');
    return { replaced, stay: stay.map(([, slot]) => slot.entry) };
  }

  /** Call it last: it takes the dead letter that it expects. */
  private meets(expect: Expectation | undefined, record: MemoryRecord | undefined): boolean {
    const { before, revision, incarnation, edition, version, deadLetter } = expect ?? {};
    return (
      (before === undefined || this.store.now() < before) &&
      (revision === undefined || revision === this.store.revision) &&
      (incarnation === undefined || incarnation === (record?.incarnation ?? null)) &&
      (edition === undefined || edition === record?.edition) &&
      (version === undefined || version === (record && this.store.versionOf(record))) &&
      (deadLetter === undefined || this.store.deadLetters.remove(deadLetter))
    );
  }
}

function hasCome(entry: Entry, now: number): boolean {
  return isPending(entry) && (hasBegun(entry) || entry.at <= now);
}
