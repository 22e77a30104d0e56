import { Injectable, Logger } from '@nestjs/common';
import { Cron, CronExpression, ScheduledAt, type ScheduleRun } from 'nestjs-redis-schedule';

/** Start a second copy of the sample on the same Redis: each line still appears in only one. */
@Injectable()
export class TasksService {
  private readonly logger = new Logger(TasksService.name);

  @Cron(CronExpression.EVERY_10_SECONDS)
  tick(run: ScheduleRun): void {
    this.logger.log(`Tick for ${run.scheduledAt.toISOString()}`);
  }

  @ScheduledAt('2040-01-01 00:00', { timeZone: 'Europe/Berlin' })
  greetNewYear(): void {
    this.logger.log('Happy 2040, Berlin');
  }
}
