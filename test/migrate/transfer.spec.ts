import { beforeEach, describe, expect, it } from '@jest/globals';
import { Cron } from '../../lib/index.js';
import { fromTaskiq } from '../../lib/migrate/index.js';
import { logged } from '../support/app.js';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';
import {
  beforeRemoval,
  dyingBeforeRemoval,
  everySchedule,
  newApp,
  taskiqRecord,
} from './support.js';

const redis = useRedis();
const old = useRedis();
beforeEach(() => old.client.flushall());

const PAST = '2020-01-01T00:00:00Z';
const importer = (remove = true) => fromTaskiq({ connection: old.url, remove });
const write = (id: string, fields: object) =>
  old.client.set(`schedule:data:${id}`, taskiqRecord(fields));
const writeMany = (count: number, fields: object) =>
  Promise.all(Array.from({ length: count }, (_, index) => write(`s${index}`, fields)));

it("leaves an entry that has a decorator's name, and boots", async () => {
  class Reports {
    @Cron('0 9 * * *', { name: 'report' })
    send() {}
  }
  await write('report', { cron: '0 8 * * *' });
  const app = newApp(redis);
  const { schedules } = await app.boot({ worker: true, migrateFrom: importer() }, [Reports]);
  expect(await schedules.get('report')).toMatchObject({ declared: true });
  expect(app.problems().report).toContain('A decorator here has that name');
  expect(await old.client.dbsize()).toBe(1);
});

describe('exactly once', () => {
  it('does not import an entry again that has finished, though it stays in the old place', async () => {
    await write('a', { time: PAST });
    const app = newApp(redis);
    const first = await app.boot({ worker: true, migrateFrom: importer(false) });
    await until(async () => app.runs.length === 1 && !(await first.schedules.get('a')));
    await first.app.close();

    const { schedules } = await app.boot({ migrateFrom: importer(false) });
    expect(await schedules.get('a')).toBeNull();
    expect(await old.client.dbsize()).toBe(1);
    expect(await redis.client.pttl(`{${app.prefix}:0}:imported`)).toBe(-1);
  });

  it('only removes an entry that was stored and ran before the import could remove it', async () => {
    await write('a', { time: PAST });
    const app = newApp(redis);
    await expect(app.boot({ migrateFrom: dyingBeforeRemoval(importer()) })).rejects.toThrow('died');
    const worker = await app.boot({ worker: true });
    await until(async () => app.runs.length === 1 && !(await worker.schedules.get('a')));
    await worker.app.close();

    const { schedules } = await app.boot({ migrateFrom: importer() });
    expect(await schedules.get('a')).toBeNull();
    expect(await old.client.dbsize()).toBe(0);
  });

  it('runs each entry once when several working replicas import at the same time', async () => {
    await writeMany(2000, { time: PAST });
    const app = newApp(redis, { worker: true, shards: 3 });
    const replicas = await Promise.all([1, 2, 3].map(() => app.boot({ migrateFrom: importer() })));
    await until(async () => Object.keys(await everySchedule(replicas[0].schedules)).length === 0);
    expect(app.runs).toHaveLength(2000);
    expect(new Set(app.runs.map((run) => run.scheduleId)).size).toBe(2000);
    expect(app.errors).toEqual([]);
    expect(await old.client.dbsize()).toBe(0);
  });

  it('lets the markers of removed entries lapse', async () => {
    await writeMany(3, { interval: 60 });
    const app = newApp(redis);
    await app.boot({ migrateFrom: importer() });
    expect(await redis.client.exists(`{${app.prefix}:0}:imported`)).toBe(0);
    expect(await redis.client.pttl(`{${app.prefix}:0}:imported:lapsing`)).toBeGreaterThan(0);
  });

  it('imports into memory', async () => {
    await write('a', { interval: 60 });
    const { schedules } = await newApp(redis).boot({
      connection: 'memory',
      migrateFrom: importer(),
    });
    expect(await schedules.get('a')).toMatchObject({ handler: 'work' });
  });
});

