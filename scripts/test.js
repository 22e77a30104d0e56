import { findRedisBinary } from './redis/binary.js';
import { build } from './support/build.js';
import { jest, main } from './support/run.js';

await main(async () => {
  // Tests only ever talk to servers that they started.
  delete process.env.REDIS_URL;
  await build();
  // Without a server, fail once with the remedy rather than once for each test.
  await findRedisBinary();
  await jest(process.argv.slice(2));
});
