import { afterEach, beforeEach, describe, expect, it } from '@jest/globals';
import type { ScheduleRun } from '../../lib/index.js';
import { logged } from '../support/app.js';
import { type FaultProxy, startProxy } from '../support/proxy.js';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { bootScripts, countOf, deadLetters, executes, INCR, untilFinished } from './support.js';

const redis = useRedis({ args: ['--appendonly', 'yes', '--lua-time-limit', '50'] });
let proxy: FaultProxy;

beforeEach(async () => {
  proxy = await startProxy(redis.port);
});
afterEach(() => proxy.stop());

/** Middleware that holds a replica's runs until they are let go, before or after the script. */
function gate(when: 'before' | 'after') {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  const state = { reached: false, passed: false, open };
  class Gate {
    async use(_: ScheduleRun, next: () => Promise<void>) {
      if (when === 'after') await next();
      state.reached = true;
      await opened;
      if (when === 'before') await next().finally(() => (state.passed = true));
    }
  }
  return Object.assign(state, { options: { middleware: [Gate], shutdownTimeout: 1 } });
}

/** A replica behind the proxy, for which Redis has cached the wrapper, so that a cut hits a run. */
async function bootBehindProxy(options = {}) {
  const booted = await bootScripts(proxy.url, options);
  await booted.schedules.addScript({ id: 'warm', lua: 'return 1', delay: 0 });
  await untilFinished(booted.schedules, 'warm');
  return booted;
}

describe('an occurrence takes effect once', () => {
  it.each(['cutBefore', 'cutAfter'] as const)('in spite of %s', async (cut) => {
    const { schedules, key } = await bootBehindProxy();
    const wasCut = proxy[cut](executes(key));
    await schedules.addScript({ id: 'count', lua: INCR, keys: [key], delay: 0 });
    await wasCut;
    await untilFinished(schedules, 'count');
    expect(await countOf(redis.client, key)).toBe(1);
    expect(await deadLetters(schedules)).toEqual([]);
  });

  it('when the reply with its error is lost, and the error is still reported', async () => {
    const { schedules, key } = await bootBehindProxy();
    const wasCut = proxy.cutAfter(executes(key));
    await schedules.addScript({ id: 'count', lua: `${INCR} error('é')`, keys: [key], delay: 0 });
    await wasCut;
    await untilFinished(schedules, 'count');
    expect(await countOf(redis.client, key)).toBe(1);
    expect(await deadLetters(schedules)).toMatchObject([{ error: 'script:1: é' }]);
  });

  it.each([
    ['selects another database', "redis.call('SELECT', 5)"],
    ['changes the protocol', 'redis.setresp(3)'],
    ["empties the wrapper's arguments", 'for i = 1, 5 do _G.KEYS[i], _G.ARGV[i] = nil, nil end'],
    ['assigns to the names of its locals', 'pcall(function() token, FENCE, recent = 1, 2, 3 end)'],
    ['replaces its environment', 'pcall(function() setfenv(2, {}) end)'],
    ['raises a value that cannot be printed', 'error(setmetatable({}, { __tostring = error }))'],
  ])('when the script %s and the reply is lost', async (_, trick) => {
    const { schedules, key } = await bootBehindProxy();
    const wasCut = proxy.cutAfter(executes(key));
    await schedules.addScript({ id: 'count', lua: `${INCR} ${trick}`, keys: [key], delay: 0 });
    await wasCut;
    await untilFinished(schedules, 'count');
    expect(await countOf(redis.client, key)).toBe(1);
  });

  it('when Redis restarts before it is settled, even if the script ends replication', async () => {
    await redis.client.config('SET', 'appendfsync', 'always');
    const held = gate('after');
    const { app, schedules, key, prefix } = await bootScripts(redis.url, held.options);
    const lua = `${INCR} redis.set_repl(redis.REPL_NONE)`;
    await schedules.addScript({ id: 'count', lua, keys: [key], delay: 0 });
    await until(() => held.reached);
    await app.close();
    await redis.restart();
    await redis.client.config('SET', 'appendfsync', 'everysec');

    await untilFinished((await bootScripts(redis.url, { prefix })).schedules, 'count');
    expect(await countOf(redis.client, key)).toBe(1);
  });

  it('when its first holder wakes up after many later occurrences', async () => {
    const held = gate('before');
    const first = await bootScripts(proxy.url, { ...held.options, lease: '1s' });
    const { key, prefix } = first;
    const timing = { every: 5, maxOccurrences: 40, missed: 'all' } as const;
    await first.schedules.addScript({ id: 'count', lua: INCR, keys: [key], ...timing });
    await until(() => held.reached);
    proxy.refuse();
    const second = await bootScripts(redis.url, { prefix, lease: '1s' });
    await untilFinished(second.schedules, 'count');

    await proxy.restore();
    held.open();
    await until(() => held.passed);
    expect(await countOf(redis.client, key)).toBe(40);
  });

  it('when many triggers run between its execution and its settlement', async () => {
    const held = gate('after');
    const first = await bootScripts(redis.url, held.options);
    const { key, prefix } = first;
    const timing = { every: 10, maxOccurrences: 1 };
    await first.schedules.addScript({ id: 'count', lua: INCR, keys: [key], ...timing });
    await until(() => held.reached);
    await first.schedules.pause('count');
    await first.app.close();

    const { schedules } = await bootScripts(redis.url, { prefix });
    for (let triggers = 1; triggers <= 20; triggers++) {
      await schedules.trigger('count');
      await until(async () => (await countOf(redis.client, key)) > triggers);
    }
    await schedules.resume('count');
    await untilFinished(schedules, 'count');
    expect(await countOf(redis.client, key)).toBe(21);
  });

  it('when Redis forgets its cached scripts', async () => {
    const { schedules, key } = await bootScripts(redis.url);
    const timing = { every: 5, maxOccurrences: 50, missed: 'all' } as const;
    await schedules.addScript({ id: 'count', lua: INCR, keys: [key], ...timing });
    await until(
      async () => (await redis.client.script('FLUSH')) && !(await schedules.get('count')),
    );
    expect(await countOf(redis.client, key)).toBe(50);
  });
});

