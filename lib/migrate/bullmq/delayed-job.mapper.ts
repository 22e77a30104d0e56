import type { EngineSettings } from '../../engine/engine.types.js';
import type { Departure, Found } from '../../engine/import/import.types.js';
import { toPut } from '../../engine/management/draft.js';
import type { HandlerOf } from '../import-options.js';
import { draftImport, markerOf, refused } from '../mapping.js';
import { policyOf } from './bullmq-policy.js';
import { type BullMQStore, lastJobId } from './bullmq.store.js';
import type { Job } from './bullmq.types.js';

const IN_A_FLOW = 'It is part of a flow, whose parent waits for it.';
const LAST_RETRY = "It retries its scheduler's last job, which BullMQ does not let go.";
const TAKEN = 'A BullMQ worker took it during the import.';

/** Turns delayed jobs into one-offs. */
export class DelayedJobMapper {
  constructor(
    private readonly store: BullMQStore,
    private readonly queueName: string,
    private readonly handlerOf: HandlerOf,
    private readonly settings: EngineSettings,
  ) {}

  /** Every queue counts its jobs from 1, and BullMQ allows no custom id to be a number. */
  idOf(jobId: string): string {
    return /^\d+$/.test(jobId) ? `${this.queueName}:${jobId}` : jobId;
  }

  async read(jobId: string): Promise<Found | undefined> {
    const [job, due] = await Promise.all([this.store.job(jobId), this.store.dueOf(jobId)]);
    if (!job || due === undefined) return undefined;
    if (job.repeatJobKey) {
      // A scheduler's pending job comes with the scheduler. Only a retry is a job of its own.
      if (!job.processedOn) return undefined;
      const scheduler = await this.store.scheduler(job.repeatJobKey);
      if (scheduler && lastJobId(scheduler) === jobId) return { id: jobId, problem: LAST_RETRY };
    }
    return this.map(jobId, job, due);
  }

  private async map(jobId: string, job: Job, due: number): Promise<Found> {
    const id = this.idOf(jobId);
    if (job.parentKey) return { id, problem: IN_A_FLOW };
    try {
      const policy = policyOf({ ...job.opts, priority: job.priority }, job.attemptsMade);
      const input = { id, handler: this.handlerOf(job.name), payload: job.data, at: due };
      return {
        id,
        marker: this.markerOf(jobId, job, due),
        put: toPut(await draftImport({ ...input, ...policy }, this.settings), due),
        remove: () => this.remove(jobId, job, due),
      };
    } catch (error) {
      return refused(id, error);
    }
  }

  /** BullMQ has no conditional removal, so this looks once more just before. */
  private async remove(jobId: string, read: Job, readDue: number): Promise<Departure> {
    // One that has only moved on to the waiting list is still the same job.
    const [job, due = readDue] = await Promise.all([
      this.store.job(jobId),
      this.store.dueOf(jobId),
    ]);
    if (!job) return 'gone';
    const taken = { id: this.idOf(jobId), problem: TAKEN };
    if (job.processedOn !== read.processedOn) return taken;
    if (this.markerOf(jobId, job, due) !== this.markerOf(jobId, read, readDue)) {
      return this.map(jobId, job, due);
    }
    return (await this.store.removeJob(jobId)) ? 'gone' : taken;
  }

  private markerOf(jobId: string, { timestamp, processedOn, data }: Job, due: number): string {
    return markerOf('bullmq job', this.queueName, jobId, timestamp, processedOn, due, data);
  }
}
