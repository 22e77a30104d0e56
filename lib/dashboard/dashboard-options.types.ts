import type { IncomingHttpHeaders } from 'node:http';
import type { FactoryProvider, ModuleMetadata } from '@nestjs/common';

/** What the requests of Express and Fastify share. Annotate the parameter to get either in full. */
export interface DashboardRequest {
  headers: IncomingHttpHeaders;
  method: string;
  url: string;
  ip?: string;
  /** Whatever the application's middleware or guards put there. */
  user?: unknown;
}

/** Who may open the dashboard, and whether they may change anything. */
export interface DashboardAccess<Request = DashboardRequest> {
  /** Asked on every request. Only `true` admits it; what it throws goes to the exception filters. */
  authorize: (request: Request) => boolean | Promise<boolean>;
  /** Default `true`. With `false` the pages can pause, resume, run, retry and delete. */
  readOnly?: boolean;
}

export interface RedisScheduleDashboardOptions<
  Request = DashboardRequest,
> extends DashboardAccess<Request> {
  /** Below the global prefix, if there is one. Default `'schedules'`. */
  path?: string;
}

export interface RedisScheduleDashboardAsyncOptions<Request = DashboardRequest> {
  /** Not from the factory, because Nest fixes routes before it builds providers. */
  path?: string;
  imports?: ModuleMetadata['imports'];
  inject?: FactoryProvider['inject'];
  useFactory: (
    ...dependencies: never[]
  ) => DashboardAccess<Request> | Promise<DashboardAccess<Request>>;
}
