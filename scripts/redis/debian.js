import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { cache } from '../support/paths.js';

const exec = promisify(execFile);
const home = join(cache, 'redis', 'debian');

// `exec` keeps the process id, so callers can treat this file as the server itself.
const LAUNCHER = `#!/bin/sh
here=$(dirname "$0")
for folder in "$here"/usr/lib/*-linux-* "$here"/lib/*-linux-*; do
  LD_LIBRARY_PATH="$folder\${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
export LD_LIBRARY_PATH
exec "$here/usr/bin/redis-server" "$@"
`;

/**
 * Unpacks the distribution's Redis into the cache, once and without root.
 *
 * @returns {Promise<string>} The path of the server.
 */
export async function unpackDebianRedis() {
  const binary = join(home, 'redis-server');
  if (existsSync(binary)) return binary;

  await mkdir(dirname(home), { recursive: true });
  const scratch = await mkdtemp(`${home}-`);
  try {
    const tree = join(scratch, 'tree');
    await unpack(await download(scratch), tree);
    // The tree appears whole or not at all, and of several processes the first one wins.
    await rename(tree, home).catch((error) => {
      if (!existsSync(binary)) throw error;
    });
    return binary;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/**
 * @param {string} scratch
 * @returns {Promise<string[]>} The package and those of its dependencies that the system lacks.
 */
async function download(scratch) {
  const lists = join(scratch, 'lists');
  const archives = join(scratch, 'archives');
  for (const folder of [lists, archives]) await mkdir(join(folder, 'partial'), { recursive: true });

  // Read after the system's own settings, whose hooks would touch the system's caches.
  const settings = join(scratch, 'apt.conf');
  await writeFile(
    settings,
    `Dir::State::Lists "${lists}";
     Dir::Cache "${scratch}";
     Debug::NoLocking "true";
     #clear APT::Update::Post-Invoke;
     #clear APT::Update::Post-Invoke-Success;\n`,
  );
  const aptGet = (/** @type {string[]} */ ...args) =>
    exec('apt-get', ['-c', settings, '-qq', ...args], { timeout: 180_000 });
  await aptGet('update');
  await aptGet('install', '--reinstall', '-d', '--no-install-recommends', 'redis-tools');

  const files = await readdir(archives);
  return files.filter((file) => file.endsWith('.deb')).map((file) => join(archives, file));
}

/**
 * @param {string[]} packages
 * @param {string} tree
 * @returns {Promise<void>}
 */
async function unpack(packages, tree) {
  for (const file of packages) await exec('dpkg-deb', ['-x', file, tree]);
  // Debian ships one binary, which picks its role from the name it is called by.
  await symlink('redis-check-rdb', join(tree, 'usr/bin/redis-server'));
  await writeFile(join(tree, 'redis-server'), LAUNCHER, { mode: 0o755 });
  await exec(join(tree, 'redis-server'), ['--version']);
}
