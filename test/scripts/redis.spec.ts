import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import { Cluster, Redis } from 'ioredis';
import { startCluster } from '../support/cluster.js';
import { startProxy } from '../support/proxy.js';
import { startRedis, useRedis } from '../support/redis-server.js';
import { startSentinel } from '../support/sentinel.js';
import { until } from '../support/until.js';

const cleanups = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

async function isRefused(port) {
  const socket = connect(port, '127.0.0.1');
  const error = await once(socket, 'connect').catch((error) => error);
  socket.destroy();
  return error.code === 'ECONNREFUSED';
}

describe('a private server', () => {
  const redis = useRedis();

  it('comes back empty on the same port', async () => {
    await redis.client.set('key', 1);
    await redis.restart();
    expect(await redis.client.get('key')).toBeNull();
    expect(await redis.client.info('server')).toContain(`process_id:${redis.pid}\r`);
  });

  it('keeps its data across a restart when told to', async () => {
    const durable = await startRedis({ args: ['--appendonly', 'yes', '--requirepass', 'secret'] });
    cleanups.push(durable.stop);
    await durable.client.set('key', 1);
    await durable.restart();
    expect(await durable.client.get('key')).toBe('1');
  });

  it('does not mistake another server on its port for itself', async () => {
    await expect(startRedis({ port: redis.port })).rejects.toThrow(/in use/);
  });

  it('ends when the process that started it is killed', async () => {
    const script = `
      import { startRedis } from '${new URL('../../scripts/redis/server.js', import.meta.url)}';
      process.stdout.write(String((await startRedis()).port));`;
    const parent = spawn(process.execPath, ['--input-type=module', '-e', script]);
    const port = Number(await once(parent.stdout, 'data'));
    expect(await isRefused(port)).toBe(false);
    parent.kill('SIGKILL');
    await until(() => isRefused(port));
  });
});

describe('the proxy', () => {
  const redis = useRedis();
  const isIncrement = (request) => request.includes('incr');
  let proxy;

  async function connectOnce() {
    const client = new Redis(proxy.url, { retryStrategy: null, disconnectTimeout: 0 });
    cleanups.push(() => client.disconnect());
    await client.ping();
    return client;
  }

  beforeEach(async () => {
    await redis.client.flushall();
    proxy = await startProxy(redis.port);
    cleanups.push(() => proxy.stop());
  });

  it.each([
    ['cutBefore', null],
    ['cutAfter', '1'],
  ])('%s fails the call and leaves the counter at %s', async (method, count) => {
    const client = await connectOnce();
    const cut = proxy[method](isIncrement);
    await client.ping();
    await expect(client.incr('count')).rejects.toThrow(/closed/);
    await cut;
    expect(await redis.client.get('count')).toBe(count);
  });

  it('keeps a swallowed connection dead after it is restored', async () => {
    const swallowed = await connectOnce();
    proxy.swallow();
    await proxy.restore();
    const lost = swallowed.incr('count');
    expect(await (await connectOnce()).incr('count')).toBe(1);
    proxy.cutAll();
    await expect(lost).rejects.toThrow(/closed/);
  });

  it('refuses connections until it is restored', async () => {
    proxy.refuse();
    expect(await isRefused(proxy.port)).toBe(true);
    await proxy.restore();
    expect(await (await connectOnce()).ping()).toBe('PONG');
  });
});

it.each([false, true])('Sentinel promotes the replica (crash: %s)', async (crash) => {
  const sentinel = await startSentinel();
  cleanups.push(sentinel.stop);
  const { replica } = sentinel;
  expect(await sentinel.failover({ crash })).toBe(replica);

  const client = new Redis({ ...sentinel.options, disconnectTimeout: 0 });
  cleanups.push(() => client.disconnect());
  await client.set('key', 1);
  expect(await replica.client.get('key')).toBe('1');
});

it('Cluster moves a slot batch by batch', async () => {
  const cluster = await startCluster();
  const client = new Cluster(cluster.nodes, { redisOptions: { disconnectTimeout: 0 } });
  cleanups.push(cluster.stop, () => client.disconnect());
  await client.mset('{a}1', 1, '{a}2', 2, '{a}3', 3);
  const slot = await client.cluster('KEYSLOT', 'a');
  const target = cluster.servers.find((server) => server !== cluster.ownerOf(slot));

  const moved = [];
  await cluster.migrateSlot(slot, target, {
    between: async () => moved.push(await target.client.dbsize()),
  });

  expect(moved).toEqual([0, 2, 3]);
  expect(cluster.ownerOf(slot)).toBe(target);
  expect(await client.get('{a}3')).toBe('3');
});
