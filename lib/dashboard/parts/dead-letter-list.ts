import { DEAD_LETTER_REASONS } from '../../engine/management/dead-letter-search.js';
import type { DeadLetter, DeadLetterReason } from '../../schedule/schedule.types.js';
import type { PageContext } from '../pages/page.types.js';
import { count, relative } from '../words/quantities.js';
import { brief, describeFilter, quoted } from '../words/text.js';
import { badge, disclosure, instant, textBlock, valueBlock } from './elements.js';
import { actionButton, actionForm, choiceField } from './forms.js';
import { type Content, type Html, html } from './html.js';
import { filterLink, link, name } from './links.js';
import { choiceIn, textIn } from './search.js';

export const REASON_WORDS: Record<DeadLetterReason, string> = {
  failed: 'failed',
  interrupted: 'interrupted',
  late: 'too late',
  unreadable: 'unreadable',
};

const SPREADS = [
  ['1m', '1 min'],
  ['10m', '10 min'],
  ['1h', '1 h'],
  ['6h', '6 h'],
] as const;
const ERROR_SHOWN = 240;

export type LetterFilter = Partial<Record<'scheduleId' | 'group' | 'handler', string>> & {
  reason?: DeadLetterReason;
};

export function letterFilterOf(query: URLSearchParams): LetterFilter {
  return {
    scheduleId: textIn(query, 'scheduleId'),
    group: textIn(query, 'group'),
    handler: textIn(query, 'handler'),
    reason: choiceIn(query, 'reason', DEAD_LETTER_REASONS),
  };
}

export function deadLetterList({ stats, readOnly }: PageContext, letters: DeadLetter[]): Html[] {
  return letters.map((letter) => {
    const { id, scheduleId, handler, group, reason, failedAt, error, stack, payload } = letter;
    const isLong = error.length > ERROR_SHOWN || error.includes('\n');
    return html`<article class="letter" data-key="${id}">
      <div class="heading">
        <h3>${link({ view: 'schedule', id: scheduleId, letter: id }, name(scheduleId))}</h3>
        ${badge(REASON_WORDS[reason], 'bad')} <span>${relative(failedAt, stats.now)}</span>
        ${!readOnly && controls(letter)}
      </div>
      <p class="error">${name(isLong ? brief(error, ERROR_SHOWN) : error)}</p>
      <small>
        ${filterLink('handler', handler, 'dead-letters')}
        ${group && html`· ${filterLink('group', group, 'dead-letters')}`} ·
        ${count(letter.attempts, 'attempt')} · planned ${instant(letter.scheduledAt)} · given up
        ${instant(failedAt)}
      </small>
      ${isLong && disclosure('Whole error', textBlock(error))}
      ${payload !== undefined && disclosure('Payload', valueBlock(payload))}
      ${stack && disclosure('Stack', textBlock(stack))}
    </article>`;
  });
}

/** Retry and delete for every letter that matches, on any page. `total` is given where it is known. */
export function bulkControls(
  { readOnly }: PageContext,
  filter: LetterFilter,
  total?: number,
): Content {
  const scope = describeFilter(filter);
  const subject = scope ? filter : { all: 'true' };
  const now =
    total === undefined
      ? ''
      : ` There ${total === 1 ? 'is' : 'are'} ${count(total, 'such letter')} now.`;
  const retry = actionButton(
    'Retry all',
    'retry-dead-letters',
    subject,
    `Retry every dead letter${scope}?${now}`,
  );
  return (
    !readOnly &&
    html`<div class="bulk">
      ${filter.reason !== 'unreadable' && actionForm(choiceField('Spread over', 'spread', SPREADS, undefined, 'No time'), retry)}
      ${actionButton('Delete all', 'delete-dead-letters', subject, `Delete every dead letter${scope} for good?${now}`)}
    </div>`
  );
}

function controls({ id, scheduleId, reason }: DeadLetter): Html {
  const subject = `this dead letter of ${quoted(scheduleId)}`;
  // Retry asks too, because a refresh can move another letter under the pointer.
  return html`<div class="actions">
    ${reason !== 'unreadable' && actionButton('Retry', 'retry-dead-letter', { id }, `Retry ${subject}?`)}
    ${actionButton('Delete', 'delete-dead-letter', { id }, `Delete ${subject} for good?`)}
  </div>`;
}
