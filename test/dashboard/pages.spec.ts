import { randomUUID } from 'node:crypto';
import { describe, expect, it } from '@jest/globals';
import superjson from 'superjson';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { type Answer, bootDashboard, send, type Setup, unescape } from './support.js';

const redis = useRedis();
const boot = (setup?: Setup) => bootDashboard(redis.url, setup);
const many = <T>(length: number, make: (index: number) => T) =>
  Array.from({ length }, (_, index) => make(index));
const rowKeys = ({ body }: Answer) =>
  [...body.matchAll(/<tr data-key="([^"]*)"/g)].map(([, key]) => unescape(key));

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
    expect(rowKeys(answer)[0]).toBe('new-year');
    expect(answer.text).toContain('There are more, whose last runs were not checked.');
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
    expect(await found({ id: 'a ' })).toEqual(['a']);
    expect(await found({ id: ' b' })).toEqual([' b']);
    expect(await found({ id: 'a', handler: 'sms' })).toEqual([]);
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
    expect(pages[0].text).toContain('There may be more. Keep searching');
    expect(pages.at(-1)!.text).toContain('There are no more.');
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
    expect(text).toContain('it may have run');
    expect(text).not.toContain('Mailbox full');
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
