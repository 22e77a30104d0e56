import type { InjectionToken } from '@nestjs/common';
import { type ContextId, ModuleRef, type ModulesContainer } from '@nestjs/core';

export type NestModule = NonNullable<ReturnType<ModulesContainer['get']>>;
export type Wrapper = NonNullable<ReturnType<NestModule['providers']['get']>>;

/** A provider or a controller, with the module that has it. */
export interface Located {
  module: NestModule;
  wrapper: Wrapper;
}

export function modulesProviding(modules: ModulesContainer, token: InjectionToken): NestModule[] {
  return [...modules.values()].filter((module) => module.providers.has(token));
}

/** Prefers the provider that `from` would inject, since one token may be provided in many places. */
export function findProvider(
  modules: ModulesContainer,
  token: InjectionToken,
  from?: NestModule,
): Located | undefined {
  const providing = modulesProviding(modules, token);
  const module =
    providing.find((candidate) => candidate === from) ??
    providing.find((candidate) => from?.imports.has(candidate) && candidate.exports.has(token)) ??
    providing.at(0);
  const wrapper = module?.providers.get(token);
  return module && wrapper && { module, wrapper };
}

/** The `instance` of such a wrapper is a placeholder whose constructor never ran. */
export function isScoped(wrapper: Wrapper): boolean {
  return !wrapper.isDependencyTreeStatic() || wrapper.isTransient;
}

export function moduleRefOf(module: NestModule): ModuleRef {
  return module.getProviderByKey<ModuleRef>(ModuleRef).instance;
}

export function resolveIn<T>({ module, wrapper }: Located, context?: ContextId): Promise<T> {
  return moduleRefOf(module).resolve<T>(wrapper.token, context, { strict: true });
}

export function tokenName(token: unknown): string {
  return typeof token === 'function' ? token.name : String(token);
}
