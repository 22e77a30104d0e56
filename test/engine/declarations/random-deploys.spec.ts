import { expect, it } from '@jest/globals';
import fc from 'fast-check';
import { Cron, type CronOptions } from '../../../lib/index.js';
import { Fleet, HOUR, MINUTE, START } from '../support/fleet.js';
import { fail, job, range, type Work } from '../support/jobs.js';

/** Each has an occurrence at every whole hour. */
const VERSIONS: [string, CronOptions][] = [
  ['0 * * * *', {}],
  ['0 * * * *', { priority: 1 }],
  ['0 * * * *', { jitter: '40m' }],
  ['0,30 * * * *', {}],
  ['*/20 * * * *', { overlap: 'allow' }],
  ['*/20 * * * *', { overlap: 'allow', jitter: '10m' }],
];

const step = fc.record({
  boot: fc.array(fc.constantFrom(...VERSIONS), { maxLength: 2 }),
  stop: fc.nat(3),
  minutes: fc.constantFrom(0, 1, 3, 10, 20, 57, 60, 130),
});

it("completes every whole hour once with missed: 'all', whatever is deployed when", async () => {
  const property = fc.asyncProperty(
    fc.array(step, { minLength: 4, maxLength: 8 }),
    async (steps) => {
      const fleet = new Fleet({ lease: '30m', pollInterval: '10m' });
      const work: Work = async ({ attempt, scheduledAt }) => {
        await fleet.sleep('70s');
        if (attempt === 1 && scheduledAt.getUTCHours() % 2) fail();
      };
      const policy = {
        name: 'job',
        missed: 'all',
        retry: { attempts: 2, initialDelay: '20s', maxDelay: '20s' },
      } as const;
      const boot = ([cron, options]: [string, CronOptions]) =>
        fleet.boot([job(Cron(cron, { ...policy, ...options }), work)]);

      const live = [await boot(VERSIONS[0])];
      for (const { boot: versions, stop, minutes } of steps) {
        live.push(...(await Promise.all(versions.map(boot))));
        await Promise.all(live.splice(0, stop).map((replica) => replica.stop()));
        await fleet.advance(minutes * MINUTE);
      }
      const hours = Math.floor((fleet.clock.now() - START) / HOUR);
      live.push(await boot(VERSIONS[0]));
      await fleet.advance('3h');
      await Promise.all(live.map((replica) => replica.stop()));

      const completed = fleet.journal
        .of('completed')
        .map(({ run }) => (+run.scheduledAt - START) / HOUR);
      expect(
        completed.filter((hour) => Number.isInteger(hour) && hour <= hours).sort((a, b) => a - b),
      ).toEqual(range(hours).map((hour) => hour + 1));
      expect(new Set(completed).size).toBe(completed.length);
    },
  );
  await fc.assert(property, { seed: 1, endOnFailure: true, numRuns: 12 });
});
