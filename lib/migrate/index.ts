export type { Importer } from '../engine/import/importer.js';
export { fromBullMQ } from './bullmq/bullmq.importer.js';
export type {
  BullMQImportOptions,
  BullMQQueue,
  RedisScheduleImportOptions,
  TaskiqImportOptions,
} from './migrate.types.js';
export { fromRedisSchedule } from './redis-schedule/redis-schedule.importer.js';
export { fromTaskiq } from './taskiq/taskiq.importer.js';
