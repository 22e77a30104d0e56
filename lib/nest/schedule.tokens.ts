/** What the application gave to `forRoot` or `forRootAsync`, unchecked. */
export const OPTIONS = Symbol.for('nestjs-redis-schedule:options');
export const CONFIG = Symbol.for('nestjs-redis-schedule:config');
export const SOURCE = Symbol.for('nestjs-redis-schedule:source');

/** The application's one `ScheduleRuntime`, whether `forRoot` or the testing kit built it. */
export const RUNTIME = Symbol.for('nestjs-redis-schedule:runtime');

/** The runtime that `forRoot` built, under a token that the testing kit does not also provide. */
export const ROOT_RUNTIME = Symbol.for('nestjs-redis-schedule:root-runtime');

/** Provided by the testing kit only. */
export const HARNESS = Symbol.for('nestjs-redis-schedule:harness');
