import { Controller, Get } from '@nestjs/common';
import { HealthCheck, HealthCheckService, HealthIndicatorService } from '@nestjs/terminus';
import { ScheduleService } from 'nestjs-redis-schedule';

@Controller('ready')
export class ReadinessController {
  constructor(
    private readonly health: HealthCheckService,
    private readonly indicators: HealthIndicatorService,
    private readonly schedules: ScheduleService,
  ) {}

  @Get()
  @HealthCheck()
  check() {
    return this.health.check([
      async () => {
        const { status, reasons, warnings } = await this.schedules.health();
        const indicator = this.indicators.check('schedules');
        return status === 'up' ? indicator.up({ warnings }) : indicator.down({ reasons });
      },
    ]);
  }
}
