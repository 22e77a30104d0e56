import { setTimeout as sleep } from 'node:timers/promises';
import { ScheduleError } from '../../schedule/schedule.error.js';
import {
  type Client,
  describeClient,
  duplicateClient,
  isCluster,
  type RedisConnection,
  toTemplate,
  warningsAbout,
} from './connection-options.js';
import { Authenticator, type RedisCredentials } from './credentials.js';
import { Deadlines } from './deadlines.js';
import { dial } from './dial.js';
import {
  explainFailure,
  isDemoted,
  isLoginRefused,
  isReply,
  messageOf,
  nameRefusedCommand,
  toFinalError,
} from './redis-errors.js';
import type { Script } from './script.js';

export type { RedisConnection };

const IDLE_MS = 1000;
const LONGEST_PAUSE_MS = 400;
/** A script compares its deadline in whole ms, so a call may still take effect this much later. */
const ROUNDING_MS = 2;

export interface CallOptions {
  /** When to give up, by `performance.now()`. By default, one `timeout` from now. */
  until?: number;
  /** Giving up after it may have reached the server is `OUTCOME_UNKNOWN`. */
  isWrite?: boolean;
}

interface Attempts {
  readonly isWrite: boolean;
  over: boolean;
  /** The client that has yet to answer. */
  waitingOn?: Client;
  mayHaveRun: boolean;
  /** The last attempt's error. */
  cause?: unknown;
}

/** The command connection: connects on demand, and repeats a call until it is answered or late. */
export class Connection {
  readonly template: Client;
  readonly server: string;
  /** About options that have no effect. */
  readonly warnings: readonly string[];
  /** Called when a connection is given up, since any other to that server is suspect too. */
  onStall: () => void = () => {};
  private readonly authenticator?: Authenticator;
  private client?: Client;
  private dialing?: { client: Client; ready: Promise<Client> };
  private readonly calls = new Deadlines();
  private idleTimer?: NodeJS.Timeout;
  private staysOpen = false;
  private closed = false;

  constructor(
    connection: RedisConnection,
    readonly timeout: number,
    credentials?: RedisCredentials,
  ) {
    this.template = toTemplate(connection);
    this.server = describeClient(this.template);
    this.warnings = warningsAbout(this.template);
    this.authenticator = credentials && new Authenticator(credentials, timeout);
  }

  get keyPrefix(): string {
    return this.template.options.keyPrefix ?? '';
  }

  /** `send` may be executed more than once, and must be harmless then. */
  call<T>(send: (client: Client) => Promise<T>, options: CallOptions = {}): Promise<T> {
    if (this.closed) return Promise.reject(closedError());
    const now = performance.now();
    const { until = now + this.timeout, isWrite = false } = options;
    const attempts: Attempts = { isWrite, over: until <= now, mayHaveRun: false };
    return new Promise<T>((resolve, reject) => {
      const giveUp = (): void => {
        if (!this.calls.remove(deadline)) return;
        end();
        if (attempts.waitingOn) this.abandon(attempts.waitingOn);
        reject(this.unanswered(attempts));
      };
      const end = (): void => {
        attempts.over = true;
        this.calls.remove(deadline);
        if (!this.staysOpen) this.closeWhenIdle();
      };
      // A write must not land after its rejection.
      const deadline = this.calls.add(giveUp, until + ROUNDING_MS);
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

  /** A single-use client with this connection's settings and credentials, yet to be dialled. */
  createClient(): Client {
    const client = duplicateClient(this.template, this.timeout);
    this.authenticator?.attach(client);
    return client;
  }

  /** Why a connection to this server failed, and the remedy. */
  explain(cause: unknown): string {
    const { template, server, timeout } = this;
    const options = isCluster(template) ? template.options.redisOptions : template.options;
    const usesTls = Boolean(options?.tls);
    return explainFailure(cause, {
      server,
      timeout,
      usesTls,
      asksCredentials: !!this.authenticator,
    });
  }

  keepOpen(): void {
    this.staysOpen = true;
    clearTimeout(this.idleTimer);
  }

  close(): void {
    this.closed = true;
    this.keepOpen();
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
        return { value: await unlessEnded(client, send(client)) };
      } catch (error) {
        attempts.waitingOn = undefined;
        attempts.cause = error;
        const isLoggedOut = isLoginRefused(error);
        if (client && (isLoggedOut || isDemoted(error))) this.abandon(client);
        // The next dial asks for credentials again, and may be given better ones.
        const final =
          isLoggedOut && this.authenticator ? undefined : toFinalError(error, this.server);
        if (final) {
          // Only a write that has no receipt gets as far as needing memory.
          const isInDoubt =
            attempts.isWrite && attempts.mayHaveRun && final.code !== 'OUT_OF_MEMORY';
          throw isInDoubt ? outcomeUnknown(final.message) : this.withWarnings(final);
        }
        // A Cluster client resends by itself, so its last error says nothing of earlier tries.
        if (client && (!isReply(error) || isCluster(client))) attempts.mayHaveRun = true;
      }
      await sleep(pause, undefined, { ref: false });
    }
    return undefined;
  }

  private connect(): Promise<Client> {
    if (this.dialing) return this.dialing.ready;
    const client = this.createClient();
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
    if (this.client !== client || this.closed) return;
    if (isCluster(client)) {
      // The other nodes are not implicated, so it serves them until its successor is ready.
      this.connect().then(
        () => client.disconnect(),
        () => this.drop(client),
      );
    } else {
      this.drop(client);
      this.onStall();
    }
  }

  private disconnect(): void {
    this.calls.flush();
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

  private unanswered({ isWrite, mayHaveRun, waitingOn, cause }: Attempts): ScheduleError {
    const why = this.explain(cause);
    if (isWrite && (mayHaveRun || waitingOn)) {
      return outcomeUnknown(this.closed ? 'The application closed before Redis answered.' : why);
    }
    if (this.closed) return closedError();
    return this.withWarnings(new ScheduleError('CONNECTION_FAILED', why));
  }

  /** A misspelt option may be why the connection fails, and then nothing else would report it. */
  private withWarnings(error: ScheduleError): ScheduleError {
    if (error.code !== 'CONNECTION_FAILED' || this.warnings.length === 0) return error;
    return new ScheduleError(error.code, [error.message, ...this.warnings].join(' '));
  }
}

/** A Cluster client that loses its last node never settles the commands that were in flight. */
function unlessEnded<T>(client: Client, reply: Promise<T>): Promise<T> {
  if (!isCluster(client)) return reply;
  return new Promise((resolve, reject) => {
    const fail = (): void => reject(new Error('the connection closed'));
    client.setMaxListeners(0).once('end', fail);
    void reply.then(resolve, reject).finally(() => client.off('end', fail));
  });
}

function outcomeUnknown(why: string): ScheduleError {
  return new ScheduleError(
    'OUTCOME_UNKNOWN',
    `${why} The write may have happened: check with get(), or repeat it with the same id.`,
  );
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
  const fail = (error: unknown): never => {
    throw nameRefusedCommand(error, script.source);
  };
  return client.evalsha(script.sha, keyCount, args as never).catch((error: unknown) => {
    if (!messageOf(error).startsWith('NOSCRIPT')) fail(error);
    return client.eval(script.source, keyCount, args as never).catch(fail);
  });
}
