import type { Provider } from '@nestjs/common';
import {
  ScheduleHandler,
  type ScheduleHandlerOptions,
  type ScheduleRun,
} from '../../../lib/index.js';

export type Work = (run: ScheduleRun<any>) => unknown;

/** A provider with one decorated method, whose name is `Jobs.run` unless the decorator gives one. */
export function job(decorator: MethodDecorator, work: Work = () => {}): Provider {
  class Jobs {
    @decorator
    run(run: ScheduleRun) {
      return work(run);
    }
  }
  return Jobs;
}

export function handler(name: string, work?: Work, options?: ScheduleHandlerOptions): Provider {
  return job(ScheduleHandler(name, options), work);
}

export function fail(): never {
  throw new Error('boom');
}

/** Keeps handlers running until the test lets them go. */
export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, wait: () => opened };
}

/** Rejects when the run's signal is aborted, as `fetch` would. */
export function untilAborted({ signal }: ScheduleRun): Promise<never> {
  return new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
}

export function range(length: number): number[] {
  return Array.from({ length }, (_, index) => index);
}
