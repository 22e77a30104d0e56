import { beforeEach, describe, expect, it } from '@jest/globals';
import { Cluster } from 'ioredis';
import {
  Interval,
  NonRetryableError,
  ScheduledAt,
  ScheduleHandler,
  type ScheduleRun,
} from '../../lib/index.js';
import { fromRedisSchedule, type RedisScheduleImportOptions } from '../../lib/migrate/index.js';
import { logged } from '../support/app.js';
import { startCluster } from '../support/cluster.js';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { beforeRemoval, dyingBeforeRemoval, everySchedule, newApp } from './support.js';

const redis = useRedis();
const other = useRedis();

let old: ReturnType<typeof newApp>;
let app: ReturnType<typeof newApp>;
beforeEach(() => {
  old = newApp(redis);
  app = newApp(redis);
});

const importer = (options: Partial<RedisScheduleImportOptions> = {}) =>
  fromRedisSchedule({ connection: redis.url, prefix: old.prefix, remove: true, ...options });

class Failing {
  @ScheduleHandler('fail')
  fail() {
    throw new NonRetryableError('broken');
  }
}

async function makeDeadLetter(place: ReturnType<typeof newApp>) {
  const { app: replica, schedules } = await place.boot({ worker: true }, [Failing]);
  await schedules.add({ id: 'lost', handler: 'fail', delay: 0, payload: { n: 1 } });
  const letter = await until(async () => (await schedules.listDeadLetters()).items[0]);
  await replica.close();
  return letter;
}

describe('added schedules', () => {
  it('keep everything on another server with another shard count', async () => {
    old = newApp(other, { shards: 3 });
    const letter = await makeDeadLetter(old);
    const { schedules: there } = await old.boot();
    await there.addMany([
      { id: 'grid', handler: 'a', every: '7h', jitter: '1h', group: 'g', priority: 3 },
      { id: 'cron', handler: 'a', cron: '0 9 * * *', timeZone: 'Asia/Tokyo', maxOccurrences: 4 },
      {
        id: 'big',
        handler: 'a',
        delay: '30d',
        payload: { at: new Date(5), text: 'é'.repeat(5000) },
      },
      ...Array.from({ length: 500 }, (_, n) => ({ id: `n\x1f${n}`, handler: 'a', delay: n * 1e6 })),
    ]);
    await there.pause('cron');
    const before = await everySchedule(there);

    const migrateFrom = importer({ connection: other.url });
    const { schedules } = await app.boot({ shards: 2, migrateFrom });
    expect(await everySchedule(schedules)).toEqual(before);
    expect((await schedules.list({ group: 'g' })).items).toHaveLength(1);
    expect((await schedules.listDeadLetters()).items).toEqual([letter]);
    expect(await schedules.retryDeadLetter(letter.id)).toMatchObject({ payload: { n: 1 } });
    expect(await everySchedule(there)).toEqual({});
    expect((await there.listDeadLetters()).items).toEqual([]);
  });

  it('keep their count of occurrences and their triggers', async () => {
    const first = await old.boot({ worker: true });
    const startAt = Date.now() + 300;
    await first.schedules.add({
      id: 'a',
      handler: 'work',
      every: '1d',
      startAt,
      maxOccurrences: 2,
    });
    await until(() => old.runs.length === 1);
    await first.app.close();
    await (await old.boot()).schedules.trigger('a');

    const { schedules } = await app.boot({ worker: true, migrateFrom: importer() });
    await until(async () => (await schedules.history('a')).length === 1);
    expect(app.runs).toMatchObject([{ triggered: true }]);
    expect((await schedules.get('a'))!.nextRunAt).toEqual(new Date(startAt + 86_400_000));
    expect(await redis.client.hget(`{${app.prefix}:0}:data`, 'a')).toContain('"count":1');
  });

  it('go on with the next attempt of a retry', async () => {
    class Flaky {
      @ScheduleHandler('flaky')
      async run() {
        void first.schedules.stop();
        throw new Error('not yet');
      }
    }
    const attempts: number[] = [];
    class Mended {
      @ScheduleHandler('flaky')
      run({ attempt }: ScheduleRun) {
        attempts.push(attempt);
      }
    }
    const first = await old.boot({ worker: true }, [Flaky]);
    await first.schedules.add({ id: 'a', handler: 'flaky', delay: 0 });
    await until(async () => (await first.schedules.get('a'))?.state === 'retrying');
    await app.boot({ worker: true, migrateFrom: importer() }, [Mended]);
    await until(() => attempts.length > 0);
    expect(attempts).toEqual([2]);
  });

  it('arrive in their new form if they are replaced during the import', async () => {
    const { schedules: there } = await old.boot();
    const add = (payload: number) => there.add({ id: 'a', handler: 'a', delay: '1d', payload });
    await add(1);
    const { schedules } = await app.boot({ migrateFrom: beforeRemoval(importer(), () => add(2)) });
    expect(await schedules.get('a')).toMatchObject({ payload: 2 });
    expect(await there.get('a')).toBeNull();
  });

  it('stay if they are damaged', async () => {
    await (await old.boot()).schedules.add({ id: 'good', handler: 'a', delay: '1d' });
    await redis.client.hset(`{${old.prefix}:0}:data`, 'bad', 'rubbish');
    const { schedules } = await app.boot({ migrateFrom: importer() });
    expect(Object.keys(await everySchedule(schedules))).toEqual(['good']);
    expect(app.problems()).toEqual({ bad: expect.stringContaining('cannot be read') });
    expect(await redis.client.hget(`{${old.prefix}:0}:data`, 'bad')).toBe('rubbish');
  });

  it('move out of a Cluster', async () => {
    const cluster = await startCluster();
    const connection = new Cluster(cluster.nodes, { lazyConnect: true });
    try {
      const there = await old.boot({ connection, shards: 4 });
      await there.schedules.addMany(Array(50).fill({ handler: 'a', delay: '1d' }));
      const { schedules } = await app.boot({ migrateFrom: importer({ connection }) });
      expect(Object.keys(await everySchedule(schedules))).toHaveLength(50);
      expect(await everySchedule(there.schedules)).toEqual({});
      await there.app.close();
    } finally {
      await cluster.stop();
    }
  });
});

