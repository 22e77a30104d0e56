import type { Schedule } from '../../schedule/schedule.types.js';
import type { PageContext } from '../pages/page.types.js';
import { count, duration, number } from '../words/quantities.js';
import { chart, type Range, rangeFor, rangeLinks, RANGES, type Track } from './chart.js';
import { card, note } from './elements.js';
import type { Html } from './html.js';
import { handlerLink } from './links.js';
import { isUnserved } from './schedule-table.js';
import { total } from './stats-cards.js';
import { SLOTS, type TimelineRow, timelineRows } from './timeline.js';

/** The most that one refresh asks `upcoming` for. */
export const SOONEST = 300;
/** `upcoming` reads no more than this of one crowded hour. */
const SORTED_UP_TO = 10_000;
const MOST_ROWS = 12;

/** `others` are drawn too, though they may lie beyond what `soonest` reaches. */
export function timelineChart(context: PageContext, soonest: Schedule[], others: Schedule[]): Html {
  const { now } = context.stats;
  const stored = total(context.stats, 'schedules');
  // A short answer proves nothing, as schedules finish during the read. Running ones come on top of it.
  const last = soonest.findLast(({ state }) => state !== 'running');
  const readUntil = stored > SOONEST ? (last?.nextRunAt ?? now) : undefined;
  const reach = readUntil ? Math.max(0, readUntil.getTime() - now.getTime()) : Infinity;
  const range = RANGES.find(({ name }) => name === context.query.get('range')) ?? rangeFor(reach);
  const schedules = new Map([...others, ...soonest].map((schedule) => [schedule.id, schedule]));
  const rows = timelineRows([...schedules.values()], now.getTime(), range.span);
  const known = Math.min(1, reach / range.span);
  const shown = rows.slice(0, MOST_ROWS);

  const caption = [
    rows.length === 0
      ? `Nothing was found due within ${duration(range.span)}. `
      : `A bar counts the schedules due within one slot of ${duration(range.span / SLOTS)}. `,
    shown.some(({ handler }) => isUnserved(context, handler)) && 'Red ones have no live replica. ',
    rows.length > MOST_ROWS && `Not shown: ${count(rows.length - MOST_ROWS, 'later handler')}. `,
    known < 1 &&
      `The shaded part may be incomplete: of ${number(stored)} schedules, only the soonest ${SOONEST} and some recurring ones are read. `,
    stored > SORTED_UP_TO &&
      `A later hour with over ${number(SORTED_UP_TO)} schedules is only sampled.`,
  ];
  const tracks = shown.map((row) => track(context, row, range));
  const body = [rows.length > 0 && chart(tracks, range, [known, 1], ahead), note(caption)];
  return card('Coming up', body, rangeLinks(context.query, 'range', 'Range of the future', range));
}

function track(context: PageContext, { handler, slots }: TimelineRow, { span }: Range): Track {
  const offset = (slot: number): string => ahead((slot * span) / SLOTS);
  return {
    key: handler,
    label: handlerLink(handler),
    tone: isUnserved(context, handler) && 'bad',
    summary: `First due: ${offset(slots.findIndex(Boolean))}. At most ${count(Math.max(...slots), 'schedule')} in a slot.`,
    slots,
    describe: (due, slot) => `${count(due, 'schedule')}, ${offset(slot)} to ${offset(slot + 1)}`,
  };
}

function ahead(ms: number): string {
  return ms === 0 ? 'now' : `+${duration(ms)}`;
}
