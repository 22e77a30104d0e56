import { randomUUID } from 'node:crypto';
import type { Cluster, Redis } from 'ioredis';
import type { RedisScheduleOptions, ScheduleService } from '../../lib/index.js';
import { bootApp } from '../support/app.js';
import { until } from '../support/until.js';

export const INCR = "redis.call('INCR', KEYS[1])";

/** Boots a replica that executes scripts, and names a key that no other test uses. */
export async function bootScripts(
  connection: RedisScheduleOptions['connection'],
  options: Partial<RedisScheduleOptions> = {},
) {
  const { prefix = randomUUID() } = options;
  const booted = await bootApp({
    connection,
    scripts: true,
    pollInterval: 200,
    ...options,
    prefix,
  });
  return { ...booted, prefix, key: `key:${randomUUID()}` };
}

export function untilFinished(schedules: ScheduleService, id: string, timeout?: number) {
  return until(async () => (await schedules.get(id)) === null, { timeout });
}

export async function deadLetters(schedules: ScheduleService) {
  return (await schedules.listDeadLetters()).items;
}

export async function countOf(client: Redis | Cluster, key: string) {
  return Number(await client.get(key));
}

export function fencesOf(client: Redis, prefix: string) {
  return client.keys(`*${prefix}*:fence:*`);
}

/** Matches the call that executes a script on this key, and not the one that stores it. */
export function executes(key: string) {
  return (request: string) => request.includes(':fence:') && request.includes(key);
}
