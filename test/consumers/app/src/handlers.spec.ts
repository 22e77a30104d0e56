import { expect, it } from '@jest/globals';
import { Inject, Injectable, Scope } from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { Cron, ScheduleHandler, ScheduleService, type ScheduleRun } from 'nestjs-redis-schedule';
import { boot, deferred, scheduleModule } from './support.js';

it('runs a declared schedule', async () => {
  const ran = deferred<ScheduleRun>();
  @Injectable()
  class Reports {
    @Cron('* * * * * *', { timeZone: 'Asia/Tokyo' })
    send(run: ScheduleRun) {
      ran.resolve(run);
    }
  }

  const app = await boot({ imports: [scheduleModule()], providers: [Reports] });
  const run = await ran.promise;
  await app.close();

  expect(run).toMatchObject({ scheduleId: 'Reports.send', timeZone: 'Asia/Tokyo', attempt: 1 });
});

it('gives each run its own request-scoped handler, with the run as REQUEST', async () => {
  const seen: { instance: object; request: ScheduleRun; run: ScheduleRun }[] = [];
  const ranTwice = deferred();
  @Injectable({ scope: Scope.REQUEST })
  class Scoped {
    constructor(@Inject(REQUEST) private readonly request: ScheduleRun) {}

    @ScheduleHandler('scoped')
    handle(run: ScheduleRun) {
      if (seen.push({ instance: this, request: this.request, run }) === 2) ranTwice.resolve();
    }
  }

  const app = await boot({ imports: [scheduleModule()], providers: [Scoped] });
  await app.get(ScheduleService).addMany([
    { id: 'first', handler: 'scoped', delay: 0 },
    { id: 'second', handler: 'scoped', delay: 0 },
  ]);
  await ranTwice.promise;
  await app.close();

  expect(seen[0].instance).not.toBe(seen[1].instance);
  expect(seen.map(({ run }) => run.scheduleId).sort()).toEqual(['first', 'second']);
  for (const { request, run } of seen) expect(request.scheduleId).toBe(run.scheduleId);
});
