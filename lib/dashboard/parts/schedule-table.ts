import type { ScheduleStats } from '../../engine/monitoring.types.js';
import { outcomeOf } from '../../engine/run-log/with-history.js';
import type { RunRecord, Schedule, ScheduleState } from '../../schedule/schedule.types.js';
import type { Progress } from '../inspector.js';
import type { PageContext } from '../pages/page.types.js';
import { duration, relative, roughly } from '../words/quantities.js';
import { abridged } from '../words/text.js';
import { describeTiming } from '../words/timing-words.js';
import { handlerPauseOf } from '../words/waiting.js';
import { badge, instant, moment, table, type Tone } from './elements.js';
import { type Content, type Html, html } from './html.js';
import { filterLink, handlerLink, name, scheduleLink } from './links.js';
import { outcomeBadge } from './run-table.js';

/** A run is always a little late. Less than this is not worth an alarm. */
export const OVERDUE_MS = 10_000;

const TONES: Record<ScheduleState, Tone> = {
  scheduled: 'plain',
  running: 'busy',
  retrying: 'warn',
  paused: 'warn',
  orphaned: 'bad',
  finished: 'plain',
};

export interface ScheduleRow {
  schedule: Schedule;
  /** The newest first. A one-off has them only if it is kept once finished. */
  runs: RunRecord[];
  /** Read for those that are running or await a retry. */
  progress?: Progress;
}

export function isRecurring({ timing }: Schedule): boolean {
  return timing.at === undefined;
}

export async function withRuns(
  { service, inspector }: PageContext,
  schedules: Schedule[],
): Promise<ScheduleRow[]> {
  const busy = schedules
    .filter(({ state }) => state === 'running' || state === 'retrying')
    .map(({ id }) => id);
  const [progress, histories] = await Promise.all([
    inspector.progressOf(busy),
    Promise.all(
      schedules.map(async (each) =>
        isRecurring(each) || each.state === 'finished' ? service.history(each.id) : [],
      ),
    ),
  ]);
  return schedules.map((schedule, index) => ({
    schedule,
    runs: histories[index],
    progress: progress[busy.indexOf(schedule.id)],
  }));
}

export function isUnserved({ stats }: PageContext, handler: string): boolean {
  return stats.handlers.some((entry) => entry.handler === handler && entry.replicas === 0);
}

export function stateBadge(context: PageContext, schedule: Schedule): Html {
  const { state, handler } = schedule;
  if (state === 'scheduled' && handlerPauseOf(context.stats, schedule))
    return badge('handler paused', 'warn');
  const waits = state === 'scheduled' && isUnserved(context, handler);
  return waits ? badge('no replica', 'bad') : badge(state, TONES[state]);
}

export function lastRun({ schedule, runs: [last] }: ScheduleRow, now: Date): Content {
  if (!last) return html`<span class="muted">${isRecurring(schedule) ? 'None yet' : '–'}</span>`;
  const took = html`<span class="unbroken">${duration(Math.round(last.durationMs))}</span>`;
  return html`${outcomeBadge({ outcome: outcomeOf(last) })}
    ${relative(last.startedAt, now)}${last.triggered && ', triggered'}
    <small>${instant(last.startedAt)} · ${took}</small>`;
}

/** What comes due while its id awaits a retry does not start, so the retry is the next run. */
export function startOf(
  { schedule: { nextRunAt }, progress }: ScheduleRow,
  now: Date,
): Date | null {
  const retryAt = progress?.retry?.at;
  return nextRunAt && nextRunAt <= now && retryAt && retryAt > now ? retryAt : nextRunAt;
}

export function nextRun(row: ScheduleRow, now: Date): Content {
  const nextRunAt = startOf(row, now);
  if (!nextRunAt) return html`<span class="muted">None</span>`;
  const late = now.getTime() - nextRunAt.getTime();
  const { retry, runs = [] } = row.progress ?? {};
  if (late < 0 && retry && retry.at <= nextRunAt)
    return html`Attempt ${retry.attempt} ${moment(nextRunAt, now)}`;
  if (late < 0) return moment(nextRunAt, now);
  if (runs.length > 0) return 'After the run under way';
  const text = late < OVERDUE_MS ? 'due now' : badge(`${roughly(late)} overdue`, 'warn');
  return html`${text} <small>${instant(nextRunAt)}</small>`;
}

/** What occupies the id, so that an extra run has to wait. */
export function obstacleOf({ retry, runs }: Progress, now: Date): string | undefined {
  if (retry) return `the retry ${retry.at > now ? relative(retry.at, now) : 'that is due'}`;
  return runs.length > 0 ? 'the run under way' : undefined;
}

/** The host of a live replica, and else the replica's id. */
export function whereIs({ replicas }: ScheduleStats, replica: string): Html {
  const live = replicas.find(({ id }) => id === replica);
  return name(live ? `${live.host}, process ${live.pid}` : `replica ${replica}`);
}

export function age(since: Date, now: Date): string {
  return roughly(now.getTime() - since.getTime());
}

export function scheduleTable(context: PageContext, rows: ScheduleRow[]): Html {
  const { now } = context.stats;
  return table(rows, ({ schedule }) => schedule.id, [
    { title: 'Schedule', cell: ({ schedule }) => identity(schedule) },
    { title: 'Timing', cell: ({ schedule }) => timing(schedule) },
    { title: 'State', cell: (row) => state(context, row) },
    { title: 'Last run', cell: (row) => lastRun(row, now) },
    { title: 'Next run', cell: (row) => nextRun(row, now) },
  ]);
}

function state(context: PageContext, { schedule, progress }: ScheduleRow): Html {
  const run = progress?.runs.at(0);
  return html`${stateBadge(context, schedule)}
  ${run && html`<small>for ${age(run.since, context.stats.now)}</small>`}`;
}

export function identity({ id, handler, group, declared }: Schedule): Html {
  const inGroup = group !== undefined && html` · ${filterLink('group', group)}`;
  return html`<strong>${scheduleLink(id)}</strong>
    <small>${declared ? 'declared' : handlerLink(handler)}${inGroup}</small>`;
}

function timing({ timing }: Schedule): Html {
  const words = describeTiming(timing);
  const shown = abridged(words, words === timing.cron ? 48 : 120);
  return html`${shown} <small>${timing.timeZone}</small>`;
}
