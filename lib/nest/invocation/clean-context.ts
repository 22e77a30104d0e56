import { AsyncResource } from 'node:async_hooks';
import type { Invoke } from '../../engine/engine.types.js';

/** Made as the package loads, before any request can have entered an `AsyncLocalStorage`. */
const pristine = new AsyncResource('RedisSchedule');

/**
 * The engine's timers and sockets inherit the context of whichever request first touched them.
 * Each run gets a resource of its own, because `enterWith` writes to the current one.
 */
export function inCleanContext(invoke: Invoke): Invoke {
  return (run) => pristine.runInAsyncScope(newResource).runInAsyncScope(invoke, undefined, run);
}

function newResource(): AsyncResource {
  return new AsyncResource('ScheduleRun');
}
