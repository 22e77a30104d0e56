import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { until } from '../support/until.js';
import { findRedisBinary } from './binary.js';
import { freePort, HOST, isPortTaken } from './port.js';
import { startWatchdog } from './watchdog.js';

/**
 * @typedef {object} RedisServerOptions
 * @property {string[]} [args] Command-line arguments, such as `['--appendonly', 'yes']`.
 * @property {string[]} [config] Lines of the configuration file, which the server may rewrite.
 * @property {number} [port] A free one by default.
 */

/**
 * @typedef {object} RedisServer
 * @property {number} port
 * @property {string} url
 * @property {number} pid Changes with each restart.
 * @property {Redis} client Reconnects quietly; its commands wait while the server is down.
 * @property {(signal?: NodeJS.Signals) => Promise<void>} kill Sends SIGKILL by default and awaits
 *   the exit, except after SIGSTOP and SIGCONT.
 * @property {() => Promise<void>} restart Kills it if need be; keeps the port and the folder.
 * @property {() => Promise<void>} stop Also closes the client and deletes the folder.
 */

const PORT_ATTEMPTS = 5;
const READY = /Ready to accept connections|Sentinel ID is/;

/**
 * Starts a private server on loopback, without persistence unless the options ask for it.
 *
 * @param {RedisServerOptions} [options]
 * @returns {Promise<RedisServer>}
 */
export async function startRedis(options = {}) {
  const binary = await findRedisBinary();
  for (let attempt = 1; ; attempt++) {
    try {
      return await startOnPort(binary, options.port ?? (await freePort()), options);
    } catch (error) {
      if (options.port || attempt === PORT_ATTEMPTS || !isPortTaken(error)) throw error;
    }
  }
}

/**
 * @param {string} binary
 * @param {number} port
 * @param {RedisServerOptions} options
 * @returns {Promise<RedisServer>}
 */
async function startOnPort(binary, port, { args = [], config = [] }) {
  const dir = await mkdtemp(join(tmpdir(), 'redis-schedule-'));
  const configFile = join(dir, 'redis.conf');
  await writeFile(configFile, [`bind ${HOST}`, `dir "${dir}"`, 'save ""', ...config].join('\n'));
  const watchdog = startWatchdog(dir);
  const client = createClient(port, args);
  /** @type {import('node:child_process').ChildProcess | undefined} */
  let child;

  /** @type {RedisServer} */
  const server = {
    port,
    url: `redis://${HOST}:${port}`,
    pid: 0,
    client,
    async kill(signal = 'SIGKILL') {
      if (!child?.kill(signal) || signal === 'SIGSTOP' || signal === 'SIGCONT') return;
      await once(child, 'exit');
    },
    async restart() {
      await server.kill();
      // Detached, so that on Ctrl-C the server outlives the apps that are still shutting down.
      child = spawn(binary, [configFile, ...args, '--port', String(port)], {
        env: { ...process.env, LC_ALL: 'C' },
        stdio: ['ignore', 'pipe', 'pipe'],
        detached: true,
      });
      server.pid = child.pid ?? 0;
      watchdog.watch(child.pid);
      child.once('exit', () => watchdog.watch(undefined));
      await untilListening(child);
    },
    async stop() {
      client.disconnect();
      await server.kill();
      await watchdog.finish();
    },
  };

  try {
    await server.restart();
    return server;
  } catch (error) {
    await server.stop();
    throw error;
  }
}

/**
 * Goes by the child's own log. A reply on the port could come from somebody else's server.
 *
 * @param {import('node:child_process').ChildProcess} child
 * @returns {Promise<void>}
 */
async function untilListening(child) {
  let log = '';
  let ended = false;
  const record = (/** @type {Buffer | Error} */ text) => {
    if (!READY.test(log)) log += String(text);
  };
  child.stdout?.on('data', record);
  child.stderr?.on('data', record);
  child.on('error', record).once('close', () => (ended = true));

  await until(() => ended || READY.test(log), { timeout: 60_000, message: 'Redis to start' });
  if (ended) throw new Error(`${child.spawnfile} did not start:\n${log}`);
}

/**
 * @param {number} port
 * @param {string[]} args
 * @returns {Redis}
 */
function createClient(port, args) {
  const client = new Redis(port, HOST, {
    password: args.find((_, index) => args[index - 1] === '--requirepass'),
    lazyConnect: true,
    retryStrategy: () => 25,
    maxRetriesPerRequest: null,
    disconnectTimeout: 0,
  });
  return client.on('error', () => {});
}
