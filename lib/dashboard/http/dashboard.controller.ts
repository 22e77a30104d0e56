import type { IncomingHttpHeaders } from 'node:http';
import {
  Controller,
  Get,
  Post,
  Req,
  Res,
  SetMetadata,
  type Type,
  VERSION_NEUTRAL,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { Dashboard, type Reply, type Visit } from './dashboard.js';
import { RESPONSE_HEADERS } from './response-headers.js';

interface Request {
  headers: IncomingHttpHeaders;
}

/**
 * The dashboard has one address, and everything else is in the query. Its links therefore hold
 * under any prefix or proxy, and no router or browser can normalise an id such as `../a`.
 * `@Req` and `@Res` keep the application's pipes and response wrappers out of the way.
 */
export function createController(path: string): Type {
  @Controller({ path, version: VERSION_NEUTRAL })
  @SetMetadata('swagger/apiExcludeController', [true])
  class RedisScheduleDashboardController {
    constructor(
      private readonly dashboard: Dashboard,
      private readonly host: HttpAdapterHost,
    ) {}

    @Get()
    async show(@Req() request: Request, @Res() response: unknown): Promise<void> {
      this.send(response, await this.dashboard.show(this.visit(request)));
    }

    @Post()
    async change(@Req() request: Request, @Res() response: unknown): Promise<void> {
      this.send(response, await this.dashboard.change(this.visit(request)));
    }

    private visit(request: Request): Visit {
      const url = this.host.httpAdapter.getRequestUrl(request) as string;
      const query = new URLSearchParams(url.replace(/^[^?]*/, ''));
      return { request, headers: request.headers, query };
    }

    private send(response: unknown, { status, body }: Reply): void {
      const adapter = this.host.httpAdapter;
      for (const [name, value] of RESPONSE_HEADERS) adapter.setHeader(response, name, value);
      adapter.reply(response, body, status);
    }
  }
  return RedisScheduleDashboardController;
}

/**
 * Fastify tells `/a/` from `/a`, and Nest strips the slash from a route. A parameter that must be
 * empty matches it, without clashing with `ignoreTrailingSlash`. Express rejects that syntax.
 */
export function acceptTrailingSlash(controller: Type, platform: string): void {
  const paths = platform === 'fastify' ? ['/', ':slash(^$)'] : '/';
  const prototype = controller.prototype as object;
  Get(paths)(prototype, 'show', Object.getOwnPropertyDescriptor(prototype, 'show')!);
  Post(paths)(prototype, 'change', Object.getOwnPropertyDescriptor(prototype, 'change')!);
}
