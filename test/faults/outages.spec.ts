import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { freePort } from '../support/redis-server.js';
import { until } from '../support/until.js';
import {
  drained,
  gate,
  idsOf,
  jobs,
  PATIENT,
  rejection,
  untilHealth,
  untilMoreTicks,
  untilPresent,
} from './support/checks.js';
import { BASE, scenario } from './support/rig.js';

const DURABLE = { args: ['--appendonly', 'yes', '--appendfsync', 'always'] };
const QUICK = { lease: 2000, commandTimeout: 2000, every: 100 };

for (const [outage, fault] of [
  ['an outage of three leases', 'refuse'],
  ['a socket that swallows traffic', 'swallow'],
] as const) {
  scenario(`through ${outage} health is down, and then work resumes`, async (rig) => {
    const { redis, proxy } = await rig.redisBehindProxy();
    const replica = await rig.boot({ connection: proxy.url, ...QUICK });
    const producer = await rig.boot({ connection: redis.url, worker: false });
    await untilMoreTicks(replica);

    proxy[fault]();
    await producer.schedules.addMany(jobs(20));
    expect((await replica.schedules.health()).status).toBe('down');
    await sleep(3 * QUICK.lease);
    expect((await replica.schedules.health()).status).toBe('down');
    expect((await rejection(replica.schedules.get('tick'))).code).toBe('CONNECTION_FAILED');
    await proxy.restore();

    await untilHealth(replica, 'up');
    await untilMoreTicks(replica);
    await drained(replica);
    expect(idsOf(replica.runs)).toEqual(idsOf(jobs(20)));
    const occurrences = replica.ticks.map(({ occurrenceId }) => occurrenceId);
    expect(new Set(occurrences).size).toBe(occurrences.length);
    expect(replica.events.dataLost).toEqual([]);
  });
}

scenario('after its sockets were swallowed, a replica hears wake-ups again', async (rig) => {
  const { redis, proxy } = await rig.redisBehindProxy();
  const quiet = { lease: '1h', pollInterval: '1h', commandTimeout: 2000 };
  const replica = await rig.boot({ connection: proxy.url, ...quiet });
  const producer = await rig.boot({ connection: redis.url, worker: false });

  proxy.swallow();
  await proxy.restore();
  await untilHealth(replica, 'up');

  await producer.schedules.addMany(jobs(1));
  expect(await drained(replica)).toMatchObject({ completed: 1 });
});

scenario(
  'a replica that is cut off for a lease aborts its run, and another takes it',
  async (rig) => {
    const { redis, proxy } = await rig.redisBehindProxy();
    const handle = ({ signal }: { signal: AbortSignal }) => once(signal, 'abort');
    const isolated = await rig.boot({ connection: proxy.url, lease: 2000, handle });
    await isolated.schedules.addMany(jobs(1));
    const run = await until(() => isolated.runs[0]);
    const peer = await rig.boot({ connection: redis.url, lease: 2000 });

    proxy.swallow();
    await until(() => run.signal.aborted);
    expect(run.signal.reason.code).toBe('LEASE_LOST');
    await drained(peer);
    await proxy.restore();

    await until(() =>
      isolated.events.error.some(({ error }) => /no longer held/.test(error.message)),
    );
    expect(await drained(peer)).toMatchObject({ completed: 1, recovered: 1 });
    expect(isolated.events.completed).toEqual([]);
  },
);

scenario('dropped connections do not make a live replica lose its run', async (rig) => {
  const { redis, proxy } = await rig.redisBehindProxy();
  const { open, opened } = gate();
  const holder = await rig.boot({ connection: proxy.url, handle: () => opened });
  await holder.schedules.addMany(jobs(1));
  await until(() => holder.runs.length > 0);
  const peer = await rig.boot({ connection: redis.url });
  await untilPresent(redis.client, BASE, 2);

  // For twice as long as it takes to recover from a dead one.
  for (let cuts = 0; cuts < 12; cuts++) {
    proxy.cutAll();
    await sleep(600);
  }
  open();

  expect(await drained(peer)).toMatchObject({ completed: 1, recovered: 0 });
  expect(peer.runs).toEqual([]);
});

