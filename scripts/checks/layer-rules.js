import { importsOf } from './imports.js';

/** @import { Import } from './imports.js' */

const CORE = ['schedule', 'source', 'source/memory', 'source/redis', 'engine', 'nest'];

/** What each layer may import besides itself. `source` is the storage contract. */
const LAYERS = new Map([
  ['schedule', []],
  ['source', ['schedule']],
  ['source/memory', ['schedule', 'source']],
  ['source/redis', ['schedule', 'source']],
  // Per-replica timers run on the memory source.
  ['engine', ['schedule', 'source', 'source/memory']],
  ['nest', CORE],
  ['index.ts', CORE],
  ['testing', [...CORE, 'index.ts']],
  ['migrate', [...CORE, 'index.ts']],
  ['dashboard', [...CORE, 'index.ts']],
]);

const NEST_LAYERS = ['nest', 'index.ts', 'testing', 'migrate', 'dashboard'];
const REDIS_LAYERS = ['source/redis', 'migrate'];
const PURE_BUILTINS = ['node:buffer', 'node:crypto', 'node:util'];

/**
 * @param {Map<string, string>} sources The text of each file in `lib/`, by path.
 * @param {string[]} packages Those that users are sure to have, or are told to install.
 * @returns {string[]} One line for each broken rule.
 */
export function findViolations(sources, packages) {
  const graph = new Map([...sources].map(([path, text]) => [path, importsOf(path, text)]));
  const violations = [...graph].flatMap(([path, imports]) => {
    const layer = layerOf(path);
    if (!layer) return [`${path}: belongs to no layer`];
    return imports.flatMap((entry) => {
      const reason = entry.local ? judgeFile(layer, entry) : judgePackage(layer, entry, packages);
      return reason ? [`${path} imports ${entry.target}: ${reason}`] : [];
    });
  });
  return [...violations, ...findCycles(graph).map((cycle) => `cycle: ${cycle.join(' -> ')}`)];
}

/**
 * @param {string} path
 * @returns {string | undefined}
 */
function layerOf(path) {
  return [...LAYERS.keys()].findLast((layer) => `${path}/`.startsWith(`lib/${layer}/`));
}

/**
 * @param {string} layer
 * @param {Import} entry
 * @returns {string | undefined} Why it is not allowed.
 */
function judgeFile(layer, { target }) {
  const other = layerOf(target) ?? 'what is outside the layers';
  if (other === layer || LAYERS.get(layer)?.includes(other)) return undefined;
  return `${layer} may not depend on ${other}`;
}

/**
 * @param {string} layer
 * @param {Import} entry
 * @param {string[]} packages
 * @returns {string | undefined} Why it is not allowed.
 */
function judgePackage(layer, { target, typeOnly }, packages) {
  if (target.startsWith('node:')) {
    return layer === 'schedule' && !PURE_BUILTINS.includes(target) ? 'schedule is pure' : undefined;
  }
  if (!packages.includes(target)) return 'it is neither a dependency nor a peer dependency';
  if (target.startsWith('@nestjs/') && !NEST_LAYERS.includes(layer)) {
    return `${layer} may not know Nest`;
  }
  if (target === 'ioredis' && !REDIS_LAYERS.includes(layer)) {
    if (!NEST_LAYERS.includes(layer)) return `${layer} may not know ioredis`;
    if (!typeOnly) return `${layer} may import only its types`;
  }
  return undefined;
}

/**
 * Imports of types are erased, so they cannot upset the order in which files load.
 *
 * @param {Map<string, Import[]>} graph
 * @returns {string[][]}
 */
function findCycles(graph) {
  const visited = new Set();
  /** @type {(path: string, trail: string[]) => string[][]} */
  const walk = (path, trail) => {
    if (trail.includes(path)) return [[...trail.slice(trail.indexOf(path)), path]];
    if (visited.has(path)) return [];
    visited.add(path);
    return (graph.get(path) ?? [])
      .filter(({ local, typeOnly }) => local && !typeOnly)
      .flatMap(({ target }) => walk(target, [...trail, path]));
  };
  return [...graph.keys()].flatMap((path) => walk(path, []));
}
