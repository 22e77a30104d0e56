import { randomUUID } from 'node:crypto';
import { expect, it } from '@jest/globals';
import { Injectable } from '@nestjs/common';
import {
  Cron,
  RedisScheduleModule,
  type ScheduleMiddleware,
  type ScheduleRun,
  ScheduleService,
} from 'nestjs-redis-schedule';
import { RedisScheduleDashboardModule } from 'nestjs-redis-schedule/dashboard';
import { fromRedisSchedule } from 'nestjs-redis-schedule/migrate';
import { RedisScheduleTestingModule, ScheduleTester } from 'nestjs-redis-schedule/testing';
import { boot, scheduleModule } from './support.js';

it('runs a cron and its middleware in virtual time, beside forRoot', async () => {
  const seen: string[] = [];
  @Injectable()
  class Note implements ScheduleMiddleware {
    use(run: ScheduleRun, next: () => Promise<void>) {
      seen.push(run.scheduledAt.toISOString());
      return next();
    }
  }
  @Injectable()
  class Reports {
    @Cron('0 2 * * *')
    send() {}
  }

  const app = await boot({
    imports: [
      RedisScheduleModule.forRoot({
        connection: process.env.REDIS_URL!,
        prefix: 'unused',
        middleware: [Note],
      }),
      RedisScheduleTestingModule.forRoot({ now: '2030-01-01T00:00:00Z' }),
    ],
    providers: [Reports],
  });
  await app.get(ScheduleTester).advance('2d');
  await app.close();

  expect(seen).toEqual(['2030-01-01T02:00:00.000Z', '2030-01-02T02:00:00.000Z']);
});

it('imports from another prefix, and shows the result on the dashboard', async () => {
  const [connection, prefix] = [process.env.REDIS_URL!, randomUUID()];
  const old = await boot({ imports: [scheduleModule({ prefix })] });
  await old.get(ScheduleService).add({ id: 'a', handler: 'moved-handler', delay: '3d' });
  await old.close();

  const migrateFrom = fromRedisSchedule({ connection, prefix, remove: true });
  const app = await boot({
    imports: [
      RedisScheduleModule.forRoot({ connection, prefix: randomUUID(), migrateFrom }),
      RedisScheduleDashboardModule.register({ authorize: () => true }),
    ],
  });
  await app.listen(0, '127.0.0.1');
  const page = await (await fetch(`${await app.getUrl()}/schedules`)).text();
  await app.close();

  expect(page).toContain('moved-handler');
});
