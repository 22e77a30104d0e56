import { SCHEDULE_STATES } from '../../engine/management/schedule-queries.js';
import { checkInteger } from '../../schedule/input/validation.js';
import { hasCode } from '../../schedule/schedule.error.js';
import type { ListOptions, Page, Schedule, ScheduleState } from '../../schedule/schedule.types.js';
import { matchesId } from '../../source/scan-filter.js';
import { card, note, notice } from '../parts/elements.js';
import { choiceField, filterForm, handlerField, textField } from '../parts/forms.js';
import { type Content, html } from '../parts/html.js';
import { link, paged, scheduleLink } from '../parts/links.js';
import { isRecurring, scheduleTable, withRuns } from '../parts/schedule-table.js';
import { choiceIn, describePage, searchPasted, textIn } from '../parts/search.js';
import { number } from '../words/quantities.js';
import { describeFilter } from '../words/text.js';
import type { PageContent, PageContext } from './page.types.js';

const VIEW = 'schedules';
const PAGE_SIZE = 50;
/** Proxies commonly refuse a request line of over 8 KB. */
const LONGEST_CURSOR = 4_000;
const MOST_EXTRA_READS = 20;
/** The most that `upcoming` gives. */
const MOST_SORTED = 1_000;
const KINDS = ['recurring', 'one-off'];
const ORDERS = [['soonest', 'Soonest first']] as const;

type Filters = Partial<Record<'id' | 'group' | 'handler' | 'kind' | 'order', string>> & {
  state?: ScheduleState;
};

interface Found extends Page<Schedule> {
  /** What has the very id that was searched for. */
  exact?: Schedule | 'unreadable' | null;
  /** Only the soonest schedules were looked at, and there are more. */
  isCut?: boolean;
}

export async function schedulesPage(context: PageContext): Promise<PageContent> {
  const { query, stats } = context;
  const [page, filters] = await searchPasted(query, filtersOf(query), (each) =>
    search(context, each),
  );
  const rows = await withRuns(context, page.items);
  const isUnordered = !filters.order && rows.length > 0 && (page.cursor ?? query.get('cursor'));
  const body = [
    filterForm(VIEW, filters, [
      textField('Id', 'id', filters.id, 'Any part of it'),
      textField('Group', 'group', filters.group),
      handlerField(stats, filters.handler),
      choiceField('Kind', 'kind', KINDS, filters.kind),
      choiceField('State', 'state', SCHEDULE_STATES, filters.state),
      choiceField('Order', 'order', ORDERS, filters.order, 'As stored'),
    ]),
    aboutExact(page, filters),
    paged(
      note([
        describePage(page, query, 'schedule') ?? nothingFound(page, filters),
        isUnordered && ' Pages are in no particular order.',
        page.isCut && ` Only the ${number(MOST_SORTED)} schedules that run soonest were looked at.`,
      ]),
      rows.length > 0 && scheduleTable(context, rows),
      query,
      { view: VIEW, ...filters },
      page,
    ),
  ];
  return {
    title: 'Schedules',
    tab: VIEW,
    body: [html`<h1 class="unseen">Schedules</h1>`, card('Schedules', body)],
  };
}

function filtersOf(query: URLSearchParams): Filters {
  return {
    id: textIn(query, 'id'),
    group: textIn(query, 'group'),
    handler: textIn(query, 'handler'),
    kind: choiceIn(query, 'kind', KINDS),
    state: choiceIn(query, 'state', SCHEDULE_STATES),
    order: choiceIn(query, 'order', ['soonest']),
  };
}

/** A whole id needs no search, so its schedule comes first however many are stored. */
async function search(context: PageContext, filters: Filters): Promise<Found> {
  const exact = filters.id === undefined ? undefined : await find(context, filters.id);
  if (filters.order) return { ...(await soonest(context, filters)), exact };
  const page = await scan(context, filters);
  const others = page.items.filter(({ id }) => id !== filters.id);
  others.sort((a, b) => a.id.localeCompare(b.id, 'en', { numeric: true }));
  const leads =
    exact && exact !== 'unreadable' && !context.query.get('cursor') && isMatch(exact, filters);
  return { ...page, exact, items: leads ? [exact, ...others] : others };
}

