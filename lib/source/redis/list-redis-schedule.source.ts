import { hasCode } from '../../schedule/schedule.error.js';
import type { ScheduleSource } from '../schedule.source.js';
import { shardIndex } from '../sharding.js';
import { Connection, type RedisConnection } from './connection.js';
import type { RedisCredentials } from './credentials.js';
import { PayloadLoader } from './payload-loader.js';
import type { OpenReply } from './scripts/open.script.js';
import { RedisShard } from './redis.shard.js';
import { ShardLink } from './shard-link.js';
import { Subscriptions } from './subscriptions.js';

export interface RedisSourceOptions {
  connection: RedisConnection;
  credentials?: RedisCredentials;
  prefix: string;
  shards: number;
  commandTimeout: number;
}

/** Schedules in Redis: far ones in hourly lists under a sorted-set index, near ones in lanes. */
export class ListRedisScheduleSource implements ScheduleSource {
  readonly shards: readonly RedisShard[];
  private readonly connection: Connection;
  private readonly subscriptions: Subscriptions;
  private readonly links: ShardLink[] = [];
  private found: string[] = [];

  constructor({ connection, credentials, prefix, shards, commandTimeout }: RedisSourceOptions) {
    this.connection = new Connection(connection, commandTimeout, credentials);
    this.subscriptions = new Subscriptions(this.connection);
    const payloads = new PayloadLoader();
    this.shards = Array.from({ length: shards }, (_, index) => {
      const link = new ShardLink(this.connection, prefix, index, shards);
      this.links.push(link);
      return new RedisShard(link, this.subscriptions, payloads);
    });
  }

  shardOf(id: string): RedisShard {
    return this.shards[shardIndex(id, this.shards.length)];
  }

  async open(create: boolean): Promise<void> {
    const [first, ...others] = this.shards;
    if (create && others.length > 0) {
      // If the first alone was lost, it gets the format of the others.
      await first.open(false);
      await Promise.all(others.map((shard) => shard.open(false)));
    }
    await this.openInOrder(create);
  }

  async openReachable(): Promise<void> {
    const { shards, links } = this;
    if (shards.length === 1) return this.open(true);
    const answers = await Promise.allSettled(shards.map((shard) => shard.open(false)));
    const errors = answers.flatMap((answer) =>
      answer.status === 'rejected' ? [answer.reason as Error] : [],
    );
    if (errors.length === 0) return this.openInOrder(true);
    // Only a shard that exists already can vouch for the number of shards and for the format.
    const witness = links.find(
      (link, index) => link.hasStore && answers[index].status === 'fulfilled',
    );
    const refusal = errors.find((error) => !hasCode(error, 'CONNECTION_FAILED'));
    if (refusal || !witness) throw refusal ?? errors[0];
    for (const link of links) link.borrowFrom(witness);
    const reachable = shards.filter((_, index) => answers[index].status === 'fulfilled');
    this.found = serverWarnings(await Promise.all(reachable.map((shard) => shard.open(true))));
  }

  warnings(): string[] {
    return [...this.found, ...this.connection.warnings, ...this.subscriptions.warnings()];
  }

  keepOpen(): void {
    this.connection.keepOpen();
  }

  checkScript(lua: string, keys: readonly string[]): Promise<void> {
    return this.shards[0].lua.check(lua, keys);
  }

  close(): Promise<void> {
    this.subscriptions.close();
    this.connection.close();
    return Promise.resolve();
  }

  /** The first shard alone, so that a wrong shard count creates no others, and they get its format. */
  private async openInOrder(create: boolean): Promise<void> {
    const [first, ...others] = this.shards;
    const format = Math.min(...this.shards.map((shard) => shard.format));
    const replies = [await first.open(create, create ? format : first.format)];
    replies.push(...(await Promise.all(others.map((shard) => shard.open(create, first.format)))));
    this.found = serverWarnings(replies);
  }
}

function serverWarnings(replies: readonly OpenReply[]): string[] {
  const warnings = replies.flatMap(([policy, isFull]) => [
    policy.startsWith('allkeys') &&
      `Redis has maxmemory-policy ${policy}, which can evict schedules. Set it to noeviction.`,
    policy === '' &&
      'Redis does not let scripts call INFO, so maxmemory-policy cannot be checked and fastRecovery does not work: the runs of a crashed replica wait for its lease.',
    isFull === 1 &&
      'Redis is full, and refuses to add schedules. Raise maxmemory, or delete schedules or dead letters.',
  ]);
  return [...new Set(warnings.filter((warning) => warning !== false))];
}
