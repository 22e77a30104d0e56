import type { HandlerStats } from '../../engine/monitoring.types.js';
import { checkName } from '../../schedule/input/validation.js';
import { badge, card, facts, note, notice, table } from '../parts/elements.js';
import { actionButton, actionForm, choiceField, textField } from '../parts/forms.js';
import { type Content, type Html, html } from '../parts/html.js';
import { filterLink, link, name, type Parameters } from '../parts/links.js';
import { pastChart, readPast } from '../parts/past-chart.js';
import { runTable } from '../parts/run-table.js';
import { age } from '../parts/schedule-table.js';
import { replicasCell } from '../parts/stats-cards.js';
import { number } from '../words/quantities.js';
import { quoted } from '../words/text.js';
import { causeOf, describePause, remedyOf } from '../words/waiting.js';
import type { PageContent, PageContext } from './page.types.js';

const RUNS_SHOWN = 10;
const PAUSES = [
  ['10m', '10 min'],
  ['1h', '1 h'],
  ['6h', '6 h'],
  ['1d', '1 d'],
] as const;

export async function handlerPage(context: PageContext): Promise<PageContent> {
  const { query, stats, readOnly } = context;
  const handler = checkName(query.get('handler') ?? '', 'handler');
  const entry = stats.handlers.find((each) => each.handler === handler);
  const heading = (aside: Content): Html =>
    html`<div class="heading">
      <h1>Handler ${name(handler)}</h1>
      ${aside}
    </div>`;
  const page = { title: handler, tab: 'overview' } as const;
  if (!entry) {
    const text = 'No live replica has this handler, and nothing is stored for it.';
    return { ...page, status: 404, body: [heading(false), notice('plain', text)] };
  }
  const past = await readPast(context, { handler });
  const resume =
    !readOnly &&
    html`<div class="actions">${actionButton('Resume', 'resume-handler', { handler })}</div>`;
  const recent = runTable(past.runs.slice(0, RUNS_SHOWN), stats.now);
  return {
    ...page,
    body: [
      heading(entry.paused && [badge('paused', 'warn'), resume]),
      entry.paused && notice('warn', `It is ${describePause(entry.paused, stats.now)}.`),
      waiting(entry, stats.now),
      html`<div class="columns">${card('Now', gauges(entry))} ${pauses(context, entry)}</div>`,
      pastChart(context, past),
      past.runs.length > 0 &&
        card('Recent runs', recent, link({ view: 'runs', handler }, 'See all')),
    ],
  };
}

function waiting(entry: HandlerStats, now: Date): Content {
  const { due, oldestOverdueAt, waitsFor } = entry;
  if (!waitsFor || !oldestOverdueAt) return false;
  const text = `${number(due)} due, the oldest for ${age(oldestOverdueAt, now)}, waiting for ${causeOf(entry)}. ${remedyOf(entry)}`;
  return notice(waitsFor === 'replica' ? 'bad' : 'plain', text);
}

function gauges(entry: HandlerStats): Html {
  const { handler, schedules, due, running, deadLetters } = entry;
  const gauge = (value: number, address: Parameters): Content =>
    value > 0 ? link({ view: 'schedules', handler, ...address }, number(value)) : '0';
  return facts({
    Schedules: gauge(schedules, {}),
    Due: gauge(due, { order: 'soonest' }),
    Running: gauge(running, { state: 'running' }),
    'Dead letters': gauge(deadLetters, { view: 'dead-letters' }),
    Replicas: replicasCell(entry),
  });
}

function pauses(
  { readOnly, stats }: PageContext,
  { handler, pausedGroups = [] }: HandlerStats,
): Content {
  const groups = table(pausedGroups, ({ group }) => group, [
    { title: 'Group', cell: ({ group }) => filterLink('group', group) },
    {
      title: 'State',
      cell: (pause) =>
        html`<div class="heading">
          ${describePause(pause, stats.now)}
          ${!readOnly && actionButton('Resume group', 'resume-handler', { handler, group: pause.group })}
        </div>`,
    },
  ]);
  const form = actionForm(
    [
      textField('Only the group', 'group', undefined, 'Every group'),
      choiceField('For', 'for', PAUSES, undefined, 'Until resumed'),
    ],
    actionButton(
      'Pause handler',
      'pause-handler',
      { handler },
      `Start no more runs of ${quoted(handler)}, on any replica?`,
    ),
  );
  const controls = !readOnly && [
    html`<div class="bulk">${form}</div>`,
    note(
      'Runs under way go on. What comes due waits, as its policy for missed occurrences allows.',
    ),
  ];
  return (
    (controls || pausedGroups.length > 0) &&
    card('Pause', [controls, pausedGroups.length > 0 && groups])
  );
}
