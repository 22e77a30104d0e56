import { Controller, Get, Header } from '@nestjs/common';
import { ScheduleService } from 'nestjs-redis-schedule';
import { Counter, Gauge, Histogram, Registry } from 'prom-client';

@Controller('metrics')
export class MetricsController {
  private readonly registry = new Registry();
  private readonly backlog = new Gauge(this.metric('backlog', 'Occurrences due and not started'));
  private readonly deadLetters = new Gauge(this.metric('dead_letters', 'Occurrences given up'));

  constructor(private readonly schedules: ScheduleService) {
    const runs = new Counter(this.metric('runs_total', 'Runs by outcome', 'outcome'));
    const buckets = [0.01, 0.1, 1, 10, 60, 600];
    const lateness = new Histogram({ ...this.metric('lateness_seconds', 'Due to start'), buckets });
    const duration = new Histogram({ ...this.metric('duration_seconds', 'Start to end'), buckets });

    schedules.on('started', ({ run: { handler }, latenessMs }) => {
      lateness.observe({ handler }, latenessMs / 1000);
    });
    for (const outcome of ['completed', 'failed'] as const) {
      schedules.on(outcome, ({ run: { handler }, durationMs }) => {
        runs.inc({ handler, outcome });
        duration.observe({ handler }, durationMs / 1000);
      });
    }
    schedules.on('skipped', ({ run: { handler }, count }) => {
      runs.inc({ handler, outcome: 'skipped' }, count);
    });
  }

  @Get()
  @Header('Content-Type', Registry.PROMETHEUS_CONTENT_TYPE)
  async scrape(): Promise<string> {
    // While Redis is away, report this replica's own figures and leave the gauges out.
    const stats = await this.schedules.stats().catch(() => undefined);
    this.backlog.reset();
    this.deadLetters.reset();
    for (const { handler, due, deadLetters } of stats?.handlers ?? []) {
      this.backlog.set({ handler }, due);
      this.deadLetters.set({ handler }, deadLetters);
    }
    return this.registry.metrics();
  }

  private metric(name: string, help: string, ...labels: string[]) {
    const labelNames = ['handler', ...labels];
    return { name: `schedule_${name}`, help, labelNames, registers: [this.registry] };
  }
}
