import { randomUUID } from 'node:crypto';
import { describe, expect, it } from '@jest/globals';
import { CronJob } from 'cron';
import superjson from 'superjson';
import { SchedulerRegistry } from '../../lib/index.js';
import { fail, gate, handler, untilAborted } from '../engine/support/jobs.js';
import { logged } from '../support/app.js';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { type Answer, bootDashboard, send, type Setup, unescape } from './support.js';

const redis = useRedis();
const boot = (setup?: Setup) => bootDashboard(redis.url, setup);
const many = <T>(length: number, make: (index: number) => T) =>
  Array.from({ length }, (_, index) => make(index));
const rowKeys = ({ body }: Answer) =>
  [...body.matchAll(/<tr data-key="([^"]*)"/g)].map(([, key]) => unescape(key));
const notices = ({ body }: Answer) =>
  [...body.matchAll(/<p class="notice (.*?)<\/p>/gs)].map(([, notice]) =>
    unescape(
      notice
        .replace('">', ' ')
        .replace(/<[^>]*>/g, '')
        .replace(/\s+/g, ' ')
        .trim(),
    ),
  );

describe('the overview', () => {
  it('shows the last and next run of recurring schedules, and who is live', async () => {
    const { get, schedules } = await boot();
    await schedules.trigger('new-year');
    await until(async () => (await schedules.history('new-year')).length > 0);
    const { text } = await get();
    expect(text).toMatch(
      /new-year declared At 09:00, on the 1st of January Europe\/Berlin scheduled completed .* ago, triggered .* in .* \d{4}-01-01 08:00:00 UTC/,
    );
    expect(text).toMatch(/Live replicas ?1/);
    expect(text).toContain(String(process.pid));
  });

  it('leads with work that nobody serves, once, and with a failed last run', async () => {
    const { get, schedules, shop } = await boot();
    shop.failure = 'The relay is down';
    await schedules.add({ id: 'lost', handler: 'removed', delay: 0 });
    await schedules.add({ id: 'digest', handler: 'mail', every: '1d' });
    await schedules.trigger('digest');
    await until(async () => (await schedules.history('digest')).length > 0);
    await until(async () => (await schedules.stats()).oldestOverdueAt);
    const { text } = await get();
    expect(text).toContain('No live replica has the handler removed: 1 schedule waiting, 1 due.');
    expect(text.match(/no live replica has/gi)).toHaveLength(1);
    expect(text).toMatch(/digest failed .* ago: The relay is down/);
  });

  it('has no notice for a job that was stopped on purpose', async () => {
    const { app, get, schedules } = await boot();
    const job = new CronJob('0 0 1 1 *', () => {}, null, true);
    app.get(SchedulerRegistry).addCronJob('job', job);
    await until(() => schedules.get('job'));
    await job.stop();
    await until(async () => (await schedules.stats()).handlers.some(({ stopped }) => stopped));
    expect(notices(await get())).toEqual(['good Nothing needs attention.']);
    expect((await get()).text).toContain('job stopped 1');
    expect((await get({ view: 'handler', handler: 'job' })).text).toMatch(/Replicas ?stopped/);
  });

  it('marks where the timeline stops being complete', async () => {
    const { get, schedules } = await boot();
    const add = (total: number) =>
      schedules.addMany(many(total, (i) => ({ id: `${i}`, handler: 'mail', delay: `${i + 30}m` })));
    await add(200);
    expect((await get()).body).not.toContain('class="unread"');
    await add(400);
    const { body, text } = await get();
    expect(body).toContain('class="unread"');
    expect(text).toContain('may be incomplete: of 401 schedules, only the soonest 300');
  });

  it('finds declared schedules among more recurring ones than it reads', async () => {
    const { get, schedules } = await boot();
    await schedules.addMany(many(2_000, (i) => ({ id: `a${i}`, handler: 'mail', every: '1d' })));
    const answer = await get();
    expect(answer.text).toMatch(/Recurring schedules See all [A-Za-z ]+ run new-year/);
    expect(answer.text).toContain('There are more.');
    expect(answer.text).toContain('Nothing needs attention. With this many schedules, not each');
  });

  it('finds a failing schedule that sorts last, by its letter or without one', async () => {
    const { get, schedules, shop } = await boot();
    const add = (total: number) =>
      schedules.addMany(many(total, (i) => ({ id: `a${i}`, handler: 'mail', every: '1d' })));
    await add(200);
    shop.failure = 'The relay is down';
    await schedules.add({ id: 'z', handler: 'mail', every: '1d' });
    for (const prepare of [() => schedules.deleteDeadLetters({ all: true }), () => add(1_500)]) {
      await schedules.trigger('z');
      await until(async () => (await schedules.listDeadLetters()).items.length > 0);
      await prepare();
      expect((await get()).text).toMatch(/z failed .* ago: The relay is down/);
    }
  });

  it('says when all is well, and else names everything, the gravest first', async () => {
    const retry = { attempts: 2, initialDelay: '1h' };
    const { get, schedules, shop } = await boot({ providers: [handler('flaky', fail, { retry })] });
    expect(notices(await get())).toEqual(['good Nothing needs attention.']);
    shop.failure = 'No';
    const failing = many(9, (i) => `digest${i}`);
    await schedules.addMany([
      { id: 'later', handler: 'removed', delay: '1d' },
      { id: 'once', handler: 'flaky', delay: 0 },
      ...failing.map((id) => ({ id, handler: 'mail', every: '1d', immediately: true })),
    ]);
    await until(async () => (await schedules.listDeadLetters()).items.length === 9);
    await until(async () => (await schedules.get('once'))?.state === 'retrying');
    expect(notices(await get())).toEqual([
      ...failing.slice(0, 5).map((id) => expect.stringMatching(`^bad ${id} failed .* ago: No`)),
      'bad The last run also failed for: digest5, digest6, digest7, digest8.',
      expect.stringMatching(/^warn No live replica has the handler removed/),
      expect.stringMatching(/^warn once awaits a retry. Attempt 2 is due in (59 min|1 h)/),
      'warn 9 dead letters can be retried or deleted.',
    ]);
  });

  it('does not take a cancelled run for a failure', async () => {
    const { get, post, schedules } = await boot({ providers: [handler('slow', untilAborted)] });
    await schedules.add({ id: 'a', handler: 'slow', every: '1d', immediately: true });
    await until(async () => (await schedules.get('a'))?.state === 'running');
    await post('cancel', 'a');
    await until(async () => (await schedules.history('a')).length > 0);
    const answer = await get();
    expect(notices(answer)).toEqual(['good Nothing needs attention.']);
    expect(answer.text).toMatch(/scheduled cancelled \d+ s ago/);
  });

  it('says that Redis came back empty', async () => {
    const { get, schedules } = await boot();
    await redis.client.flushall();
    await until(() => schedules.get('new-year'));
    await until(async () => notices(await get())[0].startsWith('bad Redis lost its schedules'));
  });

  it('shows what is running and for how long, and warns of a run that hangs', async () => {
    const { wait, open } = gate();
    const prefix = randomUUID();
    const { schedules } = await boot({ root: { prefix }, providers: [handler('slow', wait)] });
    const { get } = await boot({ root: { prefix, worker: false } });
    await schedules.add({ id: 'stock', handler: 'slow', every: 20 });
    await schedules.addMany(['export', 'deleted'].map((id) => ({ id, handler: 'slow', delay: 0 })));
    await until(async () => (await schedules.list({ state: 'running' })).items.length === 3);
    await schedules.delete('deleted');
    const { text } = await get();
    expect(text).toMatch(new RegExp(`export slow \\d+ s .*? UTC \\S+, process ${process.pid}`));
    expect(text).toContain('deleted no longer stored');

    // A hold's token is the time of its claim, so this makes the runs five minutes old.
    const key = `{${prefix}:0}:running`;
    const holds = await redis.client.hgetall(key);
    for (const id of ['stock', 'export']) {
      await redis.client.hset(
        key,
        id,
        holds[id].replace(/\d+/, (token) => `${+token - 300e6}`),
      );
    }
    expect(notices(await get())).toEqual([
      expect.stringMatching(/^bad stock has been running for 5 min on .* cannot start/),
      expect.stringMatching(/^warn export has been running for 5 min/),
    ]);
    await redis.client.hset(key, holds);
    open();
  });

  it('names what runs next, as does the list in that order', async () => {
    const { get, schedules } = await boot();
    const ids = many(200, () => randomUUID());
    await schedules.addMany(ids.map((id, i) => ({ id, handler: 'mail', delay: `${i + 5}m` })));
    await schedules.pause('new-year');
    expect(rowKeys(await get()).slice(0, 5)).toEqual(ids.slice(0, 5));
    const sorted = { view: 'schedules', order: 'soonest' };
    expect(rowKeys(await get(sorted))).toEqual(ids.slice(0, 50));
    expect(rowKeys(await get({ ...sorted, cursor: '150' }))).toEqual(ids.slice(150));
  });
});

describe('the list', () => {
  async function walk(url: string, query: string) {
    const pages: Answer[] = [];
    for (let next: string | undefined = query; next;) {
      expect(next.length).toBeLessThan(5_000);
      pages.push(await send('GET', url + unescape(next)));
      next = /data-key="next" href="([^"]*)"/.exec(pages.at(-1)!.body)?.[1];
    }
    return pages;
  }

  it('filters by id, group, handler and kind, with or without pasted spaces', async () => {
    const { get, schedules } = await boot();
    await schedules.addMany([
      { id: 'a', handler: 'mail', group: 'g', delay: '1d' },
      { id: 'b', handler: 'sms', group: 'g', every: '1d' },
      { id: ' b', handler: 'sms', delay: '1d' },
    ]);
    const found = async (filters: object) =>
      rowKeys(await get({ view: 'schedules', ...filters })).sort();
    expect(await found({ id: '', group: ' g ', handler: '', kind: '' })).toEqual(['a', 'b']);
    expect(await found({ handler: 'sms' })).toEqual([' b', 'b']);
    expect(await found({ kind: 'recurring' })).toEqual(['b', 'new-year']);
    expect(await found({ group: 'g', kind: 'one-off' })).toEqual(['a']);
    expect(await found({ id: 'a ', group: 'g' })).toEqual(['a']);
    expect(await found({ id: 'W-Y' })).toEqual(['new-year']);
    await schedules.pause('b');
    expect(await found({ state: 'paused' })).toEqual(['b']);
    expect(await found({ id: ' b' })).toEqual([' b']);
    expect(await found({ id: 'a', handler: 'sms' })).toEqual([]);
  });

  it('names the filter that leaves out a whole id', async () => {
    const { get, schedules } = await boot();
    await schedules.add({ id: 'order:7', handler: 'mail', group: 'g', delay: '1d' });
    const { text, body } = await get({
      view: 'schedules',
      id: 'order:7',
      group: 'g',
      kind: 'recurring',
    });
    expect(text).toContain(
      'order:7 exists, but is left out by the filter with the kind "recurring". Search without it',
    );
    expect(unescape(body)).toContain('href="?view=schedules&id=order%3A7&group=g"');
  });

  it('pages through every schedule with links that stay short, however long the ids', async () => {
    const { url, schedules } = await boot();
    const definitions = many(3_000, (i) => ({
      id: randomUUID().repeat(14),
      handler: i % 6 ? 'sms' : 'mail',
      delay: '1d',
    }));
    await schedules.addMany(definitions);
    const pages = await walk(url, '?view=schedules&handler=mail');
    const wanted = definitions.filter(({ handler }) => handler === 'mail').map(({ id }) => id);
    expect(pages.length).toBeGreaterThan(1);
    expect(new Set(pages.flatMap(rowKeys))).toEqual(new Set(wanted));
  });

  it('does not take an empty page for the end of a search', async () => {
    const { url, schedules } = await boot();
    await schedules.addMany(many(25_000, (i) => ({ id: `${i}`, handler: 'sms', delay: '1d' })));
    const pages = await walk(url, '?view=schedules&handler=mail');
    expect(pages[0].text).toMatch(/There may be more. ?Keep searching/);
    expect(pages.at(-1)!.text).toContain('There are no more.');
    expect(rowKeys(await send('GET', `${url}?view=schedules&id=24999`))).toEqual(['24999']);
    // A declared schedule needs no search.
    expect((await walk(url, '?view=schedules&handler=new-year')).map(rowKeys)).toEqual([
      ['new-year'],
    ]);
  });
});

