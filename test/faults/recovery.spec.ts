import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { until } from '../support/until.js';
import { drained, idsOf, jobs, jobStats, PATIENT, untilPresent } from './support/checks.js';
import type { ReplicaSettings } from './support/replica-process.js';
import { BASE, type Rig, scenario } from './support/rig.js';

/** A process that holds a run, and a replica in this process that could take it over. */
async function holderAndPeer(rig: Rig, settings: Partial<ReplicaSettings>, policy = {}) {
  const redis = await rig.redis();
  const options = { connection: redis.url, ...settings.options };
  const holder = rig.spawn({ behaviour: 'hang', ...settings, options });
  const producer = await rig.boot({ ...options, worker: false });
  await holder.first('ready');
  await producer.schedules.add({ id: 'held', handler: 'job', delay: 0, ...policy });
  const run = await holder.first('run');
  return { redis, holder, run, peer: await rig.boot(options) };
}

scenario(
  'a handler that always kills its process is a dead letter after 5 recoveries',
  async (rig) => {
    const redis = await rig.redis();
    const options = { connection: redis.url, lease: 300 };
    const producer = await rig.boot({ ...options, worker: false });
    await producer.schedules.add({ id: 'fatal', handler: 'job', delay: 0, payload: 'kept' });

    for (let starts = 0; starts < 6; starts++) {
      const replica = rig.spawn({ options, behaviour: 'die' });
      expect(await replica.exited()).toBe('SIGKILL');
      expect(replica.all('run')).toMatchObject([{ attempt: 1 }]);
    }

    const survivor = await rig.boot(options);
    await drained(survivor);
    expect(survivor.runs).toEqual([]);
    expect((await survivor.schedules.listDeadLetters()).items).toMatchObject([
      { scheduleId: 'fatal', payload: 'kept', reason: 'interrupted' },
    ]);
  },
);

scenario(
  'a crash amid runs that end at once loses none, and interrupts two batches at most',
  async (rig) => {
    const redis = await rig.redis();
    const options = { connection: redis.url, handlerConcurrency: 10 };
    const producer = await rig.boot({ ...options, worker: false });
    const backlog = jobs(300);
    await producer.schedules.addMany(
      backlog.map((job, n) => ({ id: job.id, handler: 'job', at: Date.now() - 10_000 + n })),
    );
    const doomed = rig.spawn({ options, behaviour: 'die', onlyFor: 'job-205' });
    expect(await doomed.exited()).toBe('SIGKILL');

    const survivor = await rig.boot(options);
    const { completed, recovered } = await drained(survivor);
    const ids = idsOf([...(doomed.all('run') as any[]), ...survivor.runs]);
    expect([[...new Set(ids)], completed]).toEqual([idsOf(backlog), 300]);
    expect(ids.length - 300).toBeLessThanOrEqual(recovered);
    expect(recovered).toBeLessThanOrEqual(20);
  },
);

scenario(
  'on default settings, a killed replica loses its run long before its lease ends',
  async (rig) => {
    const { redis, holder, run, peer } = await holderAndPeer(rig, {});
    await untilPresent(redis.client, BASE, 2);
    await holder.kill();

    // The lease of 60 s is renewed every 10 s, so it cannot have ended by then.
    await until(() => peer.runs.length > 0, { timeout: 30_000 });
    expect(await drained(peer)).toMatchObject({ completed: 1, recovered: 1, failed: 0 });
    expect(peer.runs).toMatchObject([{ occurrenceId: run.occurrenceId, attempt: 1 }]);
    expect(peer.runs[0].token).toBeGreaterThan(run.token);
    expect(peer.events.recovered).toHaveLength(1);
    expect((await peer.schedules.stats()).replicas).toHaveLength(1);
  },
);

scenario(
  'a replica that was idle when another claimed still notices that one being killed',
  async (rig) => {
    const redis = await rig.redis();
    const options = { connection: redis.url, pollInterval: '1h', lease: '1h' };
    const holder = rig.spawn({ options, behaviour: 'hang' });
    await holder.first('ready');
    const peer = await rig.boot(options);
    await untilPresent(redis.client, BASE, 2);

    // Whichever claims first gets a run, so add until the process has one.
    for (let count = 0; holder.all('run').length === 0; count++) {
      await peer.schedules.add({ id: `job-${count}`, handler: 'job', delay: 50 });
      await until(() => peer.runs.length + holder.all('run').length > count);
    }
    await holder.kill();

    expect(await drained(peer)).toMatchObject({ recovered: 1 });
  },
);

scenario(
  'with fastRecovery off, a killed replica keeps its run until its lease ends',
  async (rig) => {
    const options = { fastRecovery: false, lease: 9000 };
    const { redis, holder, peer } = await holderAndPeer(rig, { options });
    const [{ id }] = (await peer.schedules.stats()).replicas;
    await holder.kill();
    const deadline = Number(await redis.client.zscore(`${BASE}replicas`, id));

    await until(() => peer.runs.length > 0, PATIENT);
    // A token is never below Redis's time at the claim, in microseconds.
    expect(peer.runs[0].token / 1000).toBeGreaterThan(deadline);
    expect(await drained(peer)).toMatchObject({ completed: 1, recovered: 1 });
  },
);

