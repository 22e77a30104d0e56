import { randomUUID } from 'node:crypto';
import { Injectable, Logger } from '@nestjs/common';
import {
  defineHandler,
  ScheduleHandler,
  type ScheduleRun,
  ScheduleService,
  type Timing,
} from 'nestjs-redis-schedule';

const Reminder = defineHandler<{ text: string }>('reminder');

export interface CreatedReminder {
  id: string;
  dueAt: Date | null;
}

@Injectable()
export class RemindersService {
  private readonly logger = new Logger(RemindersService.name);

  constructor(private readonly schedules: ScheduleService) {}

  async create(text: string, when: Pick<Timing, 'at' | 'delay'>): Promise<CreatedReminder> {
    const id = randomUUID();
    const schedule = await this.schedules.add({
      id: `reminder:${id}`,
      handler: Reminder,
      payload: { text },
      ...when,
    });
    return { id, dueAt: schedule.nextRunAt };
  }

  cancel(id: string): Promise<boolean> {
    return this.schedules.delete(`reminder:${id}`);
  }

  @ScheduleHandler(Reminder)
  remind(run: ScheduleRun<{ text: string }>): void {
    this.logger.log(`Reminder: ${JSON.stringify(run.payload.text)}`);
  }
}
