import { expect, it } from '@jest/globals';
import { ScheduleHandler, type ScheduleRun } from '../../lib/index.js';
import { bootApp } from '../support/app.js';
import { startProxy } from '../support/proxy.js';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';

const redis = useRedis();

it('runs a backlog once through cuts and script flushes, with two polls under way', async () => {
  const count = 6000;
  const proxy = await startProxy(redis.port);
  const ids: string[] = [];
  let mostAtOnce = 0;
  let atOnce = 0;
  class Jobs {
    @ScheduleHandler('job', { concurrency: 100 })
    async job({ scheduleId }: ScheduleRun) {
      const fault = ids.push(scheduleId) % 900;
      if (fault === 100) void proxy.cutAfter();
      if (fault === 400) void proxy.cutBefore();
      if (fault === 700) void redis.client.script('FLUSH');
      mostAtOnce = Math.max(mostAtOnce, ++atOnce);
      await Promise.resolve();
      atOnce--;
    }
  }
  try {
    const producer = await bootApp({ connection: redis.url, prefix: 'p', worker: false });
    await producer.schedules.addMany(
      Array.from({ length: count }, () => ({ handler: 'job', delay: 0 })),
    );
    const { app } = await bootApp({ connection: proxy.url, prefix: 'p' }, [Jobs]);
    const stats = await until(async () => {
      const [job] = (await producer.schedules.stats()).handlers;
      return job.schedules === 0 && job;
    });
    await app.close();
    expect([ids.length, new Set(ids).size]).toEqual([count, count]);
    expect(stats).toMatchObject({ completed: count, running: 0, recovered: 0 });
    expect(mostAtOnce).toBeLessThanOrEqual(100);
  } finally {
    await proxy.stop();
  }
});
