export type {
  RedisScheduleDashboardAsyncOptions,
  RedisScheduleDashboardOptions,
} from './dashboard-options.types.js';
export { RedisScheduleDashboardModule } from './redis-schedule-dashboard.module.js';
