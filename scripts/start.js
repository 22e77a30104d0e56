import { join } from 'node:path';
import { build } from './support/build.js';
import { CommandError, main, node } from './support/run.js';

const NEST_CLI = join('node_modules', '@nestjs', 'cli', 'bin', 'nest.js');

await main(async () => {
  stopWithParent();
  await build();
  const redis = process.env.REDIS_URL ? undefined : await startPrivateRedis();
  const REDIS_URL = process.env.REDIS_URL || redis?.url || 'memory';
  try {
    // A shell between the CLI and the sample would keep signals from reaching it.
    await node([NEST_CLI, 'start', '--no-shell', ...process.argv.slice(2)], {
      env: { ...process.env, REDIS_URL },
    });
  } finally {
    await redis?.stop();
  }
});

/** @returns {Promise<import('./redis/server.js').RedisServer | undefined>} */
async function startPrivateRedis() {
  // Imported late, because it needs the dependencies.
  const { startRedis } = await import('./redis/server.js');
  try {
    const redis = await startRedis();
    console.log(`Started a private Redis at ${redis.url}. Set REDIS_URL to use your own.`);
    return redis;
  } catch (error) {
    console.warn(error instanceof CommandError ? error.message : String(error));
    console.warn("Falling back to connection: 'memory'. Schedules will not survive a restart.");
    return undefined;
  }
}

/** npm passes SIGTERM to the shell that runs this script, and some shells die without a word. */
function stopWithParent() {
  const parent = process.ppid;
  const timer = setInterval(() => {
    if (process.ppid === parent) return;
    clearInterval(timer);
    process.kill(process.pid, 'SIGTERM');
  }, 100).unref();
}
