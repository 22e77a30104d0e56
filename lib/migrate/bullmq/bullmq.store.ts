import { ScheduleError } from '../../schedule/schedule.error.js';
import { chunksOf } from '../../source/chunks.js';
import { OLD_PLACE_TIMEOUT_MS } from '../import-options.js';
import type { BullMQQueue } from '../migrate.types.js';
import type { Job, JobScheduler, QueueClient } from './bullmq.types.js';

const PAGE = 100;
/** A delayed job's score is its time in ms, followed by 12 bits that keep equal times in order. */
const SCORES_PER_MS = 4096;
const SCAN = 'redisScheduleImportScan';
const SCAN_LUA = `return redis.call('ZSCAN', KEYS[1], ARGV[1], 'COUNT', ${PAGE})`;

type Send = (args: string[]) => Promise<unknown>;

/** Where BullMQ 6 and BullMQ 5 keep a queue's client. */
interface ClientOwner {
  getBackend?(): { client?: Promise<QueueClient> };
  client?: Promise<QueueClient>;
}

/** A queue's delayed jobs and job schedulers. Every call has a time limit, which BullMQ's lack. */
export class BullMQStore {
  private constructor(
    private readonly queue: BullMQQueue,
    private readonly client: QueueClient,
  ) {}

  static async open(queue: BullMQQueue): Promise<BullMQStore> {
    const owner = queue as ClientOwner;
    const client = (owner.getBackend?.() ?? owner).client;
    if (!client) throw new Error('The queue is not stored in Redis.');
    const store = new BullMQStore(queue, await inTime(client));
    store.client.defineCommand(SCAN, { numberOfKeys: 1, lua: SCAN_LUA });
    return store;
  }

  /** BullMQ's own getters page by rank, and so skip entries while anyone removes others. */
  async *ids(set: 'delayed' | 'repeat'): AsyncGenerator<string[]> {
    const { client } = this;
    const send: Send = (args) =>
      client.runCommand?.(SCAN, args) ?? (client as unknown as Record<string, Send>)[SCAN](args);
    let cursor = '0';
    do {
      let scored: string[];
      [cursor, scored] = (await inTime(send([this.queue.toKey(set), cursor]))) as [
        string,
        string[],
      ];
      const ids = chunksOf(scored, 2).map(([id]) => id);
      yield* chunksOf(ids, PAGE);
    } while (cursor !== '0');
  }

  /** A job's `timestamp` and `delay` no longer add up to this after a retry or `changeDelay`. */
  async dueOf(id: string): Promise<number | undefined> {
    const score = await inTime(this.client.zscore(this.queue.toKey('delayed'), id));
    return score === null ? undefined : Math.floor(Number(score) / SCORES_PER_MS);
  }

  async job(id: string): Promise<Job | undefined> {
    return ((await inTime(this.queue.getJob(id))) ?? undefined) as Job | undefined;
  }

  async scheduler(key: string): Promise<JobScheduler | undefined> {
    return ((await inTime(this.queue.getJobScheduler(key))) ?? undefined) as
      JobScheduler | undefined;
  }

  /** Resolves to `false` if a worker has it. */
  async removeJob(id: string): Promise<boolean> {
    return (await inTime(this.queue.remove(id, { removeChildren: false }))) === 1;
  }

  async removeScheduler(scheduler: JobScheduler): Promise<void> {
    await inTime(this.queue.removeJobScheduler(scheduler.key));
    // That took its pending job along only if the job was still delayed.
    const id = lastJobId(scheduler);
    const job = await this.job(id);
    if (job && !job.processedOn) await this.removeJob(id);
  }
}

export function lastJobId({ key, next }: JobScheduler): string {
  return `repeat:${key}:${next}`;
}

function inTime<T>(call: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => {
      const message = `The queue's Redis did not answer within ${OLD_PLACE_TIMEOUT_MS} ms.`;
      reject(new ScheduleError('CONNECTION_FAILED', message));
    };
    // After a blocked event loop, timers come before sockets.
    const timer = setTimeout(() => setImmediate(giveUp), OLD_PLACE_TIMEOUT_MS).unref();
    void call.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
