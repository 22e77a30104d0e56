import type { HandlerStats, ScheduleHealth } from '../../engine/monitoring.types.js';
import { show } from '../../schedule/input/validation.js';
import { DAY, MINUTE } from '../../schedule/time/calendar.js';
import { previewSchedule } from '../../schedule/timing/preview-schedule.js';
import type { ActiveRun } from '../inspector.js';
import type { PageContext } from '../pages/page.types.js';
import { count, number, relative, roughly } from '../words/quantities.js';
import { abridged, brief } from '../words/text.js';
import { causeOf, describePause } from '../words/waiting.js';
import { notice } from './elements.js';
import { type Content, type Html, html } from './html.js';
import { handlerLink, link, name } from './links.js';
import { age, isRecurring, OVERDUE_MS, type ScheduleRow, whereIs } from './schedule-table.js';
import { total } from './stats-cards.js';

/** Further ones of a kind share one notice, which names this many. */
const MOST = { described: 5, named: 50 };
/** A run that holds up nothing of its own is worth a look after this long. */
const LONG_RUN_MS = MINUTE;
/** For how long a loss of data is told. */
const LOSS_TOLD_MS = DAY;

/** What the overview has read. */
export interface Findings {
  health: ScheduleHealth;
  active: ActiveRun[];
  /** The schedules of the longest runs. */
  running: ScheduleRow[];
  /** Ids whose last run failed. `rows` has the first of them. */
  failing: string[];
  rows: ScheduleRow[];
  retries: ScheduleRow[];
  hasMoreRetries: boolean;
  /** Too much is stored for every schedule to have been looked at. */
  isPartial: boolean;
}

type Gravity = 'bad' | 'warn';
type Notice = [Gravity, Content];

/** What someone should look at, the gravest first. */
export function attention(context: PageContext, findings: Findings): Html[] {
  const all = [
    ...ofTheWhole(context, findings),
    ...ofHandlers(context),
    ...ofLongRuns(context, findings),
    ...ofFailures(context, findings),
    ...ofHealth(context, findings),
    ...ofDeadLetters(context),
  ];
  if (all.length === 0) {
    const scope = findings.isPartial && ' With this many schedules, not each one was looked at.';
    return [notice('good', ['Nothing needs attention.', scope])];
  }
  const rank = ([gravity]: Notice): number => (gravity === 'bad' ? 0 : 1);
  return all.sort((a, b) => rank(a) - rank(b)).map(([gravity, text]) => notice(gravity, text));
}

function* ofTheWhole({ inspector, stats }: PageContext, { health }: Findings): Iterable<Notice> {
  const lost = inspector.sinceDataLoss() ?? Infinity;
  if (lost < LOSS_TOLD_MS) {
    yield [
      'bad',
      `Redis lost its schedules, which this replica found ${roughly(lost)} ago. Declared ones return by themselves; added ones and dead letters are gone.`,
    ];
  }
  for (const reason of health.reasons) yield ['bad', `This replica is down: ${reason}`];
  if (stats.replicas.length === 0) yield ['bad', 'No replica is live, so nothing runs.'];
}

function* ofHandlers({ stats: { handlers, now } }: PageContext): Iterable<Notice> {
  const waited = ({ oldestOverdueAt }: HandlerStats): number =>
    now.getTime() - (oldestOverdueAt ?? now).getTime();
  const linkTo = ({ handler }: HandlerStats): Html => handlerLink(handler);
  const unserved = handlers.filter(
    ({ replicas, schedules, stopped }) => replicas === 0 && schedules > 0 && !stopped,
  );
  const describe = (entry: HandlerStats): Html =>
    html`No live replica has the handler ${linkTo(entry)}: ${count(entry.schedules, 'schedule')}
    waiting, ${number(entry.due)} due.`;
  yield* each(
    'bad',
    unserved.filter(({ due }) => due > 0),
    describe,
    'Also due with no live replica',
    linkTo,
  );
  yield* each(
    'warn',
    unserved.filter(({ due }) => due === 0),
    describe,
    'Also with no live replica',
    linkTo,
  );
  const pause = (entry: HandlerStats): Html => {
    const { paused, pausedGroups = [], due } = entry;
    const what = paused
      ? `is ${describePause(paused, now)}`
      : `is paused for ${count(pausedGroups.length, 'group')}`;
    return html`The handler ${linkTo(entry)} ${what}: ${number(due)} due.`;
  };
  yield* each(
    'warn',
    handlers.filter((entry) => entry.paused ?? entry.pausedGroups),
    pause,
    'Also paused',
    linkTo,
  );
  const behind = handlers.filter(
    (entry) => entry.replicas > 0 && entry.waitsFor !== 'pause' && waited(entry) >= OVERDUE_MS,
  );
  yield* each(
    'warn',
    behind.sort((a, b) => waited(b) - waited(a)),
    (entry) =>
      html`${linkTo(entry)} is behind: ${number(entry.due)} due, the oldest for
      ${roughly(waited(entry))}${entry.waitsFor && `, waiting for ${causeOf(entry)}`}.`,
    'Also behind',
    linkTo,
  );
}

