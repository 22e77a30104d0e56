import type { Redis } from 'ioredis';
import type { ScheduleError, ScheduleRun } from '../../../lib/index.js';
import { until } from '../../support/until.js';
import type { Replica } from './rig.js';

export const PATIENT = { timeout: 45_000 };

/** One-offs for the handler `job`, due now unless `fields` say otherwise. */
export function jobs(count: number, name = 'job', fields: object = { delay: 0 }) {
  return Array.from({ length: count }, (_, index) => ({
    id: `${name}-${index}`,
    handler: 'job',
    ...fields,
  })) as { id: string; handler: string; delay: number }[];
}

export function idsOf(items: readonly ({ id: string } | Pick<ScheduleRun, 'scheduleId'>)[]) {
  return items.map((item) => ('scheduleId' in item ? item.scheduleId : item.id)).sort();
}

export async function jobStats({ schedules }: Replica) {
  return (await schedules.stats()).handlers.find(({ handler }) => handler === 'job')!;
}

/** Waits until nothing is stored for `job` or held, so that no further run of it can come. */
export function drained(replica: Replica) {
  return until(async () => {
    const stats = await jobStats(replica).catch(() => undefined);
    return stats?.schedules === 0 && stats.running === 0 && stats;
  }, PATIENT);
}

export function untilHealth({ schedules }: Replica, status: 'up' | 'down') {
  return until(async () => {
    const health = await schedules.health();
    return health.status === status && health;
  }, PATIENT);
}

export async function untilMoreTicks({ ticks }: Replica, count = 2) {
  const target = ticks.length + count;
  await until(() => ticks.length >= target, PATIENT);
}

export function rejection(promise: Promise<unknown>): Promise<ScheduleError> {
  return promise.then(
    () => Promise.reject(new Error('Expected a rejection.')),
    (error) => error,
  );
}

/** How often the server has executed each command, those of scripts included. */
export async function commandCounts(client: Redis): Promise<Record<string, number>> {
  const lines = (await client.info('commandstats')).matchAll(/cmdstat_(\S+?):calls=(\d+)/g);
  return Object.fromEntries([...lines].map(([, name, calls]) => [name, Number(calls)]));
}

/** Waits until the server has seen this many replicas subscribed, which fast recovery rests on. */
export function untilPresent(client: Redis, base: string, replicas: number) {
  return until(async () => (await client.hlen(`${base}presence`)) >= replicas, PATIENT);
}

export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}
