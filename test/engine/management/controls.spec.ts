import { describe, expect, it } from '@jest/globals';
import { Interval } from '../../../lib/index.js';
import { gate, handler, job } from '../support/jobs.js';
import { addSeries, gone, onEachStore, passTime, statsOf } from '../support/stores.js';

onEachStore((store) => {
  it('rejects an unknown id in reschedule, pause, resume and trigger', async () => {
    const schedules = await store.client();
    for (const method of ['reschedule', 'pause', 'resume', 'trigger'] as const) {
      await expect(schedules[method]('nobody', { delay: 0 })).rejects.toMatchObject({
        code: 'SCHEDULE_NOT_FOUND',
        value: 'nobody',
      });
    }
  });

  describe('pause and resume', () => {
    it('hold an overdue one-off back, then run it', async () => {
      const schedules = await store.client();
      const { nextRunAt } = await schedules.add({ id: 'paused', handler: 'work', delay: 0 });
      expect(await schedules.pause('paused')).toMatchObject({ state: 'paused', nextRunAt: null });
      await schedules.add({ id: 'other', handler: 'work', delay: 1 });
      await store.worker([handler('work')]);
      await store.journal.reach('completed');
      expect(store.journal.ids()).toEqual(['other']);
      await schedules.resume('paused');
      const [{ run }] = await store.journal.reach('completed', 1, 'paused');
      expect(run).toMatchObject({ scheduledAt: nextRunAt, triggered: false });
    });

    it('change nothing else, however often they are called', async () => {
      const schedules = await store.client();
      const added = await schedules.add({ id: 'id', handler: 'work', every: '9d' });
      expect(await schedules.pause('id')).toEqual(await schedules.pause('id'));
      expect([await schedules.resume('id'), await schedules.resume('id')]).toEqual([added, added]);
      expect(await schedules.upcoming()).toEqual([added]);
    });

    it('let a run end, then go on from now, on the same grid', async () => {
      const { wait, open } = gate();
      const schedules = await store.worker([handler('work', wait)]);
      const { nextRunAt } = await schedules.add({ id: 'id', handler: 'work', every: 20 });
      await store.journal.reach('started');
      await schedules.pause('id');
      open();
      await store.journal.reach('completed');
      await passTime(Date.now() + 70);
      const resumedAt = Date.now();
      await passTime(resumedAt + 20);
      expect(store.journal.runs()).toHaveLength(1);
      await schedules.resume('id');
      const [, { run }] = await store.journal.reach('started', 2);
      expect(+run.scheduledAt).toBeGreaterThan(resumedAt);
      expect((+run.scheduledAt - +nextRunAt!) % 20).toBe(0);
    });

    it("catch up with missed: 'all'", async () => {
      const schedules = await store.client();
      const times = await addSeries(schedules, 4, { id: 'id', handler: 'work' });
      await schedules.pause('id');
      await store.worker([handler('work', undefined, { missed: 'all' })]);
      await passTime(times[3]);
      await schedules.resume('id');
      await gone(schedules, 'id');
      expect(store.journal.runs().map(({ scheduledAt }) => +scheduledAt)).toEqual(times);
    });
  });

  describe('trigger', () => {
    it('runs a declared schedule from any replica, even paused, without moving it', async () => {
      await store.worker([job(Interval('9d', { name: 'id' }))]);
      const schedules = await store.client();
      const before = await schedules.get('id');
      await schedules.trigger('id');
      await store.journal.reach('completed');
      await schedules.pause('id');
      expect(await schedules.trigger('id')).toMatchObject({ state: 'paused' });
      await store.journal.reach('completed', 2);
      const [first, second] = store.journal.runs();
      expect([first.triggered, second.triggered]).toEqual([true, true]);
      expect(first.occurrenceId).not.toBe(second.occurrenceId);
      expect(await schedules.resume('id')).toEqual(before);
    });

    it('brings a one-off forward, even paused, and it does not run again', async () => {
      const schedules = await store.worker([handler('work')]);
      await schedules.add({ id: 'id', handler: 'work', delay: '9d', maxLateness: 1 });
      await schedules.pause('id');
      await schedules.trigger('id');
      await gone(schedules, 'id');
      expect(store.journal.runs()).toMatchObject([{ triggered: true }]);
    });

    it('does not put an overdue one-off behind the backlog', async () => {
      const schedules = await store.client();
      await schedules.add({ id: 'id', handler: 'work', at: '2020-01-01' });
      await schedules.trigger('id');
      expect((await statsOf(schedules, 'work'))?.oldestOverdueAt).toEqual(new Date('2020-01-01'));
    });

    it('does not repeat a one-off that is running', async () => {
      const { wait, open } = gate();
      const schedules = await store.worker([handler('work', wait)]);
      await schedules.add({ id: 'id', handler: 'work', delay: 0 });
      await store.journal.reach('started');
      expect(await schedules.trigger('id')).toMatchObject({ state: 'running' });
      open();
      await gone(schedules, 'id');
      expect(store.journal.runs()).toHaveLength(1);
    });
  });
});
