import { posix } from 'node:path';
import ts from 'typescript';

/**
 * @typedef {object} Import
 * @property {string} target A path from the checkout's root, or a package's name.
 * @property {boolean} local Whether `target` is a path.
 * @property {boolean} typeOnly
 */

/**
 * @param {string} path From the checkout's root.
 * @param {string} text
 * @returns {Import[]} Static and dynamic imports, and re-exports.
 */
export function importsOf(path, text) {
  /** @type {Import[]} */
  const imports = [];
  const add = (/** @type {ts.Node | undefined} */ specifier, /** @type {boolean} */ typeOnly) => {
    if (!specifier || !ts.isStringLiteralLike(specifier)) return;
    imports.push({ ...resolve(path, specifier.text), typeOnly });
  };
  const visit = (/** @type {ts.Node} */ node) => {
    if (ts.isImportDeclaration(node)) {
      const clause = node.importClause;
      const typeOnly = clause?.isTypeOnly || (!clause?.name && allTypes(clause?.namedBindings));
      add(node.moduleSpecifier, typeOnly);
    } else if (ts.isExportDeclaration(node)) {
      add(node.moduleSpecifier, node.isTypeOnly || allTypes(node.exportClause));
    } else if (ts.isImportTypeNode(node) && ts.isLiteralTypeNode(node.argument)) {
      add(node.argument.literal, true);
    } else if (ts.isCallExpression(node) && node.expression.kind === ts.SyntaxKind.ImportKeyword) {
      add(node.arguments[0], false);
    }
    ts.forEachChild(node, visit);
  };
  visit(ts.createSourceFile(path, text, ts.ScriptTarget.Latest));
  return imports;
}

/**
 * @param {ts.NamedImportBindings | ts.NamedExportBindings | undefined} names
 * @returns {boolean}
 */
function allTypes(names) {
  return !!names && 'elements' in names && names.elements.every((name) => name.isTypeOnly);
}

/**
 * @param {string} importer
 * @param {string} specifier
 * @returns {{ target: string, local: boolean }}
 */
function resolve(importer, specifier) {
  if (specifier.startsWith('.')) {
    const target = posix.join(posix.dirname(importer), specifier).replace(/\.js$/, '.ts');
    return { target, local: true };
  }
  const target = specifier.split('/', specifier.startsWith('@') ? 2 : 1).join('/');
  return { target, local: false };
}
