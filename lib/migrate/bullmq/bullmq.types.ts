/** The parts of BullMQ's objects that the import reads. */

export interface JobOptions {
  readonly attempts?: number;
  readonly backoff?: number | { readonly type: string; readonly delay?: number };
  readonly priority?: number;
  /** `count` numbers a scheduler's jobs from 1. */
  readonly repeat?: { readonly count?: number };
}

export interface Job {
  readonly name: string;
  readonly data: unknown;
  readonly opts: JobOptions;
  readonly timestamp: number;
  readonly priority?: number;
  readonly attemptsMade: number;
  /** When a worker last took it. */
  readonly processedOn?: number;
  readonly parentKey?: string;
  /** The scheduler that made it. */
  readonly repeatJobKey?: string;
}

export interface JobScheduler {
  readonly key: string;
  readonly name: string;
  /** The time of the last job that it made. */
  readonly next: number | null;
  readonly pattern?: string;
  readonly every?: number | string;
  readonly tz?: string;
  readonly startDate?: number;
  readonly endDate?: number;
  readonly limit?: number;
  readonly iterationCount?: number;
  readonly template?: { readonly data?: unknown; readonly opts?: JobOptions };
}

/** ioredis itself, or BullMQ's adapter for it or for another client. */
export interface QueueClient {
  defineCommand(name: string, definition: { numberOfKeys: number; lua: string }): void;
  runCommand?(name: string, args: string[]): Promise<unknown>;
  zscore(key: string, member: string): Promise<string | number | null>;
}
