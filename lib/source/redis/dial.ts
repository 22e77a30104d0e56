import type { Redis } from 'ioredis';
import { type Client, isCluster } from './connection-options.js';
import { forEachConnection } from './each-connection.js';
import { messageOf } from './redis-errors.js';

/**
 * Connects a single-use client, or disconnects it and rejects with the first cause.
 * Some faults, such as a database that does not exist, show only as an `error` event.
 */
export async function dial(client: Client, timeout: number): Promise<void> {
  let cause: Error | undefined;
  let timer: NodeJS.Timeout | undefined;
  client.on('error', (error: Error & { lastNodeError?: Error }) => {
    cause ??= error.lastNodeError ?? error;
  });
  if (isCluster(client)) {
    forEachConnection(client, (node) => {
      // A Cluster client reports that a connection closed, and only the connection says why.
      node.on('error', (error) => (cause ??= error));
      handleAsking(node);
    });
  }
  try {
    await new Promise<void>((resolve, reject) => {
      timer = setTimeout(() => reject(new Error('no answer')), timeout).unref();
      client.once('end', () => reject(new Error('the connection closed')));
      if (!isCluster(client) && client.options.enableReadyCheck) refuseLoading(client, reject);
      client
        .connect()
        .then(() => awaitHandshake(client))
        .then(resolve, reject);
    });
    if (cause && !client.isCluster) throw cause;
  } catch (error) {
    client.disconnect();
    throw cause ?? error;
  } finally {
    clearTimeout(timer);
  }
}

/**
 * While a slot migrates, ioredis sends ASKING and leaves its promise unhandled, so a connection that
 * closed then would end the process. The command that follows it fails too, and is sent again.
 */
function handleAsking(node: Redis): void {
  const asking = node.asking.bind(node);
  node.asking = () => asking().catch(() => 'OK');
}

/**
 * The ready check waits for a server that is loading its data. After a failover that may be the old
 * primary, and the lease could end meanwhile. A new dial asks the sentinels again.
 */
function refuseLoading(client: Redis, reject: (error: Error) => void): void {
  const check = (info: string): void => {
    if (/^loading:1/m.test(info)) reject(new Error('LOADING Redis is loading its data'));
  };
  // The ready check meets any error too.
  client.once('connect', () => void client.info('persistence').then(check, () => {}));
}

/** ioredis 5 is ready before AUTH and SELECT are answered, and would go on in database 0. */
async function awaitHandshake(client: Client): Promise<void> {
  if (client.isCluster) return;
  await client.ping().catch((error: unknown) => {
    if (!messageOf(error).startsWith('NOPERM')) throw error;
  });
}
