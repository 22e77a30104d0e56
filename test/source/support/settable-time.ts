import { Redis } from 'ioredis';

/**
 * A client on which the scripts read their time from the key `seconds` instead of from `TIME`, so that a test
 * can pass hours on a real server. Everything else in them runs as shipped.
 */
export function withSettableTime(url: string): Redis {
  const template = new Redis(url, { lazyConnect: true });
  const rewritten = new Map<string, string>();
  const duplicate = template.duplicate.bind(template);
  template.duplicate = (options) => {
    const client = duplicate(options);
    const evaluate = client.eval.bind(client);
    return Object.assign(client, {
      evalsha: () => Promise.reject(new Error('NOSCRIPT')),
      eval(source: string, ...rest: [number, ...string[]]) {
        if (!rewritten.has(source)) {
          rewritten.set(source, source.replace("call('TIME')", "{ call('GET', 'seconds'), '0' }"));
        }
        return evaluate(rewritten.get(source)!, ...rest);
      },
    });
  };
  return template;
}
