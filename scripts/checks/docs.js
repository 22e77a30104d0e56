import { join, relative, resolve } from 'node:path';
import ts from 'typescript';
import { listFiles, readText } from '../support/files.js';
import { root } from '../support/paths.js';
import { CommandError, main } from '../support/run.js';
import { compilerOptions } from './compiler.js';

const BLOCK = /^[ \t]*(`{3,})(?:ts|typescript)\b.*\n([^]*?)^[ \t]*\1/gm;

await main(() => {
  const named = process.argv.slice(2).map((page) => relative(root, page));
  const pages = named.length > 0 ? named : ['README.md', ...listFiles('docs', '.md')];
  const examples = new Map(pages.flatMap(examplesIn));
  const errors = compile(examples);
  if (errors) throw new CommandError(errors);
  console.log(`${examples.size} examples compile.`);
});

/**
 * @param {string} page
 * @returns {[path: string, code: string][]} Padded, so that line numbers are those of the page.
 */
function examplesIn(page) {
  const text = readText(page);
  return [...text.matchAll(BLOCK)].map((block) => {
    const line = text.slice(0, block.index).split('\n').length;
    return [join(root, `${page}.${line}.ts`), '\n'.repeat(line) + block[2]];
  });
}

/**
 * @param {Map<string, string>} examples
 * @returns {string} The errors, if any.
 */
function compile(examples) {
  const options = { ...compilerOptions(), moduleDetection: ts.ModuleDetectionKind.Force };
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => examples.get(resolve(path)) ?? ts.sys.readFile(path);

  const program = ts.createProgram([...examples.keys()], options, host);
  const diagnostics = [...examples.keys()].flatMap((path) =>
    ts.getPreEmitDiagnostics(program, program.getSourceFile(path)),
  );
  return ts.formatDiagnostics(diagnostics, host).replace(/\.md\.\d+\.ts\(/g, '.md(');
}
