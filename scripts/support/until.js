import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 10;
const EXPIRED = Symbol('expired');

/**
 * Polls a condition and resolves to its first truthy value. A condition that throws rejects at
 * once; one that never settles still times out.
 *
 * @template T
 * @param {() => T | Promise<T>} condition
 * @param {{ timeout?: number, message?: string }} [options]
 * @returns {Promise<Exclude<T, false | 0 | '' | null | undefined>>}
 */
export async function until(condition, { timeout = 20_000, message } = {}) {
  // Made before the first await, so that its stack leads to the caller.
  const error = new Error(`Timed out after ${timeout} ms: ${message ?? String(condition)}`);
  const done = new AbortController();
  const expiry = sleep(timeout, EXPIRED, { signal: done.signal }).catch(() => EXPIRED);
  try {
    for (;;) {
      const value = await Promise.race([condition(), expiry]);
      if (value === EXPIRED) throw error;
      if (value) return /** @type {Exclude<T, false | 0 | '' | null | undefined>} */ (value);
      if ((await Promise.race([expiry, sleep(POLL_MS)])) === EXPIRED) throw error;
    }
  } finally {
    done.abort();
  }
}
