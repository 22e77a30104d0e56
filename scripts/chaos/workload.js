/** What a chaos run schedules and, by plain arithmetic, what must come of it. */

/** @import { ScheduleDefinition, ScriptDefinition } from 'nestjs-redis-schedule' */
/** @import { Occurrence } from './ledger.js' */
/** @import { Plan } from './plan.js' */
/** @import { Random } from './random.js' */

/** @typedef {{ workMs: number, failsFirst?: boolean }} Payload */
/** @typedef {ScheduleDefinition<Payload> & { id: string }} Definition */
/** @typedef {Definition & { at: number }} OneOff */

/**
 * @typedef {object} Workload
 * @property {OneOff[]} oneOffs By time.
 * @property {Definition[]} recurring
 * @property {(ScriptDefinition & { maxOccurrences: number })[]} scripts Each counts in the key
 *   that is its id.
 * @property {Occurrence[]} occurrences
 */

/** They divide a minute, so a cron with such a step falls on the multiples of it. */
const CRON_STEPS = [3, 4, 5, 6, 10];

/**
 * @param {Plan} plan
 * @param {Random} random
 * @param {number} start
 * @returns {Workload}
 */
export function createWorkload(plan, random, start) {
  const end = start + plan.durationMs;
  const oneOffs = [
    ...times(plan.oneOffs, (n) => oneOff('one-off', n, random, start, end)),
    ...times(plan.oneOffs / 20, (n) => oneOff('deleted', n, random, start, end)),
  ].sort((a, b) => a.at - b.at);
  const recurring = times(plan.recurring, (n) => recurringOne(n, random, start, end));
  return {
    oneOffs,
    recurring: recurring.map(({ definition }) => definition),
    scripts: times(plan.scripts, (n) => {
      const [id, every] = [`counter:${n}`, random.between(200, 400)];
      const maxOccurrences = Math.floor(plan.durationMs / every);
      const lua = "redis.call('INCR', KEYS[1])";
      return { id, lua, keys: [id], every, startAt: start, maxOccurrences, missed: 'all' };
    }),
    occurrences: [
      ...oneOffs.map(({ id, at }) => ({ id, at })),
      ...recurring.flatMap(({ occurrences }) => occurrences),
    ],
  };
}

/**
 * @template T
 * @param {number} count
 * @param {(n: number) => T} make
 * @returns {T[]}
 */
function times(count, make) {
  return Array.from({ length: count }, (_, n) => make(n));
}

/**
 * @param {string} handler
 * @param {number} n
 * @param {Random} random
 * @param {number} start
 * @param {number} end
 * @returns {OneOff}
 */
function oneOff(handler, n, random, start, end) {
  const payload = { workMs: workMs(random), failsFirst: n % 100 === 0 };
  return { id: `${handler}:${n}`, handler, at: random.between(start, end), payload };
}

/**
 * Of every ten, three are crons, one may overlap itself, and one has the default policy, which
 * skips. All others must run every occurrence.
 *
 * @param {number} n
 * @param {Random} random
 * @param {number} start
 * @param {number} end
 * @returns {{ definition: Definition, occurrences: Occurrence[] }}
 */
function recurringOne(n, random, start, end) {
  const [isCron, overlaps, skippable] = [n % 10 < 3, n % 10 === 8, n % 10 === 9];
  const step = CRON_STEPS[random.between(0, CRON_STEPS.length - 1)];
  const period = isCron ? step * 1000 : random.between(2000, 8000);
  const first = isCron ? Math.ceil(start / period) * period : start + random.between(0, period);
  const id = `recurring:${n}`;
  return {
    definition: {
      id,
      handler: skippable ? 'skipping' : 'catching-up',
      payload: { workMs: workMs(random) },
      ...(isCron
        ? { cron: `*/${step} * * * * *`, startAt: start }
        : { every: period, startAt: first }),
      endAt: end,
      ...(!skippable && { missed: 'all' }),
      ...(overlaps && { overlap: 'allow' }),
    },
    occurrences: times(Math.floor((end - first) / period) + 1, (index) => ({
      id,
      at: first + index * period,
      skippable,
    })),
  };
}

/**
 * @param {Random} random
 * @returns {number} Now and then long, so that every replica always has runs in flight.
 */
function workMs(random) {
  return random.between(1, 30) === 1 ? random.between(300, 1500) : random.between(0, 50);
}