describe('a schedule', () => {
  it('lists its next runs in its own zone, across a clock change', async () => {
    const { get, schedules } = await boot();
    await schedules.add({
      id: 'a',
      handler: 'mail',
      cron: '0 9 * * *',
      timeZone: 'Europe/Berlin',
      startAt: '2090-03-25',
      endAt: '2090-03-27',
    });
    const { text } = await get({ view: 'schedule', id: 'a' });
    expect(text).toContain('2090-03-25 08:00:00 UTC 2090-03-25 09:00:00');
    expect(text).toContain('2090-03-26 07:00:00 UTC 2090-03-26 09:00:00');
    expect(text).not.toContain('2090-03-27 09:00:00');
  });

  it('lists only the runs that its limit leaves', async () => {
    const { get, schedules } = await boot();
    const definition = {
      id: 'a',
      handler: 'mail',
      every: '1d',
      maxOccurrences: 2,
      immediately: true,
    };
    await schedules.add(definition);
    await until(async () => (await schedules.history('a')).length === 1);
    const answer = await get({ view: 'schedule', id: 'a' });
    expect(rowKeys(answer).filter((key) => key.endsWith('Z'))).toHaveLength(1);
    expect(answer.text).toContain('2 occurrences, 1 yet to start');
  });

  it('says what an extra run waits for, and takes no second one meanwhile', async () => {
    const retry = { attempts: 2, initialDelay: '30m', maxDelay: '30m' };
    const { get, post, schedules } = await boot({ providers: [handler('flaky', fail, { retry })] });
    await schedules.add({ id: 'a', handler: 'flaky', every: '1d', immediately: true });
    await until(async () => (await schedules.get('a'))?.state === 'retrying');
    expect((await get({ view: 'schedule', id: 'a' })).body).toMatch(
      /this waits for the retry in \d+ min/,
    );
    await post('trigger', 'a');
    expect((await post('trigger', 'a')).text).toMatch(
      /already waiting for the retry in \d+ min. None was added/,
    );
    const { text } = await get({ view: 'schedule', id: 'a' });
    expect(text).toMatch(/attempt 2 follows in \d+ min, at .* 1 extra run waits until/);
    expect(text).toMatch(/Next run Attempt 2 in \d+ min/);
    expect((await get({ view: 'schedules' })).text).not.toMatch(/due now|overdue/);
  });

  it('says why a declared one cannot be deleted, and offers to delete a damaged one', async () => {
    const prefix = randomUUID();
    const { get, post, schedules } = await boot({ root: { prefix } });
    expect((await get({ view: 'schedule', id: 'new-year' })).text).toContain(
      'cannot be deleted here',
    );
    await schedules.add({ id: 'a', handler: 'mail', delay: '1d' });
    await redis.client.hset(`{${prefix}:0}:data`, 'a', 'nonsense');
    expect((await get({ view: 'schedules', id: 'a' })).text).toContain(
      'a exists, but cannot be read',
    );
    const { text, body } = await get({ view: 'schedule', id: 'a' });
    expect(text).toContain('Add it again, or delete it.');
    expect(unescape(body)).toContain('data-action="?action=delete&id=a"');
    await post('delete', 'a');
    expect(await schedules.get('a')).toBeNull();
  });

  it('shows an id that looks like a URL as it is, though the log does not', async () => {
    const { get, post, schedules } = await boot();
    const id = `https://shop.example/u/ann@example.com/${'x'.repeat(200)}`;
    expect((await post('pause', id)).text).toContain(`"${id}"`);
    await schedules.add({ id, handler: 'mail', delay: '1d' });
    expect(unescape((await get({ view: 'schedule', id })).body)).toContain(
      `Delete "${id}" for good?`,
    );
    expect((await post('pause', id)).text).toContain(`Paused "${id}".`);
    expect(logged().join()).not.toContain('ann@');
  });

  it('shows a payload that JSON cannot, and cuts a large one', async () => {
    const { get, schedules } = await boot({ root: { serializer: superjson } });
    const large = Object.fromEntries(many(300, (i) => [`key${i}`, 'x'.repeat(3_000)]));
    await schedules.add({ id: 'odd', handler: 'mail', delay: '1d', payload: new Map([['n', 1n]]) });
    await schedules.add({ id: 'large', handler: 'mail', delay: '1d', payload: large });
    expect((await get({ view: 'schedule', id: 'odd' })).text).toContain("Map(1) { 'n' => 1n }");
    const { body, text } = await get({ view: 'schedule', id: 'large' });
    expect(text).toMatch(/Cut short by [\d,]+ characters/);
    expect(body.length).toBeLessThan(50_000);
  });

  it('shows the source of a script', async () => {
    const { get, schedules } = await boot({ root: { scripts: true } });
    await schedules.addScript({ id: 's', lua: 'return 1 < 2', keys: ['k'], every: '90m' });
    const { text } = await get({ view: 'schedule', id: 's' });
    expect(text).toContain('Every 1 h 30 min');
    expect(text).toContain("return 1 < 2 { keys: [ 'k' ], args: [] }");
  });

  it('says what may have become of an id that is gone', async () => {
    const { get, bury } = await boot();
    await bury('failed', 'Mailbox full');
    expect((await get({ view: 'schedule', id: 'failed' })).text).toContain('Mailbox full');
    const { status, text } = await get({ view: 'schedule', id: 'other' });
    expect(status).toBe(404);
    expect(text).toMatch(/may have run earlier.* The run log reaches back to/);
    expect(text).not.toContain('Mailbox full');
  });
});