describe('dead letters', () => {
  it('are not imported again once deleted here', async () => {
    const { id } = await makeDeadLetter(old);
    await expect(app.boot({ migrateFrom: dyingBeforeRemoval(importer()) })).rejects.toThrow('died');
    const { schedules } = await app.boot();
    expect(await schedules.deleteDeadLetter(id)).toBe(true);
    await app.boot({ migrateFrom: importer() });
    expect((await schedules.listDeadLetters()).items).toEqual([]);
  });

  it('survive a move, its rollback and the move again, as schedules do', async () => {
    const letter = await makeDeadLetter(old);
    await (await old.boot()).schedules.add({ id: 'a', handler: 'a', delay: '1d' });
    await app.boot({ migrateFrom: importer() });
    await old.boot({ migrateFrom: importer({ prefix: app.prefix }) });
    const { schedules } = await app.boot({ migrateFrom: importer() });
    expect((await schedules.listDeadLetters()).items).toEqual([letter]);
    expect(await schedules.get('a')).not.toBeNull();
  });
});

describe('declared schedules', () => {
  let announced: number;
  const declarations = (at = new Date('2036-01-01')) => {
    class Declared {
      @Interval('7h', { name: 'grid' })
      grid() {}
      @Interval('7h', { name: 'paused' })
      paused() {}
      @ScheduledAt(at, { name: 'once' })
      once() {
        announced++;
      }
    }
    return [Declared];
  };

  it('keep their cadence, their pause and the instants that they have completed', async () => {
    announced = 0;
    const providers = declarations(new Date());
    const first = await old.boot({ worker: true }, providers);
    await first.schedules.pause('paused');
    await until(async () => (await first.schedules.get('once'))?.state === 'finished');
    const before = await everySchedule(first.schedules);
    await first.app.close();

    const options = { worker: true, shards: 2, migrateFrom: importer() };
    const [{ schedules }] = await Promise.all([1, 2].map(() => app.boot(options, providers)));
    expect(await everySchedule(schedules)).toEqual(before);
    expect(announced).toBe(1);
    expect(app.errors).toEqual([]);
    expect(await everySchedule((await old.boot()).schedules)).toEqual({});
  });

  it('make up nothing for the time in which they were disabled there', async () => {
    let ticks = 0;
    const startAt = Date.now() + 1000;
    const providers = (disabled: boolean) => {
      class Declared {
        @Interval('1d', { name: 'a', startAt, disabled })
        tick() {
          ticks++;
        }
      }
      return [Declared];
    };
    await (await old.boot({ worker: true }, providers(false))).app.close();
    await (await old.boot({ worker: true }, providers(true))).app.close();
    await until(() => Date.now() > startAt);
    const ticksThere = ticks;

    const { schedules } = await app.boot(
      { worker: true, migrateFrom: importer() },
      providers(false),
    );
    await until(async () => +(await schedules.get('a'))!.nextRunAt! > startAt);
    expect(ticks).toBe(ticksThere);
  });

  it('age as orphans if the new code does not declare them', async () => {
    await (await old.boot({ worker: true }, declarations())).app.close();
    const { schedules } = await app.boot({ worker: true, migrateFrom: importer() });
    expect(await schedules.get('grid')).toMatchObject({ state: 'orphaned' });
    const ledger = JSON.parse((await redis.client.get(`{${app.prefix}:0}:declarations`))!);
    expect(ledger).toContainEqual(
      expect.objectContaining({ id: 'grid', orphan: expect.anything() }),
    );
  });

  it('leave the old prefix only once no replica there holds them', async () => {
    const first = await old.boot({ worker: true }, declarations());
    await first.schedules.pause('paused');
    const { schedules } = await app.boot({ migrateFrom: importer() });
    expect(logged('warn').join()).toContain('Replicas may still be running');
    expect(await first.schedules.get('paused')).toMatchObject({ state: 'paused' });
    expect(Object.keys(await everySchedule(schedules))).toHaveLength(3);

    await first.app.close();
    await app.boot({ migrateFrom: importer() });
    expect(await everySchedule((await old.boot()).schedules)).toEqual({});
    expect(app.errors).toEqual([]);
  });
});

