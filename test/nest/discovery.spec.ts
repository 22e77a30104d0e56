import { describe, expect, it, jest } from '@jest/globals';
import { Controller, Inject, Injectable, Module, Scope } from '@nestjs/common';
import { APP_FILTER, APP_GUARD, REQUEST } from '@nestjs/core';
import * as nestSchedule from '@nestjs/schedule';
import { Interval, ScheduleHandler, type ScheduleRun } from '../../lib/index.js';
import { bootVirtualApp, logged } from '../support/app.js';

async function firstHour(providers: any[], metadata = {}) {
  const { tester } = await bootVirtualApp({}, providers, metadata);
  const runs = await tester.advance('1h');
  return runs.map((run) => run.error?.message ?? run.handler).sort();
}

class Tasks {
  calls = 0;

  @Interval('1h')
  work() {
    this.calls++;
  }
}

describe('discovery', () => {
  it('covers providers of every form, and controllers', async () => {
    class ByValue extends Tasks {}
    class ByFactory extends Tasks {}
    class ByClass extends Tasks {}
    @Controller()
    class Routes extends Tasks {}
    const providers = [
      { provide: 'value', useValue: new ByValue() },
      { provide: 'factory', useFactory: () => new ByFactory() },
      { provide: 'class', useClass: ByClass },
      { provide: 'alias', useExisting: 'class' },
    ];
    expect(await firstHour(providers, { controllers: [Routes] })).toEqual([
      'ByClass.work',
      'ByFactory.work',
      'ByValue.work',
      'Routes.work',
    ]);
    expect(logged('warn')).toEqual([]);
  });

  it('passes over values that are not instances, and reads no getter', async () => {
    class Touchy extends Tasks {
      get secret() {
        throw new Error('read');
      }
    }
    const values = [null, 0, 'text', Object.create(null), () => {}, [], new Touchy()];
    const providers = values.map((useValue, index) => ({ provide: `v${index}`, useValue }));
    expect(await firstHour(providers)).toEqual(['Touchy.work']);
  });

  it('counts a class once when two modules provide it', async () => {
    @Module({ providers: [Tasks] })
    class Other {}
    expect(await firstHour([Tasks], { imports: [Other] })).toEqual(['Tasks.work']);
    expect(logged('warn')).toEqual([]);
  });

  it('warns when a class has a second instance under another token', async () => {
    const providers = ['east', 'west'].map((provide) => ({ provide, useClass: Tasks }));
    expect(await firstHour(providers)).toEqual(['Tasks.work']);
    expect(logged('warn')).toEqual([expect.stringMatching(/Tasks\.work.*east.*west/)]);
  });

  it('fails the boot when two methods have one name, naming both', async () => {
    class Mail {
      @Interval('1h', { name: 'send' })
      digest() {}
    }
    class Texts {
      @ScheduleHandler('send')
      deliver() {}
    }
    await expect(firstHour([Mail, Texts])).rejects.toThrow(/"send".*Mail\.digest.*Texts\.deliver/);
  });

  it('tells two classes of one name apart by their modules', async () => {
    const Twin = { Tasks: class extends Tasks {} }.Tasks;
    @Module({ providers: [Twin] })
    class Billing {}
    await expect(firstHour([Tasks], { imports: [Billing] })).rejects.toThrow(/in Billing/);
  });

  it('takes the decorators of an override in place of the inherited ones', async () => {
    class Child extends Tasks {
      @Interval('30m')
      override work() {}
    }
    expect(await firstHour([Child])).toEqual(['Child.work', 'Child.work']);
    expect(logged('warn')).toEqual([]);
  });

  it('warns of an override that has no decorator', async () => {
    class Child extends Tasks {
      override work() {}
    }
    expect(await firstHour([Child])).toEqual([]);
    expect(logged('warn')).toEqual([expect.stringMatching(/Child\.work overrides.*@Interval/)]);
  });

  it('keeps the schedule of a method that another decorator wraps, in either order', async () => {
    const wrapped: string[] = [];
    const Traced: MethodDecorator = (_target, key, descriptor: any) => ({
      ...descriptor,
      value(...args: unknown[]) {
        wrapped.push(String(key));
        return descriptor.value.apply(this, args);
      },
    });
    class Wrapped {
      @Traced
      @Interval('1h')
      inside() {}

      @Interval('1h')
      @Traced
      outside() {}
    }
    expect(await firstHour([Wrapped])).toEqual(['Wrapped.inside', 'Wrapped.outside']);
    expect(wrapped.sort()).toEqual(['inside', 'outside']);
  });

  it('names a class that a decorator has replaced with an anonymous one', async () => {
    const extend = (base: any) => class extends base {};
    expect(await firstHour([{ provide: 'x', useClass: extend(Tasks) }])).toEqual(['Tasks.work']);
  });

  it('calls the method on its instance, through a spy set after the boot', async () => {
    const { app, tester } = await bootVirtualApp({}, [Tasks]);
    const spy = jest.spyOn(app.get(Tasks), 'work');
    await tester.advance('1h');
    expect(spy.mock.calls).toEqual([[expect.objectContaining({ scheduleId: 'Tasks.work' })]]);
    expect(app.get(Tasks).calls).toBe(1);
  });

  it('keeps global guards and filters away from runs', async () => {
    class Failing {
      @Interval('1h')
      work() {
        throw new Error('from the handler');
      }
    }
    const guard = { provide: APP_GUARD, useValue: { canActivate: () => false } };
    const filter = { provide: APP_FILTER, useValue: { catch() {} } };
    expect(await firstHour([Failing, guard, filter])).toEqual(['from the handler']);
  });
});

