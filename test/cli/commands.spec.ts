import { describe, expect, it } from '@jest/globals';
import { createDocumentedUser, denials, DOCUMENTED_USER } from '../faults/support/acl.js';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { bootShop, cli, idsOf, rowsOf } from './support.js';

const redis = useRedis();

async function open() {
  const shop = await bootShop(redis.url);
  const run = (line, options?) =>
    cli(['--url', redis.url, '--prefix', shop.prefix, ...(line.split?.(' ') ?? line)], options);
  const json = async (line) => JSON.parse((await run(`${line} --json`)).stdout);
  return Object.assign(shop, { run, json });
}

const later = (id, more = {}) => ({ id, handler: 'work', at: '2100-01-01T09:00Z', ...more });

describe('reading', () => {
  it('lists rows with tabs in a pipe, and keeps the headings out of it', async () => {
    const { schedules, run } = await open();
    await schedules.add(later('a', { group: 'g', timeZone: 'Europe/Berlin' }));

    expect(await run('list')).toEqual({
      code: 0,
      stdout:
        'a\twork\tg\tscheduled\t2100-01-01T09:00:00Z\tOnce, at 2100-01-01 10:00:00 (Europe/Berlin)\n',
      stderr: 'ID\tHANDLER\tGROUP\tSTATE\tNEXT\tTIMING\n',
    });
  });

  it('aligns columns on a terminal, and cuts a long error', async () => {
    const { bury, run } = await open();
    await bury(['a', 'a-longer-id'], { error: 'x'.repeat(500) });

    const lines = (await run('dead list', { typed: '' })).stdout.trimEnd().split('\n');
    expect(lines.map((line) => line.search(/HANDLER|work/))).toEqual(
      Array(3).fill(lines[0].indexOf('HANDLER')),
    );
    expect(lines[1]).toMatch(/ x{59}…$/);
  });

  it('follows the cursor over every shard, and says when it stopped short', async () => {
    const { schedules, run, json } = await open();
    const ids = idsOf(1200);
    await schedules.addMany(ids.map((id) => later(id)));

    expect((await json('list --all')).map(({ id }) => id).sort()).toEqual(ids.sort());
    const some = await run('list');
    expect(rowsOf(some)).toHaveLength(100);
    expect(some.stderr).toContain('Stopped at 100.');
    expect(await json('list --limit 1001')).toHaveLength(1001);
  });

  it('filters, and tells where a run is under way', async () => {
    const { schedules, run, json } = await open();
    await schedules.addMany([
      later('Order-1', { group: 'g' }),
      { id: 'daily', handler: 'work', cron: '0 9 1 1 *' },
      { id: 'stuck', handler: 'hang', delay: 0 },
    ]);
    await until(async () => (await schedules.get('stuck')).state === 'running');
    const found = async (flags) => (await json(`list ${flags}`)).map(({ id }) => id).sort();

    expect(await found('--id-contains ORDER')).toEqual(['Order-1']);
    expect(await found('--group g')).toEqual(['Order-1']);
    expect(await found('--recurring')).toEqual(['daily']);
    expect(await found('--one-off --handler work')).toEqual(['Order-1']);
    expect(await found('--handler none')).toEqual([]);
    expect(rowsOf(await run('list --state Running'))).toEqual([
      [
        'stuck',
        'hang',
        '-',
        expect.stringMatching(/Z$/),
        expect.stringContaining(`${process.pid}`),
      ],
    ]);
  });

  it('shows a schedule with its history, and fails for an unknown id', async () => {
    const { schedules, run, json } = await open();
    await schedules.add({ id: 'a', handler: 'work', cron: '0 9 1 1 *', payload: 'declined' });
    await schedules.trigger('a');
    await until(async () => (await schedules.history('a')).length);

    expect(await json('show a')).toMatchObject({ id: 'a', runs: [{ error: 'declined' }] });
    expect(rowsOf(await run('show a'))).toContainEqual(['payload', '"declined"']);
    expect(await run('show b')).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(
        /There is no schedule "b", and the run log has no run.*--id-contains/,
      ),
    });
  });

  it('shows why a one-off retries, runs on or waits, and what became of one that is gone', async () => {
    const { schedules, run, json } = await open();
    await schedules.addMany([
      {
        id: 'retry',
        handler: 'work',
        delay: 0,
        payload: 'timed out',
        retry: { attempts: 2, initialDelay: '1d' },
      },
      { id: 'stuck', handler: 'hang', delay: 0 },
      { id: 'stuck-too', handler: 'hang', delay: 0 },
      { id: 'due', handler: 'nobody', delay: 0 },
      { id: 'gone', handler: 'work', delay: 0 },
    ]);
    await until(async () => (await schedules.listRuns()).items.length === 2);
    await until(async () => (await schedules.list({ state: 'running' })).items.length === 2);

    expect(
      rowsOf(await run('show retry'))
        .at(-1)
        .slice(4),
    ).toEqual(['failed', expect.any(String), 'timed out']);
    expect(await json('show stuck')).toMatchObject({
      id: 'stuck',
      running: [{ pid: process.pid }],
    });
    expect(rowsOf(await run('show stuck'))).toContainEqual(['since', expect.stringMatching(/Z$/)]);
    expect(rowsOf(await run('show due'))).toContainEqual(['waits for', 'replica']);
    expect(await run('show gone')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('Its last outcome: completed'),
    });
  });

  it('counts the work of each handler, and warns when no replica is live', async () => {
    const { schedules, bury, run, json } = await open();
    await bury(['a']);
    expect(await json('stats')).toMatchObject({ replicas: [{ pid: process.pid }] });
    await schedules.stop();

    const stats = await run('stats');
    expect(rowsOf(stats)).toEqual([['work', '0', '0', '0', '1', '0', '0', '1', '0', '-', '-']]);
    expect(stats.stderr).toContain('No replica is live');
  });

  it('writes nothing', async () => {
    const { schedules, bury, run } = await open();
    await bury(['a']);
    await schedules.add(later('b'));
    await schedules.stop();
    const changes = async () =>
      /rdb_changes_since_last_save:\d+/.exec(await redis.client.info('persistence'))[0];
    const before = await changes();

    for (const line of ['stats', 'list', 'show b', 'runs', 'dead list']) {
      expect(await run(line)).toMatchObject({ code: 0 });
    }
    expect(await changes()).toBe(before);
  });

  it.each(['stats', 'list', 'runs', 'dead list', 'pause a', 'delete a --yes', 'upgrade --yes'])(
    'fails in "%s" for a prefix that holds nothing, and does not create it',
    async (line) => {
      const result = await cli([...line.split(' '), '--url', redis.url, '--prefix', 'mistyped']);
      expect(result).toMatchObject({ code: 1, stdout: '' });
      expect(result.stderr).toContain('Nothing is stored under the prefix "mistyped"');
      expect(await redis.client.keys('*mistyped*')).toEqual([]);
    },
  );

  it('finds the keys behind a keyPrefix in the URL', async () => {
    const { prefix } = await bootShop({ url: redis.url, keyPrefix: 'app:' });
    const env = { REDIS_URL: `${redis.url}?keyPrefix=app:` };
    expect(await cli(['stats', '--prefix', prefix], { env })).toMatchObject({ code: 0 });
  });
});

