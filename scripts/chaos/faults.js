import { setTimeout as sleep } from 'node:timers/promises';
import { LEASE_MS } from './plan.js';

/** @import { RedisServer } from '../redis/server.js' */
/** @import { Fleet, Replica } from './fleet.js' */
/** @import { Fault } from './ledger.js' */
/** @import { Plan } from './plan.js' */
/** @import { Random } from './random.js' */

/** @typedef {keyof typeof KINDS} Method */
/** @typedef {{ method: Method, ms: number, dueAfter: number, pick: number }} Card */

/** What the ledger is told of each way to do harm. */
const KINDS = /** @type {const} */ ({
  'kill -9': 'kill',
  SIGSTOP: 'freeze',
  'lost request': 'cut',
  'lost reply': 'cut',
  'refused connections': 'cut',
  'black hole': 'cut',
  'Redis restart': 'outage',
});

/** Too short to be taken for dead, so it must cause no repeat. */
const BRIEF = [1000, 1800];
const LONG = [LEASE_MS + 1500, LEASE_MS + 2500];
const INSTANT = [0, 0];

/** @type {[Method, number[]][]} */
const DECK = [
  ['kill -9', INSTANT],
  ['kill -9', INSTANT],
  ['kill -9', INSTANT],
  ['SIGSTOP', BRIEF],
  ['SIGSTOP', BRIEF],
  ['SIGSTOP', LONG],
  ['lost request', INSTANT],
  ['lost reply', INSTANT],
  ['lost reply', INSTANT],
  ['refused connections', BRIEF],
  ['refused connections', LONG],
  ['black hole', LONG],
  ['Redis restart', INSTANT],
];

/**
 * @param {Plan} plan
 * @param {Random} random
 * @returns {Card[]} Evenly spread over the plan's duration.
 */
export function dealFaults({ rounds, durationMs }, random) {
  const gap = durationMs / (rounds * DECK.length + 1);
  return Array.from({ length: rounds }, () => random.shuffled(DECK))
    .flat()
    .map(([method, usual], index) => {
      const isLongOutage = method === 'Redis restart' && Math.floor(index / DECK.length) % 4 === 1;
      const [least, most] = isLongOutage ? LONG : usual;
      const dueAfter = Math.round(gap * (index + 0.5)) + random.between(0, gap / 2);
      return { method, ms: random.between(least, most), dueAfter, pick: random.between(0, 9999) };
    });
}

/** Does the faults, each to a replica that is in the middle of a run, and logs them. */
export class Saboteur {
  /** @type {(Fault & { method: Method })[]} */
  log = [];
  #fleet;
  #redis;
  #redisIsDown = false;

  /**
   * @param {Fleet} fleet
   * @param {RedisServer} redis
   */
  constructor(fleet, redis) {
    this.#fleet = fleet;
    this.#redis = redis;
  }

  /**
   * @param {Card[]} cards
   * @param {number} start
   * @param {number} end After it, a fault that finds no run in flight is left out.
   * @returns {Promise<void>} Resolves when every fault has healed.
   */
  async play(cards, start, end) {
    const healing = [];
    for (const card of cards) {
      await sleep(Math.max(0, start + card.dueAfter - Date.now()));
      let victim;
      while (!(victim = this.#choose(card)) && Date.now() < end) await sleep(10);
      if (!victim) continue;
      const healed = this.#strike(card, victim);
      // It is awaited below; until then its failure must not count as unhandled.
      healed.catch(() => {});
      healing.push(healed);
    }
    await Promise.all(healing);
  }

  /**
   * @param {Card} card
   * @returns {Replica | undefined}
   */
  #choose({ pick }) {
    if (this.#redisIsDown) return undefined;
    const well = this.#fleet.replicas.filter(({ isWell }) => isWell);
    const busy = well.filter(({ journal }) => journal.catchUp().inFlight > 1);
    return busy[pick % busy.length];
  }

  /**
   * @param {Card} card
   * @param {Replica} victim
   * @returns {Promise<void>}
   */
  async #strike({ method, ms }, victim) {
    const kind = KINDS[method];
    const replica = kind === 'outage' ? undefined : victim.name;
    const fault = { method, kind, replica, from: Date.now(), to: Infinity };
    this.log.push(fault);
    if (kind === 'outage') {
      await this.#restartRedis(ms);
    } else {
      victim.isWell = false;
      if (kind === 'kill') return this.#fleet.kill(victim).then(() => this.#fleet.add());
      await disturb(victim, method, ms);
      victim.isWell = true;
    }
    fault.to = Date.now();
  }

  /**
   * @param {number} ms
   * @returns {Promise<void>}
   */
  async #restartRedis(ms) {
    this.#redisIsDown = true;
    await this.#redis.kill();
    await sleep(ms);
    await this.#redis.restart();
    this.#redisIsDown = false;
  }
}

/**
 * @param {Replica} replica
 * @param {Method} method
 * @param {number} ms
 * @returns {Promise<void>}
 */
async function disturb({ child, proxy }, method, ms) {
  if (method === 'SIGSTOP') {
    child.kill('SIGSTOP');
    await sleep(ms);
    child.kill('SIGCONT');
  } else if (method === 'lost request' || method === 'lost reply') {
    const cut = proxy[method === 'lost reply' ? 'cutAfter' : 'cutBefore'](isScriptCall);
    // A replica that has crashed makes no call to cut.
    await Promise.race([cut, sleep(LEASE_MS, undefined, { ref: false })]);
  } else {
    if (method === 'black hole') proxy.swallow();
    else proxy.refuse();
    await sleep(ms);
    // So that the silence ends when the log says.
    proxy.cutAll();
    await proxy.restore();
  }
}

/**
 * @param {string} request
 * @returns {boolean}
 */
export function isScriptCall(request) {
  return /evalsha/i.test(request);
}
