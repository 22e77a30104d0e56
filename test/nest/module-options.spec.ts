import { describe, expect, it } from '@jest/globals';
import { parseModuleOptions } from '../../lib/nest/module-options.js';

const parse = (options: object) => parseModuleOptions({ prefix: 'shop', ...options });

describe('module options', () => {
  it('have the documented defaults', () => {
    expect(parse({})).toMatchObject({
      store: { connection: 'redis://127.0.0.1:6379', shards: 1, commandTimeout: 5_000 },
      settings: {
        worker: true,
        concurrency: 200,
        handlerConcurrency: 10,
        timeZone: 'UTC',
        lease: 60_000,
        fastRecovery: true,
        pollInterval: 10_000,
        shutdownTimeout: 20_000,
        requireConnection: true,
        scripts: false,
      },
      middleware: [],
      importers: [],
    });
  });

  it('read numbers, booleans and durations as the environment gives them', () => {
    const typed = { shards: 4, worker: false, concurrency: 50, lease: 30_000, scripts: true };
    const text = {
      shards: '4',
      worker: 'False',
      concurrency: ' 50 ',
      lease: '30000',
      scripts: '1',
    };
    expect(parse(text)).toEqual(parse(typed));
  });

  it('take the default for an unset variable', () => {
    expect(parse({ worker: undefined, lease: undefined, timeZone: undefined })).toEqual(parse({}));
  });

  it('take one importer or several', () => {
    const importer = { name: 'old', read() {} };
    expect(parse({ migrateFrom: importer }).importers).toEqual([importer]);
    expect(parse({ migrateFrom: [importer, importer] }).importers).toHaveLength(2);
  });

  it.each([
    [{ prefix: undefined }, /prefix is required/],
    [{ prefix: '' }, /prefix/],
    [{ prefix: '{shop}' }, /brace/],
    [{ connection: undefined }, /connection is undefined.*environment/],
    [{ concurency: 5 }, /"concurency".*"concurrency"/],
    [{ shards: 0 }, /shards/],
    [{ shards: 1025 }, /shards.*1024/],
    [{ concurrency: 'many' }, /concurrency.*many/],
    [{ handlerConcurrency: NaN }, /handlerConcurrency/],
    [{ worker: 'maybe' }, /worker.*maybe/],
    [{ timeZone: 'Mars/Olympus' }, /Mars\/Olympus/],
    [{ lease: 60 }, /lease/],
    [{ pollInterval: '30d' }, /pollInterval.*24 days/],
    [{ defaults: { retries: 3 } }, /retries.*defaults/],
    [{ defaults: { overlap: 'never' } }, /overlap/],
    [{ serializer: { parse() {} } }, /serializer.*stringify/],
    [{ middleware: [() => {}] }, /middleware.*classes/],
    [{ middleware: [undefined] }, /middleware.*classes/],
    [{ migrateFrom: 'redis://old' }, /migrateFrom.*fromTaskiq/],
  ])('refuse %j', (options, message) => {
    expect(() => parse(options)).toThrow(message);
  });

  it('keep the password out of the error when a URL is given in their place', () => {
    const attempt = () => parseModuleOptions('redis://:hunter2@localhost' as any);
    expect(attempt).toThrow(/an object/);
    expect(attempt).not.toThrow(/hunter2/);
  });
});