describe('steering', () => {
  it('pauses and resumes without asking', async () => {
    const { schedules, run, json } = await open();
    await schedules.add(later('-a'));

    expect(await run('pause -- -a')).toMatchObject({ code: 0, stdout: 'Paused "-a".\n' });
    expect(await schedules.get('-a')).toMatchObject({ state: 'paused' });
    expect(await run('resume -- -a')).toMatchObject({ code: 0 });
    expect(await json('list')).toMatchObject([{ state: 'scheduled' }]);
  });

  it('names an id whole and as it is, unless it is the address of a server', async () => {
    const { schedules, run } = await open();
    const id = `https://shop.example/${'u/'.repeat(70)}ann@example.com`;
    await schedules.add(later(id));

    expect((await run(['delete', id], { typed: 'n' })).stderr).toContain(`Delete "${id}", under`);
    const { stderr } = await run('delete rediss://:s3cret@host?password=s3cret', { typed: 'n' });
    expect(stderr).not.toContain('s3cret');
  });

  it('triggers a run', async () => {
    const { schedules, run, ran } = await open();
    await schedules.add(later('a'));
    expect(await run('trigger a --yes')).toMatchObject({ code: 0 });
    expect(await until(() => ran[0])).toBe('a');
  });

  it('deletes by id and by group, and fails if an id had no schedule', async () => {
    const { schedules, run, json } = await open();
    await schedules.addMany([...'abcde'].map((id) => later(id, { group: id < 'c' ? 'g' : 'h' })));

    expect(await json('delete --group g -y')).toEqual({ deleted: 2 });
    expect(await run('delete c c -y')).toMatchObject({ code: 0, stdout: 'Deleted 1 schedule.\n' });
    expect(await run('delete c d -y')).toMatchObject({ code: 1, stdout: 'Deleted 1 schedule.\n' });
    expect(await json('list')).toMatchObject([{ id: 'e' }]);
  });

  it.each([
    'trigger a',
    'cancel a',
    'delete a',
    'delete --group g',
    'dead retry --all',
    'dead delete --all',
  ])('changes nothing in "%s" without a yes', async (line) => {
    const { schedules, bury, deadLetters, run } = await open();
    await bury(['b']);
    const before = await schedules.add(later('a', { group: 'g' }));

    expect(await run(line)).toMatchObject({ code: 2, stderr: expect.stringContaining('--yes') });
    for (const typed of ['', '\n', 'n\n', 'yesterday\n']) {
      const { code, stderr } = await run(line, { typed });
      expect([code, stderr]).toEqual([1, expect.stringContaining(`:${redis.port}? [y/N]`)]);
    }
    expect(await schedules.get('a')).toEqual(before);
    expect(await deadLetters()).toBe(1);
    expect(await run(line, { typed: ' Yes\r\n' })).toMatchObject({ code: 0 });
  });
});

