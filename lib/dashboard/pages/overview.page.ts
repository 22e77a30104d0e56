import type { HandlerStats, ReplicaStats, ScheduleStats } from '../../engine/monitoring.types.js';
import type { Schedule } from '../../schedule/schedule.types.js';
import { attention } from '../parts/attention.js';
import { badge, card, type Column, moment, note, table, type Tone } from '../parts/elements.js';
import { type Content, type Html, html } from '../parts/html.js';
import { filterLink, href, name } from '../parts/links.js';
import { isRecurring, type ScheduleRow, scheduleTable, withRuns } from '../parts/schedule-table.js';
import { SOONEST, timelineChart } from '../parts/timeline-chart.js';
import { count, number } from '../words/quantities.js';
import type { PageContent, PageContext } from './page.types.js';

const RECURRING_READ = 50;
const RECURRING_SHOWN = 12;
const MOST_HANDLERS = 200;

type Count = {
  [K in keyof HandlerStats]: HandlerStats[K] extends number ? K : never;
}[keyof HandlerStats];

export async function overviewPage(context: PageContext): Promise<PageContent> {
  const { service, stats } = context;
  const [health, soonest, recurring] = await Promise.all([
    service.health(),
    service.upcoming({ limit: SOONEST }),
    readRecurring(context),
  ]);
  const schedules = recurring.rows.map(({ schedule }) => schedule);
  return {
    title: 'Overview',
    tab: 'overview',
    body: [
      html`<h1 class="unseen">Overview</h1>
        <div class="notices">${attention(context, health, recurring.rows)}</div>`,
      tiles(stats),
      timelineChart(context, soonest, schedules),
      recurringCard(context, recurring),
      handlersCard(stats),
      replicasCard(stats),
    ],
  };
}

interface Recurring {
  rows: ScheduleRow[];
  isAll: boolean;
}

/** Those that failed come first, then declared ones. */
async function readRecurring(context: PageContext): Promise<Recurring> {
  const { items, cursor } = await context.service.list({ recurring: true, limit: RECURRING_READ });
  const found = cursor === null ? items : [...items, ...(await readDeclared(context))];
  const rows = await withRuns(context, [...new Map(found.map((s) => [s.id, s])).values()]);
  const rank = ({ schedule, runs }: ScheduleRow): number =>
    (runs[0]?.outcome === 'failed' ? 0 : 2) + (schedule.declared ? 0 : 1);
  rows.sort((a, b) => rank(a) - rank(b) || a.schedule.id.localeCompare(b.schedule.id));
  return { rows, isAll: cursor === null };
}

/** A declared schedule's id is its handler's name, so it can be found among a million others. */
async function readDeclared({ service, stats }: PageContext): Promise<Schedule[]> {
  const candidates = stats.handlers
    .filter(({ schedules }) => schedules > 0)
    .slice(0, MOST_HANDLERS);
  const found = await Promise.allSettled(candidates.map(({ handler }) => service.get(handler)));
  // An unreadable record is left out, as `list` leaves it out.
  return found
    .flatMap((result) => (result.status === 'fulfilled' && result.value ? [result.value] : []))
    .filter((schedule) => schedule.declared && isRecurring(schedule));
}

function tiles({ handlers, replicas }: ScheduleStats): Html {
  const total = (field: Count): number => handlers.reduce((sum, entry) => sum + entry[field], 0);
  const tile = (label: string, value: number, isBad = false): Html =>
    html`<div class="tile ${isBad && 'bad'}" data-key="${label}">
      <span>${label}</span><b>${number(value)}</b>
    </div>`;
  return html`<div class="tiles">
    ${tile('Schedules', total('schedules'))} ${tile('Running', total('running'))}
    ${tile('Due', total('due'))}
    ${tile('Dead letters', total('deadLetters'), total('deadLetters') > 0)}
    ${tile('Live replicas', replicas.length, replicas.length === 0)}
  </div>`;
}

function recurringCard(context: PageContext, { rows, isAll }: Recurring): Content {
  const shown = rows.slice(0, RECURRING_SHOWN);
  const scope = isAll
    ? `${shown.length} of ${rows.length}, those whose last run failed first.`
    : `${shown.length} of ${rows.length} that were read. There are more, whose last runs were not checked.`;
  const body = [
    scheduleTable(context, shown),
    (!isAll || rows.length > shown.length) && note(scope),
  ];
  const all = html`<a href="${href({ view: 'schedules', kind: 'recurring' })}">See all</a>`;
  return rows.length > 0 && card('Recurring schedules', body, all);
}

function handlersCard({ handlers }: ScheduleStats): Html {
  if (handlers.length === 0) return card('Handlers', note('There are no handlers or schedules.'));
  const column = (title: string, field: Count, tone?: Tone): Column<HandlerStats> => ({
    title,
    numeric: true,
    cell: ({ [field]: value }) =>
      html`<span class="${value === 0 ? 'muted' : tone}">${number(value)}</span>`,
  });
  const more = handlers.length - MOST_HANDLERS;
  return card('Handlers', [
    table(handlers.slice(0, MOST_HANDLERS), ({ handler }) => handler, [
      { title: 'Handler', cell: ({ handler }) => filterLink('handler', handler) },
      {
        title: 'Replicas',
        numeric: true,
        cell: ({ replicas, schedules }) => replicas || badge('none', schedules ? 'bad' : 'plain'),
      },
      column('Schedules', 'schedules'),
      column('Due', 'due'),
      column('Running', 'running'),
      column('Dead letters', 'deadLetters', 'bad'),
      column('Completed', 'completed'),
      column('Failed', 'failed'),
      column('Skipped', 'skipped'),
      column('Recovered', 'recovered'),
    ]),
    note([
      'The last four columns are running totals. ',
      more > 0 && `Not shown: ${count(more, 'more handler')}.`,
    ]),
  ]);
}

function replicasCard({ replicas, now }: ScheduleStats): Html {
  const served = ({ handlers }: ReplicaStats): Html =>
    html`<details>
      <summary>${count(handlers.length, 'handler')}</summary>
      ${handlers.map((handler) => html`<div>${name(handler)}</div>`)}
    </details>`;
  const list = table(replicas, ({ id }) => id, [
    { title: 'Host', cell: ({ host, id }) => html`${name(host)} <small>${id}</small>` },
    { title: 'Process', cell: ({ pid }) => pid },
    { title: 'Started', cell: ({ startedAt }) => moment(startedAt, now) },
    { title: 'Serves', cell: served },
  ]);
  return card('Live replicas', replicas.length > 0 ? list : note('None.'));
}
