import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readText } from './files.js';
import { root } from './paths.js';
import { npm } from './run.js';

/**
 * Installs the dependencies unless `node_modules` already matches the lock file. Whatever a
 * script imports before calling this may use only Node's own modules.
 *
 * @returns {Promise<void>}
 */
export async function install() {
  /** @type {Record<string, { version: string, optional?: boolean }>} */
  const locked = JSON.parse(readText('package-lock.json')).packages;
  const complete = Object.entries(locked).every(
    ([folder, { version, optional }]) => !folder || optional || versionIn(folder) === version,
  );
  if (complete) return;

  console.error('Installing dependencies...');
  await npm(['install', '--include=dev', '--no-save', '--ignore-scripts', '--loglevel=error']);
}

/**
 * @param {string} folder
 * @returns {string | undefined}
 */
function versionIn(folder) {
  const manifest = join(folder, 'package.json');
  return existsSync(join(root, manifest)) ? JSON.parse(readText(manifest)).version : undefined;
}
