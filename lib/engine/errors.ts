/** Turns whatever was thrown into an error, and an error into text of a bounded length. */
import { inspect, types } from 'node:util';
import { show } from '../schedule/input/validation.js';
import { ScheduleError } from '../schedule/schedule.error.js';

const MOST_CAUSES = 4;
const STACK_LENGTH = 4000;
const HEADING_LENGTH = 300;
const SECRET_NAME = /pass|secret|token|auth|cookie|credential|key$|^(config|headers|request)$/i;

/** Its message says all that is known of what was thrown, which is its `cause`. */
class ThrownValue extends Error {}

/** Anything can be thrown, and anything assigned to an error. The result has text in both fields. */
export function toError(thrown: unknown): Error {
  if (!isError(thrown)) return new ThrownValue(describe(thrown), { cause: thrown });
  const { message, stack = '' } = thrown;
  if (typeof message === 'string' && typeof stack === 'string') return thrown;
  return new ThrownValue(describe(message), { cause: thrown });
}

/** Shortens text to `length` characters, of which the last say so. */
export function cut(text: string, length: number): string {
  if (text.length <= length) return text;
  const notice = `… [cut from ${text.length} characters]`;
  return text.slice(0, length - notice.length).toWellFormed() + notice;
}

/** The error's message and code, then those of its causes. A long one does not crowd out the rest. */
export function explain(error: Error, length: number): string {
  const parts = chainOf(error).map(withCode);
  const whole = parts.join('; caused by: ');
  if (whole.length <= length || parts.length === 1) return cut(whole, length);
  const share = Math.floor(length / parts.length) - 13;
  return parts.map((part) => cut(part, share)).join('; caused by: ');
}

/** The frames of the error and of its causes, which a long message would otherwise push out. */
export function stackOf(error: Error): string | undefined {
  const stacks = chainOf(error).flatMap((link) => {
    if (link instanceof ThrownValue || !link.stack) return [];
    const start = link.stack.indexOf(link.message);
    const end = start < 0 ? 0 : start + link.message.length;
    return [cut(link.stack.slice(0, end), HEADING_LENGTH) + link.stack.slice(end)];
  });
  const share = Math.floor(STACK_LENGTH / stacks.length);
  return stacks.map((stack) => cut(stack, share)).join('\nCaused by: ') || undefined;
}

function isError(value: unknown): value is Error {
  return value instanceof Error || types.isNativeError(value);
}

/** The error, its causes, and the first few errors of any that is an `AggregateError`. */
function chainOf(error: Error): Error[] {
  const seen = new Set<unknown>([error]);
  const chain = [error];
  for (const link of chain) {
    if (link instanceof ThrownValue) continue;
    const [cause, errors] = [fieldOf(link, 'cause'), fieldOf(link, 'errors')];
    for (const inner of [
      cause,
      ...(Array.isArray(errors) ? (errors as unknown[]).slice(0, 3) : []),
    ]) {
      if (inner === undefined || inner === null || seen.has(inner)) continue;
      if (chain.length <= MOST_CAUSES) chain.push(toError(inner));
      seen.add(inner);
    }
  }
  return chain;
}

/** A library's error may compute a field when it is read, and fail at that. */
function fieldOf(error: Error, name: string): unknown {
  try {
    return Reflect.get(error, name);
  } catch {
    return undefined;
  }
}

function withCode(error: Error): string {
  const code = fieldOf(error, 'code');
  if (error instanceof ScheduleError) return error.message;
  const message = error.message || String(error.name);
  const hasCode = typeof code === 'string' || typeof code === 'number';
  const adds = hasCode && !message.includes(`${code}`);
  return adds ? `${message} (${code})` : message;
}

function describe(value: unknown): string {
  if (typeof value === 'string') return value;
  if (typeof value !== 'object' || value === null) return show(value);
  try {
    return inspect(withoutSecrets(value, 2), { breakLength: Infinity, customInspect: false });
  } catch {
    // A getter or a proxy threw.
    return show(value);
  }
}

/** A thrown object may be a whole response, with the request's credentials in it. */
function withoutSecrets(value: unknown, depth: number): unknown {
  if (typeof value !== 'object' || value === null || types.isDate(value)) return value;
  if (isError(value)) return value.message;
  if (depth < 0 || ArrayBuffer.isView(value)) return '…';
  if (Array.isArray(value)) return value.slice(0, 5).map((item) => withoutSecrets(item, depth - 1));
  const fields = Object.entries(value).slice(0, 20);
  return Object.fromEntries(
    fields.map(([name, item]) => [
      name,
      SECRET_NAME.test(name) ? '***' : withoutSecrets(item, depth - 1),
    ]),
  );
}