function longRuns(
  { stats: { now } }: PageContext,
  { active, running }: Findings,
): Record<'stalled' | 'long', ActiveRun[]> {
  const lasts = (ms: number, { since }: ActiveRun): boolean =>
    now.getTime() - since.getTime() >= ms;
  const stalled = running.flatMap(({ schedule, progress }) => {
    const run = progress?.holdsCadence && isRecurring(schedule) && progress.runs.at(0);
    if (!run || !lasts(OVERDUE_MS, run)) return [];
    const [next] = previewSchedule(schedule.timing, { after: run.since, count: 1 });
    return next <= now ? [run] : [];
  });
  const long = active.filter(
    (run) => lasts(LONG_RUN_MS, run) && !stalled.some(({ id }) => id === run.id),
  );
  return { stalled, long };
}

function* ofLongRuns(context: PageContext, findings: Findings): Iterable<Notice> {
  const { stats } = context;
  const { stalled, long } = longRuns(context, findings);
  const linkTo = ({ id }: ActiveRun): Html => idLink(id);
  const describe = (end: string) => (run: ActiveRun) =>
    html`${linkTo(run)} has been running for ${age(run.since, stats.now)} on
    ${whereIs(stats, run.replica)}${end}`;
  yield* each(
    'bad',
    stalled,
    describe(', and its later occurrences cannot start.'),
    'Also held up by a run',
    linkTo,
  );
  yield* each('warn', long, describe('.'), 'Also running for over a minute', linkTo);
}

function* ofFailures({ stats: { now } }: PageContext, findings: Findings): Iterable<Notice> {
  const { failing, rows, retries, hasMoreRetries } = findings;
  const retryOf = (row?: ScheduleRow): Content => {
    const { at, attempt } = row?.progress?.retry ?? {};
    return at && ` Attempt ${attempt} is due ${at > now ? relative(at, now) : 'now'}.`;
  };
  const failure = (id: string): Html => {
    const row = rows.find(({ schedule }) => schedule.id === id);
    const last = row?.runs.at(0);
    const how = last
      ? html` ${relative(last.startedAt, now)}: ${name(brief(last.error ?? ''))}`
      : '.';
    return html`${idLink(id)} failed${how}${retryOf(row) && html`<br />${retryOf(row)}`}`;
  };
  yield* each('bad', failing, failure, 'The last run also failed for', idLink);
  const others = retries.filter(({ schedule }) => !failing.includes(schedule.id));
  const linkTo = ({ schedule }: ScheduleRow): Html => idLink(schedule.id);
  yield* each(
    'warn',
    others,
    (row) => html`${linkTo(row)} awaits a retry.${retryOf(row)}`,
    'Also awaiting a retry',
    linkTo,
  );
  if (hasMoreRetries)
    yield ['warn', link({ view: 'schedules', state: 'retrying' }, 'More schedules await a retry.')];
}

/** Leaves out the warnings that have a notice of their own, with a link. */
function* ofHealth(context: PageContext, findings: Findings): Iterable<Notice> {
  const { stalled } = longRuns(context, findings);
  const unserved = context.stats.handlers.filter(({ replicas, due }) => replicas === 0 && due > 0);
  const isTold = (text: string): boolean =>
    /^Handler ".*" is paused (until|for) /.test(text) ||
    unserved.some(({ handler }) => text.includes(` due for ${show(handler)}, which no live`)) ||
    (text.includes('has been running for') && stalled.some(({ id }) => text.includes(show(id))));
  for (const text of findings.health.warnings) if (!isTold(text)) yield ['warn', text];
}

function* ofDeadLetters({ stats }: PageContext): Iterable<Notice> {
  const letters = (amount: number): Html =>
    link({ view: 'dead-letters' }, count(amount, 'dead letter'));
  const [kept, dropped] = [total(stats, 'deadLetters'), stats.droppedDeadLetters];
  if (dropped > 0) yield ['warn', html`The cap has pushed out ${letters(dropped)}.`];
  if (kept > 0) yield ['warn', html`${letters(kept)} can be retried or deleted.`];
}

function idLink(id: string): Html {
  return link({ view: 'schedule', id }, name(abridged(id)));
}

/** A notice for each of the first items, and one that names the rest. */
function* each<T>(
  gravity: Gravity,
  items: T[],
  describe: (item: T) => Content,
  also: string,
  linkTo: (item: T) => Html,
): Iterable<Notice> {
  for (const item of items.slice(0, MOST.described)) yield [gravity, describe(item)];
  const rest = items.slice(MOST.described);
  const named = rest.slice(0, MOST.named).map((item, index) => [index > 0 && ', ', linkTo(item)]);
  const more = rest.length > MOST.named && ` and ${number(rest.length - MOST.named)} more`;
  if (rest.length > 0) yield [gravity, [`${also}: `, named, more, '.']];
}
