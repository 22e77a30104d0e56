import 'reflect-metadata';
import { randomUUID } from 'node:crypto';
import { Module, type ModuleMetadata } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { RedisScheduleModule } from 'nestjs-redis-schedule';

export function scheduleModule({ prefix = randomUUID() as string, worker = true } = {}) {
  return RedisScheduleModule.forRoot({ connection: process.env.REDIS_URL!, prefix, worker });
}

export async function boot(metadata: ModuleMetadata) {
  @Module(metadata)
  class AppModule {}
  const app = await NestFactory.create(AppModule, { logger: ['error'], abortOnError: false });
  return app.init();
}

export function deferred<T = void>() {
  let resolve!: (value: T) => void;
  const promise = new Promise<T>((settle) => (resolve = settle));
  return { promise, resolve };
}
