import { isRecurring } from '../../schedule/entry/cadence.js';
import { isPending } from '../../schedule/entry/entry.js';
import { type ClockStep, rewound } from '../../schedule/entry/rewind.js';
import type { Shard } from '../../source/schedule.source.js';
import type { StoredSchedule } from '../../source/store.types.js';

const PAGE = 200;

/**
 * Brings back the recurring schedules that a clock which was ahead has sent into the future.
 * Any number of replicas may do it at once. Resolves to whether a run or a write was in the way.
 */
export async function repairCadences(
  shard: Shard,
  step: ClockStep,
  isStopped: () => boolean,
): Promise<boolean> {
  let hasMore = false;
  for (let cursor: string | null = ''; cursor !== null && !isStopped();) {
    const page = await shard.scan({ recurring: true }, cursor, PAGE);
    const repairs = (await shard.read(page.ids)).map(async (stored) => {
      if (stored && !(stored instanceof Error) && !(await repair(shard, stored, step)))
        hasMore = true;
    });
    await Promise.all(repairs);
    cursor = page.cursor;
  }
  return hasMore;
}

/** Resolves to whether the schedule is as it should be. */
async function repair(shard: Shard, stored: StoredSchedule, step: ClockStep): Promise<boolean> {
  const { definition, entry, held, version } = stored;
  const now = Math.floor(shard.now());
  if (!isRecurring(definition) || !isPending(entry)) return true;
  if (held && entry.at > now) return false;
  if (!rewound(definition, entry, [], step, now)) return true;
  if (held) return false;
  const runs = await shard.history(definition.id);
  const ran = runs.filter(({ triggered }) => !triggered).map(({ at }) => at);
  const next = rewound(definition, entry, ran, step, now);
  if (!next) return true;
  return (
    (await shard.amend({ id: definition.id, entry: next, expect: { version } })).status === 'done'
  );
}
