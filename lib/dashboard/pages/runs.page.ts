import type { RunOutcome } from '../../engine/run-log/run-log.types.js';
import { card, note } from '../parts/elements.js';
import { choiceField, filterForm, handlerField, textField } from '../parts/forms.js';
import { html } from '../parts/html.js';
import { paged } from '../parts/links.js';
import { pastChart, readPast } from '../parts/past-chart.js';
import { describeReach, OUTCOME_TONES, runTable } from '../parts/run-table.js';
import { choiceIn, describePage, searchPasted, textIn } from '../parts/search.js';
import { describeFilter } from '../words/text.js';
import type { PageContent, PageContext } from './page.types.js';

const VIEW = 'runs';
const PAGE_SIZE = 50;
const OUTCOMES = Object.keys(OUTCOME_TONES) as RunOutcome[];

export async function runsPage(context: PageContext): Promise<PageContent> {
  const { service, query, stats } = context;
  const wanted = {
    id: textIn(query, 'id'),
    group: textIn(query, 'group'),
    handler: textIn(query, 'handler'),
    outcome: choiceIn(query, 'outcome', OUTCOMES),
  };
  const [page, filter] = await searchPasted(query, wanted, (each) =>
    service.listRuns({ ...each, limit: PAGE_SIZE, cursor: query.get('cursor') }),
  );
  const { id, group, handler, outcome } = filter;
  const summary = note([
    describePage(page, query, 'run') ?? `The log has no run${describeFilter(filter)}.`,
    ' ',
    describeReach(page.since, stats.now),
  ]);
  const body = [
    filterForm(VIEW, filter, [
      textField('Schedule', 'id', id, 'The whole id'),
      textField('Group', 'group', group),
      handlerField(stats, handler),
      choiceField('Outcome', 'outcome', OUTCOMES, outcome),
    ]),
    paged(
      summary,
      page.items.length > 0 && runTable(page.items, stats.now),
      query,
      { view: VIEW, ...filter },
      page,
    ),
  ];
  const aside = html`<span class="muted">Ended runs and skips, the newest first</span>`;
  return {
    title: 'Runs',
    tab: VIEW,
    body: [
      html`<h1 class="unseen">Runs</h1>`,
      !query.get('cursor') && pastChart(context, await readPast(context, { id, group, handler })),
      card('Runs', body, aside),
    ],
  };
}
