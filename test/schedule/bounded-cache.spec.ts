import { describe, expect, it } from '@jest/globals';
import { BoundedCache } from '../../lib/schedule/bounded-cache.js';

describe('BoundedCache', () => {
  it('makes each value once, undefined included, until it outgrows its limit', () => {
    const cache = new BoundedCache<string, void>(2);
    const made: string[] = [];
    for (const key of 'ababca') cache.get(key, () => void made.push(key));
    expect(made.join('')).toBe('abca');
  });
});
