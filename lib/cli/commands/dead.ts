/** The commands about dead letters. */
import type { Command } from 'commander';
import { count, number } from '../../dashboard/words/quantities.js';
import type { ScheduleManager } from '../../engine/schedule-manager.js';
import type {
  BulkOptions,
  DeadLetter,
  DeadLetterFilter,
  DeadLetterSelection,
} from '../../schedule/schedule.types.js';
import { totalOf } from '../bulk.js';
import { Misuse } from '../failure.js';
import { examples } from '../help.js';
import { type LimitOptions, printPages, withLimit } from '../listing.js';
import type { Session } from '../session.js';
import type { Columns } from '../terminal.js';
import { quote, withUnit } from '../text.js';

const LETTERS: Columns<DeadLetter> = {
  ID: ({ id }) => id,
  SCHEDULE: ({ scheduleId }) => scheduleId,
  HANDLER: ({ handler }) => handler,
  FAILED: ({ failedAt }) => failedAt,
  ATTEMPTS: ({ attempts }) => attempts,
  REASON: ({ reason }) => reason,
  ERROR: ({ error }) => error,
};

/** Retrying or deleting. */
interface Action {
  readonly verb: string;
  readonly past: string;
  /** Why a letter that matched may not have been changed. */
  readonly whyNot: string;
  one(schedules: ScheduleManager, id: string): Promise<unknown>;
  many(schedules: ScheduleManager, which: DeadLetterSelection, how: BulkOptions): Promise<number>;
}

const DELETION: Action = {
  verb: 'Delete',
  past: 'Deleted',
  whyNot: 'gone in the meantime',
  one: (schedules, id) => schedules.deleteDeadLetter(id),
  many: (schedules, which, how) => schedules.deleteDeadLetters(which, how),
};

function retrial(spread?: string): Action {
  return {
    verb: 'Retry',
    past: 'Retried',
    whyNot: 'unreadable, or gone in the meantime',
    one: (schedules, id) => schedules.retryDeadLetter(id),
    many: (schedules, which, how) => schedules.retryDeadLetters(which, { ...how, spread }),
  };
}

export function addDeadLetterCommands(program: Command, session: Session): void {
  const dead = program
    .command('dead')
    .description('list, retry or delete dead letters')
    .addHelpText('after', examples('dead list --prefix shop', 'dead retry --help'));

  withLimit(withFilters(dead.command('list')))
    .description('list dead letters, the newest first')
    .addHelpText('after', examples('dead list --handler charge --prefix shop'))
    .action(({ limit, all, ...filter }: LimitOptions & DeadLetterFilter) =>
      printPages(session.terminal, LETTERS, { limit, all }, async (page) =>
        (await session.schedules()).listDeadLetters({ ...filter, ...page }),
      ),
    );

  withSelection(dead.command('retry'))
    .description('run the occurrences of dead letters again')
    .option('--spread <duration>', 'let the retries come due over this long', withUnit('--spread'))
    .addHelpText('after', examples('dead retry --handler charge --spread 10m --prefix shop'))
    .action((ids: string[], { spread, ...which }: DeadLetterSelection & { spread?: string }) => {
      if (ids.length > 0 && spread !== undefined) {
        throw new Misuse('--spread goes with a filter or --all, and not with ids.');
      }
      return apply(session, retrial(spread), ids, which);
    });

  withSelection(dead.command('delete'))
    .description('delete dead letters')
    .addHelpText('after', examples('dead delete --reason late --prefix shop'))
    .action((ids: string[], which: DeadLetterSelection) => apply(session, DELETION, ids, which));
}

function withFilters(command: Command): Command {
  return command
    .option('--handler <name>', 'only those of this handler')
    .option('--group <name>', 'only those of this group')
    .option('--schedule-id <id>', 'only those of this schedule')
    .option('--reason <reason>', 'failed, interrupted, late or unreadable');
}

function withSelection(command: Command): Command {
  return withFilters(command)
    .argument('[ids...]', 'the ids that "dead list" prints')
    .option('--all', 'every dead letter');
}

async function apply(
  session: Session,
  action: Action,
  ids: readonly string[],
  which: DeadLetterSelection,
): Promise<void> {
  if (ids.length > 0 === Object.keys(which).length > 0) {
    throw new Misuse('Give either ids, or filters such as --handler, or --all.');
  }
  const changed = await (ids.length > 0
    ? applyToIds(session, action, [...new Set(ids)])
    : applyToMatches(session, action, which));
  const sentence = `${action.past} ${count(changed, 'dead letter')}.`;
  session.terminal.outcome({ [action.past.toLowerCase()]: changed }, sentence);
}

/** A mistyped id stops the command before it has changed anything. */
async function applyToIds(session: Session, action: Action, ids: string[]): Promise<number> {
  const schedules = await session.schedules();
  for (const id of ids) {
    if (await schedules.getDeadLetter(id)) continue;
    throw new Error(
      `There is no dead letter ${quote(id)}. Take the id from "dead list", or name its schedule with --schedule-id.`,
    );
  }
  await session.confirm(`${action.verb} ${count(ids.length, 'dead letter')}`);
  for (const [done, id] of ids.entries()) {
    showProgress(session, action, done, ids.length);
    await action.one(schedules, id);
  }
  return ids.length;
}

async function applyToMatches(
  session: Session,
  action: Action,
  which: DeadLetterSelection,
): Promise<number> {
  const schedules = await session.schedules();
  await session.confirm(async () => {
    const total = await totalOf((how) => action.many(schedules, which, how));
    return `${action.verb} the ${count(total, 'matching dead letter')}`;
  });
  let matched = 0;
  const changed = await action.many(schedules, which, {
    onProgress: ({ done, total }) => showProgress(session, action, done, (matched = total)),
  });
  if (changed < matched) {
    session.terminal.note(
      `warning: Left out ${count(matched - changed, 'letter')}: ${action.whyNot}.`,
    );
  }
  return changed;
}

function showProgress({ terminal }: Session, { past }: Action, done: number, total: number): void {
  terminal.progress(`${past} ${number(done)} of ${number(total)}`);
}