async function find({ service }: PageContext, id: string): Promise<Found['exact']> {
  try {
    return await service.get(id);
  } catch (error) {
    if (hasCode(error, 'UNREADABLE_RECORD')) return 'unreadable';
    throw error;
  }
}

async function scan(context: PageContext, filters: Filters): Promise<Page<Schedule>> {
  const { service, query, stats } = context;
  const { id, group, handler, kind, state } = filters;
  // Filtering by handler is a scan, which a declared schedule can skip: its id is that name.
  const isOnlyOne = stats.handlers.some(
    (entry) => entry.handler === handler && entry.schedules === 1,
  );
  const only = isOnlyOne && (await find(context, handler!));
  if (only && only !== 'unreadable' && only.handler === handler && state !== 'running') {
    return { items: isMatch(only, filters) ? [only] : [], cursor: null };
  }

  const recurring = kind === undefined ? undefined : kind === 'recurring';
  const options: ListOptions = {
    idContains: id,
    group,
    handler,
    recurring,
    state,
    limit: PAGE_SIZE,
  };
  let page = await service.list({ ...options, cursor: query.get('cursor') });
  // A cursor holds the ids that did not fit its page. Showing them makes it fit in a link.
  for (let reads = 0; reads < MOST_EXTRA_READS; reads++) {
    if (page.cursor === null || page.cursor.length <= LONGEST_CURSOR) break;
    const more = await service.list({ ...options, cursor: page.cursor });
    page = { ...more, items: [...page.items, ...more.items] };
  }
  return page;
}

/** Its cursor is the number of matches before the page. */
async function soonest({ service, query }: PageContext, filters: Filters): Promise<Found> {
  const start = checkInteger(query.get('cursor') || 0, 'cursor', 0, MOST_SORTED);
  const end = start + PAGE_SIZE;
  const isFiltered = Object.values({ ...filters, order: undefined }).some(Boolean);
  const limit = isFiltered ? MOST_SORTED : Math.min(end + 1, MOST_SORTED);
  const all = await service.upcoming({ limit });
  const matches = all.filter((schedule) => isMatch(schedule, filters));
  const cursor = matches.length > end ? `${end}` : null;
  return { items: matches.slice(start, end), cursor, isCut: all.length === MOST_SORTED };
}

function isMatch(schedule: Schedule, filters: Filters): boolean {
  return (
    matchesId(schedule.id, { idContains: filters.id }) && excluding(schedule, filters).length === 0
  );
}

/** The filters, other than the id, that the schedule does not pass. */
function excluding(schedule: Schedule, filters: Filters): (keyof Filters)[] {
  const { group, handler, state, nextRunAt } = schedule;
  const kind = isRecurring(schedule) ? 'recurring' : 'one-off';
  const own = { group, handler, kind, state, order: nextRunAt ? 'soonest' : undefined };
  const fields = Object.keys(own) as (keyof typeof own)[];
  return fields.filter((field) => filters[field] !== undefined && filters[field] !== own[field]);
}

function aboutExact({ exact }: Found, filters: Filters): Content {
  if (!exact) return false;
  if (exact === 'unreadable') {
    return notice('bad', html`${scheduleLink(filters.id!)} exists, but cannot be read.`);
  }
  const fields = excluding(exact, filters);
  const culprits = Object.fromEntries(fields.map((field) => [field, filters[field]]));
  const without = Object.fromEntries(fields.map((field) => [field, undefined]));
  const retry = link(
    { view: VIEW, ...filters, ...without },
    `Search without ${fields.length === 1 ? 'it' : 'them'}`,
  );
  return (
    fields.length > 0 &&
    notice(
      'warn',
      html`${scheduleLink(exact.id)} exists, but is left out by the
      filter${describeFilter(culprits)}. ${retry}.`,
    )
  );
}

function nothingFound({ exact }: Found, { id, order, ...others }: Filters): Content {
  const scope = describeFilter(others);
  if (id === undefined)
    return scope
      ? `There is no schedule${scope}.`
      : `There are no schedules${order ? ' with a next run' : ''}.`;
  return [
    `No ${exact ? 'other ' : ''}schedule${scope} has that in its id.`,
    !exact && scope && html` ${link({ view: VIEW, id }, 'Search all schedules')}.`,
    !exact && html` If it is a whole id, see what became of ${scheduleLink(id)}.`,
  ];
}
