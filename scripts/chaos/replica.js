/** A replica process. Takes the package's folder, a Redis URL and its journal's path. */
import { setTimeout as sleep } from 'node:timers/promises';
import { bootApp } from './app.js';
import { openJournal } from './journal.js';
import { watchStalls } from './stalls.js';

/** @import { ScheduleRun } from 'nestjs-redis-schedule' */
/** @import { Payload } from './workload.js' */

const [packageDir, connection, journalPath] = process.argv.slice(2);
const write = openJournal(journalPath);
/** @type {WeakMap<ScheduleRun, number>} */
const numbers = new WeakMap();
let started = 0;

/**
 * @param {ScheduleRun<Payload>} run
 * @returns {Promise<void>}
 */
async function handle(run) {
  const number = started++;
  numbers.set(run, number);
  write('start', number, run.scheduleId, run.scheduledAt.getTime(), run.token, Date.now());
  await sleep(run.payload.workMs);
  const fails = run.attempt === 1 && run.payload.failsFirst === true;
  write('end', number, fails, Date.now());
  if (fails) throw new Error('The first attempt fails on purpose.');
}

process.once('disconnect', () => process.exit());
watchStalls((from, to) => write('stall', from, to));

const { schedules } = await bootApp(
  packageDir,
  { connection, requireConnection: false, scripts: true, handlerConcurrency: 100 },
  handle,
);
schedules.on('completed', ({ run }) => {
  const number = numbers.get(run);
  if (number !== undefined) write('settled', number);
});
process.send?.('ready');
