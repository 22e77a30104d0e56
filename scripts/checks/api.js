import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from '../support/build.js';
import { readText } from '../support/files.js';
import { root } from '../support/paths.js';
import { CommandError, main } from '../support/run.js';
import { reportApi } from './api-report.js';

const REPORT = 'scripts/checks/public-api.txt';

await main(async () => {
  await build();
  const report = reportApi();
  if (process.argv.includes('--update')) return writeFileSync(join(root, REPORT), report);
  if (report === readText(REPORT)) return console.log('The public API matches its report.');

  spawnSync('diff', ['-u', REPORT, '-'], { cwd: root, input: report, stdio: ['pipe', 1, 2] });
  throw new CommandError(`The public API differs from ${REPORT}. If intended: npm run api:update`);
});
