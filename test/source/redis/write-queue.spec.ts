import { expect, it } from '@jest/globals';
import { WriteQueue } from '../../../lib/source/redis/write-queue.js';

const script = { source: '', sha: '' };

/** A hundred callers write three times each. Resolves to the writes of each call. */
async function callsWith(roundTrip: number) {
  const calls: string[][] = [];
  let flights = 0;
  async function run(_, args: string[]) {
    expect(++flights).toBe(1);
    calls.push(args.slice(4));
    await new Promise(setImmediate);
    flights--;
    return { body: '0 ' };
  }
  const queue = new WriteQueue({ connection: { timeout: 1000 }, roundTrip, run } as any);
  let made = 0;
  const callers = Array.from({ length: 100 }, async () => {
    for (let round = 0; round < 3; round++) await queue.share(script, ['', `${made++}`]).answer;
  });
  await Promise.all(callers);
  expect(calls.flat()).toEqual(Array.from({ length: 300 }, (_, n) => `${n}`));
  return calls.map(({ length }) => length);
}

it('gathers the writes of all callers for a distant Redis', async () => {
  expect(await callsWith(Infinity)).toEqual([100, 100, 100]);
});

it('keeps a near Redis at work on some writes while the others are made, in order', async () => {
  expect(await callsWith(-1)).toEqual([40, 60, 40, 60, 40, 60]);
});
