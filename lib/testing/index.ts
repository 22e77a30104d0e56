export {
  RedisScheduleTestingModule,
  type RedisScheduleTestingOptions,
} from './redis-schedule-testing.module.js';
export { ScheduleTester } from './schedule.tester.js';
export type { TestRun } from './run.recorder.js';
