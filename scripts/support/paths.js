import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

/** Downloads and intermediate output. Ignored by git and safe to delete. */
export const cache = join(root, '.cache');
