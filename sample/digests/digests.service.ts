import { Injectable, Logger } from '@nestjs/common';
import {
  defineHandler,
  type Schedule,
  ScheduleHandler,
  type ScheduleRun,
  ScheduleService,
} from 'nestjs-redis-schedule';

const Digest = defineHandler<{ tenant: string }>('digest');

/** A daily digest for each tenant, at an hour of the tenant's own clock. */
@Injectable()
export class DigestsService {
  private readonly logger = new Logger(DigestsService.name);

  constructor(private readonly schedules: ScheduleService) {}

  /** The id is the tenant's, so a second call replaces the first. */
  subscribe(tenant: string, hour: number, timeZone: string): Promise<Schedule> {
    return this.schedules.add({
      id: `digest:${tenant}`,
      group: `tenant:${tenant}`,
      handler: Digest,
      payload: { tenant },
      cron: `0 ${hour} * * *`,
      timeZone,
    });
  }

  find(tenant: string): Promise<Schedule | null> {
    return this.schedules.get(`digest:${tenant}`);
  }

  /** Takes everything in the tenant's group with it. */
  removeTenant(tenant: string): Promise<number> {
    return this.schedules.deleteGroup(`tenant:${tenant}`);
  }

  @ScheduleHandler(Digest, { retry: { attempts: 3 } })
  send({ payload, scheduledAt, timeZone }: ScheduleRun<{ tenant: string }>): void {
    const tenant = JSON.stringify(payload.tenant);
    this.logger.log(`Digest for ${tenant} in ${timeZone}, due ${scheduledAt.toISOString()}`);
  }
}
