import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { afterEach, expect } from '@jest/globals';
import type { RedisScheduleOptions } from '../../../lib/index.js';
import { Store } from '../../engine/support/stores.js';
import { useRedis } from '../../support/redis-server.js';
import { until } from '../../support/until.js';

const FIXTURE = fileURLToPath(new URL('../fixtures/replica.js', import.meta.url));

/** A method of the class `Jobs`. With `hold` among its options, its runs never end. */
export type Method = [name: string, decorator: string, value: unknown, options?: object];

export interface Run {
  id: string;
  at: number;
  startedAt: number;
  payload: unknown;
  attempt: number;
  pid: number;
}

export class Replica {
  readonly pid: number;
  private readonly said = new Set<string>();
  private readonly ended: Promise<unknown[]>;
  private output = '';

  constructor(
    private readonly child: ChildProcess,
    runs: Run[],
  ) {
    this.pid = child.pid!;
    this.ended = Promise.all([once(child, 'exit'), once(child, 'disconnect')]).then(([end]) => end);
    for (const stream of [child.stdout!, child.stderr!]) {
      stream.on('data', (text) => (this.output += text));
    }
    child.on('message', (message: string | Run) => {
      if (typeof message === 'string') this.said.add(message);
      else runs.push({ ...message, pid: this.pid });
    });
  }

  async says(word: string): Promise<this> {
    const message = `replica ${this.pid} to say "${word}"`;
    await until(() => this.said.has(word) || !this.child.connected, { message, timeout: 50_000 });
    if (!this.said.has(word)) throw new Error(`Replica ${this.pid} ended:\n${this.output}`);
    return this;
  }

  boot(): Promise<this> {
    this.child.send('boot');
    return this.says('booted');
  }

  /** Calls `app.close()`, after which the process has to end by itself, having logged no error. */
  async close(): Promise<void> {
    this.child.send('close');
    expect([await this.ended, this.output]).toEqual([[0, null], '']);
  }

  async kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    this.child.kill(signal);
    await this.ended;
  }
}

/** Replicas of one application on a real Redis, each a process that runs the built package. */
export class Processes {
  /** For replicas inside the test's own process. */
  readonly store = new Store(useRedis());
  runs: Run[] = [];
  private readonly replicas: Replica[] = [];

  constructor() {
    afterEach(async () => {
      await Promise.all(this.replicas.splice(0).map((replica) => replica.kill()));
      this.runs = [];
    });
  }

  /** Loads a process for each version of the code. Booting it then takes only a moment. */
  load(versions: Method[][], given: Partial<RedisScheduleOptions> = {}): Promise<Replica[]> {
    const { redis, prefix } = this.store;
    const options = {
      connection: redis!.url,
      prefix,
      timeZone: 'UTC',
      commandTimeout: '20s',
      ...given,
    };
    const replicas = versions.map((methods) => {
      const child = fork(FIXTURE, [JSON.stringify({ options, methods })], {
        execArgv: [],
        silent: true,
      });
      return new Replica(child, this.runs);
    });
    this.replicas.push(...replicas);
    return Promise.all(replicas.map((replica) => replica.says('loaded')));
  }

  of(id: string): Run[] {
    return this.runs.filter((run) => run.id === id);
  }

  /** Waits for `count` more runs of the schedule. */
  async more(id: string, count = 1): Promise<void> {
    const wanted = this.of(id).length + count;
    await until(() => this.of(id).length >= wanted, { message: `${wanted} run(s) of ${id}` });
  }
}
