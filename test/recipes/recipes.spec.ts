import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from '@jest/globals';
import type { ModuleMetadata } from '@nestjs/common';
import { TerminusModule } from '@nestjs/terminus';
import { Test } from '@nestjs/testing';
import {
  NonRetryableError,
  RedisScheduleModule,
  ScheduleHandler,
  type ScheduleRun,
  ScheduleService,
} from '../../lib/index.js';
import { bootVirtualApp, closeAfterTest, logger } from '../support/app.js';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { logContext, LogContextMiddleware } from './context.recipe.js';
import { MetricsController } from './metrics.recipe.js';
import { ReadinessController } from './readiness.recipe.js';

async function serve(connection: string, { imports = [], ...metadata }: ModuleMetadata) {
  const root = RedisScheduleModule.forRoot({ connection, prefix: 'recipe', commandTimeout: '2s' });
  const module = await Test.createTestingModule({ ...metadata, imports: [root, ...imports] })
    .setLogger(logger)
    .compile();
  const app = closeAfterTest(module.createNestApplication());
  await app.listen(0, '127.0.0.1');
  return { url: await app.getUrl(), schedules: app.get(ScheduleService) };
}

describe('the Terminus recipe', () => {
  const server = useRedis();

  it('is ready while Redis answers, and says why when it does not', async () => {
    const metadata = { imports: [TerminusModule], controllers: [ReadinessController] };
    const { url } = await serve(server.url, metadata);
    const answer = (status: number) =>
      until(async () => {
        const response = await fetch(`${url}/ready`);
        const body: any = await response.json();
        return response.status === status && body.details.schedules;
      });

    expect(await answer(200)).toEqual({ status: 'up', warnings: [] });
    await server.kill();
    expect(await answer(503)).toEqual({
      status: 'down',
      reasons: expect.arrayContaining([expect.stringContaining('Redis')]),
    });
    await server.restart();
    expect(await answer(200)).toMatchObject({ status: 'up' });
  });
});

describe('the Prometheus recipe', () => {
  const server = useRedis();

  it('reports outcomes, lateness, duration, backlog and dead letters by handler', async () => {
    class Mail {
      @ScheduleHandler('mail')
      send(run: ScheduleRun) {
        if (run.scheduleId === 'user-bad') throw new NonRetryableError();
      }
    }
    const metadata = { providers: [Mail], controllers: [MetricsController] };
    const { url, schedules } = await serve(server.url, metadata);
    const scrape = async () => (await fetch(`${url}/metrics`)).text();
    await schedules.addMany([
      ...['user-1', 'user-2', 'user-bad'].map((id) => ({ id, handler: 'mail', delay: 0 })),
      { id: 'user-3', handler: 'unserved', delay: 0 },
    ]);
    await until(async () => {
      const [{ completed, dead }] = (await schedules.stats()).handlers;
      return completed === 2 && dead === 1;
    });

    const text = await scrape();
    expect(text.split('\n')).toEqual(
      expect.arrayContaining([
        'schedule_runs_total{handler="mail",outcome="completed"} 2',
        'schedule_runs_total{handler="mail",outcome="failed"} 1',
        'schedule_lateness_seconds_count{handler="mail"} 3',
        'schedule_duration_seconds_count{handler="mail"} 3',
        'schedule_backlog{handler="unserved"} 1',
        'schedule_dead_letters{handler="mail"} 1',
      ]),
    );
    expect(text).not.toContain('user-');

    await server.kill();
    const withoutRedis = await scrape();
    expect(withoutRedis).toContain('outcome="completed"} 2');
    expect(withoutRedis).not.toContain('schedule_backlog{');
  });
});

describe('the async context recipe', () => {
  it('gives each of several runs at once its own context', async () => {
    const seen = new Map();
    class Tasks {
      @ScheduleHandler('work')
      async work(run: ScheduleRun) {
        await sleep(5);
        seen.set(run.occurrenceId, logContext.getStore());
      }
    }
    const middleware = [LogContextMiddleware];
    const { tester, schedules } = await bootVirtualApp({ middleware }, [Tasks]);
    await schedules.addMany([1, 2, 3].map(() => ({ handler: 'work', delay: '1m' })));
    await tester.advance('1m');

    expect(seen.size).toBe(3);
    for (const [correlationId, store] of seen) expect(store).toEqual({ correlationId, attempt: 1 });
  });
});

it.each(['readiness', 'metrics', 'context'])('the manual shows the %s recipe as tested', (name) => {
  const read = (path: string) => readFileSync(new URL(path, import.meta.url), 'utf8');
  expect(read('../../docs/monitoring.md')).toContain(read(`${name}.recipe.ts`));
});
