/** The command line as users get it: installed from the tarball, and run as a process. */
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, it, jest } from '@jest/globals';
import { Cluster } from 'ioredis';
import { createCertificate } from '../../scripts/redis/certificate.js';
import { bootShop, idsOf, rowsOf } from '../cli/support.js';
import { closeAfterTest } from '../support/app.js';
import { startCluster } from '../support/cluster.js';
import { startRedis, useRedis } from '../support/redis-server.js';
import { until } from '../support/until.js';

// A test starts up to 20 processes, and on a loaded machine each takes seconds.
jest.setTimeout(400_000);

const PASSWORD = 'p@ss/w0rd';
const redis = useRedis();
const exec = promisify(execFile);
let scratch: string;

beforeAll(async () => {
  // Outside the checkout, where its node_modules cannot stand in for a missing dependency.
  scratch = await mkdtemp(join(tmpdir(), 'redis-schedule-installed-'));
  await exec('npm', ['pack', '--loglevel=error', '--pack-destination', scratch]);
});

afterAll(() => rm(scratch, { recursive: true, force: true }));

describe.each(['6', '5.4'])('with ioredis %s and no Nest', (version) => {
  let bin: string;
  let cwd: string;

  beforeAll(async () => {
    const tarball = (await readdir(scratch)).find((name) => name.endsWith('.tgz'));
    cwd = await mkdtemp(join(scratch, 'app-'));
    await writeFile(join(cwd, 'package.json'), '{}');
    const flags = ['--legacy-peer-deps', '--no-audit', '--no-fund'];
    await exec('npm', ['install', join(scratch, tarball), `ioredis@${version}`, ...flags], { cwd });
    expect(await readdir(join(cwd, 'node_modules'))).not.toContain('@nestjs');
    bin = join(cwd, 'node_modules/.bin/nestjs-redis-schedule');
  });

  /** The environment has nothing else, so the only Redis that it knows of is the test's. */
  const environment = (url, more = {}) => ({ PATH: process.env.PATH, REDIS_URL: url, ...more });

  function run(url: string, line: string, env = {}) {
    return exec(bin, line.split(' '), { env: environment(url, env) }).then(
      (printed) => ({ code: 0, ...printed }),
      ({ code, stdout, stderr }) => ({ code, stdout, stderr }),
    );
  }

  async function tour(shop, call) {
    const json = async (line) => {
      const { code, stdout, stderr } = await call(`${line} --prefix ${shop.prefix} --json`);
      expect([code, stderr]).toEqual([0, expect.not.stringContaining('error')]);
      return JSON.parse(stdout);
    };
    const ids = idsOf(30);
    await shop.schedules.addMany(ids.map((id) => ({ id, handler: 'work', cron: '0 9 1 1 *' })));
    await shop.bury(idsOf(20, 'letter'));
    shop.isMended = true;

    expect((await json('list')).map(({ id }) => id).sort()).toEqual([...ids].sort());
    expect(await json('pause id-1')).toMatchObject({ state: 'paused' });
    expect(await json('resume id-1')).toMatchObject({ state: 'scheduled' });
    await json('trigger id-2 --yes');
    await until(async () => (await shop.schedules.history('id-2')).length);
    expect(await json('show id-2')).toMatchObject({ runs: [{ outcome: 'completed' }] });
    expect(await json('dead list')).toHaveLength(20);
    expect(await json('dead delete --schedule-id letter-0 --yes')).toEqual({ deleted: 1 });
    expect(await json('dead retry --all --yes')).toEqual({ retried: 19 });
    await until(() => shop.ran.length === 20);
    expect(await json('runs --id letter-0')).toMatchObject([{ outcome: 'failed' }]);
    expect(await json('pause --handler work')).toEqual({ paused: true });
    expect(await json('backfill id-3 --from 2020-01-01 --to 2021-01-01 -y')).toEqual({ added: 2 });
    expect(await json('cancel id-3 --yes')).toEqual({ cancelled: true });
    expect(await json('resume --handler work')).toEqual({ resumed: true });
    expect(await json(`delete ${ids.join(' ')} --yes`)).toEqual({ deleted: 30 });
    expect(await json('upgrade')).toEqual({ format: 2, upgraded: false });
    expect((await json('stats')).replicas).toHaveLength(1);
    return json('doctor');
  }

  it('has help and a version, previews, and exits with 2 when misused', async () => {
    expect(await run(redis.url, '--help')).toMatchObject({ code: 0, stderr: '' });
    const { version } = JSON.parse(await readFile('package.json', 'utf8'));
    expect(await run(redis.url, '--version')).toMatchObject({ code: 0, stdout: `${version}\n` });
    expect(rowsOf(await run(redis.url, 'preview --every 1h --count 3'))).toHaveLength(3);
    expect(await run(redis.url, 'delete')).toMatchObject({ code: 2, stdout: '' });
  });

  it('does its work on one server', async () => {
    const doctor = await tour(await bootShop(redis.url), (line) => run(redis.url, line));
    expect(doctor.works).toBe(true);
  });

  it('does its work on a Cluster with a password, and the doctor sees each primary', async () => {
    const cluster = await startCluster({ args: ['--requirepass', PASSWORD] });
    try {
      const options = { lazyConnect: true, redisOptions: { password: PASSWORD } };
      const shop = await bootShop(new Cluster(cluster.nodes, options), { shards: 12 });
      const url = cluster.servers[0].url.replace('//', `//:${encodeURIComponent(PASSWORD)}@`);
      const { client, port } = cluster.servers[2];
      await client.config('SET', 'maxmemory-policy', 'allkeys-lru');

      const { findings } = await tour(shop, (line) => run(url, `${line} --cluster`));
      const levelsOf = (name) =>
        findings.filter(({ check }) => check === name).map(({ level }) => level);
      expect(levelsOf('wake-ups')).toEqual(['ok', 'ok', 'ok']);
      expect(levelsOf('eviction').sort()).toEqual(['ok', 'ok', 'warn']);
      expect(findings).toContainEqual(
        expect.objectContaining({
          server: `Redis at 127.0.0.1:${port}`,
          found: expect.stringContaining('allkeys-lru'),
        }),
      );

      for (const line of [`stats --prefix ${shop.prefix}`, 'doctor']) {
        const { code, stdout, stderr } = await run(url, line);
        expect([code, stdout + stderr]).toEqual([1, expect.stringContaining('Add --cluster')]);
      }
      expect((await run(redis.url, 'doctor --cluster')).stdout).toContain('Leave out --cluster');
      await shop.schedules.stop();
    } finally {
      await cluster.stop();
    }
  });

  it('trusts a certificate through --cacert or NODE_EXTRA_CA_CERTS', async () => {
    const tls = createCertificate();
    const server = await startRedis({ tls });
    closeAfterTest({ close: server.stop });
    const file = join(cwd, 'ca.pem');
    await writeFile(file, tls.cert);

    expect(await run(server.url, 'doctor')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('--cacert'),
    });
    expect(await run(server.url, `doctor --cacert ${file}`)).toMatchObject({ code: 0 });
    expect(await run(server.url, 'doctor', { NODE_EXTRA_CA_CERTS: file })).toMatchObject({
      code: 0,
    });
  });

  it('exits with 1, and shows no password, when Redis does not answer', async () => {
    const server = await startRedis();
    closeAfterTest({ close: server.stop });
    await server.kill('SIGSTOP');
    const { code, stderr } = await run(server.url.replace('//', '//:s3cret@'), 'stats --prefix a');
    expect([code, stderr]).toEqual([1, expect.stringContaining('did not answer')]);
    expect(stderr).not.toContain('s3cret');
  });

  it('prints all of a long list to a pipe, and ends quietly if the reader leaves', async () => {
    const { prefix, schedules } = await bootShop(redis.url);
    await schedules.addMany(idsOf(5000).map((id) => ({ id, handler: 'work', delay: '1d' })));
    const line = `list --all --prefix ${prefix}`;
    expect(rowsOf(await run(redis.url, line))).toHaveLength(5000);

    const child = spawn(bin, [...line.split(' '), '--json'], { env: environment(redis.url) });
    let stderr = '';
    child.stderr.on('data', (text) => (stderr += text));
    child.stdout.once('data', () => child.stdout.destroy());
    expect([(await once(child, 'close'))[0], stderr]).toEqual([0, '']);
  });

  it('asks on a real terminal, and exits after the answer', async () => {
    const { prefix, schedules } = await bootShop(redis.url);
    await schedules.add({ id: 'a', handler: 'work', delay: '1d' });
    // `script`, from util-linux, gives the command a terminal.
    const command = `"${bin}" delete a --prefix ${prefix}`;
    const child = spawn('script', ['-qec', command, '/dev/null'], { env: environment(redis.url) });
    let screen = '';
    child.stdout.on('data', (text) => (screen += text));
    await until(() => screen.includes('[y/N]'));
    child.stdin.write('y\n');

    expect((await once(child, 'close'))[0]).toBe(0);
    expect(screen).toContain('Deleted 1 schedule.');
    expect(await schedules.get('a')).toBeNull();
  });

  it('gives a plain script the client', async () => {
    const script = `
      import { createScheduleClient } from 'nestjs-redis-schedule/client';
      const client = await createScheduleClient({ connection: process.env.REDIS_URL, prefix: 'plain' });
      console.log((await client.add({ handler: 'work', delay: '1d' })).state);
      await client.close();`;
    const options = { cwd, env: environment(redis.url) };
    const { stdout } = await exec('node', ['--input-type=module', '-e', script], options);
    expect(stdout).toBe('scheduled\n');
  });
});
