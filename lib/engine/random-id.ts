import { randomBytes } from 'node:crypto';

const ID_BYTES = 15;
let pool = Buffer.alloc(0);
let used = 0;

/** 120 random bits in 20 characters. An id is stored twice, so a UUID's 36 would show. */
export function randomId(): string {
  if (used === pool.length) {
    pool = randomBytes(ID_BYTES * 256);
    used = 0;
  }
  return pool.toString('base64url', used, (used += ID_BYTES));
}
