import { expect, it } from '@jest/globals';
import { findViolations } from '../../scripts/checks/layer-rules.js';

const check = (files) =>
  findViolations(new Map(Object.entries(files)), ['@nestjs/core', 'ioredis']);

it.each([
  ['lib/nest/a.ts', "import { a } from '../engine/a.js'"],
  ['lib/nest/a.ts', "import { type Redis } from 'ioredis'"],
  ['lib/engine/a.ts', "import { a } from '../source/memory/a.js'"],
  ['lib/source/redis/scripts/a.ts', "import { Redis } from 'ioredis'"],
])('lets %s %s', (path, text) => {
  expect(check({ [path]: text })).toEqual([]);
});

it.each([
  ['lib/schedule/a.ts', "import type { A } from '../engine/a.js'", 'may not depend on engine'],
  ['lib/schedule/a.ts', "import 'node:fs/promises'", 'schedule is pure'],
  ['lib/engine/a.ts', "await import('../source/redis/a.js')", 'may not depend on source/redis'],
  ['lib/engine/a.ts', "import { A } from '@nestjs/core/injector'", 'may not know Nest'],
  ['lib/engine/a.ts', "type A = import('ioredis').Redis", 'may not know ioredis'],
  ['lib/nest/a.ts', "import { Redis } from 'ioredis'", 'only its types'],
  ['lib/index.ts', "export * from './testing/index.js'", 'may not depend on testing'],
  ['lib/migrate/a.ts', "import type { Queue } from 'bullmq'", 'neither a dependency'],
  ['lib/utils/a.ts', '', 'belongs to no layer'],
])('does not let %s %s', (path, text, reason) => {
  expect(check({ [path]: text })).toEqual([expect.stringContaining(reason)]);
});

it('reports a cycle, unless only a type closes it', () => {
  const closedBy = (text) => check({ 'lib/nest/a.ts': "import './b.js'", 'lib/nest/b.ts': text });
  expect(closedBy("import { A } from './a.js'")).toEqual([
    'cycle: lib/nest/a.ts -> lib/nest/b.ts -> lib/nest/a.ts',
  ]);
  expect(closedBy("import type { A } from './a.js'")).toEqual([]);
});
