import assert from 'node:assert/strict';
import { withScriptTime } from '../redis/script-time.js';
import { addInThousands, expectRuns, percentile } from './measure.js';
import { bootApp, jobAt } from './ours.js';
import { figure, markdownTable } from './report.js';
import { withScriptCpu } from './script-cpu.js';

const COUNT = 1_000_000;
const DOWNTIME_SECONDS = 6 * 3600;

/** @typedef {import('../redis/server.js').RedisServer} RedisServer */

/** @param {import('./ours.js').Connection} connection @param {number} count @param {(index: number) => number} dueOf */
async function load(connection, count, dueOf) {
  const { app, schedules } = await bootApp(connection);
  await addInThousands((dues) => schedules.addMany(dues.map(jobAt)), count, dueOf);
  await app.close();
}

/** Runs what is stored beside another handler's one-second cron. @param {RedisServer} server @param {string} label */
async function drain({ client: redis, url }, label) {
  const runs = expectRuns(COUNT);
  /** @type {number[]} */
  const latenesses = [];
  /** @type {number[]} */
  const cpu = [];
  await redis.config('SET', 'slowlog-log-slower-than', 1000);
  await redis.config('SET', 'slowlog-max-len', 100_000);
  await redis.slowlog('RESET');
  const { app } = await bootApp(
    withScriptCpu(url, (ms) => cpu.push(ms)),
    {
      onRun: (run) => runs.note(run.scheduleId),
      onTick: (run) => latenesses.push(Date.now() - run.scheduledAt.getTime()),
    },
  );
  const seconds = await runs.done;
  await app.close();
  runs.check();
  const slow = /** @type {[number, number, number][]} */ (await redis.slowlog('GET', 100_000));
  const wall = slow.map(([, , micros]) => micros / 1000);
  const longest = (/** @type {number[]} */ millis) =>
    `${millis.filter((ms) => ms > 5).length}; ${figure(percentile([0, ...millis], 1))} ms`;
  return [
    label,
    `${figure(seconds)} s`,
    figure(cpu.length),
    longest(cpu),
    longest(wall),
    `${percentile(latenesses, 0.5)} ms / ${percentile(latenesses, 1)} ms`,
  ];
}

/**
 * A million schedules at once, from a lane and from time lists.
 *
 * @param {RedisServer} server
 */
export async function flood(server) {
  console.error('A million due in the same second');
  await server.client.flushall('SYNC');
  const second = Math.ceil(Date.now() / 1000) * 1000 + 60_000;
  await load(server.url, COUNT, (i) => second + (i % 1000));
  assert(Date.now() < second, 'adding took too long');
  const together = await drain(server, 'Due in the same second');

  console.error('A million overdue after downtime');
  await server.client.flushall('SYNC');
  // Added as if hours ago, so that they are still in their time lists when the replica boots.
  const earlier = `{ call('TIME')[1] - ${DOWNTIME_SECONDS} .. '', '0' }`;
  const start = Date.now() - 4 * 3_600_000;
  await load(withScriptTime(server.url, earlier), COUNT, (i) => start + i * 14);
  assert((await server.client.zcard('{bench:0}:time_index')) > COUNT / 256);
  const overdue = await drain(server, 'Overdue after downtime');

  const header = [
    'A million',
    'All run in',
    'Scripts',
    'Over 5 ms of CPU; longest',
    'By wall time',
    'Cron late by, median / most',
  ];
  return markdownTable(header, [together, overdue]);
}
