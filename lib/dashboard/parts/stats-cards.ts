/** The parts of the overview that need only `stats()`. */
import type { HandlerStats, ReplicaStats, ScheduleStats } from '../../engine/monitoring.types.js';
import { count, number } from '../words/quantities.js';
import { causeOf } from '../words/waiting.js';
import {
  badge,
  card,
  type Column,
  disclosure,
  moment,
  note,
  table,
  type Tone,
} from './elements.js';
import { type Content, type Html, html } from './html.js';
import { handlerLink, href, name, type Parameters } from './links.js';

const HANDLERS_OF_A_REPLICA = 50;
export const MOST_HANDLERS = 200;

type Count = {
  [K in keyof HandlerStats]-?: HandlerStats[K] extends number ? K : never;
}[keyof HandlerStats];

export function total({ handlers }: ScheduleStats, field: Count): number {
  return handlers.reduce((sum, entry) => sum + entry[field], 0);
}

export function tiles(stats: ScheduleStats): Html {
  const tile = (label: string, value: number, address: Parameters | string, isBad = false): Html =>
    html`<a
      class="tile ${isBad && 'bad'}"
      data-key="${label}"
      href="${typeof address === 'string' ? address : href(address)}"
    >
      <span>${label}</span><b>${number(value)}</b>
    </a>`;
  const [letters, replicas] = [total(stats, 'deadLetters'), stats.replicas.length];
  return html`<div class="tiles">
    ${tile('Schedules', total(stats, 'schedules'), { view: 'schedules' })}
    ${tile('Running', total(stats, 'running'), { view: 'schedules', state: 'running' })}
    ${tile('Due', total(stats, 'due'), { view: 'schedules', order: 'soonest' })}
    ${tile('Dead letters', letters, { view: 'dead-letters' }, letters > 0)}
    ${tile('Live replicas', replicas, '#replicas', replicas === 0)}
  </div>`;
}

export function replicasCell({ replicas, schedules, stopped }: HandlerStats): Content {
  if (stopped) return badge('stopped', 'plain');
  return replicas || badge('none', schedules ? 'bad' : 'plain');
}

function handlerCell(entry: HandlerStats): Html {
  const { handler, paused, pausedGroups, waitsFor } = entry;
  const pause = paused ? 'paused' : pausedGroups && `${count(pausedGroups.length, 'group')} paused`;
  return html`${handlerLink(handler)} ${pause && badge(pause, 'warn')}
  ${waitsFor && html`<small>Waits for ${causeOf(entry)}</small>`}`;
}

export function handlersCard({ handlers }: ScheduleStats): Html {
  if (handlers.length === 0) return card('Handlers', note('There are no handlers or schedules.'));
  const column = (title: string, field: Count, tone?: Tone): Column<HandlerStats> => ({
    title,
    numeric: true,
    cell: ({ [field]: value }) =>
      html`<span class="${value === 0 ? 'muted' : tone}">${number(value)}</span>`,
  });
  const more = handlers.length - MOST_HANDLERS;
  const load = ({ due, running, deadLetters }: HandlerStats): number => due + running + deadLetters;
  const shown =
    more > 0 ? handlers.toSorted((a, b) => load(b) - load(a)).slice(0, MOST_HANDLERS) : handlers;
  return card('Handlers', [
    table(shown, ({ handler }) => handler, [
      { title: 'Handler', cell: handlerCell },
      {
        title: 'Replicas',
        numeric: true,
        cell: replicasCell,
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
      more > 0 && `Not shown: ${count(more, 'handler')} with less going on.`,
    ]),
  ]);
}

export function replicasCard({ replicas, now }: ScheduleStats): Html {
  const served = ({ handlers }: ReplicaStats): Html =>
    disclosure(count(handlers.length, 'handler'), [
      handlers.slice(0, HANDLERS_OF_A_REPLICA).map((handler) => html`<div>${name(handler)}</div>`),
      handlers.length > HANDLERS_OF_A_REPLICA &&
        `And ${number(handlers.length - HANDLERS_OF_A_REPLICA)} more`,
    ]);
  const list = table(replicas, ({ id }) => id, [
    { title: 'Host', cell: ({ host, id }) => html`${name(host)} <small>${id}</small>` },
    { title: 'Process', cell: ({ pid }) => pid },
    { title: 'Started', cell: ({ startedAt }) => moment(startedAt, now) },
    { title: 'Serves', cell: served },
  ]);
  return html`<div id="replicas">
    ${card('Live replicas', replicas.length > 0 ? list : note('None.'))}
  </div>`;
}
