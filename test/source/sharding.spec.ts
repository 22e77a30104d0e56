import { expect, it } from '@jest/globals';
import { shardIndex } from '../../lib/source/sharding.js';

it.each([3, 6, 16])('spreads numbered ids evenly over %i shards', (shards) => {
  const sizes = new Array<number>(shards).fill(0);
  for (let i = 0; i < shards * 1000; i++) sizes[shardIndex(`user:${i}`, shards)]++;
  expect(sizes.filter((size) => Math.abs(size - 1000) > 100)).toEqual([]);
});