describe('when Redis is out of memory', () => {
  const limit = (bytes: number) => redis.client.config('SET', 'maxmemory', bytes);
  afterEach(() => limit(0));

  class Swallow {
    use(_: ScheduleRun, next: () => Promise<void>) {
      return next().catch(() => {});
    }
  }

  it.each([
    ['', []],
    [', even behind middleware that swallows errors', [Swallow]],
  ])('a script that needs memory waits for it%s', async (_, middleware) => {
    const { schedules, key, prefix } = await bootScripts(redis.url, { worker: false });
    await schedules.addScript({ id: 'count', lua: INCR, keys: [key], delay: 0 });
    await limit(1);
    await bootScripts(redis.url, { prefix, middleware });
    await until(() => logged('warn').some((line) => /handed back.*out of memory/.test(line)));
    expect(await redis.client.exists(key)).toBe(0);

    await limit(0);
    await untilFinished(schedules, 'count');
    expect(await countOf(redis.client, key)).toBe(1);
    expect(await deadLetters(schedules)).toEqual([]);
  });

  it.each([
    ['frees memory', "redis.call('DEL', KEYS[1])", 0],
    ['writes nothing', "redis.call('PUBLISH', 'news', 'hello')", 1],
  ])('a script that %s still runs', async (_, lua, left) => {
    const { schedules, key, prefix } = await bootScripts(redis.url, { worker: false });
    await redis.client.set(key, 'large');
    await schedules.addScript({ id: 'run', lua, keys: [key], delay: 0 });
    await limit(1);
    await bootScripts(redis.url, { prefix });
    await untilFinished(schedules, 'run');
    expect(await redis.client.exists(key)).toBe(left);
    expect(await deadLetters(schedules)).toEqual([]);
  });

  it('addScript is refused whole', async () => {
    const { schedules } = await bootScripts(redis.url);
    await limit(1);
    await expect(schedules.addScript({ id: 'a', lua: INCR, delay: 0 })).rejects.toMatchObject({
      code: 'OUT_OF_MEMORY',
    });
    expect(await schedules.get('a')).toBeNull();
  });
});

it('lets SCRIPT KILL end an endless script that has not written', async () => {
  const { schedules } = await bootScripts(redis.url, { commandTimeout: '30s' });
  await schedules.addScript({ id: 'endless', lua: 'while true do end', delay: 0 });
  const notYet = (error: Error) => {
    if (!error.message.startsWith('NOTBUSY')) throw error;
  };
  await until(() => redis.client.script('KILL').catch(notYet));
  await untilFinished(schedules, 'endless');
  expect(await deadLetters(schedules)).toMatchObject([{ error: expect.stringMatching(/killed/) }]);
});
