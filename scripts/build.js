import { build } from './support/build.js';
import { main } from './support/run.js';

await main(() => build({ force: process.argv.includes('--force') }));