describe('runs under way in the old place', () => {
  async function startRuns(...definitions: object[]) {
    const runs: ScheduleRun[] = [];
    let release!: () => void;
    const released = new Promise<void>((resolve) => (release = resolve));
    class Slow {
      @ScheduleHandler('slow')
      run(run: ScheduleRun) {
        runs.push(run);
        return released;
      }
    }
    const { schedules } = await old.boot({ worker: true }, [Slow]);
    await schedules.addMany(definitions.map((fields) => ({ handler: 'slow', ...fields })));
    await until(() => runs.length === definitions.length);
    return { runs, release, schedules };
  }

  it('are awaited, and not repeated', async () => {
    const startAt = Date.now() + 500;
    const there = await startRuns({ id: 'once', delay: 0 }, { id: 'grid', every: '1d', startAt });
    await there.schedules.add({ id: 'idle', handler: 'a', delay: '1d' });
    const { schedules } = await app.boot({ migrateFrom: beforeRemoval(importer(), there.release) });
    const all = await everySchedule(schedules);
    expect(Object.keys(all).sort()).toEqual(['grid', 'idle']);
    expect(all.grid.nextRunAt).toEqual(new Date(startAt + 86_400_000));
  });

  it('are recovered first if their replica has lost its lease, triggered ones too', async () => {
    const there = await startRuns();
    await there.schedules.add({ id: 'a', handler: 'slow', every: '1d' });
    await there.schedules.trigger('a');
    await until(() => there.runs.length === 1);
    // A replica that is stopping makes no calls until its next renewal, as if it were dead.
    void there.schedules.stop();
    const replicas = `{${old.prefix}:0}:replicas`;
    await redis.client.zadd(replicas, 1, (await redis.client.zrange(replicas, '0', '0'))[0]);

    const runs: ScheduleRun[] = [];
    class Quick {
      @ScheduleHandler('slow')
      run(run: ScheduleRun) {
        runs.push(run);
      }
    }
    await app.boot({ worker: true, migrateFrom: importer() }, [Quick]);
    there.release();
    await until(() => runs.length > 0);
    expect(runs).toMatchObject([{ occurrenceId: there.runs[0].occurrenceId, triggered: true }]);
  });

  it('count as interrupted after the wait, unless they cannot be read', async () => {
    const there = await startRuns(
      { id: 'again', delay: 0 },
      { id: 'careful', delay: 0, delivery: 'at-most-once' },
    );
    await there.schedules.add({ id: 'triggered', handler: 'slow', every: '1d' });
    await there.schedules.trigger('triggered');
    await until(() => there.runs.length === 3);
    const runs: ScheduleRun[] = [];
    class Quick {
      @ScheduleHandler('slow')
      run(run: ScheduleRun) {
        runs.push(run);
      }
    }
    const { schedules } = await app.boot({ worker: true, migrateFrom: importer() }, [Quick]);
    there.release();
    const letter = await until(async () => (await schedules.listDeadLetters()).items[0]);
    await until(() => runs.length > 0);
    expect(letter).toMatchObject({ scheduleId: 'careful', reason: 'interrupted' });
    const { occurrenceId } = there.runs.find((run) => run.scheduleId === 'again')!;
    expect(runs).toMatchObject([{ occurrenceId }]);
    expect(app.problems()).toEqual({ triggered: expect.stringContaining('under way') });
  });
});

