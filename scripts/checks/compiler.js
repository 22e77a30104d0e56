import { join } from 'node:path';
import ts from 'typescript';
import { root } from '../support/paths.js';

/** @returns {ts.CompilerOptions} Those of the project's `tsconfig.json`. */
export function compilerOptions() {
  const { config } = ts.readConfigFile(join(root, 'tsconfig.json'), ts.sys.readFile);
  return ts.parseJsonConfigFileContent(config, ts.sys, root).options;
}
