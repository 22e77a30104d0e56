// Runs under plain Node, which picks a build by other rules than jest, and must exit by itself.
import { deepStrictEqual } from 'node:assert';
import { Injectable } from '@nestjs/common';
import {
  Cron,
  defineHandler,
  ScheduleHandler,
  ScheduleService,
  type ScheduleRun,
} from 'nestjs-redis-schedule';
import { boot, deferred, scheduleModule } from './support.js';

const Reminder = defineHandler<{ userId: string }>('reminder');

@Injectable()
class Mail {
  readonly digested = deferred();
  readonly reminded = deferred<{ userId: string }>();

  constructor(private readonly schedules: ScheduleService) {}

  @Cron('* * * * * *', { timeZone: 'Europe/Berlin' })
  digest() {
    this.digested.resolve();
  }

  @ScheduleHandler(Reminder)
  remind(run: ScheduleRun<{ userId: string }>) {
    this.reminded.resolve(run.payload);
  }

  startTrial(userId: string) {
    return this.schedules.add({ handler: Reminder, delay: '50ms', payload: { userId } });
  }

  neverCalled() {
    // @ts-expect-error The handler's reference types the payload.
    return this.schedules.add({ handler: Reminder, delay: '3d', payload: { userId: 1 } });
  }
}

async function main() {
  const app = await boot({ imports: [scheduleModule()], providers: [Mail] });
  const mail = app.get(Mail);
  await mail.startTrial('ada');
  deepStrictEqual(await mail.reminded.promise, { userId: 'ada' });
  await mail.digested.promise;
  await app.close();
}

// Node also exits when nothing is left to wait for, which must not pass for success.
process.exitCode = 1;
void main().then(() => (process.exitCode = 0));
