/** How a command ends badly: its exit code, and a message that is safe to show. */
import { CommanderError } from 'commander';
import { toError } from '../engine/errors.js';
import { ScheduleError } from '../schedule/schedule.error.js';

export const EXIT = { done: 0, failed: 1, misused: 2 } as const;

/** The command was called wrongly, and did nothing. */
export class Misuse extends Error {}

export function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.misused;
  const isInvalid = error instanceof ScheduleError && error.code.startsWith('INVALID_');
  return isInvalid || error instanceof Misuse ? EXIT.misused : EXIT.failed;
}

/** The package's messages name the module's options and the service's methods. */
const TERMS: readonly (readonly [RegExp, string])[] = [
  [/As "connection", give an ioredis Cluster client/, 'Add --cluster'],
  [/As "connection", give a URL in place of the Cluster client/, 'Leave out --cluster'],
  [/, ioredis options, a client, or 'memory'/, ''],
  [/ For a token that expires, give "credentials"\./, ''],
  [/, as in connection: \{ url, tls.*/, ' as --cacert.'],
  [/tls\.servername\..*/, '--sni.'],
  [/tls\.cert and tls\.key/, '--cert and --key'],
  [/(?<=(use|or) redis:\/\/)( without "tls")?\./, ' without the TLS options.'],
  [/Check "sentinelTLS".*/, 'Check --cacert, --cert and --sni, or use redis:// if it has no TLS.'],
  [
    /Check "sentinels", .*/,
    "Check the URL and the name in --sentinel, or try another sentinel. A sentinel's own password goes in the URL as ?sentinelPassword=….",
  ],
  [/unknown command .(hget|evalsha)\b.*/i, '$& If the URL names a sentinel, add --sentinel.'],
  [/(?<=Check (the [\w ]+ in )?|ioredis ignores .* in )"connection"/, 'the URL'],
  [/check with get\(\), or repeat it with the same id/, 'check before you repeat it'],
  [/It may have finished or been deleted\./, '$& "runs --id" shows what became of it.'],
  [/\b(from|to) of backfill\(\)/g, '--$1'],
  [/Use trigger\(\)/, 'Use "trigger"'],
  [/listDeadLetters\(\)/, '"dead list"'],
];

export function messageOf(error: unknown): string {
  return inOurTerms(toError(error).message);
}

export function inOurTerms(message: string): string {
  return TERMS.reduce((text, [term, ours]) => text.replace(term, ours), message);
}

/** Commander quotes an argument that it cannot place, which may be a URL, a password or a key. */
export function withoutSecrets(message: string): string {
  return message.replace(/(?<=^error: unknown \w+ ').*(?=')/s, (argument) =>
    argument
      .replace(/(-----BEGIN).*/s, '$1…')
      .replace(/^(--[\w-]*=|-[^-]).+/s, '$1…')
      .replace(/^(\w+:\/\/)?.*@/s, '$1…@')
      .replace(/\?.+/s, '?…'),
  );
}
