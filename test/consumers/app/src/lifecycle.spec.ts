import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from '@jest/globals';
import { Global, Injectable, Module, type DynamicModule } from '@nestjs/common';
import { Interval, ScheduleHandler, ScheduleService, Timeout } from 'nestjs-redis-schedule';
import { boot, deferred, scheduleModule } from './support.js';

const MODULES = ['deep', 'global', 'middle', 'root', 'top'];
const POSITIONS = ['first', 'last', 'deep'] as const;

/** Modules of every kind that Nest orders differently, each with one provider made by `hooks`. */
function appWith(
  schedule: DynamicModule,
  position: (typeof POSITIONS)[number],
  hooks: (name: string) => object,
) {
  const providers = (name: string) => [{ provide: name, useValue: hooks(name) }];
  const scheduleIf = (wanted: typeof position) => (position === wanted ? [schedule] : []);

  @Global()
  @Module({ providers: providers('global') })
  class GlobalModule {}
  @Module({ imports: scheduleIf('deep'), providers: providers('deep') })
  class DeepModule {}
  @Module({ imports: [DeepModule], providers: providers('middle') })
  class MiddleModule {}
  @Module({ imports: [MiddleModule], providers: providers('top') })
  class TopModule {}

  return {
    imports: [...scheduleIf('first'), GlobalModule, TopModule, ...scheduleIf('last')],
    providers: providers('root'),
  };
}

describe.each([...POSITIONS])('with the module imported %s', (position) => {
  it("lets a running handler finish before any module's onModuleDestroy", async () => {
    const log: string[] = [];
    const started = deferred();
    const closing = deferred();
    @Injectable()
    class Slow {
      constructor(private readonly schedules: ScheduleService) {}

      @ScheduleHandler('slow')
      async handle() {
        started.resolve();
        await closing.promise;
        // Time in which a shutdown that does not wait would destroy the other modules.
        await sleep(200);
        await this.schedules.add({ handler: 'slow', delay: '1h' });
        log.push('handler');
      }
    }
    const { imports, providers } = appWith(scheduleModule(), position, (name) => ({
      onModuleDestroy: () => log.push(name),
    }));

    const app = await boot({ imports, providers: [...providers, Slow] });
    await app.get(ScheduleService).add({ handler: 'slow', delay: 0 });
    await started.promise;
    closing.resolve();
    await app.close();

    expect(log[0]).toBe('handler');
    expect(log.slice(1).sort()).toEqual(MODULES);
  });

  it("starts work after every module's onApplicationBootstrap", async () => {
    const prefix = randomUUID();
    const producer = await boot({ imports: [scheduleModule({ prefix, worker: false })] });
    await producer.get(ScheduleService).add({ handler: 'overdue', delay: 0 });
    await producer.close();

    const ready: string[] = [];
    const firstRuns = [deferred<string[]>(), deferred<string[]>(), deferred<string[]>()];
    @Injectable()
    class Eager {
      @ScheduleHandler('overdue')
      added() {
        firstRuns[0].resolve([...ready]);
      }

      @Interval(10)
      declared() {
        firstRuns[1].resolve([...ready]);
      }

      @Timeout(1)
      local() {
        firstRuns[2].resolve([...ready]);
      }
    }
    const { imports, providers } = appWith(scheduleModule({ prefix }), position, (name) => ({
      onApplicationBootstrap: () => sleep(100).then(() => ready.push(name)),
    }));

    const app = await boot({ imports, providers: [...providers, Eager] });
    const readyAtFirstRuns = await Promise.all(firstRuns.map(({ promise }) => promise));
    await app.close();

    for (const modules of readyAtFirstRuns) expect(modules.sort()).toEqual(MODULES);
  });
});
