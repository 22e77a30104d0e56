import type { ValueFactory } from './decorator.types.js';

export function isValueFactory(value: unknown): value is ValueFactory<unknown> {
  return typeof (value as Partial<ValueFactory<unknown>> | null)?.useFactory === 'function';
}
