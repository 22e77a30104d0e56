import { type Html, html } from './html.js';

/** An address relative to the dashboard's own, wherever that is. Empty values are left out. */
export function href(parameters: Record<string, string | null | undefined>): string {
  const given = Object.entries(parameters).filter((entry): entry is [string, string] => !!entry[1]);
  return `?${new URLSearchParams(given).toString()}`;
}

/** Users' text, with its spaces kept and its writing direction contained. */
export function name(text: string): Html {
  return html`<bdi>${text}</bdi>`;
}

export function scheduleLink(id: string): Html {
  return html`<a href="${href({ view: 'schedule', id })}">${name(id)}</a>`;
}

export function filterLink(field: 'handler' | 'group', value: string): Html {
  return html`<a href="${href({ view: 'schedules', [field]: value })}">${name(value)}</a>`;
}

/** Links to the first and the next page of the list that `parameters` select. */
export function pager(
  parameters: Record<string, string | undefined>,
  cursors: { current: string | null; next: string | null },
  nextLabel = 'Next page',
): Html | false {
  const { current, next } = cursors;
  const nextHref = href({ ...parameters, cursor: next });
  return (
    !!(current || next) &&
    html`<nav class="pager" aria-label="Pages">
      ${current && html`<a class="button" href="${href(parameters)}">First page</a>`}
      ${next && html`<a class="button" data-key="next" href="${nextHref}">${nextLabel}</a>`}
    </nav>`
  );
}
