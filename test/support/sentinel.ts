export { startSentinel, type RedisSentinel } from '../../scripts/redis/sentinel.js';
