import type { Command } from 'commander';
import { describeExcept } from '../../dashboard/words/timing-words.js';
import { notFound } from '../../engine/management/store-access.js';
import type { HandlerStats } from '../../engine/monitoring.types.js';
import type { LoggedRun } from '../../engine/run-log/run-log.types.js';
import { withHistory } from '../../engine/run-log/with-history.js';
import type { ScheduleManager } from '../../engine/schedule-manager.js';
import type { Schedule } from '../../schedule/schedule.types.js';
import { RUNNING, RUNS_OF_ONE, SCHEDULES } from '../columns.js';
import { examples } from '../help.js';
import { warnOfObstacles } from '../obstacles.js';
import type { Session } from '../session.js';
import { quote } from '../text.js';

const RUNS_SHOWN = 10;

export function addShow(program: Command, session: Session): void {
  program
    .command('show')
    .description('show one schedule, what it waits for, and its last runs')
    .argument('<id>', "the schedule's id")
    .addHelpText('after', examples('show reminder:42 --prefix shop'))
    .action((id: string) => printSchedule(session, id));
}

async function printSchedule(session: Session, id: string): Promise<void> {
  const { terminal } = session;
  const schedules = await session.schedules();
  const stored = await schedules.get(id);
  const { items: logged, stoppedEarly } = await schedules.listRuns({ id, limit: RUNS_SHOWN });
  if (!stored && logged.length > 0) throw goneAfter(logged[0]);
  if (!stored) throw stoppedEarly ? notFound(id) : unheardOf(id);
  const [schedule, waitsFor, history] = await Promise.all([
    withRunsUnderWay(schedules, stored),
    waitOf(schedules, stored),
    schedules.history(id),
  ]);
  const runs = withHistory(logged, history, schedule).slice(0, RUNS_SHOWN);
  const { timing, policy } = schedule;
  terminal.result({ ...schedule, waitsFor, runs }, () => {
    terminal.fields({
      id,
      handler: schedule.handler,
      group: schedule.group,
      state: schedule.state,
      since: RUNNING.SINCE(schedule),
      where: RUNNING.WHERE(schedule),
      next: schedule.nextRunAt,
      'waits for': waitsFor,
      timing: SCHEDULES.TIMING(schedule),
      start: timing.startAt as Date | string | undefined,
      end: timing.endAt as Date | undefined,
      except: describeExcept(timing),
      remaining: schedule.remaining,
      declared: schedule.declared ? 'yes' : 'no',
      policy: Object.keys(policy).length > 0 ? JSON.stringify(policy) : undefined,
      meta: JSON.stringify(schedule.meta),
      payload: JSON.stringify(schedule.payload),
    });
    terminal.furtherTable(RUNS_OF_ONE, runs);
  });
  if (schedule.state !== 'finished') await warnOfObstacles(session, schedule);
}

function unheardOf(id: string): Error {
  return new Error(
    `There is no schedule ${quote(id)}, and the run log has no run of it. For a part of an id, use "list --id-contains".`,
  );
}

function goneAfter({ scheduleId, outcome, endedAt }: LoggedRun): Error {
  return new Error(
    `There is no schedule ${quote(scheduleId)} now. Its last outcome: ${outcome}, at ${endedAt.toISOString()}. "runs --id" shows more.`,
  );
}

/** Only the list of running schedules says since when and where. */
async function withRunsUnderWay(schedules: ScheduleManager, schedule: Schedule): Promise<Schedule> {
  const { id, handler } = schedule;
  const { items } = await schedules.list({
    state: 'running',
    handler,
    idContains: id,
    limit: 1000,
  });
  return items.find((each) => each.id === id) ?? schedule;
}

/** If it is due, what its handler's due work waits for. */
async function waitOf(
  schedules: ScheduleManager,
  { handler, nextRunAt }: Schedule,
): Promise<HandlerStats['waitsFor']> {
  const { now, handlers } = await schedules.stats();
  if (!nextRunAt || nextRunAt > now) return undefined;
  return handlers.find((each) => each.handler === handler)?.waitsFor;
}