describe('the run log', () => {
  it('is listed, filtered and drawn over time', async () => {
    const { get, schedules, buryAll, shop } = await boot();
    await buryAll(['x', 'y']);
    await schedules.addMany(many(60, (i) => ({ id: `${i}`, handler: 'mail', delay: 0 })));
    await until(async () => (await schedules.listRuns()).items.length === 62);
    expect(shop.runs).toHaveLength(60);
    for (const query of [{}, { view: 'runs' }, { view: 'handler', handler: 'mail' }]) {
      expect((await get(query)).text).toMatch(
        /Runs over time .* 60 completed .* 2 failed .* does not reach into the shaded part/,
      );
    }
    expect(rowKeys(await get({ view: 'runs' }))).toHaveLength(50);
    const failed = await get({ view: 'runs', outcome: 'failed' });
    expect(rowKeys(failed)).toHaveLength(2);
    expect(failed.text).toContain('x mail failed Mailbox full · dead letter');
    expect((await get({ view: 'runs', id: ' 7 ' })).text).toContain('1 run.');
  });

  it('leaves a schedule its last runs when it is off', async () => {
    for (const runLog of [0, 100]) {
      const { get, schedules } = await boot({ root: { runLog } });
      await schedules.trigger('new-year');
      await until(async () => (await schedules.history('new-year')).length > 0);
      expect(
        (await get({ view: 'schedule', id: 'new-year' })).text.match(/Triggered/g),
      ).toHaveLength(1);
      expect((await get()).text.includes('Runs over time')).toBe(runLog > 0);
    }
  });
});

