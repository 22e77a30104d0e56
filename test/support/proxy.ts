export { startProxy, type FaultProxy } from '../../scripts/redis/proxy.js';
