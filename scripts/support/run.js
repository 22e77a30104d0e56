import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { root } from './paths.js';

/** @import { SpawnOptions } from 'node:child_process' */

/** A failure whose message says all there is to say, so that no stack is printed. */
export class CommandError extends Error {}

/**
 * Runs a script's work and turns a failure into its exit code.
 *
 * @param {() => unknown} work
 * @returns {Promise<void>}
 */
export async function main(work) {
  try {
    await work();
  } catch (error) {
    console.error(error instanceof CommandError ? error.message : error);
    process.exitCode = 1;
  }
}

/**
 * Runs a program in the checkout, on this terminal, and rejects unless it succeeds. A request to
 * stop is passed on to the program, so that callers still get to clean up after it.
 *
 * @param {string} program
 * @param {string[]} args
 * @param {SpawnOptions} [options]
 * @returns {Promise<void>}
 */
export async function run(program, args, options = {}) {
  const child = spawn(program, args, { cwd: root, stdio: 'inherit', ...options });
  const forward = (/** @type {NodeJS.Signals} */ signal) => child.kill(signal);
  process.on('SIGINT', forward).on('SIGTERM', forward);
  try {
    const [code, signal] = await once(child, 'exit');
    if (code !== 0) {
      throw new CommandError(`Failed (${signal ?? code}): ${[program, ...args].join(' ')}`);
    }
  } finally {
    process.off('SIGINT', forward).off('SIGTERM', forward);
  }
}

/**
 * @param {string[]} args
 * @param {SpawnOptions} [options]
 * @returns {Promise<void>}
 */
export function node(args, options) {
  return run(process.execPath, args, options);
}

/**
 * @param {string[]} args
 * @param {SpawnOptions} [options]
 * @returns {Promise<void>}
 */
export function npm(args, options) {
  // On Windows npm is a batch file, which only a shell can start.
  const shell = process.platform === 'win32';
  return run('npm', [...args, '--no-audit', '--no-fund'], { shell, ...options });
}

/**
 * @param {string[]} args
 * @param {SpawnOptions} [options]
 * @returns {Promise<void>}
 */
export function jest(args, options) {
  const flags = ['--experimental-vm-modules', '--disable-warning=ExperimentalWarning'];
  return node([...flags, join('node_modules', 'jest', 'bin', 'jest.js'), ...args], options);
}

/**
 * @param {string[]} args
 * @param {SpawnOptions} [options]
 * @returns {Promise<void>}
 */
export function tsc(args, options) {
  return node([join('node_modules', 'typescript', 'bin', 'tsc'), ...args], options);
}
