import { expect, it } from '@jest/globals';
import fc from 'fast-check';
import { Fleet, SECOND, START } from '../support/fleet.js';
import { fail, handler, type Work } from '../support/jobs.js';

const policy = fc.record({
  missed: fc.constantFrom('once', 'all', 'skip'),
  overlap: fc.constantFrom('skip', 'queue', 'allow'),
  jitter: fc.constantFrom(undefined, '9s'),
});
const step = fc.tuple(
  fc.constantFrom('trigger', 'trigger', 'pause', 'resume', 'boot', 'boot', 'stop', 'crash'),
  fc.constantFrom(0, 1, 4, 10, 25),
);

it('ends every trigger and the schedule itself, whatever happens on the way', async () => {
  const steps = fc.array(step, { minLength: 6, maxLength: 14 });
  const property = fc.asyncProperty(policy, steps, async (options, operations) => {
    const fleet = new Fleet({ lease: '10s', pollInterval: '3s' });
    const work: Work = async ({ attempt, scheduledAt }) => {
      await fleet.sleep('3s');
      if (attempt === 1 && scheduledAt.getSeconds() % 20 < 10) fail();
    };
    const boot = () => fleet.boot([handler('work', work)]);
    const { schedules, stop } = await fleet.boot([], { worker: false });
    const retry = { attempts: 2, initialDelay: '12s', maxDelay: '12s' };
    const timing = { every: '10s', maxOccurrences: 1000, endAt: START + 400 * SECOND };
    await schedules.add({ id: 'id', handler: 'work', retry, ...timing, ...options });

    const live = [await boot()];
    for (const [operation, seconds] of operations) {
      if (operation === 'boot') live.push(await boot());
      else if (operation === 'stop' || operation === 'crash') await live.shift()?.[operation]();
      else await schedules[operation]('id');
      await fleet.advance(seconds * SECOND);
    }
    await schedules.resume('id');
    live.push(await boot());
    await fleet.advanceTo('15m');

    expect(await schedules.get('id')).toBeNull();
    const completed = fleet.journal.of('completed').map(({ run }) => run);
    expect(new Set(completed.map(({ occurrenceId }) => occurrenceId)).size).toBe(completed.length);
    expect(completed.filter(({ triggered }) => triggered)).toHaveLength(
      operations.filter(([operation]) => operation === 'trigger').length,
    );
    await Promise.all([stop(), ...live.map((replica) => replica.stop())]);
  });
  await fc.assert(property, { seed: 1, endOnFailure: true, numRuns: 15 });
});
