import { cp, mkdir, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from './support/build.js';
import { readText } from './support/files.js';
import { root } from './support/paths.js';
import { CommandError, jest, main, node, npm, tsc } from './support/run.js';

/**
 * @typedef {object} Consumer
 * @property {'tarball' | 'git'} from
 * @property {'module' | 'commonjs'} type
 * @property {Record<string, string>} compilerOptions
 * @property {Record<string, string>} dependencies
 */

const CONSUMERS = 'test/consumers';

await main(async () => {
  /** @type {Record<string, Consumer>} */
  const consumers = JSON.parse(readText(`${CONSUMERS}/consumers.json`));
  const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(consumers);
  const unknown = names.find((name) => !(name in consumers));
  if (unknown) {
    throw new CommandError(`No consumer "${unknown}". Try ${Object.keys(consumers).join(', ')}.`);
  }

  await build();
  // Outside the checkout, where its node_modules cannot stand in for a missing dependency.
  const scratch = await mkdtemp(join(tmpdir(), 'redis-schedule-consumers-'));
  try {
    const sources = { tarball: await pack(scratch), git: `git+${pathToFileURL(root).href}` };
    for (const name of names) {
      console.log(`\n== ${name}`);
      const consumer = consumers[name];
      await createApp(join(scratch, name), consumer, sources[consumer.from]);
      await testApp(join(scratch, name), consumer);
    }
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
});

/**
 * @param {string} emptyFolder
 * @returns {Promise<string>} The tarball, as a dependency.
 */
async function pack(emptyFolder) {
  await npm(['pack', '--loglevel=warn', '--pack-destination', emptyFolder]);
  const [tarball] = await readdir(emptyFolder);
  return `file:${join(emptyFolder, tarball)}`;
}

/**
 * @param {string} cwd
 * @param {Consumer} consumer
 * @param {string} source Where the package comes from.
 * @returns {Promise<void>}
 */
async function createApp(cwd, { type, compilerOptions, dependencies }, source) {
  const files = {
    'package.json': {
      private: true,
      type,
      dependencies: { ...dependencies, 'nestjs-redis-schedule': source },
      jest: { roots: ['out'], transform: {}, testTimeout: 30_000 },
    },
    'tsconfig.json': { extends: './tsconfig.base.json', compilerOptions },
  };
  await mkdir(cwd);
  await cp(join(root, CONSUMERS, 'app'), cwd, { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    await writeFile(join(cwd, name), JSON.stringify(content, null, 2));
  }
  await npm(['install', '--loglevel=error'], { cwd });
}

/**
 * @param {string} cwd
 * @param {Consumer} consumer
 * @returns {Promise<void>}
 */
async function testApp(cwd, { type }) {
  await tsc([], { cwd });
  const { startRedis } = await import('./redis/server.js');
  const redis = await startRedis();
  try {
    const options = { cwd, env: { ...process.env, REDIS_URL: redis.url } };
    await node(['out/main.js'], { ...options, timeout: 60_000, killSignal: 'SIGKILL' });
    // A CommonJS app runs jest without the flag for ES modules, and must not need it.
    if (type === 'module') await jest(['--verbose'], options);
    else await node(['node_modules/jest/bin/jest.js', '--verbose'], options);
  } finally {
    await redis.stop();
  }
}
