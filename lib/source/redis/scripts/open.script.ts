import { STORE } from '../lua/store.lua.js';
import { defineShardScript } from '../script.js';

/** Creates the shard if need be. Replies with the eviction policy, where the server will say. */
export const openScript = defineShardScript(String.raw`${STORE}
allowWhenFull()
openStore()
local info = redis.pcall('INFO', 'memory')
return reply(type(info) == 'string' and match(info, 'maxmemory_policy:(%S+)') or '')
`);
