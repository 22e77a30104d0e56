import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import js from '@eslint/js';
import { expect, it } from '@jest/globals';
import { Linter } from 'eslint';
import globals from 'globals';
import { format, resolveConfig } from 'prettier';
import ts from 'typescript';
import { SCRIPT } from '../../../lib/dashboard/browser/script.js';

it('passes the linter', () => {
  const config = [js.configs.recommended, { languageOptions: { globals: globals.browser } }];
  expect(new Linter().verify(SCRIPT, config)).toEqual([]);
});

it('is formatted', async () => {
  expect(SCRIPT).toBe(
    await format(SCRIPT, { ...(await resolveConfig('package.json')), parser: 'babel' }),
  );
});

it('type-checks strictly against the DOM', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'dashboard-script-'));
  try {
    const file = join(folder, 'script.mjs');
    await writeFile(file, SCRIPT);
    const program = ts.createProgram([file], {
      strict: true,
      checkJs: true,
      allowJs: true,
      noEmit: true,
      types: [],
      target: ts.ScriptTarget.ES2022,
      lib: ['lib.es2022.d.ts', 'lib.dom.d.ts'],
    });
    const problems = ts.getPreEmitDiagnostics(program, program.getSourceFile(file));
    expect(
      problems.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n')),
    ).toEqual([]);
  } finally {
    await rm(folder, { recursive: true });
  }
});
