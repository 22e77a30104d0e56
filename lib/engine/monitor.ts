import { show } from '../schedule/input/validation.js';
import { systemClock } from '../source/clock.js';
import { type HandlerTally, TALLY_COUNTS } from '../source/store.types.js';
import { discountSwitchedOff } from './declarations/switched-off.js';
import type { StoreAccess } from './management/store-access.js';
import type { HandlerStats, ScheduleHealth, ScheduleStats } from './monitoring.types.js';
import { toError } from './errors.js';
import { pausesOf, pauseWarnings, reasonOf } from './waiting.js';

/** Leaves room to answer within a second. */
const PROBE_MS = 750;
/** About work that waits. */
const MOST_WARNINGS = 20;
/** A shorter wait for another run of the same id is routine. */
const LONG_WAIT_MS = 60_000;

interface Gathered {
  stats: ScheduleStats;
  tallies: [string, HandlerTally][];
  orphans: string[];
}

/** `stats()` and `health()`. */
export class Monitor {
  constructor(private readonly store: StoreAccess) {}

  async stats(): Promise<ScheduleStats> {
    await this.store.reach();
    return (await this.gather()).stats;
  }

  /** `ofReplica` says what only a running replica knows. */
  async health(
    ofReplica: () => { problems: string[]; warnings: string[] },
  ): Promise<ScheduleHealth> {
    let reached = false;
    let waiting: string[] = [];
    const failure = await within(PROBE_MS, async () => {
      await this.store.probe();
      reached = true;
      const { stats, tallies, orphans } = await this.gather();
      const paused = stats.handlers.flatMap(pauseWarnings);
      waiting = [...unservedIn(stats, orphans), ...parkedIn(tallies, +stats.now), ...paused];
    });
    const { problems, warnings } = ofReplica();
    const reasons = [...(reached ? [] : [failure]), ...problems];
    return {
      status: reasons.length === 0 ? 'up' : 'down',
      reasons,
      warnings: [...this.store.warnings(), ...warnings, ...waiting.slice(0, MOST_WARNINGS)],
    };
  }

  private async gather(): Promise<Gathered> {
    const { shards } = this.store.source;
    const [roster, ...tallies] = await Promise.all([
      shards[0].roster(),
      ...shards.map((shard) => shard.tally()),
    ]);
    const replicas = roster.replicas.filter(({ deadline }) => deadline >= roster.now);
    const byName = new Map<string, HandlerStats>();
    const statsOf = (handler: string): HandlerStats => {
      if (!byName.has(handler)) byName.set(handler, emptyStats(handler));
      return byName.get(handler)!;
    };
    for (const handler of replicas.flatMap(({ handlers }) => handlers)) statsOf(handler).replicas++;
    const all = tallies.flatMap(({ handlers }) => [...handlers]);
    const ofHandler = new Map<string, HandlerTally[]>();
    for (const [handler, tally] of all) {
      const stats = statsOf(handler);
      if (!ofHandler.get(handler)?.push(tally)) ofHandler.set(handler, [tally]);
      for (const name of TALLY_COUNTS) stats[name] += tally[name] ?? 0;
      if (tally.cancelled) stats.cancelled = (stats.cancelled ?? 0) + tally.cancelled;
      if (tally.oldestDue !== undefined) {
        stats.oldestOverdueAt = earlier(stats.oldestOverdueAt, new Date(tally.oldestDue));
      }
    }
    const handlers = [...byName.values()].sort((a, b) => (a.handler < b.handler ? -1 : 1));
    const orphans = await discountSwitchedOff(this.store.source, handlers, roster.now);
    await Promise.all(handlers.map((each) => this.explain(each, ofHandler.get(each.handler))));
    const stats = {
      now: new Date(roster.now),
      handlers,
      oldestOverdueAt: handlers.map((stats) => stats.oldestOverdueAt).reduce(earlier, null),
      replicas: replicas
        .sort((a, b) => a.startedAt - b.startedAt)
        .map(({ id, host, pid, startedAt, handlers: served }) => ({
          id,
          host,
          pid,
          startedAt: new Date(startedAt),
          handlers: [...served],
        })),
      droppedDeadLetters: tallies.reduce((sum, tally) => sum + tally.droppedDeadLetters, 0),
    };
    return { stats, tallies: all, orphans };
  }

  private async explain(stats: HandlerStats, tallies: HandlerTally[] = []): Promise<void> {
    const { handler, due } = Object.assign(stats, pausesOf(tallies));
    const isLimited = (): Promise<boolean> => this.store.source.shardOf(handler).isLimited(handler);
    if (due > 0) stats.waitsFor = await reasonOf(stats, tallies, isLimited);
  }
}

/** A deploy that disables a schedule looks like the loss of the replicas that had it enabled. */
function unservedIn({ handlers }: ScheduleStats, orphans: readonly string[]): string[] {
  return handlers
    .filter(({ due, replicas }) => due > 0 && replicas === 0)
    .map(({ handler, due, schedules }) => {
      const warning = `${due} due for ${show(handler)}, which no live replica has.`;
      if (schedules > 1 || !orphans.includes(handler)) return warning;
      return `${warning} If it was disabled or removed on purpose, delete(${show(handler)}) ends this warning.`;
    });
}

function parkedIn(tallies: readonly [string, HandlerTally][], now: number): string[] {
  return tallies.flatMap(([handler, { parked: { unread, overlap } = {} }]) => {
    const some = ({ count, first }: { count: number; first: string }): string =>
      `${count} due for ${show(handler)}, such as ${show(first)},`;
    const warnings = [
      unread &&
        `${some(unread)} cannot be read by the replicas that have tried, and wait for one that can. get() says what is lacking.`,
      overlap &&
        now - overlap.since > LONG_WAIT_MS &&
        `${some(overlap)} have waited up to ${now - overlap.since} ms for a run or a retry of their own id.`,
    ];
    return warnings.filter((warning) => typeof warning === 'string');
  });
}

/** Resolves to why the work did not get done in time. */
function within(ms: number, work: () => Promise<void>): Promise<string> {
  return new Promise((resolve) => {
    // After a blocked event loop, timers come before sockets: let a waiting reply in first.
    const late = (): unknown => setImmediate(resolve, `Redis did not answer within ${ms} ms.`);
    const cancel = systemClock.after(ms, late);
    work()
      .then(
        () => resolve(''),
        (error) => resolve(toError(error).message),
      )
      .finally(cancel);
  });
}

function earlier(a: Date | null, b: Date | null): Date | null {
  return a && b ? (a < b ? a : b) : (a ?? b);
}

function emptyStats(handler: string): HandlerStats {
  return {
    handler,
    schedules: 0,
    due: 0,
    running: 0,
    deadLetters: 0,
    oldestOverdueAt: null,
    replicas: 0,
    completed: 0,
    failed: 0,
    skipped: 0,
    recovered: 0,
    dead: 0,
  };
}