describe('a handler', () => {
  it('says why its due work waits, as does a schedule that is among it', async () => {
    const { wait, open } = gate();
    const { get, post, schedules } = await boot({
      providers: [handler('slow', wait, { concurrency: 1 })],
    });
    await schedules.addMany(
      ['a', 'b'].map((id) => ({ id, handler: 'slow', group: 'g', at: Date.now() - 30_000 })),
    );
    await until(async () => (await schedules.get('a'))?.state === 'running');
    expect(notices(await get())).toEqual([
      expect.stringMatching(/slow is behind: 1 due, .* waiting for a free slot/),
    ]);
    expect((await get({ view: 'handler', handler: 'slow' })).text).toContain(
      'waiting for a free slot. Add replicas',
    );
    expect((await get({ view: 'schedule', id: 'b' })).text).toContain(
      'one of 1 due for slow, which waits for a free slot',
    );

    await post('pause-handler', { handler: 'slow', group: '', for: '' });
    expect(notices(await get())).toEqual([
      'warn The handler slow is paused until someone resumes it: 1 due.',
    ]);
    expect((await get({ view: 'schedule', id: 'b' })).text).toContain('Its handler slow is paused');
    expect((await get({ view: 'handler', handler: 'unknown' })).status).toBe(404);
    open();
  });
});

