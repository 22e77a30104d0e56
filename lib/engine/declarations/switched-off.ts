import type { ScheduleSource, Shard } from '../../source/schedule.source.js';
import type { HandlerStats } from '../monitoring.types.js';
import { parseLedger } from './ledger.js';

/**
 * Marks the handlers whose declared schedule was stopped or deleted through the registry, and takes
 * its occurrence off their backlog: it comes due like any other, but is not owed.
 *
 * One that is merely `disabled` in the replicas that are left still counts, since those that ran it
 * may have crashed. Resolves to the names of those, and of the other orphans that count.
 */
export async function discountSwitchedOff(
  source: ScheduleSource,
  handlers: readonly HandlerStats[],
  now: number,
): Promise<string[]> {
  const unserved = handlers.filter(({ replicas, schedules }) => replicas === 0 && schedules > 0);
  const discounting = source.shards.map((shard) => {
    const here = unserved.filter(({ handler }) => source.shardOf(handler) === shard);
    return here.length > 0 ? discountIn(shard, here, now) : Promise.resolve([]);
  });
  return (await Promise.all(discounting)).flat();
}

async function discountIn(shard: Shard, unserved: HandlerStats[], now: number): Promise<string[]> {
  const ledger = parseLedger(await shard.ledger());
  const names = new Set(ledger.filter(({ stopped }) => stopped).map(({ id }) => id));
  const off = unserved.filter(({ handler }) => names.has(handler));
  for (const stats of off) if (stats.schedules === 1) stats.stopped = true;
  const waiting = off.filter(({ due }) => due > 0);
  const records = await shard.read(waiting.map(({ handler }) => handler));
  for (const [index, stats] of waiting.entries()) {
    const stored = records[index];
    // What is due may also be a trigger, a retry, or an added schedule of the same method.
    if (!stored || stored instanceof Error || stored.paused || stored.held) continue;
    if ((stored.entry.due ?? Infinity) > now) continue;
    if (--stats.due === 0) stats.oldestOverdueAt = null;
  }
  return ledger.filter(({ orphan, stopped }) => orphan && !stopped).map(({ id }) => id);
}
