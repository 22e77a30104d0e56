import { describe, expect, it } from '@jest/globals';
import { Cron, defineHandler, type ListOptions } from '../../../lib/index.js';
import { fail, gate, handler, job, range } from '../support/jobs.js';
import { listIds, onEachStore } from '../support/stores.js';

const DAY = 86_400_000;

const mixed = (count: number) =>
  range(count).map((n) => ({
    id: `${n}`,
    handler: n % 100 === 7 ? 'rare' : 'common',
    group: `g${n % 3}`,
    ...(n % 2 ? { every: '1d' } : { delay: '1d' }),
  }));

onEachStore((store) => {
  describe('list', () => {
    it('finds each match once, for any filters and page size', async () => {
      const schedules = await store.client();
      await schedules.addMany(mixed(600));
      const cases: [ListOptions, (n: number) => boolean][] = [
        [{}, () => true],
        [{ group: 'g1' }, (n) => n % 3 === 1],
        [{ group: 'none' }, () => false],
        [{ handler: defineHandler('rare') }, (n) => n % 100 === 7],
        [{ recurring: true }, (n) => n % 2 === 1],
        [{ recurring: false }, (n) => n % 2 === 0],
        [{ group: 'g1', recurring: false }, (n) => n % 6 === 4],
        [{ group: 'g1', recurring: true, handler: 'rare' }, (n) => n % 300 === 7],
      ];
      for (const [filter, matches] of cases) {
        for (const limit of [13, 1000]) {
          const ids = await listIds(schedules, { ...filter, limit });
          expect(ids).toEqual(range(600).filter(matches).map(String).sort());
        }
      }
    });

    it('fills a page to its limit, 100 by default, and ends with a null cursor', async () => {
      const schedules = await store.client();
      await schedules.addMany(mixed(300));
      expect((await schedules.list()).items).toHaveLength(100);
      expect((await schedules.list({ limit: 1 })).items).toHaveLength(1);
      expect(await schedules.list({ group: 'g0', limit: 100 })).toMatchObject({
        items: { length: 100 },
        cursor: null,
      });
    });

    it.each([{}, { group: 'g0' }, { recurring: true }, { handler: 'common' }])(
      'misses nothing of %j while each page is being deleted',
      async (filter) => {
        const schedules = await store.client();
        await schedules.addMany(mixed(1200));
        const expected = await listIds(schedules, { ...filter, limit: 1000 });
        const seen: string[] = [];
        for (let cursor: string | null = ''; cursor !== null;) {
          const page = await schedules.list({ ...filter, limit: 70, cursor });
          seen.push(...page.items.map(({ id }) => id));
          await schedules.deleteMany(page.items.map(({ id }) => id));
          cursor = page.cursor;
        }
        expect(seen.sort()).toEqual(expected);
      },
    );

    it("refuses a bad limit, an unknown filter and another list's cursor", async () => {
      const schedules = await store.client();
      await schedules.addMany(mixed(30));
      const { cursor } = await schedules.list({ group: 'g0', limit: 1 });
      for (const bad of [
        { limit: 0 },
        { limit: 1001 },
        { grup: 'g' },
        { cursor: 'x' },
        { cursor },
      ]) {
        await expect(schedules.list(bad)).rejects.toMatchObject({ code: 'INVALID_OPTION' });
      }
      await expect(schedules.listDeadLetters({ cursor })).rejects.toMatchObject({
        code: 'INVALID_OPTION',
      });
    });
  });

  describe('upcoming', () => {
    it('orders overdue, near and far schedules by next run, and leaves out paused ones', async () => {
      const schedules = await store.client();
      const now = Date.now();
      const offsets = [-DAY, 60_000, ...range(600).map((n) => DAY + n * 9000), 900 * DAY];
      const definitions = offsets.map((offset, n) => ({
        id: `${n}`,
        handler: `h${n % 4}`,
        priority: n % 3,
        at: now + offset,
      }));
      await schedules.addMany([...definitions].reverse());
      await schedules.pause('2');
      const expected = definitions.map(({ id }) => id).filter((id) => id !== '2');
      for (const limit of [1, 5, 1000]) {
        const ids = (await schedules.upcoming({ limit })).map(({ id }) => id);
        expect(ids).toEqual(expected.slice(0, limit));
      }
    });

    it('includes a recurring schedule while it runs', async () => {
      const { wait, open } = gate();
      const schedules = await store.worker([handler('work', wait)]);
      await schedules.add({ id: 'recurring', handler: 'work', every: 5 });
      await schedules.add({ id: 'one-off', handler: 'work', delay: 0 });
      await store.journal.reach('started', 2);
      expect(await schedules.upcoming()).toMatchObject([{ id: 'recurring', state: 'running' }]);
      expect(await schedules.get('one-off')).toMatchObject({ state: 'running', nextRunAt: null });
      open();
    });
  });

  describe('history', () => {
    it('has the last 10 runs, newest first, with each outcome', async () => {
      const work = () => store.journal.runs().length === 12 && fail();
      const options = { name: 'id', maxOccurrences: 1 };
      const schedules = await store.worker([job(Cron('0 0 29 2 *', options), work)]);
      for (const n of range(12)) {
        await schedules.trigger('id');
        await (n < 11 ? store.journal.reach('completed', n + 1) : store.journal.reach('failed'));
      }
      const history = await schedules.history('id');
      const runs = store.journal.runs().reverse().slice(0, 10);
      expect(history).toEqual(
        runs.map(({ scheduledAt }, n) => ({
          scheduledAt,
          startedAt: expect.any(Date),
          durationMs: expect.any(Number),
          attempt: 1,
          triggered: true,
          ...(n === 0 ? { outcome: 'failed', error: 'boom' } : { outcome: 'completed' }),
        })),
      );
      expect(await schedules.history('unknown')).toEqual([]);
    });
  });
});
