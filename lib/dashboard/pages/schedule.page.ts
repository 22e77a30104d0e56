import type { RunPage } from '../../engine/run-log/run-log.types.js';
import { type ShownRun, withHistory } from '../../engine/run-log/with-history.js';
import { hasCode, ScheduleError } from '../../schedule/schedule.error.js';
import type { Schedule } from '../../schedule/schedule.types.js';
import { monthsIn, parseDuration } from '../../schedule/time/duration.js';
import { previewSchedule } from '../../schedule/timing/preview-schedule.js';
import { bulkControls, deadLetterList } from '../parts/dead-letter-list.js';
import {
  card,
  facts,
  instant,
  note,
  notice,
  table,
  textBlock,
  valueBlock,
} from '../parts/elements.js';
import { type Content, type Html, html } from '../parts/html.js';
import { filterLink, handlerLink, link, name } from '../parts/links.js';
import { runTable } from '../parts/run-table.js';
import {
  backfillCard,
  cancelButton,
  controls,
  deleteButton,
  isDeletable,
} from '../parts/schedule-controls.js';
import { fateOf, heldBack, underWay, waits } from '../parts/schedule-notices.js';
import {
  isRecurring,
  isUnserved,
  lastRun,
  nextRun,
  type ScheduleRow,
  stateBadge,
} from '../parts/schedule-table.js';
import { count, duration, number, relative, wallTime } from '../words/quantities.js';
import { messageOf } from '../words/text.js';
import { describeExcept, describeTiming } from '../words/timing-words.js';
import type { PageContent, PageContext } from './page.types.js';

const NEXT_RUNS = 5;
const RUNS_SHOWN = 15;
const LETTERS_SHOWN = 10;
export async function schedulePage(context: PageContext): Promise<PageContent> {
  const { service, inspector, query } = context;
  const id = query.get('id') ?? '';
  const schedule = await service.get(id).catch((error: unknown) => {
    if (hasCode(error, 'UNREADABLE_RECORD')) return error;
    throw error;
  });
  const [[progress], runs, log, letters] = await Promise.all([
    inspector.progressOf([id]),
    service.history(id),
    service.listRuns({ id, limit: RUNS_SHOWN }),
    lettersCard(context, id),
  ]);
  const page = (status: number, aside: Content, body: Content): PageContent => ({
    title: id,
    tab: 'schedules',
    status,
    body: [
      html`<div class="heading">
        <h1>${name(id)}</h1>
        ${aside}
      </div>`,
      body,
    ],
  });

  if (schedule instanceof ScheduleError) {
    const actions = !context.readOnly && html`<div class="actions">${deleteButton(id)}</div>`;
    return page(409, actions, [notice('bad', messageOf(schedule)), letters]);
  }
  if (!schedule) {
    const recent = log.items.length > 0 && runsCard(context, id, log, log.items);
    const fate = notice('plain', fateOf(log, !!letters, context.stats.now));
    const actions =
      !context.readOnly &&
      progress.runs.length > 0 &&
      html`<div class="actions">${cancelButton(id)}</div>`;
    return page(recent ? 200 : 404, actions, [fate, underWay(context, progress), recent, letters]);
  }
  const shown = withHistory(log.items, runs, schedule);
  const recent = (isRecurring(schedule) || shown.length > 0) && runsCard(context, id, log, shown);
  const row = { schedule, runs, progress };
  const aside = [
    stateBadge(context, schedule),
    !context.readOnly && controls(context, schedule, progress),
  ];
  return page(200, aside, details(context, row, [recent, letters]));
}

function details(context: PageContext, row: Required<ScheduleRow>, past: Content): Content {
  const { schedule, runs, progress } = row;
  const { now } = context.stats;
  const { handler, state, policy } = schedule;
  const recurring = isRecurring(schedule);
  const cannotRun = state === 'orphaned' || (state !== 'finished' && isUnserved(context, handler));
  const lack = schedule.declared
    ? ORPHANED
    : 'No live replica has its handler, so it does not run.';
  const about = facts({
    'Last run': runs.length > 0 || recurring ? lastRun(row, now) : false,
    'Next run': nextRun(row, now),
    ...definition(schedule),
  });
  return [
    cannotRun && notice('bad', lack),
    heldBack(context, schedule),
    underWay(context, progress),
    waits(schedule, progress, now),
    html`<div class="columns">
      ${card('Schedule', [about, !isDeletable(context, schedule) && note(DECLARED)])}
      ${recurring && card('Next runs', nextRuns(row, now))}
    </div>`,
    past,
    recurring && !context.readOnly && backfillCard(schedule),
    contents(schedule),
    Object.keys(policy).length > 0 &&
      card('Own run policy', [valueBlock(policy), note('Durations are in ms.')]),
  ];
}

