import { describe, expect, it } from '@jest/globals';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { bootScripts, countOf, deadLetters, fencesOf, INCR, untilFinished } from './support.js';

const redis = useRedis();
const reaches = (key: string, count: number) =>
  until(async () => (await countOf(redis.client, key)) >= count);

describe('a script as a schedule', () => {
  it('shows its source in get and list', async () => {
    const { schedules, key } = await bootScripts(redis.url);
    const timing = { cron: '0 9 * * *', timeZone: 'Asia/Tokyo' };
    const script = { lua: INCR, keys: [key], args: [7] };
    const added = await schedules.addScript({ id: 'daily', group: 'lua', ...script, ...timing });

    expect(added).toMatchObject({ script: { ...script, args: ['7'] }, timing, state: 'scheduled' });
    expect(added.nextRunAt?.getUTCHours()).toBe(0);
    expect(await schedules.get('daily')).toEqual(added);
    expect((await schedules.list({ group: 'lua' })).items).toEqual([added]);
  });

  it("runs each occurrence of its grid once, and none early by Redis's clock", async () => {
    const { schedules, key, prefix } = await bootScripts(redis.url);
    await bootScripts(redis.url, { prefix });
    const lua = `local time = redis.call('TIME')
      redis.call('RPUSH', KEYS[1], time[1] * 1000 + math.floor(time[2] / 1000))`;
    const timing = { every: 40, maxOccurrences: 10, missed: 'all' } as const;
    const { nextRunAt } = await schedules.addScript({ id: 'grid', lua, keys: [key], ...timing });
    await untilFinished(schedules, 'grid');

    const times = (await redis.client.lrange(key, 0, -1)).map(Number);
    expect(times).toHaveLength(10);
    expect(times.filter((time, index) => time < nextRunAt!.getTime() + index * 40)).toEqual([]);
  });

  it('runs once after downtime, then rejoins its grid', async () => {
    const { schedules, key, prefix } = await bootScripts(redis.url, { worker: false });
    const timing = { every: 50, startAt: Date.now() + 1000, endAt: Date.now() + 3_600_000 };
    await schedules.addScript({ id: 'grid', lua: INCR, keys: [key], maxOccurrences: 3, ...timing });
    await until(() => Date.now() > timing.startAt + 500);

    const worker = await bootScripts(redis.url, { prefix });
    await untilFinished(worker.schedules, 'grid');
    const [{ skipped }] = (await schedules.stats()).handlers;
    expect(await countOf(redis.client, key)).toBe(3);
    expect(skipped).toBeGreaterThanOrEqual(10);
  });

  it('waits while paused, runs when triggered, and goes on when resumed', async () => {
    const { schedules, key, prefix } = await bootScripts(redis.url, { worker: false });
    await schedules.addScript({ id: 'count', lua: INCR, keys: [key], every: 10 });
    await schedules.pause('count');
    await bootScripts(redis.url, { prefix });
    await schedules.trigger('count');
    await schedules.trigger('count');
    await until(async () => (await schedules.history('count')).length >= 2);
    expect(await schedules.history('count')).toMatchObject([
      { triggered: true, outcome: 'completed' },
      { triggered: true, outcome: 'completed' },
    ]);
    expect(await countOf(redis.client, key)).toBe(2);

    await schedules.resume('count');
    await reaches(key, 5);
  });

  it('keeps its source, keys and arguments when rescheduled', async () => {
    const { schedules, key } = await bootScripts(redis.url);
    const script = { lua: "redis.call('INCRBY', KEYS[1], ARGV[1])", keys: [key], args: ['5'] };
    await schedules.addScript({ id: 'count', ...script, every: '1d' });
    expect((await schedules.reschedule('count', { delay: 0 })).script).toEqual(script);
    await untilFinished(schedules, 'count');
    expect(await countOf(redis.client, key)).toBe(5);
  });

  it('runs again when added again for the same instant', async () => {
    const { schedules, key } = await bootScripts(redis.url);
    for (let round = 0; round < 2; round++) {
      await schedules.addScript({ id: 'count', lua: INCR, keys: [key], at: '2020-01-01T00:00Z' });
      await untilFinished(schedules, 'count');
    }
    expect(await countOf(redis.client, key)).toBe(2);
  });

  it('waits, visibly, until some replica has scripts: true', async () => {
    const { schedules, key, prefix } = await bootScripts(redis.url, { scripts: false });
    await schedules.addScript({ id: 'count', lua: INCR, keys: [key], delay: 0 });
    const polls = () => redis.client.hvals(`{${prefix}:0}:polls`).then(Number);
    const before = await polls();
    await until(async () => (await polls()) >= before + 2);
    expect((await schedules.stats()).handlers).toMatchObject([{ due: 1, replicas: 0 }]);
    expect(await redis.client.exists(key)).toBe(0);

    await bootScripts(redis.url, { prefix });
    await reaches(key, 1);
  });
});

