import { join, resolve } from 'node:path';
import ts from 'typescript';
import { readText } from '../support/files.js';
import { root } from '../support/paths.js';
import { compilerOptions } from './compiler.js';

const printer = ts.createPrinter({ removeComments: true, newLine: ts.NewLineKind.LineFeed });

/**
 * Describes the built package: what each entry point exports, then the types that those mention
 * without exporting them. Comments, private members and file names are left out, so that only a
 * change that users could notice changes the report.
 *
 * @returns {string}
 */
export function reportApi() {
  const entryPoints = findEntryPoints();
  const program = ts.createProgram([...entryPoints.values()], compilerOptions());
  const checker = program.getTypeChecker();

  /** @type {Map<string, string[]>} */
  const sections = new Map();
  /** @type {Set<ts.Symbol>} */
  const reached = new Set();
  for (const [name, path] of entryPoints) {
    const file = program.getSourceFile(path);
    const module = file && checker.getSymbolAtLocation(file);
    if (!module) continue;
    const entries = checker.getExportsOfModule(module).map((exported) => {
      const symbol = unalias(checker, exported);
      reached.add(symbol);
      const typeOnly = exported.declarations?.some(ts.isTypeOnlyImportOrExportDeclaration);
      const note = typeOnly && symbol.flags & ts.SymbolFlags.Value ? ' (type only)' : '';
      return describe(exported.name + note, symbol);
    });
    sections.set(name, entries);
  }

  const exportCount = reached.size;
  // A set's iterator also visits what is added along the way.
  for (const symbol of reached) {
    for (const node of declarationsOf(symbol)) collectMentions(checker, node, reached);
  }
  const unexported = [...reached].slice(exportCount).map((symbol) => describe(symbol.name, symbol));
  sections.set('Mentioned but not exported', unexported);

  return [...sections]
    .map(([title, entries]) => [`# ${title}\n`, ...entries.sort()].join('\n'))
    .join('\n');
}

/** @returns {Map<string, string>} The declaration file of each entry point. */
function findEntryPoints() {
  /** @type {{ name: string, exports: Record<string, { import?: string }> }} */
  const { name, exports } = JSON.parse(readText('package.json'));
  return new Map(
    Object.entries(exports).flatMap(([subpath, { import: file }]) =>
      file ? [[name + subpath.slice(1), join(root, file.replace(/\.js$/, '.d.ts'))]] : [],
    ),
  );
}

/**
 * @param {ts.TypeChecker} checker
 * @param {ts.Symbol} symbol
 * @returns {ts.Symbol}
 */
function unalias(checker, symbol) {
  return symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
}

/**
 * @param {ts.Symbol} symbol
 * @returns {ts.Node[]} Its top-level declarations in this package.
 */
function declarationsOf(symbol) {
  return (symbol.declarations ?? [])
    .map((node) => (ts.isVariableDeclaration(node) ? node.parent.parent : node))
    .filter((node) => node.parent && ts.isSourceFile(node.parent))
    .filter((node) => resolve(node.getSourceFile().fileName).startsWith(join(root, 'dist')));
}

/**
 * @param {ts.TypeChecker} checker
 * @param {ts.Node} node
 * @param {Set<ts.Symbol>} reached
 */
function collectMentions(checker, node, reached) {
  // What Nest injects into a service is not for users, and would pull in the whole engine.
  if (ts.isConstructorDeclaration(node)) return;
  const mentioned = ts.isIdentifier(node) && checker.getSymbolAtLocation(node);
  const symbol = mentioned && unalias(checker, mentioned);
  if (symbol && declarationsOf(symbol).length > 0) reached.add(symbol);
  ts.forEachChild(node, (child) => collectMentions(checker, child, reached));
}

/**
 * @param {string} name
 * @param {ts.Symbol} symbol
 * @returns {string}
 */
function describe(name, symbol) {
  const code = declarationsOf(symbol)
    .map((node) => printer.printNode(ts.EmitHint.Unspecified, node, node.getSourceFile()))
    .join('\n')
    .replace(/^(export )?(declare )?/gm, '')
    .replace(/^ +(#private;|private (?!constructor).*)\n/gm, '')
    .replace(/import\("\.[^"]*"\)\./g, '');
  return `## ${name}\n${code}\n`;
}
