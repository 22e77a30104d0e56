import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { RedisScheduleOptions } from '../../../lib/index.js';
import { until } from '../../support/until.js';

export interface ReplicaSettings {
  options: Partial<RedisScheduleOptions>;
  /** Startup nodes, in place of `options.connection`. */
  cluster?: { host: string; port: number }[];
  /** What its handlers do. `hang` waits for the signal. */
  behaviour?: 'finish' | 'hang' | 'block' | 'die';
  /** The id whose runs behave so. Others finish. */
  onlyFor?: string;
  blockMs?: number;
  /** Options of the handler `job`. */
  limits?: object;
  /** Declares the interval `tick`. */
  every?: number;
  /** How far ahead its `Date` is. */
  skewMs?: number;
}

const PATIENCE = { timeout: 60_000 };

/** `fixtures/replica.js`, which runs the built package. */
export class ReplicaProcess {
  /** Everything that it wrote, to either stream. */
  output = '';
  private ending?: number | string;
  private readonly child;
  private readonly reports: Record<string, any>[] = [];

  constructor(settings: ReplicaSettings) {
    const args = ['test/faults/fixtures/replica.js', JSON.stringify(settings)];
    this.child = spawn(process.execPath, args);
    this.child.once('close', (code, signal) => (this.ending = signal ?? code!));
    this.child.stdin.on('error', () => {});
    this.child.stderr.on('data', (text) => (this.output += text));
    createInterface(this.child.stdout).on('line', (line) => {
      this.output += `${line}\n`;
      this.reports.push(JSON.parse(line));
    });
  }

  all(type: string) {
    return this.reports.filter((report) => report.type === type);
  }

  first(type: string) {
    return until(() => {
      const [report] = this.all(type);
      if (report || this.ending === undefined) return report;
      throw new Error(
        `The replica ended (${this.ending}) without reporting "${type}":\n${this.output}`,
      );
    }, PATIENCE);
  }

  signal(signal: NodeJS.Signals) {
    this.child.kill(signal);
  }

  /** Its exit code, or the signal that ended it. */
  async exited() {
    await until(() => this.ending !== undefined, PATIENCE);
    return this.ending;
  }

  kill() {
    this.signal('SIGKILL');
    return this.exited();
  }

  /** Has it call `app.close()`, and waits for it to exit by itself. */
  close() {
    this.child.stdin.end();
    return this.exited();
  }
}
