/**
 * Judges a chaos run from what was planned, what handlers wrote down and what was done to them.
 * It uses nothing of the package. All times are one machine's, which Redis shares.
 */
import { FATAL_SILENCE_MS } from './plan.js';

/**
 * @typedef {object} Occurrence
 * @property {string} id The schedule's.
 * @property {number} at
 * @property {boolean} [skippable] Its policy may drop it, if that is counted.
 * @property {number} [deletedAt] When the delete of its schedule was acknowledged.
 */

/**
 * @typedef {object} Run
 * @property {string} replica
 * @property {string} id
 * @property {number} at
 * @property {number} token
 * @property {number} startedAt
 * @property {number} [endedAt]
 * @property {boolean} [failed]
 * @property {boolean} [settled] Its replica heard that Redis had taken its completion.
 */

/**
 * @typedef {object} Fault
 * @property {'kill' | 'freeze' | 'cut' | 'outage' | 'stall'} kind A stall is the machine's doing.
 * @property {string} [replica] None for what befalls every replica.
 * @property {number} from
 * @property {number} to
 */

/** @typedef {{ from: number, to: number, faults: Fault[] }} Silence */
/** @typedef {'lost' | 'early' | 'doubled' | 'deleted' | 'unplanned'} Offence */

/**
 * @typedef {object} Verdict
 * @property {Record<Offence, string[]>} violations
 * @property {Partial<Record<Fault['kind'], number>>} excused Repeats, by their cause.
 * @property {number} completed Occurrences, deleted ones aside.
 * @property {number} skipped
 * @property {number} retries
 */

/** How long a replica may take to speak again once it can: its pauses between attempts. */
const RECONNECT_MS = 700;

/**
 * @param {readonly Occurrence[]} occurrences
 * @param {readonly Run[]} runs
 * @param {readonly Fault[]} faults
 * @returns {Verdict}
 */
export function judge(occurrences, runs, faults) {
  /** @type {Verdict} */
  const verdict = {
    violations: { lost: [], early: [], doubled: [], deleted: [], unplanned: [] },
    excused: {},
    completed: 0,
    skipped: 0,
    retries: 0,
  };
  const { violations, excused } = verdict;
  /** @type {Map<string, Run[]>} */
  const runsOf = new Map(occurrences.map((occurrence) => [nameOf(occurrence), []]));
  for (const run of runs) {
    if (!runsOf.get(nameOf(run))?.push(run)) violations.unplanned.push(describe(run));
    if (run.startedAt < run.at) violations.early.push(describe(run));
  }

  for (const occurrence of occurrences) {
    const { at, deletedAt, skippable } = occurrence;
    const own = runsOf.get(nameOf(occurrence)) ?? [];
    if (deletedAt !== undefined) {
      // A delete that came after the occurrence was due may have been too late for it.
      if (deletedAt < at) violations.deleted.push(...own.map(describe));
    } else if (own.some((run) => run.endedAt !== undefined && !run.failed)) verdict.completed++;
    else if (skippable && own.length === 0) verdict.skipped++;
    else violations.lost.push(`${nameOf(occurrence)}, begun ${own.length} times`);

    // In the order of their claims, since a frozen replica may begin its run after the repeat.
    own.sort((a, b) => a.token - b.token);
    for (let index = 1; index < own.length; index++) {
      const [earlier, repeat] = [own[index - 1], own[index]];
      const isNewClaim = repeat.token > earlier.token;
      const cause = isNewClaim && excuseFor(earlier, repeat, faults);
      if (isNewClaim && earlier.failed) verdict.retries++;
      else if (cause) excused[cause] = (excused[cause] ?? 0) + 1;
      else violations.doubled.push(`${describe(earlier)}, then ${describe(repeat)}`);
    }
  }
  return verdict;
}

/**
 * @param {Fault} fault
 * @param {readonly Run[]} runs
 * @returns {boolean} Whether a handler that it concerns had begun and not ended.
 */
export function hitsRun({ replica, from }, runs) {
  return runs.some(({ replica: own, startedAt, endedAt }) => {
    // A run without an end died with its replica, perhaps long before an outage.
    const lastedUntil = endedAt ?? (own === replica ? Infinity : startedAt);
    return own === (replica ?? own) && startedAt <= from && from < lastedUntil;
  });
}

/**
 * A repeat is excused if the earlier run's own replica still held that run when it was killed, or
 * fell silent for long enough to be taken for dead, and the repeat came after that.
 *
 * @param {Run} earlier
 * @param {Run} repeat
 * @param {readonly Fault[]} faults
 * @returns {Fault['kind'] | undefined}
 */
function excuseFor(earlier, repeat, faults) {
  if (earlier.settled) return undefined;
  const silences = silencesOf(earlier.replica, faults);
  for (const { from, to, faults: parts } of silences) {
    if (earlier.startedAt > to) continue;
    if (timeToSettle(earlier, from, silences) > FATAL_SILENCE_MS) break;
    // An outage of Redis is everyone's, and by itself must cost nobody their runs.
    const own = parts.filter((fault) => fault.replica && fault.from <= repeat.startedAt);
    if (own.some(({ kind }) => kind === 'kill')) return 'kill';
    if (own.length === 0 || Math.min(to, repeat.startedAt) - from < FATAL_SILENCE_MS) continue;
    // A frozen replica also notes a stall of its own.
    const done = own.filter(({ kind }) => kind !== 'stall');
    return done.sort((a, b) => b.to - b.from - (a.to - a.from))[0]?.kind ?? 'stall';
  }
  return undefined;
}

/**
 * @param {string} replica
 * @param {readonly Fault[]} faults
 * @returns {Silence[]} The times in which it could not reach Redis, in order.
 */
function silencesOf(replica, faults) {
  /** @type {Silence[]} */
  const silences = [];
  const felt = faults.filter((fault) => (fault.replica ?? replica) === replica);
  for (const fault of felt.sort((a, b) => a.from - b.from)) {
    const last = silences.at(-1);
    const to = fault.to + RECONNECT_MS;
    if (last && fault.from <= last.to) {
      last.to = Math.max(last.to, to);
      last.faults.push(fault);
    } else silences.push({ from: fault.from, to, faults: [fault] });
  }
  return silences;
}

/**
 * @param {Run} run
 * @param {number} until
 * @param {readonly Silence[]} silences
 * @returns {number} How long its replica was undisturbed between the run's end and `until`.
 */
function timeToSettle({ endedAt = Infinity }, until, silences) {
  return silences.reduce(
    (left, { from, to }) => left - Math.max(0, Math.min(to, until) - Math.max(from, endedAt)),
    until - endedAt,
  );
}

/**
 * @param {{ id: string, at: number }} occurrence
 * @returns {string}
 */
function nameOf({ id, at }) {
  return `${id} at ${at}`;
}

/**
 * @param {Run} run
 * @returns {string}
 */
function describe(run) {
  return `${nameOf(run)} on ${run.replica} after ${run.startedAt - run.at} ms`;
}
