/** The commands that trigger and delete schedules. */
import type { Command } from 'commander';
import { count } from '../../dashboard/words/quantities.js';
import { Misuse } from '../failure.js';
import { examples } from '../help.js';
import { warnOfObstacles } from '../obstacles.js';
import type { Session } from '../session.js';
import { quote } from '../text.js';

export function addSteeringCommands(program: Command, session: Session): void {
  const { terminal } = session;

  program
    .command('trigger')
    .description('run a schedule now: a recurring one once more, a one-off early')
    .argument('<id>', "the schedule's id")
    .addHelpText('after', examples('trigger Reports.send --prefix shop'))
    .action(async (id: string) => {
      const schedules = await session.schedules();
      await session.confirm(`Run ${quote(id)} now`);
      const schedule = await schedules.trigger(id);
      terminal.outcome(schedule, `Triggered ${quote(id)}.`);
      await warnOfObstacles(session, schedule);
    });

  program
    .command('delete')
    .description('delete schedules, by id or by group')
    .argument('[ids...]', "the schedules' ids")
    .option('--group <name>', 'every schedule of this group')
    .addHelpText(
      'after',
      examples('delete reminder:42 --prefix shop', 'delete --group user:7 --yes --prefix shop'),
    )
    .action((ids: string[], { group }: { group?: string }) => {
      if (ids.length > 0 === (group !== undefined)) throw new Misuse('Give either ids or --group.');
      return group === undefined
        ? deleteIds(session, [...new Set(ids)])
        : deleteGroup(session, group);
    });
}

async function deleteIds(session: Session, ids: readonly string[]): Promise<void> {
  const schedules = await session.schedules();
  await session.confirm(
    `Delete ${ids.length === 1 ? quote(ids[0]) : count(ids.length, 'schedule')}`,
  );
  const deleted = await session.terminal.during('Deleting', schedules.deleteMany(ids));
  session.terminal.outcome({ deleted }, `Deleted ${count(deleted, 'schedule')}.`);
  if (deleted < ids.length)
    throw new Error(`${count(ids.length - deleted, 'id')} had no schedule.`);
}

async function deleteGroup(session: Session, group: string): Promise<void> {
  const schedules = await session.schedules();
  await session.confirm(`Delete every schedule of the group ${quote(group)}`);
  const deleted = await session.terminal.during('Deleting', schedules.deleteGroup(group));
  session.terminal.outcome({ deleted }, `Deleted ${count(deleted, 'schedule')}.`);
}
