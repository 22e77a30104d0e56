import { randomInt } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { CommandError, main } from '../support/run.js';
import { BUGS, copyPackage } from './package-copy.js';
import { FULL, SHORT } from './plan.js';
import { report } from './report.js';
import { runTrial } from './trial.js';

const USAGE = `Usage: npm run chaos -- [--short] [--seed <whole number>] [--plant ${Object.keys(BUGS).join('|')}]`;

/** Whatever hangs, the run ends this long after its last occurrence was due. */
const OVERTIME_MS = 300_000;

/** @returns {{ short: boolean, seed: number, bug?: keyof typeof BUGS }} */
function readOptions() {
  try {
    const { values } = parseArgs({
      options: { short: { type: 'boolean' }, seed: { type: 'string' }, plant: { type: 'string' } },
    });
    const { short = false, seed = `${randomInt(1e9)}`, plant } = values;
    if (!/^\d{1,15}$/.test(seed)) throw new Error(`"${seed}" is not a seed.`);
    if (plant !== undefined && !Object.hasOwn(BUGS, plant)) throw new Error(`No bug "${plant}".`);
    return { short, seed: Number(seed), bug: /** @type {keyof typeof BUGS | undefined} */ (plant) };
  } catch (error) {
    throw new CommandError(`${/** @type {Error} */ (error).message}\n${USAGE}`);
  }
}

await main(async () => {
  const { short, seed, bug } = readOptions();
  const plan = short ? SHORT : FULL;
  const dir = await mkdtemp(join(tmpdir(), 'redis-schedule-chaos-'));
  const failure = `Failed, with seed ${seed}. Journals, logs and faults are in ${dir}`;
  const giveUp = (/** @type {string} */ why) => {
    console.error(`${why} ${failure}`);
    process.exit(1);
  };
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => giveUp('Interrupted.'));
  setTimeout(() => giveUp('Out of time.'), plan.durationMs + OVERTIME_MS).unref();

  const planted = bug ? `, with the planted bug "${bug}"` : '';
  console.log(`${plan.durationMs / 1000} s of faults, seed ${seed}${planted}`);
  const packageDir = await copyPackage(dir, bug);
  if (!report(plan, await runTrial(plan, { seed, dir, packageDir }))) {
    throw new CommandError(`\n${failure}`);
  }
  await rm(dir, { recursive: true });
  console.log(`\nPassed, with seed ${seed}, in ${Math.round(process.uptime())} s.`);
});
