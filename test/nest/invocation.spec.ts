import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeEach, describe, expect, it } from '@jest/globals';
import { Inject, Injectable, Module, Scope } from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import {
  Interval,
  RedisScheduleModule,
  ScheduleHandler,
  type ScheduleMiddleware,
  type ScheduleRun,
  Timeout,
} from '../../lib/index.js';
import { RedisScheduleTestingModule, ScheduleTester } from '../../lib/testing/index.js';
import { bootApp, bootModules, bootVirtualApp } from '../support/app.js';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';

const server = useRedis();
let trace: unknown[];
beforeEach(() => void (trace = []));

const middlewareOf = (use: ScheduleMiddleware['use']) =>
  class {
    use = use;
  };

async function runOnce(middleware: any[], work: () => unknown, providers: any[] = []) {
  class Tasks {
    @Interval('1h')
    work() {
      return work();
    }
  }
  const { tester } = await bootVirtualApp({ middleware }, [Tasks, ...providers]);
  const runs = await tester.advance('1h');
  return runs.map((run) => run.error?.message ?? run.outcome);
}

const record = () => trace.push('handler');
const fail = () => {
  throw new Error('from the handler');
};

describe('middleware', () => {
  it('surrounds the handler, the first outermost', async () => {
    const layer = (name: string) =>
      middlewareOf(async (_run, next) => {
        trace.push(`${name} in`);
        await next();
        trace.push(`${name} out`);
      });
    expect(await runOnce([layer('a'), layer('b')], record)).toEqual(['completed']);
    expect(trace).toEqual(['a in', 'b in', 'handler', 'b out', 'a out']);
  });

  it('skips the run by not calling next', async () => {
    const layers = [middlewareOf((_run, next) => next()), middlewareOf(() => {})];
    expect(await runOnce(layers, record)).toEqual(['skipped']);
    expect(trace).toEqual([]);
  });

  it("passes on the handler's error", async () => {
    expect(await runOnce([middlewareOf((_run, next) => next())], fail)).toEqual([
      'from the handler',
    ]);
  });

  it.each<ScheduleMiddleware['use']>([
    (_run, next) => next().catch(() => {}),
    async (_run, next) => {
      try {
        await next();
      } catch {
        trace.push('caught');
      }
    },
  ])("makes the run succeed by catching the handler's error (%#)", async (use) => {
    expect(await runOnce([middlewareOf(use)], fail)).toEqual(['completed']);
  });

  it.each([
    ['at once', fail],
    ['later', () => sleep(20).then(fail)],
  ])('cannot lose an error thrown %s by forgetting to await next', async (_when, work) => {
    const careless = middlewareOf(async (_run, next) => void next());
    expect(await runOnce([careless], work)).toEqual(['from the handler']);
  });

  it('fails the run with its own error, once the handler has ended', async () => {
    const impatient = middlewareOf(async (_run, next) => {
      void next();
      throw new Error('from the middleware');
    });
    expect(await runOnce([impatient], () => sleep(20).then(record))).toEqual([
      'from the middleware',
    ]);
    expect(trace).toEqual(['handler']);
  });

  it('cannot start the handler of a run that it has skipped', async () => {
    let late!: () => Promise<void>;
    const keeper = middlewareOf((_run, next) => void (late = next));
    expect(await runOnce([keeper], record)).toEqual(['skipped']);
    await late();
    expect(trace).toEqual([]);
  });

  it('surrounds local timers too', async () => {
    class Tasks {
      @Timeout(0)
      warm() {}
    }
    const middleware = [middlewareOf((run, next) => (trace.push(run.handler), next()))];
    const { tester } = await bootVirtualApp({ middleware }, [Tasks]);
    await tester.advance(0);
    expect(trace).toEqual(['Tasks.warm']);
  });
});

