import { listFiles, readText } from '../support/files.js';
import { CommandError, main } from '../support/run.js';
import { findViolations } from './layer-rules.js';

await main(() => {
  const { dependencies, peerDependencies } = JSON.parse(readText('package.json'));
  const sources = new Map(listFiles('lib', '.ts').map((path) => [path, readText(path)]));
  const violations = findViolations(sources, Object.keys({ ...dependencies, ...peerDependencies }));
  if (violations.length > 0) throw new CommandError(violations.join('\n'));
  console.log(`${sources.size} files keep to their layers.`);
});
