import { createRequire } from 'node:module';
import { jest } from '@jest/globals';

// Fastify's middie requires an ES module, which Node can do and jest cannot before Node 24.9.
// So import that module first, and have jest hand the real thing to `require`.
const middie = createRequire(import.meta.url).resolve('@fastify/middie');
const path = createRequire(middie).resolve('path-to-regexp');
const pathToRegexp = await import(path);
jest.doMock(path, () => pathToRegexp);

export const { FastifyAdapter } = await import('@nestjs/platform-fastify');
