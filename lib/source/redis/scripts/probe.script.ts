import { defineScript } from '../script.js';

/**
 * The commands on keys that the package cannot do without, by the arguments that follow the key.
 * `SET`, `UNLINK` and `DEL` are in the script itself.
 */
const BY_ARGUMENTS = {
  '': 'EXISTS GET HLEN HRANDFIELD LLEN LPOP RPOP SPOP ZCARD ZPOPMIN ZRANDMEMBER',
  "'1'": `APPEND HDEL HEXISTS HGET HMGET HSCAN HSTRLEN LPOS LPUSH RPUSH SADD SISMEMBER SREM
    SSCAN ZMSCORE ZREM ZSCAN ZSCORE`,
  "'1', '1'":
    'HINCRBY HSET LRANGE LREM ZADD ZCOUNT ZRANGE ZRANGEBYSCORE ZREMRANGEBYRANK ZREVRANGEBYSCORE',
  "'-', '+'": 'ZLEXCOUNT ZRANGEBYLEX ZREVRANGEBYLEX',
  "key, '1'": 'SMOVE',
  "'10000'": 'PEXPIRE',
};

const ATTEMPTS = Object.entries(BY_ARGUMENTS).flatMap(([args, commands]) =>
  commands.split(/\s+/).map((command) => `try('${command}', key${args && `, ${args}`})`),
);

/** `info` is empty where it is refused, and each refusal is a command and the server's answer. */
export type ProbeReply = [seconds: string, info: string, refusals: [string, string][]];

/**
 * Tries the package's commands. As in a shard's scripts, the key that it uses is derived from the
 * one that it is given, and so is the channel. Replies with a `ProbeReply`.
 */
export const probeScript = defineScript(String.raw`
local key, channel = KEYS[1] .. 'probe', KEYS[1] .. 'wake'
local refusals = {}

-- Permissions are checked before types, so one text that expires serves for every command.
local function try(command, ...)
  local answer = redis.pcall(command, ...)
  local problem = type(answer) == 'table' and answer.err
  if not problem or string.find(problem, 'WRONGTYPE', 1, true) then return answer end
  refusals[#refusals + 1] = { command, problem }
end

local time = try('TIME')
local info = ''
for _, section in ipairs({ 'server', 'memory', 'persistence' }) do
  info = info .. (try('INFO', section) or '')
end
if try('SET', key, '', 'PX', '10000') then
  ${ATTEMPTS.join('\n  ')}
  try('UNLINK', key)
  try('DEL', key)
end
try('PUBLISH', channel, '')
try('PUBSUB', 'NUMSUB', channel)
return { time and time[1] or '', info, refusals }
`);
