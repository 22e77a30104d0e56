/** The commands that hold back a schedule or a handler, and let it go on. */
import type { Command } from 'commander';
import { describePaused } from '../../dashboard/words/text.js';
import type { HandlerStats } from '../../engine/monitoring.types.js';
import type { ScheduleManager } from '../../engine/schedule-manager.js';
import { Misuse } from '../failure.js';
import { examples } from '../help.js';
import { warnOfObstacles } from '../obstacles.js';
import type { Session } from '../session.js';
import { quote, withUnit } from '../text.js';

interface HandlerFlags {
  handler: string;
  group?: string;
  for?: string;
}

export function addPauseCommands(program: Command, session: Session): void {
  withSubject(program.command('pause'))
    .description('hold back a schedule, or every run of a handler')
    .option(
      '--for <duration>',
      'with --handler: resume by itself after this long',
      withUnit('--for'),
    )
    .addHelpText(
      'after',
      examples('pause Reports.send --prefix shop', 'pause --handler charge --for 1h --prefix shop'),
    )
    .action((id: string | undefined, flags: HandlerFlags) =>
      namesSchedule(id, flags) ? pause(session, id) : pauseHandler(session, flags),
    );

  withSubject(program.command('resume'))
    .description('undo a pause')
    .addHelpText(
      'after',
      examples('resume Reports.send --prefix shop', 'resume --handler charge --prefix shop'),
    )
    .action((id: string | undefined, flags: HandlerFlags) =>
      namesSchedule(id, flags) ? resume(session, id) : resumeHandler(session, flags),
    );
}

function withSubject(command: Command): Command {
  return command
    .argument('[id]', "the schedule's id")
    .option('--handler <name>', 'a handler, in place of an id')
    .option('--group <name>', "with --handler: only this group's runs");
}

function namesSchedule(id: string | undefined, flags: Partial<HandlerFlags>): id is string {
  const isClear = id === undefined ? flags.handler !== undefined : Object.keys(flags).length === 0;
  if (!isClear) throw new Misuse('Give either an id alone, or --handler with its options.');
  return id !== undefined;
}

async function pause(session: Session, id: string): Promise<void> {
  session.terminal.outcome(await (await session.schedules()).pause(id), `Paused ${quote(id)}.`);
}

async function resume(session: Session, id: string): Promise<void> {
  const schedule = await (await session.schedules()).resume(id);
  const next = schedule.nextRunAt ? ` Its next run is at ${schedule.nextRunAt.toISOString()}.` : '';
  session.terminal.outcome(schedule, `Resumed ${quote(id)}.${next}`);
  await warnOfObstacles(session, schedule);
}

async function pauseHandler(session: Session, flags: HandlerFlags): Promise<void> {
  const { handler, ...options } = flags;
  const schedules = await session.schedules();
  // A mistyped name would be paused just as well, while the handler that was meant ran on.
  if (!(await statsOf(schedules, handler))) throw unknownHandler(handler);
  await schedules.pauseHandler(handler, options);
  session.terminal.outcome(
    { paused: true },
    `Paused ${describePaused(handler, flags.group, quote)}.`,
  );
}

async function resumeHandler(session: Session, flags: HandlerFlags): Promise<void> {
  const { handler, group } = flags;
  const { terminal } = session;
  const schedules = await session.schedules();
  const resumed = await schedules.resumeHandler(handler, { group });
  const stats = await statsOf(schedules, handler);
  if (!resumed && !stats) throw unknownHandler(handler);
  const done = resumed ? 'Resumed' : 'There was no pause of';
  terminal.outcome({ resumed }, `${done} ${describePaused(handler, group, quote)}.`);
  if (group === undefined ? stats?.pausedGroups : stats?.paused) {
    const what = group === undefined ? 'Some of its groups are' : 'The whole handler is';
    terminal.note(`warning: ${what} still paused. See "stats".`);
  }
}

async function statsOf(
  schedules: ScheduleManager,
  handler: string,
): Promise<HandlerStats | undefined> {
  return (await schedules.stats()).handlers.find((known) => known.handler === handler);
}

function unknownHandler(handler: string): Error {
  return new Error(`No replica or schedule has the handler ${quote(handler)}. See "stats".`);
}
