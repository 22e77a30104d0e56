import { describePaused } from '../dashboard/words/text.js';
import { describePause, handlerPauseOf } from '../dashboard/words/waiting.js';
import type { Schedule } from '../schedule/schedule.types.js';
import type { Session } from './session.js';
import { quote } from './text.js';

/** Warns if the schedule cannot start for a reason that lies with its handler. It never rejects. */
export async function warnOfObstacles(session: Session, schedule: Schedule): Promise<void> {
  const { handler, group } = schedule;
  // A Cluster with a node down has no stats, and the command has done its work by now.
  const stats = await (await session.schedules()).stats().catch(() => undefined);
  if (!stats) return;
  const warn = (reason: string): void =>
    session.terminal.note(`warning: No run starts: ${reason}.`);
  const pause = handlerPauseOf(stats, schedule);
  if (pause) {
    const subject = describePaused(handler, 'group' in pause ? group : undefined, quote);
    warn(`${subject} is ${describePause(pause, stats.now)}`);
  }
  if (stats.handlers.some((each) => each.handler === handler && each.replicas === 0)) {
    warn(`no live replica has the handler ${quote(handler)}`);
  }
}
