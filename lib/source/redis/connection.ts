import { setTimeout as sleep } from 'node:timers/promises';
import { ScheduleError } from '../../schedule/schedule.error.js';
import {
  type Client,
  describeClient,
  duplicateClient,
  isCluster,
  type RedisConnection,
  toTemplate,
} from './connection-options.js';
import { dial } from './dial.js';
import { isDemoted, isReply, messageOf, toFinalError } from './redis-errors.js';
import type { Script } from './script.js';

export type { RedisConnection };

const IDLE_MS = 1000;
const LONGEST_PAUSE_MS = 400;

export interface CallOptions {
  /** When to give up, by `performance.now()`. By default, one `timeout` from now. */
  until?: number;
  /** Giving up after it may have reached the server is `OUTCOME_UNKNOWN`. */
  isWrite?: boolean;
}

interface Attempts {
  over: boolean;
  /** The client that has yet to answer. */
  waitingOn?: Client;
  mayHaveRun: boolean;
  cause?: string;
}

/** The command connection: connects on demand, and repeats a call until it is answered or late. */
export class Connection {
  readonly template: Client;
  readonly server: string;
  /** Called when a connection is given up, since any other to that server is suspect too. */
  onStall: () => void = () => {};
  private client?: Client;
  private dialing?: { client: Client; ready: Promise<Client> };
  private readonly calls = new Set<() => void>();
  private idleTimer?: NodeJS.Timeout;
  private staysOpen = false;
  private closed = false;

  constructor(
    connection: RedisConnection,
    readonly timeout: number,
  ) {
    this.template = toTemplate(connection);
    this.server = describeClient(this.template);
  }

  get keyPrefix(): string {
    return this.template.options.keyPrefix ?? '';
  }

  /** `send` may be executed more than once, and must be harmless then. */
  call<T>(send: (client: Client) => Promise<T>, options: CallOptions = {}): Promise<T> {
    if (this.closed) return Promise.reject(closedError());
    const left = options.until === undefined ? this.timeout : options.until - performance.now();
    const attempts: Attempts = { over: left <= 0, mayHaveRun: false };
    return new Promise<T>((resolve, reject) => {
      const giveUp = (): void => {
        if (!this.calls.has(giveUp)) return;
        end();
        if (attempts.waitingOn) this.abandon(attempts.waitingOn);
        reject(this.unanswered(attempts, options));
      };
      const end = (): void => {
        attempts.over = true;
        clearTimeout(timer);
        this.calls.delete(giveUp);
        if (!this.staysOpen) this.closeWhenIdle();
      };
      // After a blocked event loop, timers come before sockets: let a waiting reply in first.
      const timer = setTimeout(() => setImmediate(giveUp), Math.max(0, left));
      this.calls.add(giveUp);
      this.attempt(send, attempts).then(
        (answer) => {
          if (!answer) return;
          end();
          resolve(answer.value);
        },
        (error: Error) => {
          end();
          reject(error);
        },
      );
    });
  }

  keepOpen(): void {
    this.staysOpen = true;
    clearTimeout(this.idleTimer);
  }

  close(): void {
    this.closed = true;
    this.keepOpen();
    for (const giveUp of this.calls) giveUp();
    this.disconnect();
  }

  private async attempt<T>(
    send: (client: Client) => Promise<T>,
    attempts: Attempts,
  ): Promise<{ value: T } | undefined> {
    for (let pause = 0; !attempts.over; pause = Math.min(pause * 2 + 10, LONGEST_PAUSE_MS)) {
      let client: Client | undefined;
      try {
        client = this.client ?? (await this.connect());
        if (attempts.over) break;
        attempts.waitingOn = client;
        return { value: await send(client) };
      } catch (error) {
        attempts.waitingOn = undefined;
        attempts.cause = messageOf(error);
        if (client && !isReply(error)) attempts.mayHaveRun = true;
        const final = toFinalError(error, this.server);
        if (final) throw final;
        if (client && isDemoted(error)) this.abandon(client);
      }
      await sleep(pause, undefined, { ref: false });
    }
    return undefined;
  }

  private connect(): Promise<Client> {
    if (this.dialing) return this.dialing.ready;
    const client = duplicateClient(this.template);
    const ready = dial(client, this.timeout)
      .then(() => {
        if (this.dialing?.client !== client) throw new Error('the connection was closed');
        client.once('end', () => this.drop(client));
        return (this.client = client);
      })
      .finally(() => {
        if (this.dialing?.client === client) this.dialing = undefined;
      });
    this.dialing = { client, ready };
    return ready;
  }

  private drop(client: Client): void {
    if (this.client !== client) return;
    this.client = undefined;
    client.disconnect();
  }

  /** A socket that swallows traffic never closes by itself. */
  private abandon(client: Client): void {
    if (this.client !== client) return;
    this.drop(client);
    // In a Cluster, the other nodes are not implicated.
    if (!this.closed && !isCluster(client)) this.onStall();
  }

  private disconnect(): void {
    if (this.client) this.drop(this.client);
    this.dialing?.client.disconnect();
    this.dialing = undefined;
  }

  private closeWhenIdle(): void {
    clearTimeout(this.idleTimer);
    if (this.calls.size === 0)
      this.idleTimer = setTimeout(() => this.closeIfIdle(), IDLE_MS).unref();
  }

  private closeIfIdle(): void {
    if (this.calls.size === 0) this.disconnect();
  }

  private unanswered(attempts: Attempts, { isWrite }: CallOptions): ScheduleError {
    const cause = attempts.cause ? ` (${attempts.cause})` : '';
    const silence = `${this.server} did not answer within ${this.timeout} ms${cause}.`;
    if (isWrite && (attempts.mayHaveRun || attempts.waitingOn)) {
      return new ScheduleError(
        'OUTCOME_UNKNOWN',
        `${this.closed ? 'The application closed before Redis answered.' : silence} The write may have happened: check with get(), or repeat it with the same id.`,
      );
    }
    if (this.closed) return closedError();
    return new ScheduleError(
      'CONNECTION_FAILED',
      `${silence} Check "connection", and that the server is running.`,
    );
  }
}

function closedError(): ScheduleError {
  return new ScheduleError('CLOSED', 'The application has closed, and its connection with it.');
}

/** `args` begin with the keys. */
export function evaluate(
  client: Client,
  script: Script,
  keyCount: number,
  args: string[],
): Promise<unknown> {
  return client.evalsha(script.sha, keyCount, args as never).catch((error: unknown) => {
    if (!messageOf(error).startsWith('NOSCRIPT')) throw error;
    return client.eval(script.source, keyCount, args as never);
  });
}
