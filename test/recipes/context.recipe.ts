import { AsyncLocalStorage } from 'node:async_hooks';
import { Injectable } from '@nestjs/common';
import type { ScheduleMiddleware, ScheduleRun } from 'nestjs-redis-schedule';

export const logContext = new AsyncLocalStorage<{ correlationId: string; attempt: number }>();

@Injectable()
export class LogContextMiddleware implements ScheduleMiddleware {
  use(run: ScheduleRun, next: () => Promise<void>): Promise<void> {
    return logContext.run({ correlationId: run.occurrenceId, attempt: run.attempt }, next);
  }
}