describe('runs', () => {
  it('tells what became of a one-off that is gone, and how far back the log reaches', async () => {
    const { schedules, bury, run, json } = await open();
    expect((await run('runs')).stderr).toContain('The log is empty.');
    await bury(['bad']);
    await schedules.add({ id: 'good', handler: 'work', delay: 0 });
    await until(async () => (await schedules.listRuns()).items.length === 2);

    expect(await json('runs --id good')).toMatchObject([{ outcome: 'completed' }]);
    const failed = await run('runs --outcome failed');
    expect(rowsOf(failed).map((row) => [row[0], row[6], row[8]])).toEqual([
      ['bad', 'failed', 'declined'],
    ]);
    expect(failed.stderr).toContain('The log reaches back to ');
  });

  it('cancels a run, and fails for an unknown id', async () => {
    const { schedules, run, json } = await open();
    await schedules.addMany([{ id: 'stuck', handler: 'hang', delay: 0 }, later('a')]);
    await until(async () => (await schedules.get('stuck')).state === 'running');

    expect(await json('cancel stuck -y')).toEqual({ cancelled: true });
    await until(async () => (await schedules.listRuns({ outcome: 'cancelled' })).items.length);
    expect(await json('cancel a -y')).toEqual({ cancelled: false });
    expect(await run('cancel b -y')).toMatchObject({ code: 1, stdout: '' });
  });

  it('has logged the due work that it cancelled by the time it ends', async () => {
    const { schedules, run } = await open();
    await schedules.add({ id: 'due', handler: 'nobody', delay: 0 });

    expect(await run('cancel due -y')).toMatchObject({
      code: 0,
      stderr: expect.not.stringContaining('run log'),
    });
    expect((await schedules.listRuns()).items).toMatchObject([{ outcome: 'cancelled' }]);
  });

  it('says how many occurrences a backfill has before it adds any', async () => {
    const { schedules, run, ran } = await open();
    await schedules.add({ id: 'a', handler: 'work', cron: '0 9 1 1 *' });
    const line = 'backfill a --from 2020-01-01 --to 2022-01-01';

    const declined = await run(line, { typed: 'n\n' });
    expect(declined.stderr).toContain('Run 3 past occurrences of "a"');
    expect(await run('backfill a --from 2020-01-01 --to 2200-01-01 -y')).toMatchObject({ code: 2 });
    expect(await run(line, { typed: 'y\n' })).toMatchObject({ stdout: 'Added 3 runs of "a".\n' });
    await until(async () => (await schedules.history('a')).length >= 3);
    await schedules.stop();
    expect([ran.length, (await schedules.stats()).handlers.at(-1).due]).toEqual([3, 0]);
  });
});

