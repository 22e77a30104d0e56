import assert from 'node:assert/strict';
import { CONCURRENCY, PAYLOAD } from './contender.js';
import { timed } from './measure.js';

const COUNT = 50_000;

/** No lease, settlement, receipt or check: what is popped is gone. */
const POP = `
local ids = redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', '+inf', 'LIMIT', 0, ARGV[1])
if #ids == 0 then return '' end
local payloads = redis.call('HMGET', KEYS[2], unpack(ids))
redis.call('ZREMRANGEBYRANK', KEYS[1], 0, #ids - 1)
redis.call('HDEL', KEYS[2], unpack(ids))
return table.concat(ids, '\\n') .. '\\n' .. table.concat(payloads, '\\n')`;

/**
 * The limit for any scheduler with this layout and concurrency. Resolves to ids a second.
 *
 * @param {import('ioredis').Redis} redis
 */
export async function bareDrain(redis) {
  await redis.flushall('SYNC');
  for (let start = 0; start < COUNT; start += 1000) {
    const ids = Array.from({ length: 1000 }, (_, i) => `${start + i}`.padStart(20, '0'));
    await redis.zadd('due', ...ids.flatMap((id) => [Number(id), id]));
    await redis.hset('data', ...ids.flatMap((id) => [id, JSON.stringify(PAYLOAD)]));
  }
  const sha = `${await redis.script('LOAD', POP)}`;
  let popped = 0;
  const seconds = await timed(async () => {
    for (let reply; (reply = await redis.evalsha(sha, 2, 'due', 'data', CONCURRENCY));) {
      popped += `${reply}`.split('\n').length / 2;
    }
  });
  assert.equal(popped, COUNT);
  return COUNT / seconds;
}