scenario('a handler that blocks the event loop for less than the lease runs once', async (rig) => {
  const { holder, peer } = await holderAndPeer(rig, { behaviour: 'block', blockMs: 8000 });

  expect(await drained(peer)).toMatchObject({ completed: 1, recovered: 0 });
  await holder.first('completed');
  expect(peer.runs).toEqual([]);
  expect(holder.all('run')).toHaveLength(1);
  expect(holder.all('error')).toEqual([]);
});

scenario('a replica frozen for three leases is aborted, refused, and works again', async (rig) => {
  const lease = 2000;
  const { holder, run, peer } = await holderAndPeer(rig, { options: { lease } });
  holder.signal('SIGSTOP');
  await Promise.all([sleep(3 * lease), drained(peer)]);
  expect(peer.runs).toMatchObject([{ occurrenceId: run.occurrenceId }]);
  expect(peer.runs[0].token).toBeGreaterThan(run.token);
  // The stale settlement must not touch a newer schedule of the same id.
  const newer = await peer.schedules.add({ id: 'held', handler: 'job', delay: '1d' });

  holder.signal('SIGCONT');
  expect(await holder.first('aborted')).toMatchObject({ code: 'LEASE_LOST' });
  await until(() => holder.all('error').some(({ text }) => text.includes('no longer held')));
  expect(holder.all('completed')).toEqual([]);
  expect(await peer.schedules.get('held')).toEqual(newer);
  expect(await jobStats(peer)).toMatchObject({ completed: 1, recovered: 1, running: 0 });

  await peer.schedules.stop();
  await peer.schedules.add({ id: 'later', handler: 'job', delay: 0 });
  await until(() => holder.all('run').some(({ scheduleId }) => scheduleId === 'later'));
});

scenario('an at-most-once run becomes a dead letter when its replica is killed', async (rig) => {
  const policy = { delivery: 'at-most-once' };
  const { holder, peer } = await holderAndPeer(rig, { options: { lease: 3000 } }, policy);
  await holder.kill();

  expect(await drained(peer)).toMatchObject({ completed: 0, deadLetters: 1 });
  expect(peer.runs).toEqual([]);
  expect(peer.events.dead).toMatchObject([{ reason: 'interrupted' }]);
});

scenario('a recurring schedule goes on after the replica that ran it is killed', async (rig) => {
  const policy = { delay: undefined, every: 200 };
  const { holder, run, peer } = await holderAndPeer(rig, { options: { lease: 3000 } }, policy);
  await holder.kill();

  await until(() => peer.runs.length >= 3, PATIENT);
  const occurrences = peer.runs.map(({ occurrenceId }) => occurrenceId);
  expect(occurrences[0]).toBe(run.occurrenceId);
  expect(new Set(occurrences).size).toBe(occurrences.length);
});

scenario('every run of a killed replica is taken over once, whoever notices first', async (rig) => {
  const redis = await rig.redis();
  const options = { connection: redis.url, concurrency: 600, handlerConcurrency: 600 };
  const holder = rig.spawn({ options, behaviour: 'hang' });
  const producer = await rig.boot({ ...options, worker: false });
  await producer.schedules.addMany(jobs(600));
  await until(() => holder.all('run').length === 600, PATIENT);
  const peers = [await rig.boot(options), await rig.boot(options), await rig.boot(options)];
  await untilPresent(redis.client, BASE, 4);
  await holder.kill();

  expect(await drained(peers[0])).toMatchObject({ completed: 600, recovered: 600 });
  expect(idsOf(peers.flatMap(({ runs }) => runs))).toEqual(idsOf(jobs(600)));
});

scenario(
  'replicas whose clocks are five minutes off run each occurrence once, on time',
  async (rig) => {
    const redis = await rig.redis();
    const options = { connection: redis.url };
    const producer = await rig.boot({ ...options, worker: false });
    const replicas = [300_000, -300_000].map((skewMs) =>
      rig.spawn({ options, skewMs, every: 100 }),
    );
    for (const replica of replicas) await replica.first('ready');
    await producer.schedules.add({ id: 'in two minutes', handler: 'job', delay: '2m' });
    await producer.schedules.addMany(jobs(20, 'soon', { delay: 300 }));
    const runsOf = (name: string) =>
      replicas.flatMap((r) => r.all('run')).filter(({ scheduleId }) => scheduleId.startsWith(name));
    await until(() => runsOf('soon').length >= 20 && runsOf('tick').length >= 20, PATIENT);
    expect((await producer.schedules.stats()).replicas).toHaveLength(2);

    // Alone, the one that is behind would have to wait five minutes if it went by its own clock.
    await replicas[0].close();
    const ticksSoFar = runsOf('tick').length;
    await until(() => runsOf('tick').length >= ticksSoFar + 3);
    await replicas[1].close();

    expect(runsOf('').filter(({ at, scheduledAt }) => at < scheduledAt)).toEqual([]);
    expect(runsOf('soon')).toHaveLength(20);
    expect(runsOf('in two')).toEqual([]);
    const planned = runsOf('tick').map(({ scheduledAt }) => scheduledAt);
    expect(planned.sort()).toEqual(planned.map((_, index) => planned[0] + index * 100));
    expect(replicas.flatMap((replica) => replica.all('error'))).toEqual([]);
  },
);
