import { randomUUID } from 'node:crypto';
import type { Provider } from '@nestjs/common';
import type { Found, ImportContext, Reader } from '../../lib/engine/import/import.types.js';
import {
  type RedisScheduleOptions,
  type Schedule,
  type ScheduleError,
  ScheduleHandler,
  type ScheduleRun,
  ScheduleService,
} from '../../lib/index.js';
import type { Importer } from '../../lib/migrate/index.js';
import { bootApp } from '../support/app.js';
import type { RedisServer } from '../support/redis-server.js';

/** Boots replicas of one app. They work only where a test asks for it. */
export function newApp(redis: RedisServer, shared: Partial<RedisScheduleOptions> = {}) {
  const prefix = randomUUID();
  const runs: ScheduleRun[] = [];
  const errors: ScheduleError[] = [];
  class Recorder {
    @ScheduleHandler('work')
    work(run: ScheduleRun) {
      runs.push(run);
    }
  }
  const listener: Provider = {
    provide: 'listener',
    inject: [ScheduleService],
    useFactory: (schedules: ScheduleService) => ({
      onModuleInit: () => schedules.on('error', ({ error }) => errors.push(error as ScheduleError)),
    }),
  };
  const boot = (options: Partial<RedisScheduleOptions> = {}, providers: Provider[] = []) =>
    bootApp({ connection: redis.url, prefix, worker: false, ...shared, ...options }, [
      Recorder,
      listener,
      ...providers,
    ]);
  /** The message of each `error` event, by the id that it names. */
  const problems = () => Object.fromEntries(errors.map(({ value, message }) => [value, message]));
  return { prefix, runs, errors, problems, boot };
}

export async function everySchedule(schedules: ScheduleService) {
  const all: Record<string, Schedule> = {};
  let cursor: string | undefined;
  do {
    const page = await schedules.list({ limit: 1000, cursor });
    for (const schedule of page.items) all[schedule.id] = schedule;
    cursor = page.cursor ?? undefined;
  } while (cursor);
  return all;
}

/** Lets a test act at the moment when an entry is stored here and not yet removed there. */
export function beforeRemoval(importer: Importer, act: (id: string) => unknown): Importer {
  const intercept = (found: Found): Found =>
    'problem' in found
      ? found
      : { ...found, remove: () => Promise.resolve(found.id).then(act).then(found.remove) };
  async function* read(context: ImportContext) {
    for await (const page of (importer as Reader).read(context)) yield page.map(intercept);
  }
  return { ...importer, read };
}

export function dyingBeforeRemoval(importer: Importer): Importer {
  return beforeRemoval(importer, () => Promise.reject(new Error('died')));
}

export function taskiqRecord(fields: object): string {
  const empty = { cron: null, cron_offset: null, time: null, interval: null };
  return JSON.stringify({
    task_name: 'work',
    labels: {},
    args: [],
    kwargs: {},
    ...empty,
    ...fields,
  });
}
