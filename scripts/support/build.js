import { createHash } from 'node:crypto';
import { existsSync, renameSync } from 'node:fs';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { listFiles, readText } from './files.js';
import { install } from './install.js';
import { cache, root } from './paths.js';
import { CommandError, tsc } from './run.js';

const dist = join(root, 'dist');
const STAMP = '.fingerprint';
const SETTINGS = [
  'package-lock.json',
  'tsconfig.json',
  'tsconfig.build.json',
  'scripts/support/build.js',
];

/**
 * Installs what is missing and brings `dist/` up to date. Safe to run several times at once.
 *
 * @param {{ force?: boolean }} [options] `force` builds in spite of type errors.
 * @returns {Promise<void>}
 */
export async function build({ force = false } = {}) {
  await install();
  const fingerprint = fingerprintOfSources();
  if (existsSync(join(dist, STAMP)) && readText(join('dist', STAMP)) === fingerprint) return;

  console.error('Building the package...');
  await mkdir(cache, { recursive: true });
  const scratch = await mkdtemp(join(cache, 'build-'));
  try {
    const output = join(scratch, 'new');
    if (await compile(output)) await writeFile(join(output, STAMP), fingerprint);
    else if (!force)
      throw new CommandError('Not built. To ignore errors: npm run build -- --force');
    replaceDist(output, scratch);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** @returns {string} */
function fingerprintOfSources() {
  const files = [...SETTINGS, ...listFiles('lib', '.ts')].map((path) => [path, readText(path)]);
  return createHash('sha256').update(JSON.stringify(files)).digest('hex');
}

/**
 * @param {string} output
 * @returns {Promise<boolean>} Whether the sources are free of errors.
 */
async function compile(output) {
  const emit = (/** @type {string} */ folder, /** @type {string[]} */ ...flags) =>
    tsc(['--project', 'tsconfig.build.json', '--outDir', join(output, folder), ...flags]);
  const results = await Promise.allSettled([
    emit('esm'),
    emit('cjs', '--module', 'commonjs', '--moduleResolution', 'bundler', '--noCheck'),
  ]);
  await writeFile(join(output, 'cjs', 'package.json'), '{ "type": "commonjs" }\n');
  return results.every(({ status }) => status === 'fulfilled');
}

/**
 * Swaps whole folders, so that tests under way never load a half-written build.
 *
 * @param {string} output
 * @param {string} scratch
 */
function replaceDist(output, scratch) {
  for (let attempt = 1; ; attempt++) {
    try {
      if (existsSync(dist)) renameSync(dist, join(scratch, `old-${attempt}`));
      return renameSync(output, dist);
    } catch (error) {
      // Another build got in between the two steps.
      if (attempt === 5) throw error;
    }
  }
}
