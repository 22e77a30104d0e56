import type { Client } from './connection-options.js';
import { type CallOptions, type Connection, evaluate } from './connection.js';
import type { Script } from './script.js';

type Envelope = [seconds: string, micros: string, epoch: string, body?: unknown];

const NO_DEADLINE = `${Number.MAX_SAFE_INTEGER}`;

/** Calls one shard's scripts, and learns its server's time and its epoch from every reply. */
export class ShardLink {
  /** What every key of the shard starts with, `keyPrefix` aside. */
  readonly base: string;
  onDataLost: () => void = () => {};
  private epoch = '';
  /** The server's time minus `performance.now()`. */
  private offset?: number;

  constructor(
    readonly connection: Connection,
    prefix: string,
    index: number,
    private readonly shardCount: number,
  ) {
    this.base = `{${prefix}:${index}}:`;
  }

  now(): number {
    return performance.now() + (this.offset ?? NaN);
  }

  /** Resolves to the script's reply and the server's time in whole ms. */
  run<T>(
    script: Script,
    args: readonly string[] = [],
    { isWrite, until = performance.now() + this.connection.timeout }: CallOptions = {},
  ): Promise<{ body: T; now: number }> {
    const send = async (client: Client): Promise<{ body: T; now: number }> => {
      const deadline =
        this.offset === undefined ? NO_DEADLINE : `${Math.ceil(until + this.offset)}`;
      const head = [`${this.base}meta`, `${this.base}never`, `${this.shardCount}`, deadline];
      const sentAt = performance.now();
      const reply = (await evaluate(client, script, 2, head.concat(args))) as Envelope;
      const [seconds, micros, epoch, body] = reply;
      const time = Number(seconds) * 1000 + Number(micros) / 1000;
      this.learnTime(time, sentAt);
      this.learnEpoch(epoch);
      if (body !== undefined) return { body: body as T, now: Math.floor(time) };
      // Refused as late. If the server's clock jumped, the deadline is right the next time.
      if (performance.now() < until - 1) return send(client);
      throw new Error('the call arrived after its deadline');
    };
    return this.connection.call(send, { isWrite, until });
  }

  /** The server read its clock between our sending and now. Keep an estimate that still fits. */
  private learnTime(time: number, sentAt: number): void {
    const lowest = time - performance.now();
    const fits = this.offset !== undefined && this.offset >= lowest && this.offset <= time - sentAt;
    if (!fits) this.offset = lowest;
  }

  private learnEpoch(epoch: string): void {
    if (epoch === '' || epoch === this.epoch) return;
    const wasKnown = this.epoch !== '';
    this.epoch = epoch;
    if (wasKnown) this.onDataLost();
  }
}
