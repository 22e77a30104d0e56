import { readdirSync, readFileSync } from 'node:fs';
import { join, posix, sep } from 'node:path';
import { root } from './paths.js';

/**
 * @param {string} path From the checkout's root.
 * @returns {string}
 */
export function readText(path) {
  return readFileSync(join(root, path), 'utf8');
}

/**
 * @param {string} folder From the checkout's root.
 * @param {string} extension
 * @returns {string[]} The files at any depth, sorted, from the checkout's root.
 */
export function listFiles(folder, extension) {
  return readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith(extension))
    .map((path) => posix.join(folder, ...path.split(sep)))
    .sort();
}
