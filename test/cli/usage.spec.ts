import { readFileSync } from 'node:fs';
import { PassThrough } from 'node:stream';
import { describe, expect, it } from '@jest/globals';
import { Session } from '../../lib/cli/session.js';
import { useRedis } from '../support/redis-server.js';
import { cli, rowsOf } from './support.js';

const redis = useRedis({ args: ['--requirepass', 'right-s3cret'] });

const commandsIn = (help) =>
  [...(help.split('Commands:')[1] ?? '').split('\n\n')[0].matchAll(/^ {2}(?!help)(\w+)/gm)].map(
    ([, name]) => name,
  );

it('has help with examples for every command, whose options exist', async () => {
  const paths = [[]];
  for (const path of paths) {
    const { code, stdout } = await cli([...path, '--help']);
    expect([code, stdout]).toEqual([0, expect.stringContaining('Examples:\n')]);
    const commands = commandsIn(stdout);
    paths.push(...commands.map((name) => [...path, name]));
    if (commands.length > 0) continue;
    const [usage, examples] = stdout.split('Examples:');
    for (const option of examples.match(/--[\w-]+/g)) expect(usage).toContain(`${option} `);
  }
  expect(paths).toContainEqual(['dead', 'retry']);
});

it("prints the package's version", async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(await cli(['--version'])).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
});

it.each([
  ['lst', 'Did you mean list?'],
  ['show', "missing required argument 'id'"],
  ['stats extra', 'too many arguments'],
  ['stats', '--prefix'],
  ['list --prefix a --limit ten', '--limit'],
  ['list --prefix a --limit 5 --all', 'cannot be used with'],
  ['stats --prefix {a}', 'has a brace'],
  ['delete --prefix a', 'either ids or --group'],
  ['dead', 'Usage:'],
  ['preview --cron 0 9 * * *', 'goes in quotes'],
  ['doctor --sentinel a --cluster', 'cannot be used with'],
  ['doctor --sentinel sentinel-1:26379', "takes the primary's name"],
])('exits with 2 for "%s"', async (line, message) => {
  expect(await cli([...line.split(' '), '--url', redis.url])).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});

it.each([undefined, '', ' '])('has no default address when REDIS_URL is %j', (REDIS_URL) => {
  const stream = new PassThrough();
  // Only the options are read, so that nothing would be dialled even if there were one.
  const session = new Session(
    { stdin: stream, stdout: stream, stderr: stream, env: { REDIS_URL } },
    { prefix: 'shop' },
  );
  expect(() => session.parseOptions()).toThrow('--url or in REDIS_URL');
});

it('prefers --url to REDIS_URL', async () => {
  const withPassword = (password) => redis.url.replace('//', `//:${password}@`);
  const env = { REDIS_URL: withPassword('wrong') };
  expect(await cli(['doctor'], { env })).toMatchObject({ code: 1 });
  const url = withPassword('right-s3cret');
  expect(await cli(['doctor', '--url', url], { env })).toMatchObject({ code: 0 });
});

it.each([
  'stats --prefix a --url redis://:wrong-s3cret@HOST',
  'stats --prefix a --url redis://:right-s3cret@HOST',
  'stats --prefix a --url redis://:right-s3cret@HOST --cluster',
  'stats --prefix a --url redis://:right-s3cret@HOST/99',
  'stats --prefix a --url redis://HOST?password=wrong-s3cret',
  'stats --prefix a --url redis://:s3cret/x@HOST',
  'stats --prefix a --url http://:s3cret@HOST',
  'stats --prefix redis://:s3cret@HOST --url redis://:right-s3cret@HOST',
  'doctor --url redis://nobody:s3cret@HOST',
  'doctor --url redis://nobody:s3cret@HOST --json',
  'stats --prefix redis://HOST?password=s3cret --url redis://:right-s3cret@HOST',
  'doctor --sentinel redis://:s3cret@HOST',
  'doctor --sni redis://:s3cret@HOST',
  'doctor --cert s3cret',
  'stats --ulr=redis://:s3cret@HOST',
  'stats --password=s3cret',
  'stats -as3cret',
  'stats -yas3cret',
  'stats redis://:s3cret@HOST',
  'redis://:s3cret@HOST stats',
  'redis://HOST?password=s3cret stats',
  'dead :s3cret@HOST',
])('shows no password for "%s"', async (line) => {
  const args = line.replaceAll('HOST', `127.0.0.1:${redis.port}`).split(' ');
  const { code, stdout, stderr } = await cli(args, { env: { REDIS_URL: redis.url } });
  expect(code).not.toBe(0);
  expect(stderr).toContain('error: ');
  expect(stdout + stderr).not.toContain('s3cret');
});

describe('preview', () => {
  const preview = (...args) => cli(['preview', ...args], { env: { REDIS_URL: redis.url } });

  it('gives the instant and the local time, over a clock change', async () => {
    const result = await preview(
      ...['--cron', '0 9 * * *', '--time-zone', 'europe/berlin', '--after', '2030-03-30'],
      ...['--count', '3', '--except', '2030-04-01..2030-04-03', '2030-04-04'],
    );
    expect(rowsOf(result)).toEqual([
      ['2030-03-30T08:00:00Z', 'Sat', '2030-03-30 09:00:00'],
      ['2030-03-31T07:00:00Z', 'Sun', '2030-03-31 09:00:00'],
      ['2030-04-05T07:00:00Z', 'Fri', '2030-04-05 09:00:00'],
    ]);
  });

  it("takes a rule's own zone", async () => {
    const rule = 'DTSTART;TZID=Asia/Tokyo:21000101T090000\nRRULE:FREQ=YEARLY;COUNT=1';
    expect(rowsOf(await preview('--rrule', rule))).toEqual([
      ['2100-01-01T00:00:00Z', 'Fri', '2100-01-01 09:00:00'],
    ]);
  });

  it('prints JSON', async () => {
    const { stdout } = await preview(
      ...['--every', '1 month', '--start-at', '2100-01-31', '--max-occurrences', '2', '--json'],
    );
    expect(JSON.parse(stdout)).toEqual(['2100-01-31T00:00:00.000Z', '2100-02-28T00:00:00.000Z']);
  });

  it.each([[[]], [['--cron', '61 * * * *']], [['--every', '1h', '--cron', '* * * * *']]])(
    'exits with 2 for %j',
    async (args) => {
      expect(await preview(...args)).toMatchObject({ code: 2, stdout: '' });
    },
  );
});