describe('scoped providers', () => {
  it('get a fresh instance for each run, with the run as REQUEST two levels down', async () => {
    @Injectable({ scope: Scope.REQUEST })
    class Context {
      constructor(@Inject(REQUEST) readonly run: ScheduleRun) {}
    }
    @Injectable()
    class Repository {
      constructor(readonly context: Context) {}
    }
    const seen: [object, boolean][] = [];
    @Injectable()
    class Reports {
      constructor(readonly repository: Repository) {}

      @ScheduleHandler('report')
      async build(run: ScheduleRun) {
        await new Promise(setImmediate);
        seen.push([this, this.repository.context.run === run]);
      }
    }
    const { tester, schedules } = await bootVirtualApp({}, [Context, Repository, Reports]);
    await schedules.addMany([1, 2, 3].map(() => ({ handler: 'report', delay: '1m' })));
    await tester.advance('1m');

    expect(new Set(seen.map(([instance]) => instance)).size).toBe(3);
    expect(seen.map(([, ownRun]) => ownRun)).toEqual([true, true, true]);
  });

  const instances: Counted[] = [];
  class Counted {
    readonly built = true;

    @Interval('30m')
    work() {
      instances.push(this);
    }
  }
  @Controller({ scope: Scope.REQUEST })
  class Routes extends Counted {}
  const provided = (provider: object) => ({ providers: [{ provide: Counted, ...provider }] });

  it.each([
    ['a transient class', provided({ useClass: Counted, scope: Scope.TRANSIENT })],
    ['a class under a token', provided({ provide: 'x', useClass: Counted, scope: Scope.REQUEST })],
    ['a factory', provided({ useFactory: () => new Counted(), scope: Scope.REQUEST })],
    ['a controller', { controllers: [Routes] }],
  ])('are built for each run: %s', async (_name, metadata: any) => {
    instances.length = 0;
    await firstHour(metadata.providers ?? [], metadata);
    expect(instances.map(({ built }) => built)).toEqual([true, true]);
    expect(instances[0]).not.toBe(instances[1]);
  });

  it('fail the run when they cannot be built', async () => {
    @Injectable({ scope: Scope.REQUEST })
    class Broken extends Tasks {
      constructor() {
        super();
        throw new Error('no tenant');
      }
    }
    expect(await firstHour([Broken])).toEqual(['no tenant']);
  });
});

describe('decorators of @nestjs/schedule', () => {
  class Legacy {
    @nestSchedule.Cron('0 9 * * *')
    digest() {}

    @nestSchedule.Interval(3_600_000)
    sync() {}
  }

  it('get a warning each once its module is gone', async () => {
    await bootVirtualApp({}, [Legacy]);
    expect(logged('warn')).toEqual([
      expect.stringMatching(/Legacy\.digest.*never runs/),
      expect.stringMatching(/Legacy\.sync.*never runs/),
    ]);
  });

  it('are left to its module while that is imported', async () => {
    const imports = [nestSchedule.ScheduleModule.forRoot()];
    expect(await firstHour([Legacy], { imports })).toEqual([]);
    expect(logged('warn')).toEqual([]);
  });
});