describe('dead letters', () => {
  it('are paged', async () => {
    const { get, url, bury } = await boot();
    for (let i = 0; i < 26; i++) await bury(`id${i}`, `Error ${i}.`);
    const first = await get({ view: 'dead-letters' });
    const next = /data-key="next" href="([^"]*)"/.exec(first.body)![1];
    const second = await send('GET', url + unescape(next));
    const errors = [first, second].map(({ body }) => body.match(/(?<=<bdi>)Error \d+/g)!);
    expect(errors.map(({ length }) => length)).toEqual([25, 1]);
    expect(new Set(errors.flat()).size).toBe(26);
  });

  it('are all taken only by a request that says so', async () => {
    const { post, buryAll } = await boot();
    await buryAll(['a', 'b']);
    expect((await post('delete-dead-letters', { group: '' })).status).toBe(400);
    expect((await post('retry-dead-letters', { all: true, spread: 'soon' })).status).toBe(400);
    expect((await post('delete-dead-letters', { all: true })).text).toContain(
      'Deleted 2 dead letters.',
    );
  });
});

it('says that Redis cannot be reached', async () => {
  const { get } = await boot({ root: { commandTimeout: '2s' } });
  await redis.kill();
  try {
    const { status, text } = await get();
    expect(status).toBe(503);
    expect(text).toContain('Cannot reach Redis');
  } finally {
    await redis.restart();
  }
});
