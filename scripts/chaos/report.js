import { availableParallelism, cpus } from 'node:os';
import { hitsRun, judge } from './ledger.js';

/** @import { Verdict } from './ledger.js' */
/** @import { Plan } from './plan.js' */
/** @import { Evidence } from './trial.js' */

const EXAMPLES = 5;

const CAUSES = {
  kill: 'killed',
  freeze: 'frozen',
  cut: 'cut off',
  stall: 'stalled by the machine',
};

/**
 * Prints the figures, and the first violations of each kind.
 *
 * @param {Plan} plan
 * @param {Evidence} evidence
 * @returns {boolean} Whether the run passed.
 */
export function report(plan, evidence) {
  const { occurrences, runs, faults, stalls, counters } = evidence;
  const verdict = judge(occurrences, runs, [...faults, ...stalls]);
  const hits = faults.filter((fault) => hitsRun(fault, runs)).length;
  const deleted = occurrences.filter(({ deletedAt }) => deletedAt !== undefined);

  console.log(`\n${evidence.server}, Node ${process.versions.node}`);
  console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}\n`);
  row('Replicas at a time', plan.replicas);
  row('One-offs', plan.oneOffs);
  row('Further ones, deleted in time', deleted.filter((o) => Number(o.deletedAt) < o.at).length);
  row('Recurring schedules', plan.recurring);
  row('  their occurrences', occurrences.length - plan.oneOffs - deleted.length);
  row('  skipped by policy', verdict.skipped);
  row('Occurrences of Lua counters', sum(counters.map(({ expected }) => expected)));
  row('Runs', runs.length);
  row('  retries of planned failures', verdict.retries);
  for (const [cause, words] of Object.entries(CAUSES)) {
    row(`  repeats, replica ${words}`, verdict.excused[/** @type {'kill'} */ (cause)] ?? 0);
  }
  row('Faults', faults.length);
  for (const method of new Set(faults.map((fault) => fault.method).sort())) {
    row(`  ${method}`, faults.filter((fault) => fault.method === method).length);
  }
  row('Faults on runs in flight', hits);
  row('Lost replies to the producer', evidence.lostWriteReplies);
  console.log();

  const { lost, early, doubled, unplanned } = verdict.violations;
  const violations = Object.entries({
    Lost: lost,
    Early: early,
    'Doubled without cause': doubled,
    'Run though deleted': verdict.violations.deleted,
    'Run though never planned': unplanned,
    Miscounted: miscounts(evidence, verdict),
    'Replicas that crashed': evidence.crashed,
  });
  for (const [name, cases] of violations) {
    row(name, cases.length);
    for (const example of cases.slice(0, EXAMPLES)) console.log(`    ${example}`);
  }
  if (hits < plan.leastHits)
    console.log(`Fewer than ${plan.leastHits} faults hit a run in flight.`);
  return hits >= plan.leastHits && violations.every(([, cases]) => cases.length === 0);
}

/**
 * Holds the Lua counters and the package's own statistics against the ledger.
 *
 * @param {Evidence} evidence
 * @param {Verdict} verdict
 * @returns {string[]}
 */
function miscounts({ counters, stats }, { completed, skipped }) {
  // The ledger does not know which late deletes came in time.
  const kept = stats.filter(({ handler }) => handler !== 'deleted');
  const total = (/** @type {'completed' | 'skipped' | 'dead' | 'schedules'} */ field) =>
    sum(kept.map((handler) => handler[field]));
  const scripted = sum(counters.map(({ expected }) => expected));
  return [
    ...counters,
    { id: 'completed', expected: completed + scripted, counted: total('completed') },
    { id: 'skipped', expected: skipped, counted: total('skipped') },
    { id: 'dead letters', expected: 0, counted: total('dead') },
    { id: 'schedules left', expected: 0, counted: total('schedules') },
  ]
    .filter(({ expected, counted }) => counted !== expected)
    .map(({ id, expected, counted }) => `${id}: ${counted}, not ${expected}`);
}

/**
 * @param {number[]} numbers
 * @returns {number}
 */
function sum(numbers) {
  return numbers.reduce((a, b) => a + b, 0);
}

/**
 * @param {string} name
 * @param {number} figure
 */
function row(name, figure) {
  console.log(name.padEnd(44) + figure.toLocaleString('en-US').padStart(8));
}