const ORPHANED =
  'No live replica declares this schedule, so it does not run. If it was disabled or removed on purpose, deleting it ends the warnings.';
const DECLARED =
  'It cannot be deleted here, because the code would declare it again. Pause it, or remove it from the code.';

function runsCard({ stats }: PageContext, id: string, log: RunPage, runs: ShownRun[]): Html {
  const body =
    runs.length > 0
      ? runTable(runs.slice(0, RUNS_SHOWN), stats.now, true)
      : note('No run has ended yet.');
  return card(
    'Recent runs',
    body,
    log.cursor !== null && link({ view: 'runs', id }, 'See earlier runs'),
  );
}

/** The letter that a link came from is shown even if it is too old for the search to reach. */
async function lettersCard(context: PageContext, scheduleId: string): Promise<Content> {
  const { service, query } = context;
  const letterId = query.get('letter');
  const [linked, page] = await Promise.all([
    letterId ? service.getDeadLetter(letterId) : null,
    service.listDeadLetters({ scheduleId, limit: LETTERS_SHOWN }),
  ]);
  const first = linked?.scheduleId === scheduleId ? [linked] : [];
  const letters = [...first, ...page.items.filter(({ id }) => id !== letterId)];
  const isAll = page.cursor === null;
  const body = [
    letters.length > 1 && bulkControls(context, { scheduleId }, isAll ? letters.length : undefined),
    deadLetterList(context, letters),
    page.stoppedEarly &&
      note(
        `${letters.length > 0 ? 'No more' : 'None'} among the newest letters. Older ones were not searched.`,
      ),
  ];
  const all =
    !isAll &&
    link({ view: 'dead-letters', scheduleId }, page.stoppedEarly ? 'Search them all' : 'See all');
  return (letters.length > 0 || !isAll) && card('Dead letters', body, all);
}

function definition({
  timing,
  handler,
  group,
  declared,
  remaining,
}: Schedule): Record<string, Content> {
  const { cron, rrule, every, timeZone = 'UTC', startAt, endAt, maxOccurrences, jitter } = timing;
  const words = describeTiming(timing);
  const text = cron ?? rrule;
  const isGrid = every !== undefined && monthsIn(every) === undefined;
  const inZone = (bound: unknown): Content =>
    bound instanceof Date
      ? `${wallTime(bound, timeZone)} ${timeZone}`
      : // A local time that the clock skips is text.
        typeof bound === 'string' && `${wallTime(new Date(`${bound}Z`), 'UTC')} ${timeZone}`;
  return {
    Timing: [words, text && text !== words && html` <small><code>${text}</code></small>`],
    Zone: timeZone,
    // On a grid it may be any point, rather than a bound that someone set.
    Starts: !isGrid && inZone(startAt),
    Ends: inZone(endAt),
    Except: describeExcept(timing),
    Limit:
      maxOccurrences &&
      `${count(maxOccurrences, 'occurrence')}, ${number(remaining ?? 0)} yet to start`,
    Jitter: jitter && `Under ${duration(parseDuration(jitter, 'jitter'))}`,
    Handler: handlerLink(handler),
    Group: group && filterLink('group', group),
    Origin: declared ? 'Declared in the code' : 'Added through the service',
  };
}

function nextRuns({ schedule, progress }: Required<ScheduleRow>, now: Date): Content {
  const { timing, nextRunAt, state, remaining = Infinity } = schedule;
  if (!nextRunAt) return note(state === 'paused' ? 'None while it is paused.' : 'None.');
  const { timeZone = 'UTC', jitter } = timing;
  const after = nextRunAt > now ? nextRunAt : now;
  const later = previewSchedule(timing, { after, count: NEXT_RUNS });
  const planned = progress.isNextExtra ? later : [nextRunAt, ...later];
  const dates = planned.slice(0, Math.min(NEXT_RUNS, remaining));
  if (dates.length === 0) return note('Its timing has no more.');
  return [
    table(dates, (date) => date.toISOString(), [
      { title: 'When', cell: (date) => relative(date, now) },
      { title: 'Your time', cell: instant },
      { title: timeZone, cell: (date) => wallTime(date, timeZone) },
    ]),
    !!jitter &&
      note(
        progress.isNextExtra ? 'The jitter is left out.' : 'Only the first includes the jitter.',
      ),
    progress.retry &&
      note('Its overlap policy decides about those that come due before the retry is over.'),
  ];
}

function contents({ script, payload }: Schedule): Content {
  if (typeof script?.lua !== 'string')
    return payload !== undefined && card('Payload', valueBlock(payload));
  const { lua, ...parameters } = script;
  return card('Script', [textBlock(lua), valueBlock(parameters)]);
}
