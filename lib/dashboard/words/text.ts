import { show } from '../../schedule/input/validation.js';
import { hasCode, type ScheduleError } from '../../schedule/schedule.error.js';
import { list } from './lists.js';

/** Users' text within a sentence, as it is. Logs use `show`, which hides what may be a password. */
export function quoted(text: string): string {
  return `"${text}"`;
}

/** An error's message, with the id that it is about as that is. */
export function messageOf(error: ScheduleError): string {
  const { message, value } = error;
  const isAboutId = hasCode(
    error,
    'SCHEDULE_NOT_FOUND',
    'DEAD_LETTER_NOT_FOUND',
    'SCHEDULE_DECLARED',
    'UNREADABLE_RECORD',
  );
  return isAboutId && typeof value === 'string'
    ? message.replace(show(value), () => quoted(value))
    : message;
}

/** On one line, and cut short if it is long. */
export function brief(text: string, most = 120): string {
  const line = text.replace(/\s+/g, ' ').trim();
  return line.length > most
    ? `${line
        .slice(0, most - 1)
        .toWellFormed()
        .replace(/\ufffd$/, '')}…`
    : line;
}

/** Keeps both ends of a long text, where ids and cron expressions differ. */
export function abridged(text: string, most = 80): string {
  if (text.length <= most) return text;
  return `${text.slice(0, most / 2)}…${text.slice(1 - most / 2)}`.toWellFormed();
}

/** What a pause of a handler applies to. */
export function describePaused(
  handler: string,
  group: string | undefined,
  quote: typeof quoted,
): string {
  return `${group === undefined ? '' : `the group ${quote(group)} of `}the handler ${quote(handler)}`;
}

const FILTER_WORDS: Record<string, string> = { scheduleId: 'schedule', id: 'schedule' };

/** Such as ` with the handler "mail" and the group "acme"`, or nothing if no field is set. */
export function describeFilter(filter: object, quote = quoted): string {
  const parts = Object.entries(filter as Record<string, string | undefined>).flatMap(
    ([field, value]) =>
      value === undefined ? [] : `the ${FILTER_WORDS[field] ?? field} ${quote(value)}`,
  );
  return parts.length > 0 ? ` with ${list.format(parts)}` : '';
}
