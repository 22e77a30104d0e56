import { describe, expect, it } from '@jest/globals';
import { NonRetryableError, ScheduleHandler, type ScheduleRun } from '../../lib/index.js';
import { bootApp, logged } from '../support/app.js';
import { useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';

const server = useRedis();

class Tasks {
  runs: ScheduleRun[] = [];
  broken = false;

  @ScheduleHandler('work')
  work(run: ScheduleRun) {
    if (this.broken) throw new NonRetryableError('out of paper');
    this.runs.push(run);
  }
}

describe.each(['memory', 'Redis'])('ScheduleService on %s', (store) => {
  async function boot() {
    const connection = store === 'memory' ? store : server.url;
    const { app, schedules } = await bootApp({ connection }, [Tasks]);
    return { schedules, tasks: app.get(Tasks) };
  }

  it('adds, lists and deletes', async () => {
    const { schedules } = await boot();
    const ids = ['a', 'b', 'c', 'd'];
    await schedules.addMany(
      ids.map((id, index) => ({ id, handler: 'work', group: 'g', delay: `${index + 1}h` })),
    );
    expect((await schedules.list({ group: 'g' })).items).toHaveLength(4);
    expect(await schedules.upcoming({ limit: 2 })).toMatchObject([{ id: 'a' }, { id: 'b' }]);
    await schedules.rebuildIndex();
    expect(await schedules.delete('a')).toBe(true);
    expect(await schedules.deleteMany(['a', 'b'])).toBe(1);
    expect(await schedules.deleteGroup('g')).toBe(2);
    expect(await schedules.get('d')).toBeNull();
  });

  it('pauses, triggers, resumes and reschedules', async () => {
    const { schedules, tasks } = await boot();
    await schedules.add({ id: 'a', handler: 'work', every: '1h', payload: { on: new Date(5) } });
    expect((await schedules.pause('a')).state).toBe('paused');
    await schedules.trigger('a');
    await until(async () => (await schedules.history('a')).length === 1);
    expect(tasks.runs).toMatchObject([{ triggered: true, payload: { on: new Date(5) } }]);
    expect((await schedules.resume('a')).state).toBe('scheduled');
    const at = new Date('2100-01-01T00:00:00Z');
    expect((await schedules.reschedule('a', { at })).nextRunAt).toEqual(at);
  });

  it("logs a failure through Nest's logger, and retries or deletes its dead letter", async () => {
    const { schedules, tasks } = await boot();
    tasks.broken = true;
    await schedules.addMany(
      ['print:1', 'print:2'].map((id) => ({ id, handler: 'work', delay: 0 })),
    );
    await until(async () => (await schedules.listDeadLetters()).items.length === 2);
    expect(logged()).toContainEqual(expect.stringMatching(/print:.*out of paper/));

    const [first, second] = (await schedules.listDeadLetters()).items;
    tasks.broken = false;
    await schedules.retryDeadLetter(first.id);
    expect(await schedules.deleteDeadLetter(second.id)).toBe(true);
    await until(async () => (await schedules.stats()).handlers[0].completed === 1);
    expect(tasks.runs).toMatchObject([{ scheduleId: first.scheduleId }]);
  });

  it('still manages schedules after stop', async () => {
    const { schedules } = await boot();
    await schedules.stop();
    await schedules.add({ id: 'a', handler: 'work', delay: 0 });
    expect((await schedules.get('a'))?.state).toBe('scheduled');
  });

  it('rejects bad input rather than throwing', async () => {
    const { schedules } = await boot();
    const bad = undefined as any;
    const calls = [
      schedules.add(bad),
      schedules.get(bad),
      schedules.pause(bad),
      schedules.addMany(bad),
    ];
    for (const call of await Promise.allSettled(calls)) {
      expect(call).toMatchObject({ status: 'rejected', reason: { code: 'INVALID_OPTION' } });
    }
  });
});
