import { hostname } from 'node:os';
import { describe, expect, it } from '@jest/globals';
import { logged } from '../support/app.js';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { fail, gate, handler, range } from './support/jobs.js';
import { onEachStore, Store } from './support/stores.js';

onEachStore((store) => {
  describe('events', () => {
    it('tell each step of a run, in its own replica only', async () => {
      const client = await store.client();
      const retry = { attempts: 2, initialDelay: 0 };
      await store.worker([handler('work', ({ attempt }) => attempt === 1 && fail(), { retry })]);
      await client.add({ handler: 'work', delay: 0 });
      await store.journal.reach('completed');
      const [number, error] = [expect.any(Number), { message: 'boom' }];
      expect(store.journal.events).toMatchObject([
        { name: 'started', replica: 1, run: { attempt: 1 }, latenessMs: number },
        { name: 'failed', replica: 1, error, durationMs: number, willRetry: true },
        { name: 'started', replica: 1, run: { attempt: 2 } },
        { name: 'completed', replica: 1, run: { attempt: 2 }, durationMs: number },
      ]);
    });

    it("log a listener's error without harm to the run, and stop at unsubscribe", async () => {
      const schedules = await store.worker([handler('work')]);
      const offs = [
        schedules.on('started', fail),
        schedules.on('completed', async () => fail()),
        schedules.on('started', () => gate().wait()),
      ];
      for (const count of [1, 2]) {
        await schedules.add({ handler: 'work', delay: 0 });
        await store.journal.reach('completed', count);
        for (const off of offs) off();
      }
      expect(logged('error')).toEqual([
        expect.stringMatching(/"started".*boom/),
        expect.stringMatching(/"completed".*boom/),
      ]);
      expect(() => schedules.on('complete' as any, fail)).toThrow(/completed/);
    });

    it('all arrive, while the log gets ten lines for each handler, on one line each', async () => {
      const forge = () => Promise.reject(new Error('boom\n[Nest] forged'));
      const once = { retry: { attempts: 1 } };
      const schedules = await store.worker([
        handler('noisy', forge, once),
        handler('rare', fail, once),
      ]);
      await schedules.addMany(
        range(50).map((n) => ({ id: `a\n${n}`, handler: 'noisy', delay: 0 })),
      );
      await store.journal.reach('dead', 50);
      await schedules.add({ handler: 'rare', delay: 0 });
      await store.journal.reach('dead', 51);
      const failures = (name: string) =>
        logged('error').filter((line) => line.includes(`"${name}" failed`));
      expect([failures('noisy').length, failures('rare').length]).toEqual([10, 1]);
      expect(logged().join()).not.toContain('\n');
    });
  });

  it('gives every replica the same stats, for the whole application', async () => {
    const { wait, open } = gate();
    const work = ({ payload }: any) => (payload === 'hang' ? wait() : payload === 'fail' && fail());
    const client = await store.client();
    const worker = await store.worker([handler('work', work, { retry: { attempts: 1 } })]);
    await store.worker([handler('work', work, { retry: { attempts: 1 } }), handler('idle')]);
    await client.addMany([
      ...['hang', 'hang', 'fail', 'ok', 'ok', 'ok'].map((payload) => ({
        handler: 'work',
        delay: 0,
        payload,
      })),
      { handler: 'work', every: '9d' },
      ...range(5).map((n) => ({ handler: 'unserved', at: `202${n}-01-01` })),
    ]);
    await store.journal.reach('started', 6);
    await store.journal.reach('completed', 3);
    await store.journal.reach('dead');
    const replica = { host: hostname(), pid: process.pid };
    const oldestOverdueAt = new Date('2020-01-01');
    for (const schedules of [client, worker]) {
      expect(await schedules.stats()).toMatchObject({
        oldestOverdueAt,
        replicas: [replica, replica],
        handlers: [
          { handler: 'idle', schedules: 0, replicas: 1 },
          { handler: 'unserved', schedules: 5, due: 5, replicas: 0, oldestOverdueAt },
          {
            ...{ handler: 'work', schedules: 3, due: 0, running: 2, deadLetters: 1, replicas: 2 },
            ...{
              completed: 3,
              failed: 1,
              dead: 1,
              skipped: 0,
              recovered: 0,
              oldestOverdueAt: null,
            },
          },
        ],
      });
    }
    open();
  });

  it('is healthy under a backlog, and warns of work that nobody serves', async () => {
    const { wait, open } = gate();
    const schedules = await store.worker([handler('work', wait)], { concurrency: 1 });
    await schedules.addMany(range(50).map(() => ({ handler: 'work', at: '2020-01-01' })));
    await schedules.add({ handler: 'unserved', delay: 0 });
    // A loaded machine can keep Redis from answering within the time that health() allows.
    const health = await until(async () => {
      const { status, reasons, warnings } = await schedules.health();
      return warnings.length > 0 && { status, reasons, warnings };
    });
    expect(health).toEqual({
      status: 'up',
      reasons: [],
      warnings: [expect.stringMatching(/1 due for "unserved"/)],
    });
    open();
  });
});

describe('without an answer from Redis', () => {
  const redis = useRedis();
  const store = new Store(redis);

  async function whileFrozen(work: () => Promise<void>) {
    process.kill(redis.pid, 'SIGSTOP');
    await work().finally(() => process.kill(redis.pid, 'SIGCONT'));
  }

  it('is down long before a call would give up, and up again afterwards', async () => {
    const schedules = await store.worker([handler('work')], { commandTimeout: '1h' });
    await whileFrozen(async () => {
      expect(await schedules.health()).toMatchObject({
        status: 'down',
        reasons: [/Redis/].map(expect.stringMatching),
      });
    });
    await until(async () => (await schedules.health()).status === 'up');
  });

  it('is down after close, without rejecting', async () => {
    const { app, schedules } = await store.boot();
    await app.close();
    expect(await schedules.health()).toMatchObject({ status: 'down' });
  });

  it('rejects the calls that queue for one schedule together, not a commandTimeout apart', async () => {
    const schedules = await store.client({ commandTimeout: '1s', requireConnection: false });
    await until(() => schedules.add({ id: 'id', handler: 'work', delay: '1d' }).catch(() => false));
    await whileFrozen(async () => {
      const calls = range(100).map(() => schedules.pause('id').catch(({ code }) => code));
      expect(new Set(await Promise.all(calls))).toEqual(new Set(['CONNECTION_FAILED']));
    });
  });
});