describe('what lies with the handler', () => {
  const LINES = [
    'show a',
    'resume a',
    'trigger a -y',
    'backfill a --from 2020-01-01 --to 2020-01-02 -y',
  ];
  const yearly = { id: 'a', handler: 'work', cron: '0 9 1 1 *', group: 'g' };

  it.each([
    [{}, {}, 'the handler "work" is paused until someone resumes it'],
    [{}, { group: 'g' }, 'the group "g" of the handler "work" is paused until someone resumes it'],
    [{ handler: 'gone' }, {}, 'no live replica has the handler "gone"'],
    [{}, { group: 'other' }, undefined],
  ])('is told of a schedule with %j, under a pause of %j', async (fields, pause, reason) => {
    const { schedules, run } = await open();
    await schedules.add({ ...yearly, ...fields });
    await schedules.pauseHandler('work', pause);
    for (const line of LINES) {
      const { code, stderr } = await run(`${line} --json`);
      expect([code, stderr]).toEqual([0, reason ? `warning: No run starts: ${reason}.\n` : '']);
    }
  });
});

it("names its own options in the package's errors and warnings", async () => {
  const { schedules, run, prefix } = await open();
  await schedules.add({ id: 'a', handler: 'work', cron: '0 9 1 1 *' });
  const { stderr } = await run('backfill a --from yesterday --to today -y');
  expect(stderr).toContain('Invalid --from "yesterday"');
  const mistyped = await cli(['list', '--url', `${redis.url}?database=0`, '--prefix', prefix]);
  expect(mistyped.stderr).toContain('ignores "database" in the URL');
});

describe('pausing a handler', () => {
  it('holds its work back until resume, and stats says why', async () => {
    const { schedules, run, json, ran } = await open();
    expect(await run('pause --handler work')).toMatchObject({ code: 0 });
    await run('pause --handler hang --group g --for 1h');
    await schedules.add({ id: 'a', handler: 'work', delay: 0 });

    const rows = rowsOf(await run('stats'));
    expect(rows[1].at(-1)).toBe('pause');
    expect(rows.slice(2, 4)).toEqual([
      ['hang', 'g', expect.stringMatching(/Z$/)],
      ['work', '-', 'resumed'],
    ]);
    expect(await json('resume --handler work')).toEqual({ resumed: true });
    expect(await until(() => ran[0])).toBe('a');
    expect(await run('resume --handler hang --json')).toMatchObject({
      stdout: '{"resumed":false}\n',
      stderr: expect.stringContaining('Some of its groups are still paused.'),
    });
    expect(await json('resume --handler hang --group g')).toEqual({ resumed: true });
  });

  it('refuses a name that nothing has, and an id with a duration', async () => {
    const { schedules, run } = await open();
    await schedules.add(later('a'));
    expect(await run('pause --handler wrok')).toMatchObject({ code: 1 });
    expect(await run('resume --handler wrok')).toMatchObject({ code: 1 });
    for (const line of ['pause', 'pause a --for 1h', 'pause --group g']) {
      expect(await run(line)).toMatchObject({ code: 2 });
    }
    expect(await schedules.get('a')).toMatchObject({ state: 'scheduled' });
  });
});

