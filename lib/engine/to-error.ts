import { types } from 'node:util';
import { show } from '../schedule/validation.js';

/** Anything can be thrown. */
export function toError(thrown: unknown): Error {
  if (thrown instanceof Error || types.isNativeError(thrown)) return thrown;
  return new Error(typeof thrown === 'string' ? thrown : show(thrown), { cause: thrown });
}
