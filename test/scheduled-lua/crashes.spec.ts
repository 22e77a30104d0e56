import { fork } from 'node:child_process';
import { afterEach, expect, it } from '@jest/globals';
import { startProxy } from '../support/proxy.js';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { bootScripts, countOf, deadLetters, executes, INCR, untilFinished } from './support.js';

const redis = useRedis();
const cleanups: (() => unknown)[] = [];
afterEach(() => Promise.all(cleanups.splice(0).map(async (cleanup) => cleanup())));

const PATIENCE = 150_000;

it(
  'counts to exactly 1000 while replicas are killed and replies are lost',
  async () => {
    const proxy = await startProxy(redis.port);
    cleanups.push(() => proxy.stop());
    const { schedules, key, prefix } = await bootScripts(redis.url, { worker: false });
    const timing = { every: 5, maxOccurrences: 1000, missed: 'all' } as const;
    await schedules.addScript({ id: 'count', lua: INCR, keys: [key], ...timing });

    let [calls, lostReplies] = [0, 0];
    const isEveryTwentieth = (request: string) => executes(key)(request) && ++calls % 20 === 0;
    for (let cut = 0; cut < 40; cut++) {
      // Each waits for the one before, so that they are spread over the run.
      const hasTurn = () => lostReplies === cut;
      void proxy.cutAfter((call) => hasTurn() && isEveryTwentieth(call)).then(() => lostReplies++);
    }

    // Their runs add up to less than 1000, so each of them meets its end.
    const replicas = ['after', 'before', 'after', 'after'].map((when) =>
      fork(new URL('doomed-replica.js', import.meta.url), [proxy.url, prefix, when, '200'], {
        execArgv: [],
      }),
    );
    cleanups.push(() => replicas.forEach((replica) => replica.kill('SIGKILL')));
    const hasEnded = () => replicas.every((one) => one.signalCode ?? one.exitCode !== null);
    await until(hasEnded, { timeout: PATIENCE });
    expect(replicas.map(({ signalCode }) => signalCode)).toEqual(Array(4).fill('SIGKILL'));

    await bootScripts(proxy.url, { prefix, lease: '1s' });
    await untilFinished(schedules, 'count', PATIENCE);
    expect(await countOf(redis.client, key)).toBe(1000);
    expect(lostReplies).toBe(40);
    expect(await deadLetters(schedules)).toEqual([]);
    const [{ completed, recovered }] = (await schedules.stats()).handlers;
    expect(completed).toBe(1000);
    expect(recovered).toBeGreaterThanOrEqual(4);
  },
  2 * PATIENCE,
);
