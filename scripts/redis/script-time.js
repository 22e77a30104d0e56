import { Redis } from 'ioredis';

/**
 * A client on which the package's scripts take their time from a Lua expression instead of from
 * `TIME`, so that hours can pass on a real server. Everything else in them runs as shipped.
 *
 * @param {string} url
 * @param {string} time Gives what `TIME` would: seconds and microseconds, as two strings.
 */
export function withScriptTime(url, time) {
  const template = new Redis(url, { lazyConnect: true });
  const duplicate = template.duplicate.bind(template);
  /** @type {(options?: import('ioredis').RedisOptions) => Redis} */
  const rewriting = (options) => {
    const client = duplicate(options);
    return Object.assign(client, {
      evalsha: () => Promise.reject(new Error('NOSCRIPT')),
      /** @type {(source: string, keyCount: number, args: string[]) => Promise<unknown>} */
      eval: (source, keyCount, args) =>
        client.call('EVAL', source.replace("call('TIME')", time), keyCount, ...args),
    });
  };
  return Object.assign(template, { duplicate: rewriting });
}
