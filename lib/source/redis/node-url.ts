/** Connections to a group of servers, from the URL of one of them. */
import type { ConnectionOptions } from 'node:tls';
import { Cluster, type Redis, type RedisOptions } from 'ioredis';
import { ScheduleError } from '../../schedule/schedule.error.js';
import { toTemplate } from './connection-options.js';

export type NodeUrl = { url: string } & Pick<RedisOptions, 'tls'>;

/** A client, not yet connected, for the Cluster that has this node. */
export function clusterAt(node: NodeUrl): Cluster {
  const { host, port, ...redisOptions } = (toTemplate(node) as Redis).options;
  return new Cluster([{ host, port }], {
    lazyConnect: true,
    // Keeps a host's name, which its certificate is checked against.
    dnsLookup: (name, done) => done(null, name),
    redisOptions,
  });
}

/** The primary that this sentinel names. The URL's login and database are the primary's. */
export function primaryAt(sentinel: NodeUrl, name: string): NodeUrl & RedisOptions {
  const { host, port, path, tls } = (toTemplate(sentinel) as Redis).options;
  if (path) throw new ScheduleError('INVALID_OPTION', 'A sentinel needs a host and a port.');
  return {
    ...sentinel,
    name,
    sentinels: [{ host, port }],
    sentinelTLS: tls as ConnectionOptions | undefined,
    enableTLSForSentinelMode: Boolean(tls),
  };
}