scenario('a replica whose subscription ended without its knowing keeps its run', async (rig) => {
  const { redis, proxy } = await rig.redisBehindProxy();
  const { open, opened } = gate();
  const holder = await rig.boot({ connection: proxy.url, handle: () => opened });
  await holder.schedules.addMany(jobs(1));
  await until(() => holder.runs.length > 0);
  const peer = await rig.boot({ connection: redis.url });
  await untilPresent(redis.client, BASE, 2);

  // As when a load balancer forgets an idle connection. The one for commands is closed first, and
  // dialled again only at the next poll, so the subscribing one alone is swallowed.
  const [{ id }] = (await peer.schedules.stats()).replicas;
  const polls = () => redis.client.hget(`${BASE}polls`, id);
  const before = await polls();
  await until(async () => (await polls()) !== before);
  await redis.client.call('CLIENT', 'KILL', 'TYPE', 'normal');
  // Two round trips, in which the proxy passes the closing on.
  await redis.client.ping();
  await redis.client.ping();
  proxy.swallow();
  await proxy.restore();
  await redis.client.call('CLIENT', 'KILL', 'TYPE', 'pubsub');
  await sleep(7000);
  open();

  expect(await drained(peer)).toMatchObject({ completed: 1, recovered: 0 });
  expect(peer.runs).toEqual([]);
});

scenario('after an outage that was everyone’s, nobody is taken for dead', async (rig) => {
  const redis = await rig.redis(DURABLE);
  const { open, opened } = gate();
  const options = { connection: redis.url, lease: 3000, handlerConcurrency: 5 };
  const boot = () => rig.boot({ ...options, handle: () => opened });
  const replicas = [await boot(), await boot()];
  await replicas[0].schedules.addMany(jobs(10));
  await until(() => replicas.every(({ runs }) => runs.length === 5));

  await redis.kill();
  await sleep(2 * options.lease);
  await redis.restart();
  for (const replica of replicas) await untilHealth(replica, 'up');
  open();

  expect(await drained(replicas[0])).toMatchObject({ completed: 10, recovered: 0 });
  expect(idsOf(replicas.flatMap(({ runs }) => runs))).toEqual(idsOf(jobs(10)));
  expect(replicas.flatMap(({ events }) => events.dataLost)).toEqual([]);
});

scenario(
  'with requireConnection off, an app boots without Redis and starts when it comes',
  async (rig) => {
    const port = await freePort();
    const connection = `redis://127.0.0.1:${port}`;
    const replica = await rig.boot({ connection, ...QUICK, requireConnection: false });
    expect((await replica.schedules.health()).status).toBe('down');
    expect((await rejection(replica.schedules.addMany(jobs(1)))).code).toBe('CONNECTION_FAILED');

    const redis = await rig.redis({ port });
    await untilMoreTicks(replica);
    await untilHealth(replica, 'up');
    await replica.schedules.addMany(jobs(1, 'later'));
    await drained(replica);
    expect(idsOf(replica.runs)).toEqual(['later-0']);
    await replica.app.close();
    expect(await redis.client.zcard(`${BASE}replicas`)).toBe(0);
  },
);

scenario('a server that is busy with someone else’s script is waited for', async (rig) => {
  const redis = await rig.redis({ args: ['--lua-time-limit', '20'] });
  const replica = await rig.boot({ connection: redis.url, commandTimeout: '30s' });
  const other = redis.client.duplicate();
  rig.defer(() => other.disconnect());
  await redis.client.ping();

  const spinning = other.eval('while true do end', 0).catch(() => {});
  await until(() =>
    redis.client.ping().then(
      () => false,
      ({ message }) => /^BUSY/.test(message),
    ),
  );
  const adding = replica.schedules.addMany(jobs(1));
  expect((await replica.schedules.health()).status).toBe('down');
  await redis.client.script('KILL');
  await Promise.all([spinning, adding]);

  await until(() => replica.runs.length === 1, PATIENT);
});

scenario('a primary that is demoted behind its address is dialled again', async (rig) => {
  const [redis, other] = [await rig.redis(), await rig.redis()];
  const replica = await rig.boot({ connection: redis.url, ...QUICK });
  // The other never completes the handshake, so the data stays.
  await other.kill('SIGSTOP');
  await redis.client.replicaof('127.0.0.1', other.port);

  await untilHealth(replica, 'down');
  const error = await rejection(replica.schedules.addMany(jobs(1)));
  expect(error).toMatchObject({
    code: 'CONNECTION_FAILED',
    message: expect.stringMatching(/READONLY/),
  });

  await redis.client.replicaof('NO', 'ONE');
  await untilHealth(replica, 'up');
  await untilMoreTicks(replica);
  expect(replica.runs).toEqual([]);
});
