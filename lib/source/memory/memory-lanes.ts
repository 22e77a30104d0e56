import type { HandlerSlots } from '../poll.types.js';

export interface Filed {
  readonly id: string;
  /** Empty for the main entry. */
  readonly key: string;
  readonly due: number;
  readonly handler: string;
  readonly priority: number | undefined;
}

/** Every entry that waits to be claimed, by handler and priority. */
export class MemoryLanes {
  /** Each lane has its earliest entry last, where taking it is cheap. */
  private readonly handlers = new Map<string, Map<number | undefined, Filed[]>>();

  /** Returns whether the entry is now the first of its lane. */
  add(filed: Filed): boolean {
    const lanes = this.handlers.get(filed.handler) ?? new Map<number | undefined, Filed[]>();
    const lane = lanes.get(filed.priority) ?? [];
    this.handlers.set(filed.handler, lanes.set(filed.priority, lane));
    const position = firstNotAfter(lane, filed.due);
    lane.splice(position, 0, filed);
    return position === lane.length - 1;
  }

  remove(filed: Filed): void {
    const lanes = this.handlers.get(filed.handler)!;
    const lane = lanes.get(filed.priority)!;
    const position =
      lane.at(-1) === filed ? -1 : lane.indexOf(filed, firstNotAfter(lane, filed.due));
    lane.splice(position, 1);
    if (lane.length === 0) lanes.delete(filed.priority);
    if (lanes.size === 0) this.handlers.delete(filed.handler);
  }

  of(handler: string): Filed[][] {
    return [...(this.handlers.get(handler)?.values() ?? [])];
  }

  all(): Filed[][] {
    return [...this.handlers.keys()].flatMap((handler) => this.of(handler));
  }

  /** When the handler's earliest entry is due. */
  head(handler: string): number {
    return Math.min(...this.of(handler).map((lane) => lane.at(-1)!.due));
  }

  /** The due entry to claim next: by priority, then the handler with the fewest runs, then time. */
  next(slots: Iterable<HandlerSlots>, now: number): Filed | undefined {
    let best: { filed: Filed; priority: number; running: number } | undefined;
    for (const { handler, free, running, priority: usual } of slots) {
      if (free <= 0) continue;
      for (const lane of this.of(handler)) {
        const filed = lane.at(-1)!;
        const priority = filed.priority ?? usual;
        if (filed.due > now) continue;
        const lead = best
          ? priority - best.priority || best.running - running || best.filed.due - filed.due
          : 1;
        if (lead > 0) best = { filed, priority, running };
      }
    }
    return best?.filed;
  }
}

function firstNotAfter(lane: readonly Filed[], due: number): number {
  let low = 0;
  for (let high = lane.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (lane[middle].due > due) low = middle + 1;
    else high = middle;
  }
  return low;
}
