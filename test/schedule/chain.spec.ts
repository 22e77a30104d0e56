import { expect, it } from '@jest/globals';
import { Chain } from '../../lib/schedule/chain.js';

function chainOf(values: string) {
  const chain = new Chain<string>();
  return { chain, links: [...values].map((value) => chain.add(value)) };
}

it.each([
  [[0], 'bcd'],
  [[1], 'acd'],
  [[2], 'abd'],
  [[1, 2, 0], 'd'],
])('keeps the order after deleting %j and adding one', (positions, left) => {
  const { chain, links } = chainOf('abc');
  for (const position of positions) expect(chain.delete(links[position])).toBe(true);
  chain.add('d');
  expect([[...chain].join(''), chain.size]).toEqual([left, left.length]);
});

it('deletes a value once', () => {
  const { chain, links } = chainOf('ab');
  expect([chain.delete(links[0]), chain.delete(links[0]), chain.size]).toEqual([true, false, 1]);
});

it('goes on when the present value and a later one are deleted', () => {
  const { chain, links } = chainOf('abc');
  let seen = '';
  for (const value of chain) {
    seen += value;
    chain.delete(links[0]);
    chain.delete(links[1]);
  }
  expect(seen).toBe('ac');
});
