import { RESTING_KINDS } from '../gates.js';
import type { HandlerTally, TallyCount } from '../store.types.js';
import type { MemoryLimits } from './memory-limits.js';
import type { MemoryStore } from './memory-store.js';

/** Counts each handler's work, and what its due work waits for. */
export function tallyHandlers(store: MemoryStore, limits: MemoryLimits): Map<string, HandlerTally> {
  const { counts, records, holds, deadLetters, places } = store;
  const now = store.now();
  const handlers = new Map([...counts].map(([handler, tally]) => [handler, { ...tally }]));
  const addOne = (name: TallyCount, handler: string): HandlerTally => {
    const tally = handlers.get(handler) ?? {};
    tally[name] = (tally[name] ?? 0) + 1;
    handlers.set(handler, tally);
    return tally;
  };
  for (const { definition } of records.values()) addOne('schedules', definition.handler);
  for (const { handler } of [...holds.values()].flat()) addOne('running', handler);
  for (const { handler } of deadLetters.all()) addOne('deadLetters', handler);
  for (const { id, due, place } of store.byDueTime()) {
    const { handler, kind } = place;
    if (due > now || (kind && RESTING_KINDS.includes(kind))) continue;
    const tally = addOne('due', handler);
    tally.oldestDue ??= due;
    tally.ready = (tally.ready ?? 0) + (kind ? 0 : 1);
    tally.closedGroups ??= 0;
    tally.limitedGroups ??= 0;
    if (kind) ((tally.parked ??= {})[kind] ??= { count: 0, first: id, since: due }).count++;
  }
  for (const [handler, tally] of handlers) {
    for (const turns of places.turnsOf(handler)) {
      turns.next(now);
      tally.ready! += turns.size - turns.closedCount;
      const paused = [...limits.pausesOf(handler).keys()];
      const resting = paused.filter((group) => turns.isClosed(group));
      tally.closedGroups! += turns.closedCount;
      tally.limitedGroups! += turns.closedCount - resting.length;
    }
  }
  for (const handler of [...limits.pauses.keys()]) {
    const ends = new Map(limits.pausesOf(handler));
    if (ends.size === 0) continue;
    handlers.set(handler, { ...handlers.get(handler), pauses: ends });
  }
  return handlers;
}