it.each(['pause --handler work --for 30', 'dead retry --all -y --spread 30'])(
  'does not take the number in "%s" for milliseconds',
  async (line) => {
    const { run } = await open();
    const stderr = expect.stringContaining('needs a unit, as in 30s or 30m.');
    expect(await run(line)).toEqual({ code: 2, stdout: '', stderr });
  },
);

describe('dead letters', () => {
  it('says that it left out a letter which cannot be retried', async () => {
    const { prefix, bury, run } = await open();
    await bury(['a']);
    const [key] = await redis.client.keys(`{${prefix}:*}:dead`);
    const [[id, text]] = Object.entries(await redis.client.hgetall(key));
    await redis.client.hset(key, id, text.replace('"failed"', '"unreadable"'));

    expect(await run('dead retry --all -y')).toMatchObject({
      stdout: 'Retried 0 dead letters.\n',
      stderr: expect.stringContaining('Left out 1 letter: unreadable'),
    });
  });

  it('says how many match before it retries them, and shows its progress', async () => {
    const shop = await open();
    await shop.bury(idsOf(250), { group: 'g' });
    await shop.bury(['other']);
    shop.isMended = true;

    const { stdout, stderr } = await shop.run('dead retry --group g', { typed: 'y\n' });
    expect(stderr).toContain('Retry the 250 matching dead letters');
    expect(stderr).toContain('Retried 100 of 250');
    expect(stdout).toBe('Retried 250 dead letters.\n');
    await until(() => shop.ran.length === 250);
    expect(await shop.json('dead list')).toMatchObject([{ scheduleId: 'other' }]);
  });

  it('spreads retries', async () => {
    const shop = await open();
    await shop.bury(['a', 'b']);
    shop.isMended = true;

    expect(await shop.json('dead retry --all --spread 2d -y')).toEqual({ retried: 2 });
    await until(async () => (await shop.schedules.list()).items.length === 1);
    const [{ nextRunAt }] = (await shop.schedules.list()).items;
    expect((+nextRunAt - Date.now()) / 3_600_000).toBeCloseTo(24, 1);
  });

  it('takes the ids that it listed, and none if one is mistyped', async () => {
    const shop = await open();
    await shop.bury(['a', 'b', 'c']);
    shop.isMended = true;
    const [[first, schedule], [second]] = rowsOf(await shop.run('dead list'));

    expect(await shop.run(['dead', 'delete', first, 'none', '-y'])).toMatchObject({ code: 1 });
    expect(await shop.run(['dead', 'retry', first, '-y'])).toMatchObject({ code: 0 });
    expect(await shop.run(['dead', 'delete', second, '-y'])).toMatchObject({ code: 0 });
    expect(await until(() => shop.ran[0])).toBe(schedule);
    expect(await shop.deadLetters()).toBe(1);
  });

  it.each([[[]], [['--handler', '']], [['x', '--all']], [['--reason', 'faild']]])(
    'deletes nothing for the selection %j',
    async (selection) => {
      const { bury, deadLetters, run } = await open();
      await bury(['a']);
      expect(await run(['dead', 'delete', '-y', ...selection])).toMatchObject({ code: 2 });
      expect(await deadLetters()).toBe(1);
    },
  );
});

