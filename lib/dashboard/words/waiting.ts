import type { HandlerStats, ScheduleStats } from '../../engine/monitoring.types.js';
import type { Schedule } from '../../schedule/schedule.types.js';
import { relative } from './quantities.js';

type Reason = NonNullable<HandlerStats['waitsFor']>;

/** What due work waits for, and what to do about it. */
const WORDS: Record<Reason, [cause: string, remedy: string]> = {
  pause: ['a pause to end', 'Resume the handler or its groups.'],
  replica: [
    'a replica that can run it',
    'Start one that has this handler, on the newest release in use.',
  ],
  limit: ['its limits', 'They are set by globalConcurrency, rateLimit and perGroup.'],
  overlap: ['a run or a retry of the same id', 'Cancel that run if it hangs.'],
  slot: ['a free slot', 'Add replicas or raise concurrency, unless runs hang.'],
};

export function causeOf({ waitsFor }: HandlerStats): string | undefined {
  return waitsFor && WORDS[waitsFor][0];
}

export function remedyOf({ waitsFor }: HandlerStats): string | undefined {
  return waitsFor && WORDS[waitsFor][1];
}

/** The pause of a schedule's handler, or of its group there. */
export function handlerPauseOf(
  stats: ScheduleStats,
  { handler, group }: Schedule,
): HandlerStats['paused'] {
  const entry = stats.handlers.find((each) => each.handler === handler);
  return entry?.paused ?? entry?.pausedGroups?.find((pause) => pause.group === group);
}

export function describePause({ until }: { until: Date | null }, now: Date): string {
  return until ? `paused, and resumes ${relative(until, now)}` : 'paused until someone resumes it';
}
