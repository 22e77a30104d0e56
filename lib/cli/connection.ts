/** The options that say where Redis is and how to reach it. */
import { readFileSync } from 'node:fs';
import { type ConnectionOptions, createSecureContext } from 'node:tls';
import { type Command, Option } from 'commander';
import { toError } from '../engine/errors.js';
import type { RedisConnection } from '../source/redis/connection-options.js';
import { clusterAt, primaryAt } from '../source/redis/node-url.js';
import { Misuse } from './failure.js';

export interface ConnectionFlags {
  url?: string;
  cluster?: boolean;
  sentinel?: string;
  cacert?: string;
  cert?: string;
  key?: string;
  sni?: string;
}

/** Messages show these names, so an address with its password must not pass for one. */
const NAME = /^[^\s:@/?,]+$/;

/** Those for TLS have the names that `redis-cli` gives them. */
export function withConnection(program: Command): Command {
  const sentinel = new Option('--sentinel <name>', 'the URL names a sentinel of this primary');
  return program
    .option('--url <url>', 'the address of Redis (default: REDIS_URL)')
    .option('--cluster', 'the URL names a node of a Redis Cluster')
    .addOption(sentinel.conflicts('cluster'))
    .option('--cacert <file>', 'TLS: the certificate of the authority to trust')
    .option('--cert <file>', "TLS: this client's certificate")
    .option('--key <file>', "TLS: its private key (default: in --cert's file)")
    .option('--sni <host>', "TLS: the name in the server's certificate");
}

/** There is no default address: a command must never act on a Redis that nobody named. */
export function connectionOf(flags: ConnectionFlags, defaultUrl?: string): RedisConnection {
  const { url = defaultUrl, cluster, sentinel } = flags;
  if (sentinel !== undefined && !NAME.test(sentinel)) {
    throw new Misuse(
      "--sentinel takes the primary's name, such as mymaster. The sentinel's address goes in the URL.",
    );
  }
  if (!url?.trim()) throw new Misuse('Give the address of Redis as --url or in REDIS_URL.');
  const node = { url, tls: tlsOf(flags) };
  if (sentinel !== undefined) return primaryAt(node, sentinel);
  return cluster ? clusterAt(node) : node;
}

/** Nothing if none of the options is given, so that the URL decides. */
function tlsOf({ cacert, cert, key, sni }: ConnectionFlags): ConnectionOptions | undefined {
  if ((cacert ?? cert ?? key ?? sni) === undefined) return undefined;
  if (sni !== undefined && !NAME.test(sni)) throw new Misuse("--sni takes a host's name alone.");
  if (cert === undefined && key !== undefined) throw new Misuse('--key goes with --cert.');
  return {
    ...(cacert !== undefined && { ca: readPem('--cacert', cacert, 'CERTIFICATE') }),
    ...(cert !== undefined && identityOf(cert, key)),
    ...(sni !== undefined && { servername: sni }),
  };
}

function identityOf(certFile: string, keyFile: string | undefined): ConnectionOptions {
  const cert = readPem('--cert', certFile, 'CERTIFICATE');
  if (keyFile === undefined && !cert.includes('PRIVATE KEY-----')) {
    throw new Misuse('The file of --cert holds no private key. Add --key.');
  }
  const key = keyFile === undefined ? cert : readPem('--key', keyFile, 'PRIVATE KEY');
  try {
    createSecureContext({ cert, key });
  } catch (error) {
    throw new Misuse(
      `The certificate and its key cannot be used (${toError(error).message}). They must belong together, and the key must have no passphrase.`,
    );
  }
  return { cert, key };
}

/** Never shows the path, which may be the key itself, given in the place of its file. */
function readPem(option: string, path: string, label: string): string {
  let text: string;
  try {
    text = readFileSync(path, 'utf8');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new Misuse(`The file of ${option} cannot be read (${code}). Give a PEM file's path.`);
  }
  if (text.includes(`${label}-----`)) return text;
  throw new Misuse(`The file of ${option} holds no ${label.toLowerCase()} in PEM form.`);
}
