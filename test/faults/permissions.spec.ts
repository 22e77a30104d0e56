import { expect } from '@jest/globals';
import { until } from '../support/until.js';
import { createDocumentedUser, denials, DOCUMENTED_USER } from './support/acl.js';
import { drained, idsOf, jobs, rejection, untilMoreTicks, untilPresent } from './support/checks.js';
import { BASE, type Rig, scenario } from './support/rig.js';
import { tourTheService } from './support/tour.js';

async function restricted(rig: Rig, ...changes: string[]) {
  const { client, port } = await rig.redis();
  await createDocumentedUser(client, ...changes);
  return { client, connection: { host: '127.0.0.1', port, ...DOCUMENTED_USER } };
}

scenario('the documented ACL rule allows every method, and nothing is denied', async (rig) => {
  const { client, connection } = await restricted(rig, '~counter');

  await tourTheService(rig, { connection, shards: 2 }, 'counter');

  expect(await client.get('counter')).toBe('1');
  expect(await denials(client)).toEqual([]);
});

scenario('the documented ACL rule allows fast recovery', async (rig) => {
  const { client, connection } = await restricted(rig);
  const options = { connection, lease: '1h' };
  const holder = rig.spawn({ options, behaviour: 'hang' });
  const producer = await rig.boot({ ...options, worker: false });
  await producer.schedules.addMany(jobs(1));
  await holder.first('run');
  const peer = await rig.boot(options);
  await untilPresent(client, BASE, 2);

  await holder.kill();

  expect(await drained(peer)).toMatchObject({ completed: 1, recovered: 1 });
  expect(await denials(client)).toEqual([]);
});

for (const [lack, changes] of [
  ['pub/sub commands', ['-@pubsub']],
  ['channels', ['resetchannels']],
  ['INFO', ['-info']],
] as const) {
  scenario(`a user without ${lack} runs everything, and recovers by the lease`, async (rig) => {
    const { connection } = await restricted(rig, ...changes);
    const options = { connection, lease: 5000, pollInterval: 200 };
    const holder = rig.spawn({ options, behaviour: 'hang' });
    const producer = await rig.boot({ ...options, worker: false });
    await producer.schedules.addMany(jobs(1, 'held'));
    await holder.first('run');
    holder.signal('SIGSTOP');

    const peer = await rig.boot({ ...options, every: 100 });
    await producer.schedules.addMany(jobs(20));

    expect(await drained(peer)).toMatchObject({ completed: 21, recovered: 1 });
    expect(idsOf(peer.runs)).toEqual(idsOf([...jobs(20), ...jobs(1, 'held')]));
    await untilMoreTicks(peer);
    expect((await peer.schedules.health()).status).toBe('up');
    expect(peer.events.error).toEqual([]);
  });
}

scenario('a live replica that may not subscribe is not taken for dead', async (rig) => {
  const { client, connection } = await restricted(rig);
  const options = { connection, pollInterval: '1h', lease: '1h' };
  const holder = rig.spawn({ options, behaviour: 'hang' });
  await holder.first('ready');
  const producer = await rig.boot({ ...options, worker: false });
  await producer.schedules.addMany(jobs(1));
  await holder.first('run');
  const peer = await rig.boot({ ...options, every: 100 });
  await untilPresent(client, BASE, 2);

  // Redis closes the subscribed connections.
  await createDocumentedUser(client, 'resetchannels');

  const since = Date.now();
  await until(() => peer.ticks.some(({ scheduledAt }) => scheduledAt.getTime() > since + 6000));
  expect(peer.runs).toEqual([]);
  expect(holder.all('aborted')).toEqual([]);
});

for (const [lack, change] of [
  ['scripts', '-@scripting'],
  ['the prefix’s keys', 'resetkeys'],
]) {
  scenario(`a user without ${lack} fails the boot with Redis’s reason`, async (rig) => {
    const { connection } = await restricted(rig, change);

    const error = await rejection(rig.boot({ connection }));

    expect(error).toMatchObject({ code: 'REDIS_ERROR', message: expect.stringMatching(/NOPERM/) });
  });
}
