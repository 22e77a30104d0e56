import type { RunRecord, Schedule, ScheduleState } from '../../schedule/schedule.types.js';
import type { PageContext } from '../pages/page.types.js';
import { duration, relative, roughly } from '../words/quantities.js';
import { describeTiming } from '../words/timing-words.js';
import { badge, instant, moment, table, type Tone } from './elements.js';
import { type Content, type Html, html } from './html.js';
import { filterLink, scheduleLink } from './links.js';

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
  /** The newest first. One-offs keep none. */
  runs: RunRecord[];
}

export function isRecurring({ timing }: Schedule): boolean {
  return timing.at === undefined;
}

export function withRuns({ service }: PageContext, schedules: Schedule[]): Promise<ScheduleRow[]> {
  return Promise.all(
    schedules.map(async (schedule) => ({
      schedule,
      runs: isRecurring(schedule) ? await service.history(schedule.id) : [],
    })),
  );
}

export function isUnserved({ stats }: PageContext, handler: string): boolean {
  return stats.handlers.some((entry) => entry.handler === handler && entry.replicas === 0);
}

export function stateBadge(context: PageContext, { state, handler }: Schedule): Html {
  const waits = state === 'scheduled' && isUnserved(context, handler);
  return waits ? badge('no replica', 'bad') : badge(state, TONES[state]);
}

export function outcomeBadge({ outcome }: RunRecord): Html {
  return badge(outcome, outcome === 'completed' ? 'good' : 'bad');
}

export function lastRun({ schedule, runs: [last] }: ScheduleRow, now: Date): Content {
  if (!last) return html`<span class="muted">${isRecurring(schedule) ? 'None yet' : '–'}</span>`;
  const took = html`<span class="unbroken">${duration(Math.round(last.durationMs))}</span>`;
  return html`${outcomeBadge(last)}
    ${relative(last.startedAt, now)}${last.triggered && ', triggered'}
    <small>${instant(last.startedAt)} · ${took}</small>`;
}

export function nextRun({ nextRunAt }: Schedule, now: Date): Content {
  if (!nextRunAt) return html`<span class="muted">None</span>`;
  const late = now.getTime() - nextRunAt.getTime();
  if (late < 0) return moment(nextRunAt, now);
  const text = late < OVERDUE_MS ? 'due now' : badge(`${roughly(late)} overdue`, 'warn');
  return html`${text} <small>${instant(nextRunAt)}</small>`;
}

export function scheduleTable(context: PageContext, rows: ScheduleRow[]): Html {
  const { now } = context.stats;
  return table(rows, ({ schedule }) => schedule.id, [
    { title: 'Schedule', cell: ({ schedule }) => identity(schedule) },
    { title: 'Timing', cell: ({ schedule }) => timing(schedule) },
    { title: 'State', cell: ({ schedule }) => stateBadge(context, schedule) },
    { title: 'Last run', cell: (row) => lastRun(row, now) },
    { title: 'Next run', cell: ({ schedule }) => nextRun(schedule, now) },
  ]);
}

function identity({ id, handler, group, declared }: Schedule): Html {
  const inGroup = group !== undefined && html` · ${filterLink('group', group)}`;
  return html`<strong>${scheduleLink(id)}</strong>
    <small>${declared ? 'declared' : filterLink('handler', handler)}${inGroup}</small>`;
}

function timing({ timing }: Schedule): Html {
  return html`${describeTiming(timing)} <small>${timing.timeZone}</small>`;
}
