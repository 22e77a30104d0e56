import slotOf from 'cluster-key-slot';
import type { Redis } from 'ioredis';
import { isCluster } from './connection-options.js';
import type { Connection } from './connection.js';
import { Subscriber, type Subscription } from './subscriber.js';

/**
 * Puts each shard's subscription on the server that holds the shard, where its scripts can count
 * it. In a Cluster that is a plain connection to the slot's primary, which also works on Redis 6.2
 * and keeps receiving messages when the slot moves.
 */
export class Subscriptions {
  private readonly subscribers = new Map<string, Subscriber>();
  private readonly placed = new Map<string, { server: string; subscription: Subscription }>();
  private readonly wanted = new Map<string, Subscription>();

  constructor(private readonly connection: Connection) {
    connection.onStall = () => this.subscribers.forEach((subscriber) => subscriber.reconnect());
  }

  /** `shard` is the start of the shard's keys, `keyPrefix` included. Never rejects. */
  async set(shard: string, subscription: Subscription): Promise<void> {
    this.wanted.set(shard, subscription);
    await this.place(shard);
  }

  /** The shard's server does not know the subscription: it has moved, or broken unnoticed. */
  async repair(shard: string): Promise<void> {
    const before = this.placed.get(shard);
    await this.place(shard);
    if (before && this.placed.get(shard) === before)
      this.subscribers.get(before.server)?.reconnect();
  }

  close(): void {
    this.wanted.clear();
    for (const shard of this.placed.keys()) this.unplace(shard);
  }

  private async place(shard: string): Promise<void> {
    const target = await this.locate(shard).catch(() => undefined);
    const subscription = this.wanted.get(shard);
    if (!target || !subscription) return;
    const { server, template } = target;
    const before = this.placed.get(shard);
    if (before?.server === server && before.subscription === subscription) return;
    this.unplace(shard);
    const subscriber =
      this.subscribers.get(server) ?? new Subscriber(template, this.connection.timeout);
    this.subscribers.set(server, subscriber);
    this.placed.set(shard, { server, subscription });
    await subscriber.add(subscription);
  }

  private unplace(shard: string): void {
    const before = this.placed.get(shard);
    if (!before) return;
    this.placed.delete(shard);
    const subscriber = this.subscribers.get(before.server)!;
    subscriber.remove(before.subscription);
    if (subscriber.isEmpty) this.subscribers.delete(before.server);
  }

  private async locate(shard: string): Promise<{ server: string; template: Redis } | undefined> {
    const { template } = this.connection;
    if (!isCluster(template)) return { server: '', template };
    const cluster = await this.connection.call((client) => Promise.resolve(client));
    if (!isCluster(cluster)) return undefined;
    const server = cluster.slots[slotOf(shard)]?.[0];
    const node = cluster
      .nodes()
      .find(({ options }) => `${options.host}:${options.port}` === server);
    return node && { server, template: node };
  }
}
