import { describe, expect, it } from '@jest/globals';
import { DEAD_LETTER_CAPS } from '../../../lib/engine/work/dead-letter.js';
import { Interval } from '../../../lib/index.js';
import { fail, handler, job, range } from '../support/jobs.js';
import { gone, onEachStore, statsOf } from '../support/stores.js';

const ONE_TRY = { retry: { attempts: 1 } };

onEachStore((store) => {
  const failOnce = () => store.journal.of('failed').length === 0 && fail();

  describe('a dead letter', () => {
    it('keeps the payload, error and attempts, and frees the id', async () => {
      const retry = { attempts: 2, initialDelay: 0 };
      const schedules = await store.worker([handler('work', fail, { retry })]);
      const payload = { at: new Date(7) };
      await schedules.add({ id: 'id', handler: 'work', group: 'g', payload, at: '2020-01-01' });
      await store.journal.reach('dead');
      expect(await schedules.listDeadLetters()).toEqual({
        cursor: null,
        items: [
          {
            id: expect.any(String),
            scheduleId: 'id',
            handler: 'work',
            group: 'g',
            payload,
            scheduledAt: new Date('2020-01-01'),
            failedAt: expect.any(Date),
            attempts: 2,
            reason: 'failed',
            error: 'boom',
            stack: expect.stringContaining('jobs.ts'),
          },
        ],
      });
      expect(await schedules.get('id')).toBeNull();
    });

    it('is made whatever the handler throws', async () => {
      const thrown = [
        ...[undefined, null, 'text', 7, Symbol('s'), Object.create(null), { message: 1 }],
        new Error('\ud83d\0\x1f' + '😀'.repeat(5000)),
        Object.assign(new Error(), { message: { nested: true }, stack: 5 }),
        Object.assign(new Error(), { message: Object.create(null), stack: undefined }),
      ];
      const schedules = await store.worker([
        handler('work', ({ payload }) => Promise.reject(thrown[payload]), ONE_TRY),
      ]);
      await schedules.addMany(thrown.map((_, payload) => ({ handler: 'work', delay: 0, payload })));
      await store.journal.reach('dead', thrown.length);
      const { items } = await schedules.listDeadLetters();
      expect(items.map(({ error }) => typeof error)).toEqual(thrown.map(() => 'string'));
    });

    it('is retried once, as the same occurrence with fresh attempts, though two replicas ask', async () => {
      const schedules = await store.worker([handler('work', failOnce, ONE_TRY)]);
      const other = await store.client();
      await schedules.add({ id: 'id', handler: 'work', delay: 0, payload: 1 });
      await store.journal.reach('dead');
      const [{ id }] = (await schedules.listDeadLetters()).items;
      const race = await Promise.allSettled([schedules, other].map((s) => s.retryDeadLetter(id)));
      expect(race.filter(({ status }) => status === 'rejected')).toMatchObject([
        { reason: { code: 'DEAD_LETTER_NOT_FOUND' } },
      ]);
      await gone(schedules, 'id');
      const [{ occurrenceId, scheduledAt }, ...again] = store.journal.runs();
      expect(again).toMatchObject([{ occurrenceId, scheduledAt, attempt: 1, payload: 1 }]);
      expect((await schedules.listDeadLetters()).items).toEqual([]);
    });

    it('is retried without touching a newer schedule of its id', async () => {
      const schedules = await store.worker([handler('work', failOnce, ONE_TRY)]);
      await schedules.add({ id: 'id', handler: 'work', delay: 0, payload: 'old' });
      await store.journal.reach('dead');
      const newer = await schedules.add({ id: 'id', handler: 'work', delay: '1d', payload: 'new' });
      await schedules.retryDeadLetter((await schedules.listDeadLetters()).items[0].id);
      const [{ run }] = await store.journal.reach('completed');
      expect(run).toMatchObject({ scheduleId: 'id', payload: 'old' });
      expect((await schedules.list()).items).toEqual([newer]);
    });

    it('of a declared schedule is retried without moving its cadence', async () => {
      const schedules = await store.worker([job(Interval('9d', { name: 'id' }), failOnce)]);
      const before = await schedules.get('id');
      await schedules.trigger('id');
      await store.journal.reach('dead');
      await schedules.retryDeadLetter((await schedules.listDeadLetters()).items[0].id);
      const [{ run }] = await store.journal.reach('completed');
      expect(run.occurrenceId).toBe(store.journal.runs()[0].occurrenceId);
      expect(await schedules.get('id')).toEqual(before);
    });

    it("of a deleted recurring schedule leaves its id free for ifExists: 'keep'", async () => {
      const schedules = await store.worker([handler('work', fail)]);
      const definition = { id: 'id', handler: 'work', every: '9d', ifExists: 'keep' } as const;
      await schedules.add(definition);
      await schedules.trigger('id');
      await store.journal.reach('dead');
      await schedules.stop();
      await schedules.delete('id');
      await schedules.retryDeadLetter((await schedules.listDeadLetters()).items[0].id);
      expect((await schedules.add(definition)).timing.every).toBeDefined();
    });

    it('of a one-off that was too late runs when retried', async () => {
      const schedules = await store.worker([handler('work', undefined, { missed: 'skip' })]);
      const payload = 'x'.repeat(5000);
      await schedules.add({ handler: 'work', at: '2020-01-01', payload });
      await store.journal.reach('dead');
      expect(store.journal.skips()).toEqual([['late', 1]]);
      const { items } = await schedules.listDeadLetters();
      expect(items).toMatchObject([{ reason: 'late', attempts: 0, payload }]);
      await schedules.retryDeadLetter(items[0].id);
      expect(await store.journal.reach('completed')).toMatchObject([{ run: { payload } }]);
    });
  });

  describe('dead letters', () => {
    it('are paged without a gap while being deleted', async () => {
      const schedules = await store.worker([handler('work', fail, ONE_TRY)]);
      await schedules.addMany(range(60).map((n) => ({ id: `${n}`, handler: 'work', delay: 0 })));
      await store.journal.reach('dead', 60);
      const seen = [];
      for (let cursor: string | null = ''; cursor !== null;) {
        const page = await schedules.listDeadLetters({ limit: 7, cursor });
        for (const { id, scheduleId } of page.items) {
          seen.push(scheduleId);
          expect(await schedules.deleteDeadLetter(id)).toBe(true);
          expect(await schedules.deleteDeadLetter(id)).toBe(false);
        }
        cursor = page.cursor;
      }
      expect(seen.sort()).toEqual(range(60).map(String).sort());
      expect(await statsOf(schedules, 'work')).toMatchObject({ deadLetters: 0, dead: 60 });
      expect(await schedules.deleteDeadLetter('no such id')).toBe(false);
    });

    it("of a recurring schedule never push out a one-off's, and each drop is reported", async () => {
      const caps = { ...DEAD_LETTER_CAPS };
      Object.assign(DEAD_LETTER_CAPS, { oneOff: 3, recurring: 3 });
      try {
        const schedules = await store.worker([handler('work', fail, ONE_TRY)]);
        await schedules.add({ id: 'one-off', handler: 'work', delay: 0 });
        await store.journal.reach('dead');
        await schedules.add({ id: 'recurring', handler: 'work', every: 1, maxOccurrences: 8 });
        await store.journal.reach('dead', 9);
        const { items } = await schedules.listDeadLetters();
        const newest = store.journal.runs().reverse();
        expect(items).toMatchObject(
          [...newest.slice(0, 3), newest[8]].map(({ scheduleId, scheduledAt }) => ({
            scheduleId,
            scheduledAt,
          })),
        );
        expect((await schedules.stats()).droppedDeadLetters).toBe(5);
        expect(store.journal.of('error')).toMatchObject(
          range(5).map(() => ({ error: { code: 'DEAD_LETTER_DROPPED' } })),
        );
      } finally {
        Object.assign(DEAD_LETTER_CAPS, caps);
      }
    });
  });
});