describe('scripts', () => {
  const counter = (id: string) => ({ id, lua: "redis.call('INCR', KEYS[1])", keys: [old.prefix] });

  it('take effect once for each occurrence across a move', async () => {
    const first = await old.boot({ worker: true, scripts: true });
    await first.schedules.addScript({
      ...counter('a'),
      every: 10,
      maxOccurrences: 150,
      missed: 'all',
    });
    await until(() => redis.client.get(old.prefix));
    await first.app.close();
    const { schedules } = await app.boot({ worker: true, scripts: true, migrateFrom: importer() });
    await until(async () => !(await schedules.get('a')));
    expect(await redis.client.get(old.prefix)).toBe('150');
  });

  it('stay while an old replica is about to run them', async () => {
    const { schedules: there } = await old.boot({ worker: true, scripts: true });
    await there.addScript({ ...counter('near'), every: '5s' });
    await there.addScript({ ...counter('far'), every: '1d' });
    const { schedules } = await app.boot({ migrateFrom: importer() });
    expect(Object.keys(await everySchedule(schedules))).toEqual(['far']);
    expect(app.problems()).toEqual({ near: expect.stringContaining('about to run') });
  });

  it('stay if the new store cannot run them', async () => {
    await (await old.boot({ scripts: true })).schedules.addScript({ ...counter('a'), every: '1d' });
    await app.boot({ connection: 'memory', migrateFrom: importer() });
    expect(Object.keys(app.problems())).toEqual(['a']);
  });
});

describe('a wrong old place', () => {
  it('fails the boot if it is the new one, by whatever address', async () => {
    const letter = await makeDeadLetter(old);
    const { schedules } = await old.boot();
    await schedules.add({ id: 'a', handler: 'a', delay: '1d' });
    const migrateFrom = importer({
      connection: { host: 'localhost', port: redis.port, family: 4 },
    });
    const boots = [1, 2, 3].map(() => old.boot({ migrateFrom }).catch((error) => error.message));
    for (const message of await Promise.all(boots))
      expect(message).toContain("module's own prefix");
    expect(await schedules.get('a')).not.toBeNull();
    expect((await schedules.listDeadLetters()).items).toEqual([letter]);
  });

  it('is not assumed of the same prefix on another server', async () => {
    await (await old.boot()).schedules.add({ id: 'a', handler: 'a', delay: '1d' });
    const { schedules } = await old.boot({ connection: other.url, migrateFrom: importer() });
    expect(await schedules.get('a')).not.toBeNull();
  });

  it('fails the boot if the prefix does not exist, and creates nothing there', async () => {
    await expect(app.boot({ migrateFrom: importer() })).rejects.toMatchObject({
      code: 'IMPORT_FAILED',
      message: expect.stringContaining('no such prefix'),
    });
    expect(await redis.client.keys(`*${old.prefix}*`)).toEqual([]);
  });

  it('fails the boot if the shard count is wrong', async () => {
    await old.boot({ shards: 2 });
    await expect(app.boot({ migrateFrom: importer({ shards: 3 }) })).rejects.toThrow('"shards: 2"');
  });
});
