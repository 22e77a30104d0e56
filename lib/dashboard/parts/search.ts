import { checkChoice } from '../../schedule/input/validation.js';
import type { Page } from '../../schedule/schedule.types.js';
import { count } from '../words/quantities.js';

/** A form sends a field that was left alone as empty text. */
export function textIn(query: URLSearchParams, field: string): string | undefined {
  return query.get(field) || undefined;
}

export function choiceIn<T extends string>(
  query: URLSearchParams,
  field: string,
  choices: readonly T[],
): T | undefined {
  const text = textIn(query, field);
  return text === undefined ? undefined : checkChoice(text, field, choices);
}

/**
 * Pasted text often has spaces around it, but so may a real id or group: the exact text goes first.
 * Resolves to the page and to the filter that gave it, which later pages keep.
 */
export async function searchPasted<
  Filter extends Record<string, string | undefined>,
  Result extends Page<unknown>,
>(
  query: URLSearchParams,
  filter: Filter,
  read: (filter: Filter) => Promise<Result>,
): Promise<[Result, Filter]> {
  const page = await read(filter);
  const entries = Object.entries(filter);
  const isSettled = page.items.length > 0 || query.get('cursor');
  if (isSettled || entries.every(([, text]) => text === text?.trim())) return [page, filter];
  const trimmed = Object.fromEntries(
    entries.map(([field, text]) => [field, text?.trim() || undefined]),
  ) as Filter;
  return [await read(trimmed), trimmed];
}

/** How much a page of a search holds, or nothing if the search is over and found none. */
export function describePage(
  { items, cursor, stoppedEarly }: Page<unknown>,
  query: URLSearchParams,
  noun: string,
): string | undefined {
  const isLater = !!query.get('cursor');
  if (stoppedEarly)
    return `${count(items.length, noun)} found in the part searched so far. There may be more.`;
  if (items.length === 0) return isLater ? 'There are no more.' : undefined;
  return `${count(items.length, noun)}${cursor || isLater ? ' on this page' : ''}.`;
}
