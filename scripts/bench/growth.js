import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { addInThousands, farTime, infoNumber, median, timed } from './measure.js';
import { bootApp, jobAt } from './ours.js';
import { figure, markdownTable } from './report.js';

const SIZES = [100_000, 1_000_000, 5_000_000];
const SAMPLES = 3000;

/** Microseconds that Redis spends in each script while `work` goes on. @param {import('ioredis').Redis} redis @param {() => Promise<unknown>} work */
async function scriptMicros(redis, work) {
  await redis.config('RESETSTAT');
  await work();
  const stats = await redis.info('commandstats');
  return Number(/cmdstat_evalsha:.*?usec_per_call=([\d.]+)/.exec(stats)?.[1]);
}

/**
 * What single calls cost as the store grows.
 *
 * @param {import('../redis/server.js').RedisServer} server
 */
export async function growth({ client: redis, url }) {
  await redis.flushall('SYNC');
  const { app, schedules } = await bootApp(url, { onRun: () => assert.fail('nothing is due') });
  const rows = [];
  let stored = 0;
  for (const size of SIZES) {
    console.error(`Growing to ${figure(size)} schedules`);
    const add = (/** @type {number[]} */ dues) => schedules.addMany(dues.map(jobAt));
    await addInThousands(add, size - stored, (i) => farTime(stored + i) + 3_600_000);
    stored = size;
    assert.equal((await schedules.stats()).handlers[0].schedules, size);

    const [ids, adds, deletes] = [/** @type {string[]} */ ([]), [0], [0]];
    const addCpu = await scriptMicros(redis, async () => {
      for (let i = 0; i < SAMPLES; i++) {
        adds[i] = await timed(async () => ids.push((await schedules.add(jobAt(farTime(i)))).id));
      }
    });
    const deleteCpu = await scriptMicros(redis, async () => {
      for (const [i, id] of ids.entries()) {
        deletes[i] = await timed(async () => assert(await schedules.delete(id)));
      }
    });
    // An empty wake-up makes the replica poll, as its timer would.
    const pollCpu = await scriptMicros(redis, async () => {
      for (let i = 0; i < 500; i++) {
        await redis.publish('{bench:0}:wake', '');
        await sleep(2);
      }
    });
    globalThis.gc?.();
    rows.push([
      size.toLocaleString('en-US'),
      `${figure(median(adds) * 1e6)} µs (${figure(addCpu)})`,
      `${figure(median(deletes) * 1e6)} µs (${figure(deleteCpu)})`,
      `(${figure(pollCpu)})`,
      `${figure(process.memoryUsage().heapUsed / 2 ** 20)} MiB`,
      `${figure((await infoNumber(redis, 'memory', 'used_memory')) / 2 ** 20)} MiB`,
    ]);
  }
  await app.close();
  const table = markdownTable(
    ['Pending', 'add', 'delete', 'Idle poll', 'Replica heap', 'Redis'],
    rows,
  );
  return `${table}\n\nIn brackets: µs inside Redis.`;
}
