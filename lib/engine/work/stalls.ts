import { afterRun, isRecurring } from '../../schedule/entry/cadence.js';
import { show } from '../../schedule/input/validation.js';
import { nextOccurrence } from '../../schedule/timing/occurrences.js';
import { nameOf } from '../run-reports.js';
import type { Active } from './runner.js';

const MOST_NAMED = 10;
const REMEDY = 'If it can hang, give it a timeout.';

/** Runs that have lasted a lease and hold other work up. Nothing else would show one that hangs. */
export interface Stall {
  readonly runs: readonly Active[];
  readonly message: string;
}

/** `now` is on the monotonic clock, and `slots` is the replica's `concurrency`. */
export function findStalls(
  active: Iterable<Active>,
  now: number,
  lease: number,
  slots: number,
  replicasOf: (handler: string) => number,
): Stall[] {
  const long = [...active].filter(({ run, startedAt }) => run && now - startedAt >= lease);
  const stalls: Stall[] = long.filter(holdsUpItsCadence).map((task) => ({
    runs: [task],
    message: `${nameOf(task.run!)} has been running for ${Math.round(now - task.startedAt)} ms, and its later occurrences cannot start. ${REMEDY}`,
  }));
  const fill = (runs: Active[], whose: string): void => {
    const message = `Every slot of ${whose} has been taken for over ${lease} ms, by ${namesOf(runs)}, so nothing else can start there. ${REMEDY}`;
    stalls.push({ runs, message });
  };
  if (long.length >= slots) fill(long, 'this replica');
  for (const handler of long.length >= slots ? [] : new Set(long.map((task) => task.handler))) {
    const runs = long.filter((task) => task.handler === handler);
    if (runs.length >= handler.limit) fill(runs, `handler ${show(handler.name)} in this replica`);
    else stalls.push(...atSharedLimits(runs, lease, replicasOf(handler.name)));
  }
  return stalls;
}

/**
 * Takes one handler's long runs. If such runs fill a limit that replicas share, at least one replica
 * has an even part of them. Those with a timeout are meant to take long, and will end.
 */
function atSharedLimits(long: readonly Active[], lease: number, replicas: number): Stall[] {
  const { name, limits } = long[0].handler;
  const endless = long.filter(({ policy }) => policy.timeout === Infinity);
  const fills = (runs: readonly Active[], places = Infinity): boolean =>
    runs.length >= places / replicas;
  const stall = (runs: Active[], limit: string): Stall[] => {
    const message = `The ${limit} of handler ${show(name)} has had places taken for over ${lease} ms, by ${namesOf(runs)}, and other runs may be waiting for them. ${REMEDY}`;
    return runs.length > 0 ? [{ runs, message }] : [];
  };
  if (fills(endless, limits?.all?.concurrency)) return stall(endless, 'globalConcurrency');
  const byGroup = new Map<string | undefined, Active[]>();
  for (const task of endless) {
    const { group } = task.claim.definition;
    if (!byGroup.get(group)?.push(task)) byGroup.set(group, [task]);
  }
  const full = [...byGroup.values()].filter((runs) => fills(runs, limits?.group?.concurrency));
  return stall(full.flat(), 'perGroup concurrency');
}

function namesOf(runs: readonly Active[]): string {
  const ids = runs.slice(0, MOST_NAMED).map(({ run }) => show(run!.scheduleId));
  return ids.join(', ') + (runs.length > MOST_NAMED ? ` and ${runs.length - MOST_NAMED} more` : '');
}

function holdsUpItsCadence({ claim, origin, policy, claimedAt }: Active): boolean {
  const { definition, entry, side } = claim;
  if (!isRecurring(definition) || policy.overlap === 'allow') return false;
  // A side entry is not on the cadence, which is therefore known only to within a period.
  const next = side
    ? nextOccurrence(definition.recurrence, claimedAt, claimedAt)
    : afterRun(definition, entry).due;
  return (next ?? Infinity) <= origin.shard.now();
}
