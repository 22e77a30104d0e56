import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { build } from './support/build.js';
import { cache } from './support/paths.js';
import { findProgram } from './support/programs.js';
import { CommandError, jest, main, run } from './support/run.js';

/** @typedef {{ name: string, program: string, version: string }} Server */

/** @type {Server[]} Each program comes in the conda-forge package of the same name. */
const SERVERS = [
  { name: 'redis-6.2', program: 'redis-server', version: '6.2' },
  { name: 'redis-7', program: 'redis-server', version: '7' },
  { name: 'redis-8', program: 'redis-server', version: '8' },
  { name: 'valkey-9', program: 'valkey-server', version: '9' },
];

await main(async () => {
  delete process.env.REDIS_URL;
  await build();
  const args = process.argv.length > 2 ? process.argv.slice(2) : ['test/source/'];
  for (const server of SERVERS) {
    console.log(`\n== ${server.name}`);
    const REDIS_SERVER_BIN = await installServer(server);
    await run(REDIS_SERVER_BIN, ['--version']);
    await jest(args, { env: { ...process.env, REDIS_SERVER_BIN } });
  }
});

/**
 * @param {Server} server
 * @returns {Promise<string>} The path of its binary.
 */
async function installServer({ name, program, version }) {
  const prefix = join(cache, 'redis', name);
  const binary = join(prefix, 'bin', program);
  if (existsSync(binary)) return binary;

  if (!findProgram('micromamba')) {
    throw new CommandError(
      `${name} is installed from conda-forge with micromamba, which is not on PATH. Install ` +
        'micromamba, or test a server of your own: REDIS_SERVER_BIN=<path> npm test -- test/source/',
    );
  }
  await run('micromamba', [
    ...['create', '--yes', '--quiet', '--prefix', prefix],
    ...['--override-channels', '--channel', 'conda-forge', `${program}=${version}`],
  ]);
  return binary;
}
