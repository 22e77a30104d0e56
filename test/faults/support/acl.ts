import { readFileSync } from 'node:fs';
import type { Redis } from 'ioredis';

const page = readFileSync('docs/production.md', 'utf8');
const [, username, ...rules] = /^ACL (SETUSER [^`]+)/m.exec(page)![1].trim().split(/\s+/);

export const DOCUMENTED_USER = {
  username,
  password: rules.find((rule) => rule.startsWith('>'))!.slice(1),
};

/** Creates the user exactly as docs/production.md does, and then applies `changes`. */
export function createDocumentedUser(client: Redis, ...changes: string[]) {
  return client.call('ACL', 'SETUSER', username, ...rules, ...changes);
}

/** What the server has denied, other than the CLIENT call with which ioredis introduces itself. */
export async function denials(client: Redis) {
  const entries = (await client.call('ACL', 'LOG')) as string[][];
  const objects = entries.map((entry) => entry[entry.indexOf('object') + 1]);
  return objects.filter((object) => object !== 'client');
}