describe('a script that fails', () => {
  const FAILS = `if ${INCR} <= 2 then error('not yet') end`;

  it('keeps its writes and is not retried, whatever the defaults say', async () => {
    const defaults = { retry: { attempts: 5, initialDelay: 1 } };
    const { schedules, key } = await bootScripts(redis.url, { defaults });
    const failures: unknown[] = [];
    schedules.on('failed', ({ error, willRetry }) => void failures.push({ error, willRetry }));
    await schedules.addScript({ id: 'fails', lua: FAILS, keys: [key], delay: 0 });
    await untilFinished(schedules, 'fails');

    expect(await countOf(redis.client, key)).toBe(1);
    expect(await deadLetters(schedules)).toMatchObject([
      { scheduleId: 'fails', attempts: 1, error: 'script:1: not yet', payload: { lua: FAILS } },
    ]);
    expect(failures).toMatchObject([{ error: { code: 'SCRIPT_FAILED' }, willRetry: false }]);
  });

  it('has its errors in its history, and carries on', async () => {
    const { schedules, key } = await bootScripts(redis.url);
    const timing = { every: '1h', startAt: Date.now() + 3_600_000 };
    await schedules.addScript({ id: 'fails', lua: FAILS, keys: [key], ...timing });
    for (let runs = 1; runs <= 3; runs++) {
      await schedules.trigger('fails');
      await until(async () => (await schedules.history('fails')).length === runs);
    }
    const failed = { outcome: 'failed', error: 'script:1: not yet' };
    expect(await schedules.history('fails')).toMatchObject([
      { outcome: 'completed' },
      failed,
      failed,
    ]);
  });

  it.each([
    ['a one-off', { delay: 0 }],
    ['a recurring schedule', { every: '1h' }],
  ])('is executed once for each retry of the dead letter of %s', async (_, timing) => {
    const { schedules, key } = await bootScripts(redis.url);
    await schedules.addScript({ id: 'fails', lua: FAILS, keys: [key], ...timing });
    if ('every' in timing) await schedules.trigger('fails');
    for (let failures = 1; failures <= 2; failures++) {
      const letter = await until(async () => (await deadLetters(schedules))[0]);
      expect(await countOf(redis.client, key)).toBe(failures);
      await schedules.retryDeadLetter(letter.id);
    }
    await until(async () => (await schedules.stats()).handlers[0].completed === 1);
    expect(await countOf(redis.client, key)).toBe(3);
    expect(await deadLetters(schedules)).toEqual([]);
  });
});

describe('a fence', () => {
  const lifetimes = async (prefix: string) => {
    const fences = (await fencesOf(redis.client, prefix)).sort();
    return Promise.all(fences.map((fence) => redis.client.pttl(fence)));
  };

  it.each([
    ['a key', ['some:key']],
    ['an empty key', ['']],
    ['a key with separators', ['a\x1fb\x1e"{']],
    ['no key', []],
  ])('of a script with %s gets a TTL only once its schedule ends', async (_, keys) => {
    const { schedules, prefix } = await bootScripts(redis.url);
    const id = 'an\x1fid';
    const runs = async (count: number) => {
      await schedules.trigger(id);
      await until(async () => (await schedules.stats()).handlers[0].completed === count);
    };
    await schedules.addScript({ id, lua: 'return 1', keys, every: '1h' });
    await runs(1);
    await schedules.pause(id);
    await schedules.addScript({ id, lua: 'return 1', keys, every: '1h' });
    expect(await lifetimes(prefix)).toEqual([-1]);

    await schedules.addScript({ id, lua: 'return 2', keys, every: '1h' });
    await runs(2);
    await until(async () => (await lifetimes(prefix))[0] > 0);
    expect(await lifetimes(prefix)).toEqual([expect.any(Number), -1]);

    await schedules.delete(id);
    await until(async () => (await lifetimes(prefix)).every((ms) => ms > 3_000_000));
    await until(async () => !(await redis.client.exists(`{${prefix}:0}:ended`)));
  });

  it('gets a TTL when its schedule finishes or its group is deleted', async () => {
    const { schedules, key, prefix } = await bootScripts(redis.url);
    const script = { lua: INCR, keys: [key] };
    await schedules.addScript({ id: 'once', ...script, delay: 0 });
    await schedules.addScript({ id: 'twice', ...script, every: 5, maxOccurrences: 2 });
    await schedules.addScript({ id: 'fails', lua: 'error()', delay: 0 });
    await schedules.addScript({ id: 'grouped', ...script, every: 5, group: 'all' });
    await until(async () => (await lifetimes(prefix)).length === 4);
    await schedules.deleteGroup('all');
    await until(async () => (await lifetimes(prefix)).every((ms) => ms > 0));
    expect(await lifetimes(prefix)).toHaveLength(4);
  });
});
