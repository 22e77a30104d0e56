/** The commands that list, cancel and add runs. */
import type { Command } from 'commander';
import { count, number } from '../../dashboard/words/quantities.js';
import type { RunListOptions } from '../../engine/run-log/run-log.types.js';
import { totalOf } from '../bulk.js';
import { RUNS } from '../columns.js';
import { examples } from '../help.js';
import { type LimitOptions, printPages, withLimit } from '../listing.js';
import { warnOfObstacles } from '../obstacles.js';
import type { Session } from '../session.js';
import { quote } from '../text.js';

type RunFlags = LimitOptions & Pick<RunListOptions, 'id' | 'handler' | 'group' | 'outcome'>;

export function addRunCommands(program: Command, session: Session): void {
  withLimit(program.command('runs'))
    .description('list ended runs and skips, the newest first')
    .option('--id <id>', 'only those of this schedule')
    .option('--handler <name>', 'only those of this handler')
    .option('--group <name>', 'only those of this group')
    .option('--outcome <outcome>', 'completed, failed, skipped, cancelled, snoozed or interrupted')
    .addHelpText(
      'after',
      examples('runs --id reminder:42 --prefix shop', 'runs --outcome failed --prefix shop'),
    )
    .action((flags: RunFlags) => printRuns(session, flags));

  program
    .command('cancel')
    .description("abort a schedule's runs, and drop what is due or awaits a retry")
    .argument('<id>', "the schedule's id")
    .addHelpText('after', examples('cancel export:7 --prefix shop'))
    .action((id: string) => cancel(session, id));

  program
    .command('backfill')
    .description("run a recurring schedule's occurrences of a past period")
    .argument('<id>', "the schedule's id")
    .requiredOption('--from <start>', "a date or an instant, in the schedule's zone")
    .requiredOption('--to <end>', 'the same; a date includes its whole day')
    .addHelpText(
      'after',
      examples('backfill Reports.send --from 2026-03-01 --to 2026-03-07 --prefix shop'),
    )
    .action((id: string, period: { from: string; to: string }) => backfill(session, id, period));
}

async function printRuns(session: Session, { limit, all, ...filter }: RunFlags): Promise<void> {
  const { terminal } = session;
  let since: Date | null | undefined;
  await printPages(terminal, RUNS, { limit, all }, async (options) => {
    const page = await (await session.schedules()).listRuns({ ...filter, ...options });
    since = page.since;
    return page;
  });
  terminal.note(since ? `The log reaches back to ${since.toISOString()}.` : 'The log is empty.');
}

async function cancel(session: Session, id: string): Promise<void> {
  const schedules = await session.schedules();
  await session.confirm(`Cancel the runs of ${quote(id)}`);
  const cancelled = await schedules.cancelRuns(id);
  // A deleted schedule may still have a run, so only now does an unknown id mean a mistake.
  if (!cancelled) await (await session.client()).store.require(id);
  session.terminal.outcome(
    { cancelled },
    cancelled ? `Cancelled the runs of ${quote(id)}.` : `${quote(id)} had nothing to cancel.`,
  );
}

async function backfill(
  session: Session,
  id: string,
  period: { from: string; to: string },
): Promise<void> {
  const { terminal } = session;
  const schedules = await session.schedules();
  const schedule = await schedules.get(id);
  await session.confirm(async () => {
    const total = await totalOf((options) => schedules.backfill(id, period, options));
    return `Run ${count(total, 'past occurrence')} of ${quote(id)}`;
  });
  const added = await schedules.backfill(id, period, {
    onProgress: ({ done, total }) => terminal.progress(`Added ${number(done)} of ${number(total)}`),
  });
  terminal.outcome({ added }, `Added ${count(added, 'run')} of ${quote(id)}.`);
  if (schedule && added > 0) await warnOfObstacles(session, schedule);
}
