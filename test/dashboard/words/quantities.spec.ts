import { expect, it } from '@jest/globals';
import { duration, relative, wallTime } from '../../../lib/dashboard/words/quantities.js';

it.each([
  [0, '0 ms'],
  [1_500, '1 s 500 ms'],
  [5_400_000, '1 h 30 min'],
  [86_400_001, '1 d 1 ms'],
])('writes %d ms exactly, as %s', (ms, text) => {
  expect(duration(ms)).toBe(text);
});

it.each([
  [-20, '1 s ago'],
  [119_000, 'in 1 min'],
  [3_725_000, 'in 1 h 2 min'],
  [-86_460_000, '1 d ago'],
])('writes %d ms from now as "%s"', (ms, text) => {
  expect(relative(new Date(ms), new Date(0))).toBe(text);
});

it.each([
  ['UTC', '2030-07-01 00:00:00'],
  ['-03:30', '2030-06-30 20:30:00'],
  ['Europe/Berlin', '2030-07-01 02:00:00'],
])('reads the clock in %s', (zone, text) => {
  expect(wallTime(new Date('2030-07-01T00:00:00Z'), zone)).toBe(text);
});
