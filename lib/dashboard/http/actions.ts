import { checkName } from '../../schedule/input/validation.js';
import type { DeadLetterSelection } from '../../schedule/schedule.types.js';
import { parseDuration } from '../../schedule/time/duration.js';
import type { Sources } from '../pages/page.types.js';
import { letterFilterOf } from '../parts/dead-letter-list.js';
import { obstacleOf } from '../parts/schedule-table.js';
import { count, duration } from '../words/quantities.js';
import { describeFilter, describePaused } from '../words/text.js';

/** A sentence on what was done. It gets the way to quote users' text, which differs in a log. */
type Outcome = (quote: Quote) => string;
type Quote = (text: string) => string;

interface Change extends Sources {
  id: string;
  query: URLSearchParams;
}

export const ACTIONS = {
  async pause({ service, id }) {
    await service.pause(id);
    return (quote) => `Paused ${quote(id)}.`;
  },
  async resume({ service, id }) {
    await service.resume(id);
    return (quote) => `Resumed ${quote(id)}.`;
  },
  async trigger({ service, inspector, id }) {
    const [progress] = await inspector.progressOf([checkName(id, 'id')]);
    // Someone who sees nothing happen clicks again, and would get that many runs in the end.
    if (progress.isTriggered) {
      const obstacle = obstacleOf(progress, (await service.stats()).now);
      const wait = obstacle ? ` for ${obstacle}` : ' to start';
      return (quote) => `An extra run of ${quote(id)} is already waiting${wait}. None was added.`;
    }
    await service.trigger(id);
    return (quote) => `Asked for a run of ${quote(id)}.`;
  },
  async cancel({ service, id }) {
    const wasAny = await service.cancelRuns(id);
    return (quote) =>
      wasAny ? `Cancelled the runs of ${quote(id)}.` : `${quote(id)} had nothing left to cancel.`;
  },
  async backfill({ service, id, query }) {
    const [from, to] = ['from', 'to'].map((end) => query.get(end)?.trim() ?? '');
    const added = await service.backfill(id, { from, to });
    return (quote) =>
      `Asked for ${count(added, 'past occurrence')} of ${quote(id)}, from ${quote(from)} to ${quote(to)}.`;
  },
  async 'pause-handler'({ service, query }) {
    const handler = query.get('handler') ?? '';
    const [group, time] = ['group', 'for'].map((field) => query.get(field)?.trim() || undefined);
    await service.pauseHandler(handler, { group, for: time });
    const end = time === undefined ? '' : ` for ${duration(parseDuration(time, 'for'))}`;
    return (quote) => `Paused ${describePaused(handler, group, quote)}${end}.`;
  },
  async 'resume-handler'({ service, query }) {
    const [handler, group] = [query.get('handler') ?? '', query.get('group') ?? undefined];
    const wasPaused = await service.resumeHandler(handler, { group });
    return (quote) =>
      `${wasPaused ? 'Resumed' : 'There was no pause of'} ${describePaused(handler, group, quote)}.`;
  },
  async delete({ service, id }) {
    const existed = await service.delete(id);
    return (quote) => (existed ? `Deleted ${quote(id)}.` : `${quote(id)} was already gone.`);
  },
  async 'retry-dead-letter'({ service, id }) {
    const schedule = await service.retryDeadLetter(id);
    return (quote) => `Retrying a dead letter as ${quote(schedule.id)}.`;
  },
  async 'delete-dead-letter'({ service, id }) {
    const existed = await service.deleteDeadLetter(id);
    return (quote) =>
      existed ? `Deleted dead letter ${quote(id)}.` : 'That dead letter was already gone.';
  },
  async 'retry-dead-letters'({ service, query }) {
    const spread = query.get('spread') || undefined;
    const retried = await service.retryDeadLetters(selectionOf(query), { spread });
    const over =
      spread === undefined ? '' : `, spread over ${duration(parseDuration(spread, 'spread'))}`;
    return (quote) =>
      `Retrying ${count(retried, 'dead letter')}${describeFilter(letterFilterOf(query), quote)}${over}.`;
  },
  async 'delete-dead-letters'({ service, query }) {
    const deleted = await service.deleteDeadLetters(selectionOf(query));
    return (quote) =>
      `Deleted ${count(deleted, 'dead letter')}${describeFilter(letterFilterOf(query), quote)}.`;
  },
} satisfies Record<string, (change: Change) => Promise<Outcome>>;

export type Action = keyof typeof ACTIONS;

function selectionOf(query: URLSearchParams): DeadLetterSelection {
  return { ...letterFilterOf(query), all: query.get('all') === 'true' };
}
