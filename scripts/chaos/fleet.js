import { fork } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { startProxy } from '../redis/proxy.js';
import { CommandError } from '../support/run.js';
import { JournalReader } from './journal.js';

/** @import { ChildProcess } from 'node:child_process' */
/** @import { FaultProxy } from '../redis/proxy.js' */

/**
 * @typedef {object} Replica One process, behind a proxy of its own.
 * @property {string} name
 * @property {ChildProcess} child
 * @property {FaultProxy} proxy
 * @property {JournalReader} journal
 * @property {boolean} isWell It has booted, and no fault is being done to it.
 */

/** The replica processes of a run, past and present. */
export class Fleet {
  /** @type {Replica[]} */
  replicas = [];
  /** @type {string[]} Those that ended without being killed. */
  crashed = [];
  /** @type {Set<ChildProcess>} */
  #alive = new Set();
  #dir;
  #packageDir;
  #redisPort;

  /**
   * @param {string} dir For journals and logs.
   * @param {string} packageDir
   * @param {number} redisPort
   */
  constructor(dir, packageDir, redisPort) {
    this.#dir = dir;
    this.#packageDir = packageDir;
    this.#redisPort = redisPort;
    // A frozen replica cannot notice that this process has gone.
    process.once('exit', () => this.#alive.forEach((child) => child.kill('SIGKILL')));
  }

  /**
   * @param {{ offline?: boolean }} [options] `offline`: its proxy refuses it until restored.
   * @returns {Promise<void>} Resolves once the new replica has booted.
   */
  async add({ offline = false } = {}) {
    const proxy = await startProxy(this.#redisPort);
    if (offline) proxy.refuse();
    const name = `replica-${this.replicas.length + 1}`;
    const path = join(this.#dir, name);
    const journal = new JournalReader(`${path}.jsonl`, name);
    const log = openSync(`${path}.log`, 'a');
    const args = [this.#packageDir, proxy.url, `${path}.jsonl`];
    const child = fork(new URL('replica.js', import.meta.url), args, {
      stdio: ['ignore', log, log, 'ipc'],
      env: { ...process.env, NO_COLOR: '1' },
    });
    closeSync(log);
    const replica = { name, child, proxy, journal, isWell: false };
    this.replicas.push(replica);
    this.#alive.add(child);

    await new Promise((resolve, reject) => {
      child.once('message', resolve).once('exit', () => {
        replica.isWell = false;
        if (this.#alive.delete(child)) this.crashed.push(name);
        reject(new CommandError(`${name} did not boot. See ${path}.log`));
      });
    });
    replica.isWell = true;
  }

  /**
   * @param {Replica} replica
   * @returns {Promise<void>}
   */
  async kill({ child }) {
    if (this.#alive.delete(child) && child.kill('SIGKILL')) await once(child, 'exit');
  }

  /** @returns {number} */
  runsStarted() {
    return this.replicas.reduce((sum, { journal }) => sum + journal.catchUp().runs.length, 0);
  }

  /** @returns {Promise<void>} */
  async stop() {
    for (const replica of this.replicas) {
      await this.kill(replica);
      await replica.proxy.stop();
      replica.journal.close();
    }
  }
}
