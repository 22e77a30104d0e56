export { startCluster, type RedisCluster } from '../../scripts/redis/cluster.js';
