import { FORMAT_VERSION } from '../schedule.source.js';
import type { Client } from './connection-options.js';
import { type CallOptions, type Connection, evaluate } from './connection.js';
import type { Script } from './script.js';

type Envelope = [seconds: string, micros: string, epoch: string, format: string, body?: unknown];

interface RunOptions extends CallOptions {
  /** Send the script's source, so that no reply has to be read before it can run. */
  atOnce?: boolean;
}

const NO_DEADLINE = `${Number.MAX_SAFE_INTEGER}`;

/** Calls one shard's scripts, and learns its server's time, its epoch and its format from every reply. */
export class ShardLink {
  /** What every key of the shard starts with, `keyPrefix` aside. */
  readonly base: string;
  onDataLost: () => void = () => {};
  /** As last seen. It is also what the shard gets if it turns out to be empty. */
  format = FORMAT_VERSION;
  /** In ms: that of the quickest call so far. */
  roundTrip = Infinity;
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

  /** It has answered, and the store exists there. */
  get hasStore(): boolean {
    return this.epoch !== '';
  }

  /** Until its own server answers, it goes by another shard's time and format. */
  borrowFrom(other: ShardLink): void {
    this.offset ??= other.offset;
    if (!this.hasStore) this.format = other.format;
  }

  now(): number {
    return performance.now() + (this.offset ?? NaN);
  }

  /** Resolves to the script's reply and the server's time in whole ms. */
  run<T>(
    script: Script,
    args: readonly string[] = [],
    { isWrite, until = performance.now() + this.connection.timeout, atOnce }: RunOptions = {},
  ): Promise<{ body: T; now: number }> {
    const send = async (client: Client): Promise<{ body: T; now: number }> => {
      const deadline =
        this.offset === undefined ? NO_DEADLINE : `${Math.ceil(until + this.offset)}`;
      const head = [`${this.base}meta`, `${this.base}never`, `${this.shardCount}`, deadline];
      const all = head.concat(`${this.format}`, args);
      const sentAt = performance.now();
      const reply = atOnce
        ? client.eval(script.source, 2, all as never)
        : evaluate(client, script, 2, all);
      const [seconds, micros, epoch, format, body] = (await reply) as Envelope;
      const time = Number(seconds) * 1000 + Number(micros) / 1000;
      this.learnTime(time, sentAt);
      if (format !== '') this.format = Number(format);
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
    const answeredAt = performance.now();
    this.roundTrip = Math.min(this.roundTrip, answeredAt - sentAt);
    const lowest = time - answeredAt;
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
