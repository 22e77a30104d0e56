import { existsSync } from 'node:fs';
import { findProgram } from '../support/programs.js';
import { CommandError } from '../support/run.js';
import { unpackDebianRedis } from './debian.js';

/** @type {Partial<Record<NodeJS.Platform, string>>} */
const INSTALL_COMMANDS = {
  darwin: 'brew install redis',
  freebsd: 'pkg install redis',
  win32: 'wsl --install, then work inside WSL',
};

/** @type {Record<string, string>} */
const LINUX_INSTALL_COMMANDS = {
  dnf: 'sudo dnf install redis',
  apk: 'sudo apk add redis',
  pacman: 'sudo pacman -S valkey',
  zypper: 'sudo zypper install redis',
};

/** @returns {string} */
function installCommand() {
  const linux = Object.entries(LINUX_INSTALL_COMMANDS).find(([manager]) => findProgram(manager));
  return INSTALL_COMMANDS[process.platform] ?? linux?.[1] ?? 'sudo apt-get install redis-server';
}

/**
 * Finds a server to run: `REDIS_SERVER_BIN`, else one on PATH, else Debian's package.
 *
 * @returns {Promise<string>}
 */
export async function findRedisBinary() {
  const chosen = process.env.REDIS_SERVER_BIN;
  if (chosen) {
    const path = existsSync(chosen) ? chosen : findProgram(chosen);
    if (!path)
      throw new CommandError(`REDIS_SERVER_BIN is "${chosen}", but there is no such program.`);
    return path;
  }
  try {
    return (
      findProgram('redis-server') ?? findProgram('valkey-server') ?? (await unpackDebianRedis())
    );
  } catch (cause) {
    throw new CommandError(
      `No redis-server is on PATH. Install one (${installCommand()}) or set REDIS_SERVER_BIN.\n` +
        `Debian's package could not be used instead: ${/** @type {Error} */ (cause).message}`,
      { cause },
    );
  }
}
