import { expect, it } from '@jest/globals';
import type { ScheduleService } from '../../../lib/index.js';
import { until } from '../../support/until.js';
import { gate, handler, range, untilAborted } from '../support/jobs.js';
import { gone, listIds, onEachStore, passTime, statsOf } from '../support/stores.js';

const NOW = { id: 'id', handler: 'work', delay: 0 };

onEachStore((store) => {
  it('waits for running handlers, which may still add, and starts no more', async () => {
    const { wait, open } = gate();
    const work = () => wait().then(() => own.add({ ...NOW, id: 'follow-up' }));
    const { app, schedules } = await store.boot([handler('work', work)], {
      shutdownTimeout: '30s',
    });
    const own: ScheduleService = schedules;
    await schedules.add(NOW);
    await store.journal.reach('started');
    const stopping = schedules.stop();
    await schedules.add({ ...NOW, id: 'late' });
    open();
    await stopping;
    expect(store.journal.events).toMatchObject([{ name: 'started' }, { name: 'completed' }]);
    await app.close();
    const client = await store.client();
    expect(await listIds(client)).toEqual(['follow-up', 'late']);
    expect((await client.stats()).replicas).toEqual([]);
  });

  it('keeps its lease for as long as it waits', async () => {
    const { wait, open } = gate();
    const options = { lease: 600, shutdownTimeout: '30s' };
    const { app, schedules } = await store.boot([handler('work', wait)], options);
    await schedules.add(NOW);
    await store.journal.reach('started');
    const closing = app.close();
    const client = await store.client();
    await passTime(Date.now() + 700);
    await until(async () => (await client.stats()).replicas.length === 1);
    open();
    await closing;
    expect(await client.get('id')).toBeNull();
  });

  it.each([
    ['heeds', untilAborted],
    ['ignores', () => gate().wait()],
  ])(
    'hands a run that %s its signal back, at no cost in attempts or recoveries',
    async (_, work) => {
      const client = await store.client();
      await client.add({ ...NOW, retry: { attempts: 1 } });
      for (const count of range(7)) {
        const { app } = await store.boot([handler('work', work)], { shutdownTimeout: 1 });
        await store.journal.reach('started', count + 1);
        await app.close();
      }
      await store.worker([handler('work')]);
      await gone(client, 'id');
      const runs = store.journal.runs();
      expect(runs).toMatchObject(
        range(8).map(() => ({ attempt: 1, occurrenceId: runs[0].occurrenceId })),
      );
      expect(runs[0].signal.reason).toMatchObject({ code: 'SHUTDOWN' });
      expect(await statsOf(client, 'work')).toMatchObject({
        completed: 1,
        failed: 0,
        recovered: 0,
        dead: 0,
      });
    },
  );

  it('wakes another replica for a run that it hands back', async () => {
    const { app, schedules } = await store.boot([handler('work', untilAborted)], {
      shutdownTimeout: 0,
    });
    await schedules.add(NOW);
    await store.journal.reach('started');
    await store.worker([handler('work')], { pollInterval: '1h', lease: '3h' });
    await app.close();
    expect(await store.journal.reach('completed')).toMatchObject([{ replica: 1 }]);
  });

  it("makes a dead letter of an 'at-most-once' run that it cuts short", async () => {
    const providers = [handler('work', untilAborted, { delivery: 'at-most-once' })];
    const { app, schedules } = await store.boot(providers, { shutdownTimeout: 0 });
    await schedules.add(NOW);
    await store.journal.reach('started');
    await app.close();
    const client = await store.client();
    expect((await client.listDeadLetters()).items).toMatchObject([{ reason: 'interrupted' }]);
    expect(await client.get('id')).toBeNull();
  });

  it("loses and repeats nothing of an 'at-most-once' backlog that it stops in", async () => {
    const client = await store.client();
    const payload = (n: number) => 'x'.repeat(n % 5 ? 1 : 2000);
    await client.addMany(range(400).map((n) => ({ ...NOW, id: `${n}`, payload: payload(n) })));
    const work = () => new Promise(setImmediate);
    for (const round of range(5)) {
      const providers = [handler('work', work, { delivery: 'at-most-once' })];
      const { app } = await store.boot(providers, { shutdownTimeout: '30s' });
      if (round === 4) await store.journal.reach('completed', 400);
      await app.close();
    }
    expect(store.journal.ids().sort()).toEqual(range(400).map(String).sort());
    expect(await statsOf(client, 'work')).toMatchObject({ completed: 400, dead: 0, schedules: 0 });
  });
});
