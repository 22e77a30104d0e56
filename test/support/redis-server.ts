import { afterAll, beforeAll } from '@jest/globals';
import { startRedis } from '../../scripts/redis/server.js';
import type { RedisServer, RedisServerOptions } from '../../scripts/redis/server.js';

export { freePort } from '../../scripts/redis/port.js';
export { startRedis, type RedisServer, type RedisServerOptions };

/** A server for the enclosing file or `describe`. Its members exist once `beforeAll` has run. */
export function useRedis(options?: RedisServerOptions): RedisServer {
  const handle = {} as RedisServer;
  let server: RedisServer | undefined;
  beforeAll(async () => {
    server = await startRedis(options);
    // Not a copy, because `pid` changes with each restart.
    Object.setPrototypeOf(handle, server);
  });
  afterAll(() => server?.stop());
  return handle;
}
