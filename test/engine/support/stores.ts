import { randomUUID } from 'node:crypto';
import { beforeEach, describe } from '@jest/globals';
import type { Provider } from '@nestjs/common';
import {
  type ListOptions,
  RedisScheduleModule,
  type RedisScheduleOptions,
  type ScheduleDefinition,
  ScheduleService,
} from '../../../lib/index.js';
import { SOURCE } from '../../../lib/nest/schedule.tokens.js';
import { systemClock } from '../../../lib/source/clock.js';
import { MemoryScheduleSource } from '../../../lib/source/memory/memory-schedule.source.js';
import { bootModules } from '../../support/app.js';
import { type RedisServer, useRedis } from '../../support/redis-server.js';
import { until } from '../../support/until.js';
import { Journal } from './journal.js';

type Options = Partial<RedisScheduleOptions>;

/** Boots replicas of one application in real time. Each test starts with an empty one. */
export class Store {
  journal!: Journal;
  prefix!: string;
  private memory!: MemoryScheduleSource;

  /** Without a server, the replicas share a memory source. */
  constructor(
    readonly redis?: RedisServer,
    readonly shards = 1,
  ) {
    beforeEach(() => {
      this.journal = new Journal();
      this.prefix = randomUUID();
      this.memory = new MemoryScheduleSource(systemClock);
    });
  }

  async boot(providers: Provider[] = [], options: Options = {}) {
    const root = RedisScheduleModule.forRoot({
      connection: this.redis?.url ?? 'memory',
      prefix: this.prefix,
      shards: this.shards,
      timeZone: 'UTC',
      // So that a failed test does not wait for the handlers that it left running.
      shutdownTimeout: '1s',
      commandTimeout: '20s',
      ...options,
    });
    const app = await bootModules(
      { imports: [root], providers: [...providers, this.journal.listener()] },
      (builder) => (this.redis ? builder : builder.overrideProvider(SOURCE).useValue(this.memory)),
    );
    return { app, schedules: app.get(ScheduleService) };
  }

  async worker(providers: Provider[] = [], options: Options = {}): Promise<ScheduleService> {
    return (await this.boot(providers, options)).schedules;
  }

  /** A replica that runs nothing. */
  client(options: Options = {}): Promise<ScheduleService> {
    return this.worker([], { worker: false, ...options });
  }
}

export function onEachStore(tests: (store: Store) => void): void {
  const redis = useRedis();
  describe('in memory', () => tests(new Store()));
  describe('on Redis', () => tests(new Store(redis)));
  describe('on Redis with 4 shards', () => tests(new Store(redis, 4)));
}

export async function passTime(time: number): Promise<void> {
  await until(() => Date.now() > time);
}

export async function gone(schedules: ScheduleService, id: string): Promise<void> {
  await until(async () => (await schedules.get(id)) === null, { message: `${id} to be removed` });
}

/** Adds a schedule with `count` occurrences in all, 10 ms apart, and resolves to their times. */
export async function addSeries(
  schedules: ScheduleService,
  count: number,
  definition: ScheduleDefinition & { id: string },
): Promise<number[]> {
  // Occurrences before the add are not made up, so a slow machine needs a longer lead.
  for (let lead = 30; ; lead *= 2) {
    const startAt = Date.now() + lead;
    const times = Array.from({ length: count }, (_, index) => startAt + 10 * index);
    const added = await schedules
      .add({ ...definition, every: 10, startAt, endAt: times.at(-1) })
      .catch((error) => (error.code === 'INVALID_TIMING' ? null : Promise.reject(error)));
    if (added?.nextRunAt?.getTime() === startAt) return times;
  }
}

export async function listIds(schedules: ScheduleService, options: ListOptions = {}) {
  const ids: string[] = [];
  let cursor: string | null = null;
  do {
    const page = await schedules.list({ ...options, cursor });
    ids.push(...page.items.map(({ id }) => id));
    cursor = page.cursor;
  } while (cursor !== null);
  return ids.sort();
}

export async function statsOf(schedules: ScheduleService, name: string) {
  return (await schedules.stats()).handlers.find(({ handler }) => handler === name);
}
