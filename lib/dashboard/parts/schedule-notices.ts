/** What a schedule's page says first: what it waits for, or what became of it. */
import type { RunPage } from '../../engine/run-log/run-log.types.js';
import type { Schedule } from '../../schedule/schedule.types.js';
import type { Progress } from '../inspector.js';
import type { PageContext } from '../pages/page.types.js';
import { count, number, relative } from '../words/quantities.js';
import { causeOf, describePause, handlerPauseOf } from '../words/waiting.js';
import { instant, notice } from './elements.js';
import { type Content, html } from './html.js';
import { handlerLink } from './links.js';
import { describeReach, outcomeBadge } from './run-table.js';
import { age, whereIs } from './schedule-table.js';

const RUNS_NAMED = 3;

/** What is known of an id that no schedule has. */
export function fateOf(
  { items: [last], since, stoppedEarly }: RunPage,
  hasLetters: boolean,
  now: Date,
): Content {
  if (last) {
    return html`No schedule has this id now. Its last outcome: ${outcomeBadge(last)}
    ${relative(last.endedAt, now)}, at ${instant(last.endedAt)}.`;
  }
  if (hasLetters) return 'No schedule has this id now. See its dead letters below.';
  const searched = stoppedEarly ? 'the newest part of the run log' : 'the run log';
  const text = `No schedule has this id, and ${searched} has no run of it. It may have run earlier, or it was deleted or never added. `;
  return [text, describeReach(since, now)];
}

/** What its handler as a whole waits for. */
export function heldBack(context: PageContext, schedule: Schedule): Content {
  const { handler, nextRunAt, state } = schedule;
  const { handlers, now } = context.stats;
  const pause = state !== 'finished' && handlerPauseOf(context.stats, schedule);
  if (pause) {
    const whose = 'group' in pause ? 'Its group of the handler' : 'Its handler';
    return notice('warn', html`${whose} ${handlerLink(handler)} is ${describePause(pause, now)}.`);
  }
  const entry = handlers.find((each) => each.handler === handler);
  const isQueued = entry?.waitsFor === 'slot' || entry?.waitsFor === 'limit';
  if (!isQueued || state !== 'scheduled' || !nextRunAt || nextRunAt > now) return false;
  return notice(
    'warn',
    html`It is one of ${number(entry.due)} due for ${handlerLink(handler)}, which waits for
    ${causeOf(entry)}.`,
  );
}

export function underWay({ stats }: PageContext, { runs }: Progress): Content {
  const named = runs
    .slice(0, RUNS_NAMED)
    .map(
      ({ since, replica }) =>
        html`A run has been under way for ${age(since, stats.now)}, on ${whereIs(stats, replica)}. `,
    );
  const more = runs.length > RUNS_NAMED && `And ${count(runs.length - RUNS_NAMED, 'later one')}.`;
  return runs.length > 0 && notice('busy', [named, more]);
}

export function waits(
  { state }: Schedule,
  { retry, requested, runs }: Progress,
  now: Date,
): Content {
  const extra = `${count(requested, 'extra run')} ${requested === 1 ? 'waits' : 'wait'}`;
  if (!retry)
    return (
      requested > 0 &&
      notice('plain', `${extra} ${runs.length > 0 ? 'for the run under way to end' : 'to start'}.`)
    );
  const when =
    state === 'paused'
      ? 'once it is resumed'
      : retry.at > now
        ? html`${relative(retry.at, now)}, at ${instant(retry.at)}`
        : 'as soon as it can start';
  const behind = requested > 0 && ` ${extra} until that occurrence has completed or been given up.`;
  return notice('warn', html`A run failed, and attempt ${retry.attempt} follows ${when}.${behind}`);
}
