import { afterEach, expect, it, jest } from '@jest/globals';
import { Redis } from 'ioredis';
import { ScheduleService } from '../../lib/index.js';
import { AppModule } from '../../sample/app.module.js';
import { bootModules } from '../support/app.js';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';

const server = useRedis();
let client: Redis;
afterEach(() => client.disconnect());

it("trims the sample's leaderboard to its ten highest scores", async () => {
  const key = 'schedule-sample:leaderboard';
  client = new Redis(server.url);
  for (let score = 1; score <= 25; score++) await client.zadd(key, score, `p${score}`);
  jest.replaceProperty(process, 'env', { ...process.env, REDIS_URL: server.url });

  const app = await bootModules({ imports: [AppModule] });
  await app.get(ScheduleService).trigger('trim-leaderboard');

  await until(async () => (await client.zcard(key)) === 10);
  expect(await client.zrange(key, 0, 0)).toEqual(['p16']);
});