describe('upgrade', () => {
  async function openOnFormat1() {
    const shop = await open();
    await shop.schedules.stop();
    for (const shard of [0, 1, 2]) {
      const base = `{${shop.prefix}:${shard}}:`;
      const stamp = await redis.client.hget(`${base}data`, '');
      await redis.client.hset(`${base}data`, '', stamp.replace(/2$/, ''));
      await redis.client.hset(`${base}meta`, 'format', 1);
    }
    const formats = () =>
      Promise.all(
        [0, 1, 2].map((shard) => redis.client.hget(`{${shop.prefix}:${shard}}:meta`, 'format')),
      );
    return { ...shop, formats };
  }

  it('raises every shard once the user agrees, as the doctor advises', async () => {
    const { run, json, formats } = await openOnFormat1();
    expect((await json('doctor')).findings.at(-1)).toMatchObject({
      level: 'warn',
      found: 'It has 3 shards and storage format 1.',
    });
    expect(await run('upgrade')).toMatchObject({ code: 2 });
    expect(await formats()).toEqual(['1', '1', '1']);

    expect(await json('upgrade --yes')).toEqual({ format: 2, upgraded: true });
    expect(await formats()).toEqual(['2', '2', '2']);
    expect(await json('upgrade')).toEqual({ format: 2, upgraded: false });
  });

  it('is refused while a worker on release 1 is live', async () => {
    const { prefix, run, formats } = await openOnFormat1();
    const info = { host: 'web-1', pid: 7, startedAt: 0, handlers: [] };
    await redis.client.zadd(`{${prefix}:1}:replicas`, Date.now() + 600_000, 'old');
    await redis.client.hset(`{${prefix}:1}:replica_info`, 'old', JSON.stringify(info));

    const { code, stderr } = await run('upgrade --yes');
    expect([code, stderr]).toEqual([1, expect.stringContaining('web-1 (pid 7)')]);
    expect(await formats()).toEqual(['1', '1', '1']);
  });
});

it("works under the manual's ACL line", async () => {
  const { schedules, bury } = await bootShop(redis.url, { prefix: 'shop' });
  await bury(['x', 'y']);
  await schedules.add({ id: 'a', handler: 'work', cron: '0 9 1 1 *' });
  await createDocumentedUser(redis.client);
  const { username, password } = DOCUMENTED_USER;
  const env = { REDIS_URL: redis.url.replace('//', `//${username}:${password}@`) };
  const lines = `stats, list, show a, runs, dead list, pause a, resume a, pause --handler work,
    trigger a, backfill a --from 2020-01-01 --to 2020-12-31, cancel a, resume --handler work,
    delete a, dead delete --schedule-id x, dead retry --all, upgrade`;

  for (const line of lines.split(/,\s+/)) {
    const { code } = await cli([...line.split(' '), '--prefix', 'shop', '--yes'], { env });
    expect([line, code]).toEqual([line, 0]);
  }
  expect(await denials(redis.client)).toEqual([]);
});

it('lets no id, group or error send an escape to the terminal', async () => {
  const { schedules, bury, run } = await open();
  const text = 'a\x1b[2J\x9b31m\x07\r\n\t\u202e\u2028\x7fz';
  await bury([text], { error: text });
  await schedules.add({ id: text, handler: text, group: text, payload: text, every: '1h' });
  const lines = [
    ['stats'],
    ['list'],
    ['runs'],
    ['show', text],
    ['show', `${text}!`],
    ['dead', 'list'],
  ];

  for (const line of [...lines, ['pause', text], ['delete', text], [text], [`--${text}`]]) {
    for (const [flags, options] of [[[]], [['--json']], [[], { typed: 'n' }]] as any) {
      const { stdout, stderr } = await run([...line, ...flags], options);
      // The progress line is erased with the one escape that the program sends itself.
      const printed = (stdout + stderr).replaceAll('\r\x1b[K', '');
      expect(printed).not.toMatch(/[^\P{Cc}\n\t]|[\u202e\u2028]/u);
    }
  }
  expect(rowsOf(await run('list')).map((row) => row.length)).toEqual([6]);
  expect(JSON.parse((await run('list --json')).stdout)).toMatchObject([{ id: text }]);
});
