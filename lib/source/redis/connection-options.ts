import { type Cluster, Redis, type RedisOptions } from 'ioredis';
import { ScheduleError } from '../../schedule/schedule.error.js';

/** A URL, ioredis options, or a client, which is duplicated and never closed. */
export type RedisConnection = string | RedisOptions | Redis | Cluster;

export type Client = Redis | Cluster;

/**
 * Our clients live for one connection: they neither reconnect nor resend. `Connection` does both,
 * because it has to know whether a call may have reached the server.
 */
const SINGLE_USE: RedisOptions = {
  lazyConnect: true,
  retryStrategy: null,
  sentinelRetryStrategy: () => null,
  reconnectOnError: null,
  autoResendUnfulfilledCommands: false,
  enableOfflineQueue: true,
  enableAutoPipelining: false,
  commandTimeout: undefined,
  socketTimeout: undefined,
  stringNumbers: false,
  readOnly: false,
  disconnectTimeout: 100,
};

/** `instanceof` fails across copies of ioredis. */
export function isCluster(client: Client): client is Cluster {
  return client.isCluster;
}

/** A client to copy settings from. It is never connected here. */
export function toTemplate(connection: RedisConnection): Client {
  if (typeof connection === 'string') return new Redis(checkUrl(connection), { lazyConnect: true });
  if (typeof connection !== 'object' || connection === null || Array.isArray(connection)) {
    throw invalid(`it is ${Array.isArray(connection) ? 'an array' : typeof connection}`);
  }
  if ('duplicate' in connection) return connection;
  // ioredis would ignore or default these, and quietly connect to localhost.
  if ('url' in connection) throw invalid('ioredis options have no "url": pass the URL itself');
  for (const key of ['host', 'port'] as const) {
    if (key in connection && !connection[key]) throw invalid(`its "${key}" is empty`);
  }
  return new Redis({ ...connection, lazyConnect: true });
}

function checkUrl(text: string): string {
  const url = text.trim().replace(/^rediss?:/i, (scheme) => scheme.toLowerCase());
  const isSocketPath = url.startsWith('/');
  const full = url.includes('://') ? url : `redis://${url}`;
  if (isSocketPath) return url;
  if (!/^rediss?:/.test(full)) throw invalid('the URL must begin with redis:// or rediss://');
  if (!URL.canParse(full) || new URL(full).hostname === '') {
    throw invalid('the URL has no valid host and port (percent-encode any password)');
  }
  return full;
}

/** Never shows the value, which may hold a password. */
function invalid(problem: string): ScheduleError {
  return new ScheduleError(
    'INVALID_OPTION',
    `Invalid connection: ${problem}. Give a URL such as redis://localhost:6379, ioredis options, a client, or 'memory'.`,
  );
}

export function duplicateClient(template: Client): Client {
  if (!isCluster(template)) return duplicateServer(template);
  return template.duplicate([], {
    lazyConnect: true,
    clusterRetryStrategy: null,
    enableOfflineQueue: true,
    enableReadyCheck: false,
    enableAutoPipelining: false,
    shardedSubscribers: false,
    scaleReads: 'master',
    retryDelayOnTryAgain: 20,
    redisOptions: { ...template.options.redisOptions, ...SINGLE_USE, enableReadyCheck: false },
  });
}

export function duplicateServer(template: Redis): Redis {
  // Without the detector, writes keep going to a demoted primary and are lost with it.
  const viaSentinel = Boolean(template.options.sentinels);
  return template.duplicate({
    ...SINGLE_USE,
    enableReadyCheck: viaSentinel,
    failoverDetector: viaSentinel,
  });
}

/** Where a client connects, without credentials. */
export function describeClient(client: Client): string {
  if (isCluster(client)) return 'Redis Cluster';
  const { sentinels, name, path, host, port } = client.options;
  if (sentinels) return `Redis "${name}" through Sentinel`;
  return `Redis at ${path ?? `${host}:${port}`}`;
}