describe('a middleware class', () => {
  @Injectable()
  class Labelled {
    constructor(@Inject('LABEL') readonly label: string) {}

    use(_run: ScheduleRun, next: () => Promise<void>) {
      trace.push(this);
      return next();
    }
  }
  const label = { provide: 'LABEL', useValue: 'mine' };

  it('injects from the module that imports forRoot', async () => {
    await runOnce([Labelled], () => {}, [label]);
    expect(trace).toMatchObject([{ label: 'mine' }]);
  });

  it('injects from the imports of forRootAsync', async () => {
    @Module({ providers: [label], exports: ['LABEL'] })
    class Labels {}
    class Tasks {
      @Timeout(0)
      work() {}
    }
    const root = RedisScheduleModule.forRootAsync({
      imports: [Labels],
      useFactory: () => ({ prefix: 'test', middleware: [Labelled] }),
    });
    const imports = [root, RedisScheduleTestingModule.forRoot()];
    await (await bootModules({ imports, providers: [Tasks] })).get(ScheduleTester).advance(0);
    expect(trace).toMatchObject([{ label: 'mine' }]);
  });

  it('is the instance that some module provides, if one does', async () => {
    const instance = new Labelled('provided');
    await runOnce([Labelled], () => {}, [{ provide: Labelled, useValue: instance }]);
    expect(trace[0]).toBe(instance);
  });

  it('fails the boot when a dependency is missing', async () => {
    await expect(runOnce([Labelled], record)).rejects.toThrow(/Labelled could not be built/);
  });

  it('fails the boot when it has no use method', async () => {
    await expect(runOnce([class Idle {}], record)).rejects.toThrow(/Idle has no method use/);
  });

  @Injectable({ scope: Scope.REQUEST })
  class Transaction {
    constructor(@Inject(REQUEST) readonly run: ScheduleRun) {}
  }
  @Injectable()
  class Transactional {
    constructor(readonly transaction: Transaction) {}

    use(_run: ScheduleRun, next: () => Promise<void>) {
      trace.push(this.transaction);
      return next();
    }
  }

  it("shares the run's request scope with the handler", async () => {
    @Injectable()
    class Tasks {
      constructor(readonly transaction: Transaction) {}

      @Interval('1h')
      work() {
        trace.push(this.transaction);
      }
    }
    const providers = [Transaction, Transactional, Tasks];
    const { tester } = await bootVirtualApp({ middleware: [Transactional] }, providers);
    await tester.advance('2h');
    expect(trace.map((transaction) => trace.indexOf(transaction))).toEqual([0, 0, 2, 2]);
  });

  it('may be request-scoped around a singleton', async () => {
    await runOnce([Transactional], record, [Transaction, Transactional]);
    expect(trace).toMatchObject([{ run: { handler: 'Tasks.work' } }, 'handler']);
  });

  it('must be a provider to be request-scoped', async () => {
    await expect(runOnce([Transactional], record, [Transaction])).rejects.toThrow(
      /Transactional has a request-scoped dependency/,
    );
  });
});

describe('the async context of a run', () => {
  const storage = new AsyncLocalStorage<string>();

  class Tasks {
    @ScheduleHandler('peek')
    async peek(run: ScheduleRun) {
      const inherited = storage.getStore();
      storage.enterWith(run.scheduleId);
      await sleep(1);
      trace.push({ inherited, kept: storage.getStore() === run.scheduleId });
    }
  }

  it.each([
    ['memory', () => ({})],
    ['Redis', () => ({ connection: server.url })],
    ['middleware', () => ({ middleware: [middlewareOf((_run, next) => next())] })],
  ])('has nothing from the boot, a request or another run (%s)', async (_name, options) => {
    const { schedules } = await storage.run('boot', () => bootApp(options(), [Tasks]));
    const batch = Array.from({ length: 25 }, () => ({ handler: 'peek', delay: 0 }));
    await storage.run('request', () => schedules.addMany(batch));
    await until(() => trace.length === batch.length);
    expect(trace).toEqual(batch.map(() => ({ inherited: undefined, kept: true })));
  });
});
