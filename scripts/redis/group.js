import { startRedis } from './server.js';

/** @import { RedisServer } from './server.js' */

/**
 * Builds something out of several servers, and stops them all if that fails halfway.
 *
 * @template T
 * @param {(start: typeof startRedis, stopAll: () => Promise<void>) => Promise<T>} assemble
 * @returns {Promise<T>}
 */
export async function startGroup(assemble) {
  /** @type {RedisServer[]} */
  const started = [];
  /** @type {typeof startRedis} */
  const start = async (options) => {
    const server = await startRedis(options);
    started.push(server);
    return server;
  };
  const stopAll = async () => {
    await Promise.all(started.map((server) => server.stop()));
  };
  try {
    return await assemble(start, stopAll);
  } catch (error) {
    await stopAll();
    throw error;
  }
}
