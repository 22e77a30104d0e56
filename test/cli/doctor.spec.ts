import { afterEach, expect, it } from '@jest/globals';
import { findingsOf } from '../../lib/cli/findings.js';
import { probeScript } from '../../lib/source/redis/scripts/probe.script.js';
import { listFiles, readText } from '../../scripts/support/files.js';
import { createDocumentedUser, denials, DOCUMENTED_USER } from '../faults/support/acl.js';
import { useRedis } from '../support/redis-server.js';
import { cli } from './support.js';

const redis = useRedis({ args: ['--appendonly', 'yes'] });

afterEach(async () => {
  await redis.client.config('SET', 'maxmemory', 0);
  await redis.client.config('SET', 'maxmemory-policy', 'noeviction');
  await redis.client.call('ACL', 'DELUSER', DOCUMENTED_USER.username);
});

async function doctor(url = redis.url, ...flags) {
  const { code, stdout } = await cli(['doctor', '--url', url, '--json', ...flags]);
  const { works, findings } = JSON.parse(stdout);
  expect(code).toBe(works ? 0 : 1);
  return { works, problems: findings.filter(({ level }) => level !== 'ok') };
}

async function asDocumentedUser(changes = [], prefix = 'shop') {
  await createDocumentedUser(redis.client, ...changes);
  const { username, password } = DOCUMENTED_USER;
  return doctor(redis.url.replace('//', `//${username}:${password}@`), '--prefix', prefix);
}

const problem = (check, found, level = 'warn') => ({
  server: `Redis at 127.0.0.1:${redis.port}`,
  check,
  level,
  found: expect.stringContaining(found),
  lost: expect.any(String),
  remedy: expect.any(String),
});

it("finds nothing wrong under the manual's ACL line, and leaves no key", async () => {
  expect(await asDocumentedUser()).toEqual({ works: true, problems: [] });
  expect(await denials(redis.client)).toEqual([]);
  expect(await redis.client.dbsize()).toBe(0);
});

it('tries every command that the scripts of the store call', () => {
  const sources = ['lua', 'scripts'].flatMap((folder) =>
    listFiles(`lib/source/redis/${folder}`, '.ts').map(readText),
  );
  // A script may also choose its command, as in `call(isNew and 'SET' or 'APPEND', …)`.
  const called = sources.join().match(/(?<=\b(p?call|send|defer)\(([^,\n]* (and|or) )?')[A-Z]+/g);
  expect(called).toEqual(expect.arrayContaining(['ZADD', 'APPEND']));
  // What is listed here belongs in probe.script.ts.
  expect([...new Set(called)].filter((name) => !probeScript.source.includes(`'${name}'`))).toEqual(
    [],
  );
});

it.each(['time', 'lpos', 'set', 'unlink', 'smove'])('fails without %s', async (command) => {
  expect(await asDocumentedUser([`-${command}`])).toEqual({
    works: false,
    problems: [problem('commands', `may not call ${command.toUpperCase()} (`, 'fail')],
  });
  expect(await redis.client.dbsize()).toBe(0);
});

it("fails without scripts, and outside the user's keys", async () => {
  expect(await asDocumentedUser([], 'other')).toMatchObject({
    works: false,
    problems: [{ found: expect.stringContaining("Give the application's --prefix") }],
  });
  expect(await asDocumentedUser(['-eval', '-evalsha'])).toMatchObject({
    works: false,
    problems: [{ found: expect.stringContaining('Allow EVAL and EVALSHA') }],
  });
});

it('warns of what is lost without channels', async () => {
  expect(await asDocumentedUser(['resetchannels'])).toEqual({
    works: true,
    problems: [problem('wake-ups', 'PUBLISH and SUBSCRIBE'), problem('recovery', 'SUBSCRIBE')],
  });
});

it('warns of what is lost without INFO', async () => {
  expect(await asDocumentedUser(['-info'])).toEqual({
    works: true,
    problems: [problem('server', 'INFO'), problem('recovery', 'INFO')],
  });
});

it.each([
  ['allkeys-lru', 'every schedule'],
  ['volatile-lru', 'receipts'],
])('says what %s can evict', async (policy, loss) => {
  await redis.client.config('SET', 'maxmemory-policy', policy);
  expect(await doctor()).toEqual({
    works: true,
    problems: [{ ...problem('eviction', policy), lost: expect.stringContaining(loss) }],
  });
});

it('fails on a server that is full', async () => {
  await redis.client.config('SET', 'maxmemory', 1);
  const { works, problems } = await doctor();
  // Redis 8 then refuses SUBSCRIBE too.
  expect([works, problems[0]]).toEqual([false, problem('commands', 'full', 'fail')]);
});

it('fails for a prefix of a later format', async () => {
  await redis.client.hset('{later:0}:meta', { shards: 1, format: 99 });
  expect(await doctor(redis.url, '--prefix', 'later')).toMatchObject({
    works: false,
    problems: [{ found: expect.stringContaining('format 99') }],
  });
  await redis.client.del('{later:0}:meta');
});

it.each([
  ['6.0.20', 'fail'],
  ['6.2.0', 'ok'],
  ['10.0.0', 'ok'],
])('judges version %s, and a clock that is behind', (version, level) => {
  const seen = { server: 'Redis', refusals: new Map(), canSubscribe: true, clockOffset: -120_000 };
  const findings = findingsOf({ ...seen, info: { redis_version: version } }, false);
  expect(findings[0]).toMatchObject({ check: 'server', level });
  expect(findings.at(-1)).toMatchObject({ found: "It is 2 min behind this machine's." });
});

it('prints the loss and the remedy when nothing is persisted', async () => {
  await redis.client.config('SET', 'appendonly', 'no');
  const { code, stdout } = await cli(['doctor', '--url', redis.url]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/warn +persistence +appendonly is off\.\n +Lost: .+\n +Remedy: .+\n/);
});
