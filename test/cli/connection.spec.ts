import { createPrivateKey } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from '@jest/globals';
import { createCertificate } from '../../scripts/redis/certificate.js';
import { connectionOf } from '../../lib/cli/connection.js';
import { messageOf } from '../../lib/cli/failure.js';
import { diagnose } from '../../lib/source/redis/diagnoses.js';
import { closeAfterTest } from '../support/app.js';
import { startRedis, useRedis } from '../support/redis-server.js';
import { bootShop, cli } from './support.js';

const tls = createCertificate({ name: 'redis.test' });
const folder = mkdtempSync(join(tmpdir(), 'redis-schedule-pem-'));
const FILES = {
  CERT: tls.cert,
  KEY: tls.key,
  BOTH: tls.key + tls.cert,
  OTHER: createCertificate().key,
  LOCKED: createPrivateKey(tls.key).export({
    type: 'pkcs8',
    format: 'pem',
    cipher: 'aes-128-cbc',
    passphrase: 'phrase',
  }),
};
for (const [name, text] of Object.entries(FILES)) writeFileSync(join(folder, name), text);
afterAll(() => rmSync(folder, { recursive: true }));

const TRUSTING = '--cacert CERT --sni redis.test';
const MUTUAL = `${TRUSTING} --cert CERT --key KEY`;
const demanding = { tls, config: ['tls-auth-clients yes'] };
const redis = useRedis(demanding);

/** Runs a line whose words in capitals are the files. Resolves to the code and all that it printed. */
async function run(url: string, line: string) {
  const args = line.split(' ').map((word) => (word in FILES ? join(folder, word) : word));
  const { code, stdout, stderr } = await cli(args, { env: { REDIS_URL: url } });
  return [code, stdout + stderr];
}

async function start(options) {
  const server = await startRedis(options);
  closeAfterTest({ close: server.stop });
  return server;
}

describe('TLS', () => {
  it.each([MUTUAL, `${TRUSTING} --cert BOTH`])('connects with %s', async (flags) => {
    for (const url of [redis.url, redis.url.replace('rediss', 'redis')]) {
      expect(await run(url, `doctor ${flags}`)).toEqual([0, expect.stringContaining('ok')]);
    }
  });

  it.each([
    ['--cert BOTH', 1, 'its authority as --cacert.'],
    ['--cert BOTH --cacert CERT', 1, 'give it as --sni.'],
    [TRUSTING, 1, '--cert and --key'],
    ['--key KEY', 2, '--key goes with --cert'],
    ['--cert CERT', 2, 'Add --key'],
    ['--cert KEY --key CERT', 2, '--cert holds no certificate'],
    ['--cacert KEY', 2, '--cacert holds no certificate'],
    ['--cert CERT --key no-such-file', 2, '--key cannot be read (ENOENT)'],
    ['--cert CERT --key OTHER', 2, 'must belong together'],
    ['--cert CERT --key LOCKED', 2, 'no passphrase'],
  ])('names what is wrong with %s', async (flags, code, message) => {
    const result = await run(redis.url, `stats --prefix a ${flags}`);
    expect(result).toEqual([code, expect.stringContaining(message)]);
  });

  it('does not show a key that is given in the place of its file', async () => {
    for (const args of [['--key', tls.key], [`--key=${tls.key}`], [tls.key], ['--', tls.key]]) {
      const line = ['--url', redis.url, '--cert', join(folder, 'CERT'), 'doctor', ...args];
      const { code, stderr } = await cli(line);
      expect([code, stderr]).toEqual([2, expect.not.stringContaining(tls.key.split('\n')[1])]);
    }
  });

  it('reaches a Cluster', async () => {
    const { url, client } = await start({ ...demanding, args: ['--cluster-enabled', 'yes'] });
    await client.config('SET', 'cluster-announce-ip', '127.0.0.1');
    await client.cluster('ADDSLOTS', ...Array(16_384).keys());
    const result = await run(url, `doctor --cluster ${MUTUAL}`);
    expect(result).toEqual([0, expect.stringContaining('Redis at 127.0.0.1')]);
  });
});

describe('--sentinel', () => {
  const sentinelOf = ({ port }, { config = [], ...options } = {}) =>
    start({
      ...options,
      args: ['--sentinel'],
      config: [...config, `sentinel monitor main 127.0.0.1 ${port} 1`],
    });

  it("steers the primary, with the URL's password and database, and the sentinel's own", async () => {
    const primary = await start({ args: ['--requirepass', 'data-s3cret'] });
    const sentinel = await sentinelOf(primary, { config: ['requirepass own-s3cret'] });
    const login = ({ url }) => `${url.replace('//', '//:data-s3cret@')}/2`;
    const { prefix, schedules } = await bootShop(login(primary));
    await schedules.add({ id: 'a', handler: 'work', delay: '1d' });

    const line = `pause a --sentinel main --prefix ${prefix}`;
    const url = `${login(sentinel)}?sentinelPassword=own-s3cret`;
    expect(await run(url, line)).toEqual([0, 'Paused "a".\n']);
    expect(await schedules.get('a')).toMatchObject({ state: 'paused' });
  });

  it('uses TLS and the certificate for the sentinel and for the primary', async () => {
    const { url } = await sentinelOf(redis, demanding);
    const result = await run(url, `doctor --sentinel main ${MUTUAL}`);
    expect(result).toEqual([0, expect.stringContaining('"main" through Sentinel')]);
  });

  it('is suggested when the URL names a sentinel', async () => {
    const { url } = await sentinelOf(redis);
    for (const line of ['doctor', 'stats --prefix a']) {
      expect(await run(url, line)).toEqual([1, expect.stringContaining('add --sentinel')]);
    }
  });

  // The command itself would try for ten seconds.
  it.each([
    ['NOAUTH Authentication required.', '?sentinelPassword='],
    ['self-signed certificate', 'Check --cacert'],
  ])('advises in its own terms when the sentinel fails with %s', (cause, advice) => {
    const diagnosis = diagnose(`All sentinels are unreachable. Last error: ${cause}`, 'Redis');
    expect(messageOf(new Error(diagnosis))).toContain(advice);
  });

  it('takes no socket, in whose place ioredis would dial localhost', () => {
    const flags = { url: join(folder, 'socket'), sentinel: 'main' };
    expect(() => connectionOf(flags)).toThrow('a host and a port');
  });
});