describe('an old place that is still in use', () => {
  it('ends with the new version of an entry that changes during the import', async () => {
    await write('a', { time: '2036-01-01T00:00:00Z' });
    const change = () => write('a', { time: '2037-01-01T00:00:00Z' });
    const app = newApp(redis);
    const { schedules } = await app.boot({ migrateFrom: beforeRemoval(importer(), change) });
    expect((await schedules.get('a'))!.nextRunAt).toEqual(new Date('2037-01-01T00:00:00Z'));
    expect(app.errors).toEqual([]);
    expect(await old.client.dbsize()).toBe(0);
  });

  it('takes its copy back if the new version is unreadable', async () => {
    await write('a', { interval: 60 });
    const app = newApp(redis);
    const migrateFrom = beforeRemoval(importer(), () => write('a', { interval: 'x' }));
    const { schedules } = await app.boot({ migrateFrom });
    expect(await schedules.get('a')).toBeNull();
    expect(Object.keys(app.problems())).toEqual(['a']);
    expect(await old.client.dbsize()).toBe(1);
  });

  it('imports another entry that reuses an id', async () => {
    await write('a', { time: '2036-01-01T00:00:00Z' });
    const app = newApp(redis);
    const { schedules } = await app.boot({ migrateFrom: importer() });
    await schedules.delete('a');
    await write('a', { time: '2037-01-01T00:00:00Z' });
    await app.boot({ migrateFrom: importer() });
    expect((await schedules.get('a'))!.nextRunAt).toEqual(new Date('2037-01-01T00:00:00Z'));
  });
});

describe('reports', () => {
  it('never overwrites a schedule, and imports the entry once its id is free', async () => {
    await write('a', { interval: 60 });
    const app = newApp(redis);
    const { schedules } = await app.boot();
    await schedules.add({ id: 'a', handler: 'mine', delay: '1d' });
    await app.boot({ migrateFrom: importer() });
    expect(app.errors).toMatchObject([{ code: 'IMPORT_FAILED', value: 'a' }]);
    expect(logged('error')).toEqual([expect.stringMatching(/^"a" was not imported.*has that id/)]);
    expect(await schedules.get('a')).toMatchObject({ handler: 'mine' });

    await schedules.delete('a');
    await app.boot({ migrateFrom: importer() });
    expect(await schedules.get('a')).toMatchObject({ handler: 'work' });
  });

  it('logs a hundred entries that stay, and emits an event for each', async () => {
    await writeMany(130, {});
    const app = newApp(redis);
    await app.boot({ migrateFrom: importer() });
    expect(Object.keys(app.problems())).toHaveLength(130);
    expect(logged('error')).toHaveLength(100);
    expect(logged('warn').join()).toContain('130 left there');
  });

  it('fails the boot when the old server is down, without its password', async () => {
    await old.kill();
    const connection = `redis://user:hunter2@127.0.0.1:${old.port}`;
    const migrateFrom = fromTaskiq({ connection, remove: true });
    const error = await newApp(redis)
      .boot({ migrateFrom })
      .catch((thrown) => thrown);
    await old.restart();
    expect(error).toMatchObject({ code: 'IMPORT_FAILED', cause: { code: 'CONNECTION_FAILED' } });
    expect(error.message).toContain(`127.0.0.1:${old.port}`);
    expect(error.message).not.toContain('hunter2');
  });

  it('removes nothing when the new Redis is full', async () => {
    await writeMany(10, { interval: 60 });
    const app = newApp(redis);
    await app.boot();
    await redis.client.config('SET', 'maxmemory', '1');
    const error = await app.boot({ migrateFrom: importer() }).catch((thrown) => thrown);
    await redis.client.config('SET', 'maxmemory', '0');
    expect(error).toMatchObject({ code: 'IMPORT_FAILED', cause: { code: 'OUT_OF_MEMORY' } });
    expect(await old.client.dbsize()).toBe(10);
    const { schedules } = await app.boot({ migrateFrom: importer() });
    expect(Object.keys(await everySchedule(schedules))).toHaveLength(10);
  });

  it('stops at shutdown, and the next boot completes the import', async () => {
    await writeMany(1000, { interval: 60 });
    const app = newApp(redis);
    const booting: ReturnType<typeof app.boot> = app.boot({
      requireConnection: false,
      migrateFrom: beforeRemoval(importer(), async () => (await booting).schedules.stop()),
    });
    await until(() => logged('warn').join().includes('Stopped the import'));
    expect(await old.client.dbsize()).toBeGreaterThan(0);

    const { schedules } = await app.boot({ migrateFrom: importer() });
    expect(Object.keys(await everySchedule(schedules))).toHaveLength(1000);
    expect(app.errors).toEqual([]);
  });
});
