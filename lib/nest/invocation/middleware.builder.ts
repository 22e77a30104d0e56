import type { InjectionToken, Type } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { ScheduleError } from '../../schedule/schedule.error.js';
import {
  findProvider,
  isScoped,
  type Located,
  moduleRefOf,
  modulesProviding,
  type NestModule,
} from '../discovery/provider.lookup.js';
import type { ScheduleMiddleware } from '../module-options.types.js';
import { OPTIONS } from '../schedule.tokens.js';

/** A middleware that serves every run, or the scoped provider to build one from for each. */
export type MiddlewareSupply = { instance: ScheduleMiddleware } | { scoped: Located };

export async function buildMiddleware(
  classes: readonly Type<ScheduleMiddleware>[],
  modules: ModulesContainer,
): Promise<MiddlewareSupply[]> {
  const supplies: MiddlewareSupply[] = [];
  for (const type of classes) {
    const provider = findProvider(modules, type);
    if (provider && isScoped(provider.wrapper)) {
      supplies.push({ scoped: provider });
      continue;
    }
    const instance = provider
      ? (provider.wrapper.instance as ScheduleMiddleware)
      : await create(type, modules);
    if (typeof instance.use !== 'function') throw invalid(type, 'has no method use(run, next).');
    supplies.push({ instance });
  }
  return supplies;
}

/** Builds a class that is no provider, from what `forRoot`, or the module importing it, can inject. */
async function create(
  type: Type<ScheduleMiddleware>,
  modules: ModulesContainer,
): Promise<ScheduleMiddleware> {
  if (needsRequest(type, modules)) {
    throw invalid(type, "has a request-scoped dependency. List it in a module's providers.");
  }
  let cause: unknown;
  for (const module of rootAndItsImporters(modules)) {
    try {
      return await moduleRefOf(module).create(type);
    } catch (error) {
      cause = error;
    }
  }
  const remedy = 'List it in the providers of a module that has its dependencies.';
  throw invalid(type, `could not be built. ${remedy} ${String(cause)}`, cause);
}

function rootAndItsImporters(modules: ModulesContainer): NestModule[] {
  const [root] = modulesProviding(modules, OPTIONS);
  // Nest adds a global module to the imports of every module, so the decorator has to be asked.
  const importsRoot = ({ metatype }: NestModule): boolean =>
    metadataList<{ module?: Type } | undefined>('imports', metatype).some(
      (imported) => imported?.module === root.metatype,
    );
  return [root, ...[...modules.values()].filter(importsRoot)];
}

/** Before Nest 12, `ModuleRef.create` never settles for such a class. */
function needsRequest(type: Type, modules: ModulesContainer): boolean {
  const tokens = [
    ...metadataList<InjectionToken>('design:paramtypes', type),
    ...metadataList<{ param: InjectionToken }>('self:paramtypes', type).map(({ param }) => param),
  ];
  return tokens.some(
    (token) => findProvider(modules, token)?.wrapper.isDependencyTreeStatic() === false,
  );
}

function metadataList<T>(key: string, type: Type): T[] {
  return (Reflect.getMetadata(key, type) as T[] | undefined) ?? [];
}

function invalid(type: Type, problem: string, cause?: unknown): ScheduleError {
  return new ScheduleError('INVALID_OPTION', `The middleware ${type.name} ${problem}`, { cause });
}
