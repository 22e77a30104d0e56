import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { Global, Module } from '@nestjs/common';
import { freePort } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { drained, gate, jobs, rejection } from './support/checks.js';
import { type Replica, scenario } from './support/rig.js';

scenario('handlers finish before any module is destroyed, and may still add', async (rig) => {
  const redis = await rig.redis();
  const order: string[] = [];
  @Module({})
  class Plain {
    onModuleDestroy() {
      order.push('destroyed');
    }
  }
  @Global()
  @Module({})
  class Shared extends Plain {}
  const { open, opened } = gate();
  const replica: Replica = await rig.boot({
    connection: redis.url,
    imports: [Shared, Plain],
    shutdownTimeout: '1m',
    lease: 2000,
    async handle() {
      await opened;
      await replica.schedules.add({ id: 'follow-up', handler: 'job', delay: '1d' });
      order.push('handled');
    },
  });
  await replica.schedules.addMany(jobs(1));
  await until(() => replica.runs.length > 0);
  const peer = await rig.boot({ connection: redis.url, lease: 2000 });

  const closing = replica.app.close();
  // Unless its lease is renewed meanwhile, the peer takes the run.
  await sleep(5000);
  open();
  await closing;

  expect(order).toEqual(['handled', 'destroyed', 'destroyed']);
  expect(peer.runs).toEqual([]);
  expect((await peer.schedules.list()).items).toMatchObject([{ id: 'follow-up' }]);
  expect((await rejection(replica.schedules.get('follow-up'))).code).toBe('CLOSED');
});

scenario(
  'after close the process exits by itself, and hands back a run that hangs',
  async (rig) => {
    const redis = await rig.redis();
    const options = { connection: redis.url, shutdownTimeout: 200 };
    const holder = rig.spawn({ options, behaviour: 'hang' });
    const producer = await rig.boot({ ...options, worker: false });
    await producer.schedules.addMany(jobs(1));
    await holder.first('run');

    expect(await holder.close()).toBe(0);

    expect(holder.all('aborted')).toMatchObject([{ code: 'SHUTDOWN' }]);
    const peer = await rig.boot(options);
    expect(await drained(peer)).toMatchObject({ completed: 1, recovered: 0 });
    expect(peer.runs).toMatchObject([{ attempt: 1 }]);
  },
);

for (const [state, fault] of [
  ['down', 'refuse'],
  ['silent', 'swallow'],
] as const) {
  scenario(`after close with Redis ${state}, the process exits by itself`, async (rig) => {
    const { proxy } = await rig.redisBehindProxy();
    const options = { connection: proxy.url, commandTimeout: 3000, shutdownTimeout: 200 };
    const replica = rig.spawn({ options, every: 50, behaviour: 'hang' });
    await replica.first('ready');
    await replica.first('run');

    proxy[fault]();

    expect(await replica.close()).toBe(0);
    expect(replica.all('closed')).toHaveLength(1);
  });
}

scenario('after close, an app that never reached Redis exits by itself', async (rig) => {
  const connection = `redis://127.0.0.1:${await freePort()}`;
  const replica = rig.spawn({ options: { connection, requireConnection: false }, every: 50 });
  await replica.first('ready');

  expect(await replica.close()).toBe(0);
  expect(replica.all('closed')).toHaveLength(1);
});
