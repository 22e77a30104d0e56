import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { HANDLERS, LEASE_MS, PREFIX, SHARDS } from './plan.js';

/** @import { RedisScheduleOptions, ScheduleRun, ScheduleService } from 'nestjs-redis-schedule' */
/** @import { Payload } from './workload.js' */

/**
 * Boots a Nest application on a copy of the built package.
 *
 * @param {string} packageDir
 * @param {Omit<RedisScheduleOptions, 'prefix'>} options
 * @param {(run: ScheduleRun<Payload>) => Promise<void>} [handle] Serves every handler.
 * @returns {Promise<{ schedules: ScheduleService, close(): Promise<void> }>}
 */
export async function bootApp(packageDir, options, handle) {
  /** @type {typeof import('nestjs-redis-schedule')} */
  const { RedisScheduleModule, ScheduleHandler, ScheduleService } = await import(
    pathToFileURL(join(packageDir, 'index.js')).href
  );
  const providers = HANDLERS.map((name) => {
    class Handler {
      /** @param {ScheduleRun<Payload>} run */
      async handle(run) {
        await handle?.(run);
      }
    }
    const { handle: descriptor } = Object.getOwnPropertyDescriptors(Handler.prototype);
    ScheduleHandler(name)(Handler.prototype, 'handle', descriptor);
    return Handler;
  });
  const root = RedisScheduleModule.forRoot({
    prefix: PREFIX,
    shards: SHARDS,
    lease: LEASE_MS,
    ...options,
  });
  class AppModule {}
  Module({ imports: [root], providers })(AppModule);

  const app = await NestFactory.createApplicationContext(AppModule, {
    logger: handle ? ['warn', 'error'] : false,
    abortOnError: false,
  });
  return { schedules: app.get(ScheduleService), close: () => app.close() };
}
