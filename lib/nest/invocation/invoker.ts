import { type ContextId, ContextIdFactory } from '@nestjs/core';
import type { Invoke } from '../../engine/engine.types.js';
import { ScheduleError } from '../../schedule/schedule.error.js';
import type { ScheduleRun } from '../../schedule/schedule.types.js';
import { isScoped, type Located, moduleRefOf, resolveIn } from '../discovery/provider.lookup.js';
import type { ScheduleMiddleware } from '../module-options.types.js';
import { inCleanContext } from './clean-context.js';
import type { MiddlewareSupply } from './middleware.builder.js';
import { runChain } from './middleware.chain.js';

type Work = (run: ScheduleRun) => unknown;
type Instance = Record<string | symbol, Work>;

/**
 * Makes the functions through which the engine calls the application. Nest's own
 * `ExternalContextCreator` is avoided: with it, global HTTP guards and filters would judge runs.
 */
export class Invoker {
  constructor(private readonly middleware: readonly MiddlewareSupply[]) {}

  /** The method is looked up at each run, so that a spy or a late wrapper is called too. */
  forMethod(owner: Located, key: string | symbol): Invoke {
    if (isScoped(owner.wrapper)) {
      return this.inScope(owner, async (run, context) =>
        (await resolveIn<Instance>(owner, context))[key](run),
      );
    }
    const instance = owner.wrapper.instance as Instance;
    if (typeof instance[key] !== 'function') {
      throw new ScheduleError('INVALID_DECLARATION', 'it is not a method, so it cannot be run.');
    }
    return this.wrap((run) => instance[key](run));
  }

  wrap(work: Work): Invoke {
    const scoped = this.middleware.find((supply) => 'scoped' in supply)?.scoped;
    if (scoped) return this.inScope(scoped, work);
    const chain = this.middleware.flatMap((supply) =>
      'instance' in supply ? supply.instance : [],
    );
    if (chain.length > 0) return inCleanContext((run) => runChain(chain, run, () => work(run)));
    return inCleanContext(async (run) => {
      await work(run);
      return true;
    });
  }

  /** Middleware and handler share one request scope for each run, with the run as `REQUEST`. */
  private inScope(
    { module }: Located,
    work: (run: ScheduleRun, context: ContextId) => unknown,
  ): Invoke {
    const moduleRef = moduleRefOf(module);
    return inCleanContext(async (run) => {
      const context = ContextIdFactory.create();
      moduleRef.registerRequestByContextId(run, context);
      const chain: ScheduleMiddleware[] = [];
      for (const supply of this.middleware) {
        chain.push(
          'instance' in supply ? supply.instance : await resolveIn(supply.scoped, context),
        );
      }
      return runChain(chain, run, () => work(run, context));
    });
  }
}
