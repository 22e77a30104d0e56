import type { Redis } from 'ioredis';
import { duplicateServer } from './connection-options.js';
import { dial } from './dial.js';
import { isReply } from './redis-errors.js';

const RETRY_MS = 400;
/** A server that forbids pub/sub, or is full, is asked again only now and then. */
const REFUSED_RETRY_MS = 30_000;

export interface Subscription {
  readonly channels: readonly string[];
  onMessage(message: string): void;
  /** It began or ended. Messages may have been missed. */
  onChange(): void;
}

/** The subscribing connection to one server. It keeps trying, and its failures are harmless. */
export class Subscriber {
  private readonly subscriptions = new Set<Subscription>();
  private readonly byChannel = new Map<string, Subscription>();
  private client?: Redis;
  private connected?: Promise<boolean>;
  private retryTimer?: NodeJS.Timeout;

  constructor(
    private readonly template: Redis,
    private readonly timeout: number,
  ) {}

  get isEmpty(): boolean {
    return this.subscriptions.size === 0;
  }

  /** Resolves after the first attempt. */
  async add(subscription: Subscription): Promise<void> {
    this.subscriptions.add(subscription);
    for (const channel of subscription.channels) this.byChannel.set(channel, subscription);
    await this.subscribe([subscription]);
  }

  remove(subscription: Subscription): void {
    this.subscriptions.delete(subscription);
    for (const channel of subscription.channels) this.byChannel.delete(channel);
    if (this.isEmpty) this.disconnect();
    else this.client?.unsubscribe(...subscription.channels).catch(() => {});
  }

  /** Starts over, unless it is about to anyway. */
  reconnect(): void {
    if (this.client) this.retry(this.client, 0);
  }

  private async subscribe(subscriptions: readonly Subscription[]): Promise<void> {
    if (this.retryTimer) return;
    const connected = (this.connected ??= this.connect());
    const client = this.client!;
    if (!(await connected)) return;
    const timer = setTimeout(() => this.retry(client, 0), this.timeout).unref();
    try {
      const wanted = subscriptions.filter((subscription) => this.subscriptions.has(subscription));
      if (wanted.length > 0) await client.subscribe(...wanted.flatMap(({ channels }) => channels));
      for (const subscription of wanted) subscription.onChange();
    } catch (error) {
      this.retry(client, isReply(error) ? REFUSED_RETRY_MS : RETRY_MS);
    } finally {
      clearTimeout(timer);
    }
  }

  private async connect(): Promise<boolean> {
    const client = (this.client = duplicateServer(this.template, this.timeout));
    try {
      await dial(client, this.timeout);
    } catch {
      this.retry(client, RETRY_MS);
      return false;
    }
    client.on('message', (channel, message) => this.byChannel.get(channel)?.onMessage(message));
    client.once('end', () => {
      if (this.client !== client) return;
      this.retry(client, RETRY_MS / 4);
      for (const subscription of this.subscriptions) subscription.onChange();
    });
    return true;
  }

  private retry(client: Redis, delay: number): void {
    if (this.client !== client) return;
    this.disconnect();
    this.retryTimer = setTimeout(() => {
      this.retryTimer = undefined;
      void this.subscribe([...this.subscriptions]);
    }, delay).unref();
  }

  private disconnect(): void {
    const { client } = this;
    clearTimeout(this.retryTimer);
    this.client = this.connected = this.retryTimer = undefined;
    client?.disconnect();
  }
}
