import { describe, expect, it } from '@jest/globals';
import { Cron, type ScheduleService } from '../../lib/index.js';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { handler, job, range } from './support/jobs.js';
import { listIds, statsOf, Store } from './support/stores.js';

const redis = useRedis();
const store = new Store(redis);

/** The calls of each command during `work`, those made by scripts included. */
async function commandsOf(work: () => Promise<unknown>): Promise<Record<string, number>> {
  await redis.client.config('RESETSTAT');
  await work();
  const counts = (await redis.client.info('commandstats')).matchAll(/cmdstat_(\S+):calls=(\d+)/g);
  return Object.fromEntries([...counts].map(([, name, calls]) => [name, Number(calls)]));
}

const total = (commands: Record<string, number>) => Object.values(commands).reduce((a, b) => a + b);

async function addInBulk(schedules: ScheduleService, definitionOf: (n: number) => any) {
  for (const batch of range(10)) {
    await schedules.addMany(range(10_000).map((n) => definitionOf(batch * 10_000 + n)));
  }
}

describe('among 100,000 schedules', () => {
  it('lists and deletes a tenant with as few commands as in an empty store', async () => {
    const schedules = await store.client();
    async function cost() {
      await schedules.addMany(
        range(20).map((n) => ({ id: `t${n}`, handler: 'work', group: 'tenant', at: '2099-01-01' })),
      );
      return commandsOf(async () => {
        expect(await listIds(schedules, { group: 'tenant', limit: 8 })).toHaveLength(20);
        expect(await listIds(schedules, { recurring: true })).toEqual([]);
        expect(await schedules.deleteGroup('tenant')).toBe(20);
      });
    }
    await cost();
    const alone = await cost();
    await addInBulk(schedules, (n) => ({
      handler: 'work',
      group: `${n % 5000}`,
      delay: 1e9 + n * 1e4,
    }));
    const among = await cost();
    expect(Object.keys(among).filter((name) => /scan|keys|getall/.test(name))).toEqual([]);
    expect(total(among)).toBeLessThanOrEqual(total(alone));
  });

  it("runs a one-second cron each second while another handler's backlog drains", async () => {
    const client = await store.client();
    await addInBulk(client, () => ({ handler: 'bulk', at: '2020-01-01' }));
    // Each tick is due long after the whole backlog, and the backlog could fill every slot.
    const bulk = handler('bulk', () => new Promise((resolve) => setTimeout(resolve, 5)));
    const tick = job(Cron('* * * * * *', { name: 'tick' }));
    await store.worker([bulk, tick], { concurrency: 10 });
    await store.journal.reach('completed', 2, 'tick');
    expect((await statsOf(client, 'bulk'))!.due).toBeGreaterThan(50_000);
    const starts = store.journal.of('started');
    // The first may have come due while the replica was still declaring it.
    for (const run of store.journal.runs('tick').slice(1)) {
      const due = starts.findIndex(({ time }) => time > +run.scheduledAt + 10);
      const overtakenBy = starts.findIndex((start) => start.run === run) - due;
      // Claims that were made before it fell due may still start first.
      if (due >= 0) expect(overtakenBy).toBeLessThanOrEqual(20);
    }
  });
});

it('polls with the same commands beside a million unrelated keys and 100,000 far schedules', async () => {
  await redis.client.flushall();
  const schedules = await store.client();
  await schedules.add({ handler: 'work', at: '2099-01-01' });
  /** The commands of one idle poll: the sequence that a monitor sees most often. */
  async function idlePoll() {
    const monitor = await redis.client.monitor();
    const polls: string[][] = [];
    monitor.on('monitor', (_, [command]: string[], source: string) => {
      if (source !== 'lua') polls.push([]);
      polls.at(-1)?.push(command.toLowerCase());
    });
    const { app } = await store.boot([handler('work')], { pollInterval: 5 });
    const booted = polls.length;
    await until(() => polls.length > booted + 40);
    const texts = polls.slice(booted, -1).map((poll) => poll.join(' '));
    monitor.disconnect();
    await app.close();
    const frequency = (text: string) => texts.filter((other) => other === text).length;
    return [...texts].sort((a, b) => frequency(b) - frequency(a))[0];
  }
  const before = await idlePoll();
  const fill = "for i = ARGV[1], ARGV[1] + 49999 do redis.call('SET', 'other:' .. i, i) end";
  for (const batch of range(20)) await redis.client.eval(fill, 0, batch * 50_000);
  await addInBulk(schedules, (n) => ({ handler: 'work', delay: 1e9 + n * 1e5 }));
  expect(await redis.client.dbsize()).toBeGreaterThan(1_000_000);
  expect(before).toMatch(/^evalsha .*zrange/);
  expect(await idlePoll()).toBe(before);
});
