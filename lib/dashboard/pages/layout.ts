import { SCRIPT } from '../browser/script.js';
import { STYLES } from '../browser/styles.js';
import { badge, instant } from '../parts/elements.js';
import { type Content, Html, html } from '../parts/html.js';
import { href } from '../parts/links.js';
import { total } from '../parts/stats-cards.js';
import { number } from '../words/quantities.js';
import type { PageContent, PageContext } from './page.types.js';

// Outside the templates, whose formatting would change the text that the policy has hashes of.
const STYLE_ELEMENT = new Html(`<style>${STYLES}</style>`);
const SCRIPT_ELEMENT = new Html(`<script type="module">${SCRIPT}</script>`);

const ICON = `data:image/svg+xml,${encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16" fill="none" stroke="#3b6fe0" stroke-width="2"><circle cx="8" cy="8" r="7"/><path d="M8 4v4l3 2"/></svg>',
)}`;

export function pageDocument(
  { title, tab, body }: PageContent,
  { stats, readOnly }: PageContext,
): string {
  const deadLetters = total(stats, 'deadLetters');
  const link = (view: PageContent['tab'], label: Content): Html =>
    html`<a href="${href({ view })}" aria-current="${view === tab ? 'page' : 'false'}"
      >${label}</a
    >`;
  const header = html`<nav class="tabs" aria-label="Sections">
      ${link('overview', 'Overview')} ${link('schedules', 'Schedules')} ${link('runs', 'Runs')}
      ${link('dead-letters', ['Dead letters ', deadLetters > 0 && badge(number(deadLetters), 'bad')])}
    </nav>
    <span class="clock">
      ${readOnly && badge('read-only', 'plain')} As of ${instant(stats.now)}
      <span id="zone" data-keep></span>
    </span>`;
  return document(title, 'data', header, body);
}

/** A refusal, a failure or the outcome of a change. The page's script reads `#message` from it. */
export function messageDocument(title: string, message: string, { retries = false } = {}): string {
  const body = html`<section class="card message">
    <h1>${title}</h1>
    <p id="message">${message}</p>
    ${retries ? html`<p class="muted">This page keeps trying.</p>` : html`<a href="?">Overview</a>`}
  </section>`;
  return document(title, retries ? 'retry' : 'message', false, body);
}

function document(
  title: string,
  kind: 'data' | 'retry' | 'message',
  header: Content,
  body: Content,
): string {
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta name="robots" content="noindex" />
        <title>${title} · Redis Schedule</title>
        <link rel="icon" href="${ICON}" />
        ${STYLE_ELEMENT} ${kind !== 'message' && SCRIPT_ELEMENT}
      </head>
      <body data-kind="${kind}">
        <header class="top">
          <a class="skip button" href="#main">Skip to the content</a>
          <a class="brand" href="?"><img src="${ICON}" alt="" />Redis Schedule</a>
          ${header}
          ${kind !== 'message' && html`<label data-keep><input id="live" type="checkbox" autocomplete="off" checked /> Refresh</label>`}
        </header>
        <div id="stale" role="alert" data-keep></div>
        <main id="main" tabindex="-1">${body}</main>
        <div id="outcome" role="status" data-keep></div>
      </body>
    </html>`.markup;
}
