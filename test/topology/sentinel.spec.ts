import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { createDocumentedUser, denials, DOCUMENTED_USER } from '../faults/support/acl.js';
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
} from '../faults/support/checks.js';
import { BASE, type Replica, scenario } from '../faults/support/rig.js';
import { type RedisSentinel, startSentinel } from '../support/sentinel.js';
import { until } from '../support/until.js';

/** Waits until the replica server has all that the primary has now. */
async function replicated({ primary, replica }: RedisSentinel) {
  const mark = `${await primary.client.incr('mark')}`;
  await until(async () => (await replica.client.get('mark')) === mark, PATIENT);
}

async function expectWorkToGoOn(replica: Replica) {
  await untilHealth(replica, 'up');
  await replica.schedules.addMany(jobs(5, 'after'));
  await drained(replica);
  await untilMoreTicks(replica);
  expect(idsOf(replica.runs).filter((id) => id.startsWith('after'))).toHaveLength(5);
  expect(replica.events.dataLost).toEqual([]);
}

scenario(
  'in an ordered failover, writes leave the old primary while it still takes them',
  async (rig) => {
    const group = await rig.own(startSentinel());
    const connection = { ...group.options, failoverDetector: false };
    const replica = await rig.boot({ connection, every: 100 });
    await replica.schedules.addMany(jobs(10, 'before', { delay: '1d' }));
    await replicated(group);
    const old = group.primary;
    // Left alone, the sentinels would demote it and close its connections after some seconds.
    await old.client.call('ACL', 'SETUSER', 'default', '-replicaof', '-slaveof');

    const primary = await group.failover();

    await until(async () => {
      await replica.schedules.add({ id: 'probe', handler: 'other', delay: '1d' });
      return primary.client.hexists(`${BASE}data`, `probe`);
    }, PATIENT);
    await until(async () => !(await old.client.client('LIST')).toString().includes('cmd=eval'));
    expect(await old.client.info('replication')).toContain('role:master');
    expect(await replica.schedules.deleteMany(idsOf(jobs(10, 'before')))).toBe(10);
    await expectWorkToGoOn(replica);
  },
);

scenario(
  'when the primary crashes, health is down, runs are kept and work resumes',
  async (rig) => {
    const group = await rig.own(startSentinel());
    for (const { client } of group.servers) await createDocumentedUser(client);
    const options = { connection: { ...group.options, ...DOCUMENTED_USER }, every: 100 };
    const { open, opened } = gate();
    const replica = await rig.boot({ ...options, handle: () => opened });
    await replica.schedules.addMany(jobs(15));
    await until(() => replica.runs.length === 10);
    await replicated(group);

    const [failover] = [group.failover({ crash: true }), await untilHealth(replica, 'down')];
    const primary = await failover;
    open();

    await drained(replica);
    expect(idsOf(replica.runs)).toEqual(idsOf(jobs(15)));
    await expectWorkToGoOn(replica);
    expect(await denials(primary.client)).toEqual([]);
  },
);

scenario('a store wound back by a failover repeats runs, and strands none', async (rig) => {
  const group = await rig.own(startSentinel());
  const { open, opened } = gate();
  const options = { connection: group.options, lease: '1h', every: 100 };
  const replica = await rig.boot({ ...options, handle: () => opened });
  await replica.schedules.addMany(jobs(15));
  await until(() => replica.runs.length === 10);
  await replicated(group);

  await group.primary.client.call('ACL', 'SETUSER', 'default', '-psync', '-sync');
  await group.primary.client.call('CLIENT', 'KILL', 'TYPE', 'replica');
  open();
  await drained(replica);
  const lastToken = Math.max(...replica.runs.map(({ token }) => token));
  await group.primary.kill();

  await until(() => replica.runs.length === 30, { timeout: 90_000 });
  const repeats = replica.runs.slice(15);
  expect(idsOf(repeats)).toEqual(idsOf(jobs(15)));
  expect(Math.min(...repeats.map(({ token }) => token))).toBeGreaterThan(lastToken);
  await expectWorkToGoOn(replica);
});

scenario(
  'after a failover from a frozen primary, a killed replica is recovered fast',
  async (rig) => {
    const group = await rig.own(startSentinel());
    const options = { connection: group.options, lease: '1h' };
    const holder = rig.spawn({ options, behaviour: 'hang' });
    const producer = await rig.boot({ ...options, worker: false });
    await producer.schedules.addMany(jobs(1));
    await holder.first('run');
    const peer = await rig.boot(options);
    await replicated(group);

    await group.primary.kill('SIGSTOP');
    const { client } = group.replica;
    const server = /run_id:(\w+)/.exec(await client.info('server'))![1];
    await untilPresent(client, BASE, 2);
    await until(async () => (await client.hvals(`${BASE}presence`)).every((id) => id === server), {
      timeout: 90_000,
    });
    // Long enough for a wrong verdict on the holder.
    await sleep(4000);
    expect(peer.runs).toEqual([]);

    await holder.kill();
    expect(await drained(peer)).toMatchObject({ completed: 1, recovered: 1 });
  },
);

scenario(
  'one silent sentinel stops neither the boot nor the exit; a wrong name does',
  async (rig) => {
    const group = await rig.own(startSentinel());
    const wrong = { connection: { ...group.options, name: 'unknown' }, commandTimeout: 2000 };
    expect(await rejection(rig.boot(wrong))).toMatchObject({
      code: 'CONNECTION_FAILED',
      message: expect.stringContaining('"unknown" through Sentinel'),
    });

    await group.sentinelServers[0].kill('SIGSTOP');

    // Even a connection that was meant for reading goes to the primary.
    const connection = { ...group.options, role: 'slave' as const };
    const replica = rig.spawn({ options: { connection }, every: 100 });
    await replica.first('completed');
    expect(await replica.close()).toBe(0);
  },
);
