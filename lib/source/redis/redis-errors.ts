import { ScheduleError } from '../../schedule/schedule.error.js';
import { FORMAT_VERSION } from './lua/prelude.lua.js';

/** Redis refused the call whole, for a reason that passes. */
const PASSING = /^(LOADING|BUSY|TRYAGAIN|CLUSTERDOWN|MASTERDOWN|NOREPLICAS|UNBLOCKED)\b/;
/** The server is no longer the primary. Older versions wrap this in the script's error. */
const DEMOTED = /\bREADONLY\b/;
const BAD_CREDENTIALS = /^(WRONGPASS|NOAUTH)\b|invalid password|DB index is out of range/;

/** Only the message is kept: ioredis attaches a failed command's arguments, password included. */
export function messageOf(error: unknown): string {
  const { message, code } = error as NodeJS.ErrnoException;
  return message || (code ?? String(error));
}

export function isReply(error: unknown): boolean {
  return (error as Error).name === 'ReplyError';
}

export function isDemoted(error: unknown): boolean {
  return isReply(error) && DEMOTED.test(messageOf(error));
}

/** The error to give up with, or nothing if trying again may help. */
export function toFinalError(error: unknown, server: string): ScheduleError | undefined {
  if (error instanceof ScheduleError) return error;
  const message = messageOf(error);
  if (BAD_CREDENTIALS.test(message)) {
    return new ScheduleError(
      'CONNECTION_FAILED',
      `${server} refused the connection: ${message} Check the user, password and database in "connection".`,
    );
  }
  if (!isReply(error) || PASSING.test(message) || DEMOTED.test(message)) return undefined;

  const [code, value] = message.replace(/^ERR /, '').split(' ');
  if (code === 'UNSUPPORTED_FORMAT') {
    return new ScheduleError(
      code,
      `The schedules in ${server} have format ${value}, and this release reads format ${FORMAT_VERSION}. Upgrade nestjs-redis-schedule.`,
      { value },
    );
  }
  if (code === 'SHARD_MISMATCH') {
    return new ScheduleError(
      code,
      `This prefix was created with "shards: ${value}". Use that number, or import into a new prefix with fromRedisSchedule.`,
      { value: Number(value) },
    );
  }
  if (code === 'MOVED' || code === 'ASK') {
    return new ScheduleError(
      'CONNECTION_FAILED',
      `${server} is a node of a Redis Cluster. As "connection", give an ioredis Cluster client.`,
    );
  }
  if (/\bOOM\b/.test(message)) {
    return new ScheduleError(
      'OUT_OF_MEMORY',
      `${server} is out of memory and refused the write. Raise maxmemory or delete schedules.`,
    );
  }
  return new ScheduleError('REDIS_ERROR', `${server} refused a call: ${message}`);
}
