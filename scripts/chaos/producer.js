import { setTimeout as sleep } from 'node:timers/promises';
import { isScriptCall } from './faults.js';

/** @import { ScheduleService } from 'nestjs-redis-schedule' */
/** @import { FaultProxy } from '../redis/proxy.js' */
/** @import { OneOff } from './workload.js' */

const BATCH = 100;
const ADD_AHEAD_MS = 4000;
const DELETE_AHEAD_MS = 2000;
const BATCHES_PER_LOST_REPLY = 10;

/** Adds and deletes one-offs all through the run, so that writes meet the faults too. */
export class Producer {
  /** @type {Map<string, number>} When each delete was acknowledged. */
  deletedAt = new Map();
  lostReplies = 0;
  #schedules;
  #proxy;

  /**
   * @param {ScheduleService} schedules
   * @param {FaultProxy} proxy The one that `schedules` connects through.
   */
  constructor(schedules, proxy) {
    this.#schedules = schedules;
    this.#proxy = proxy;
  }

  /**
   * @param {OneOff[]} oneOffs By time.
   * @returns {Promise<void>}
   */
  async feed(oneOffs) {
    const deleting = [];
    for (let index = 0; index * BATCH < oneOffs.length; index++) {
      const batch = oneOffs.slice(index * BATCH, (index + 1) * BATCH);
      await sleep(Math.max(0, batch[0].at - ADD_AHEAD_MS - Date.now()));
      if (index % BATCHES_PER_LOST_REPLY === 1) {
        void this.#proxy.cutAfter(isScriptCall).then(() => this.lostReplies++);
      }
      await this.#schedules.addMany(batch);
      const deleted = this.#delete(batch);
      // It is awaited below; until then its failure must not count as unhandled.
      deleted.catch(() => {});
      deleting.push(deleted);
    }
    await Promise.all(deleting);
  }

  /**
   * @param {OneOff[]} batch
   * @returns {Promise<void>}
   */
  async #delete(batch) {
    const ids = batch.filter(({ handler }) => handler === 'deleted').map(({ id }) => id);
    await sleep(Math.max(0, batch[0].at - DELETE_AHEAD_MS - Date.now()));
    await this.#schedules.deleteMany(ids);
    for (const id of ids) this.deletedAt.set(id, Date.now());
  }
}
