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

    /** Routed by `routeTrailingSlash`. */
    async dropSlash(@Req() request: Request, @Res() response: unknown): Promise<void> {
      this.send(
        response,
        await this.dashboard.redirect(this.visit(request), `../${path.split('/').at(-1)}`),
      );
    }

    private visit(request: Request): Visit {
      const url = this.host.httpAdapter.getRequestUrl(request) as string;
      const query = new URLSearchParams(url.replace(/^[^?]*/, ''));
      return { request, headers: request.headers, query };
    }

    private send(response: unknown, { status, body, location }: Reply): void {
      const adapter = this.host.httpAdapter;
      for (const [name, value] of RESPONSE_HEADERS) adapter.setHeader(response, name, value);
      if (location) adapter.setHeader(response, 'Location', location);
      adapter.reply(response, body, status);
    }
  }
  return RedisScheduleDashboardController;
}

interface FastifySettings {
  ignoreTrailingSlash?: boolean;
  routerOptions?: FastifySettings;
}

/**
 * Fastify tells `/a/` from `/a` unless set not to, and then refuses a route for each. The extra
 * route only redirects, because Nest 10 would not run the middleware of `/a` for it.
 */
export function routeTrailingSlash(controller: Type, { httpAdapter }: HttpAdapterHost): void {
  if (httpAdapter.getType() !== 'fastify') return;
  const { initialConfig } = httpAdapter.getInstance<{ initialConfig: FastifySettings }>();
  if (initialConfig.ignoreTrailingSlash || initialConfig.routerOptions?.ignoreTrailingSlash) return;
  const prototype = controller.prototype as object;
  // Nest takes one slash off the end of a route.
  Get('//')(prototype, 'dropSlash', Object.getOwnPropertyDescriptor(prototype, 'dropSlash')!);
}
