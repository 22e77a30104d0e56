import type { Hold } from './poll.types.js';

/** Tokens have one length and grow with time, so these ids sort by age. */
export function deadLetterId({ token, id }: Pick<Hold, 'token' | 'id'>): string {
  return `${token}:${id}`;
}

export function scheduleIdOf(letterId: string): string {
  return letterId.slice(letterId.indexOf(':') + 1);
}

/** Descending, in the byte order that Redis uses. */
export function newestFirst(a: string, b: string): number {
  return Buffer.compare(Buffer.from(b), Buffer.from(a));
}
