import { expect, it } from '@jest/globals';
import { useRedis } from '../../support/redis-server.js';
import { START } from '../support/player.js';
import { expectConsistent } from '../support/redis-consistency.js';
import { withSettableTime } from '../support/settable-time.js';
import { completed, HOUR, oneOff, openRedis, TestReplica } from '../support/sources.js';

const redis = useRedis();

/** A store whose one-offs came due in their time lists, the last to be added first. */
async function overdue(count: number) {
  await redis.client.set('seconds', START / 1000);
  const { shard, base } = await openRedis(redis, withSettableTime(redis.url));
  const ids = Array.from({ length: count }, (_, n) => `m${n}`);
  await shard.put(ids.map((id, n) => oneOff(id, START + 2.5 * HOUR - n)));
  await redis.client.set('seconds', (START + 4 * HOUR) / 1000);
  return { shard, base, ids, replica: new TestReplica(shard) };
}

it('claims the earliest of a whole overdue list first', async () => {
  const { replica } = await overdue(256);
  expect(await replica.claim(1)).toMatchObject([{ id: 'm255' }]);
});

it('claims few while overdue lists are left to move, and says that more is due', async () => {
  const { replica } = await overdue(600);
  for (const count of [25, 25, 100]) {
    const { claims, backlog } = await replica.poll({ limit: 100 });
    expect([claims.length, backlog]).toEqual([count, ['mail']]);
  }
});

it('moves many lists a part at a time, and finds an id on either side of the cut', async () => {
  const { shard, base, ids, replica } = await overdue(2600);
  await replica.poll({ limit: 0 });
  expect(await redis.client.zcard(`${base}due::mail`)).toBe(100);
  await shard.remove([{ id: 'm99' }, { id: 'm100' }]);
  await expectConsistent(redis.client, base);

  const ran: string[] = [];
  for (let claims = await replica.claim(250); claims.length > 0;) {
    ran.push(...claims.map(({ id }) => id));
    ({ claims } = await replica.poll({ limit: 250, settlements: claims.map(completed) }));
  }
  expect(ran.sort()).toEqual(ids.toSpliced(99, 2).sort());
  await expectConsistent(redis.client, base);
});
