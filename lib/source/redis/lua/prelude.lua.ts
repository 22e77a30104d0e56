export const FORMAT_VERSION = 1;

/**
 * Opens every script of a shard.
 *
 * KEYS: `meta`, and a key that never exists. With one of the two missing, Redis refuses the whole
 * script while the slot migrates. Other names derive from the first, which carries any `keyPrefix`.
 * ARGV: the shard count, and the time in ms after which the call must do nothing.
 */
export const PRELUDE = String.raw`
local call, match, find, concat, floor = redis.call, string.match, string.find, table.concat, math.floor
local tonumber, unpack = tonumber, unpack
local US, RS = '\31', '\30'

local META, NEVER = KEYS[1], KEYS[2]
local BASE = string.sub(META, 1, -5)
local DATA, RUNNING, LANES = BASE .. 'data', BASE .. 'running', BASE .. 'lanes'
local TIME_INDEX, REPLICAS = BASE .. 'time_index', BASE .. 'replicas'

-- Concatenation would round a number to 14 digits.
local function digits(number) return string.format('%.0f', number) end

local time = call('TIME')
local micros = time[1] * 1000000 + time[2]
local now = floor(micros / 1000)

local format, shards, epoch, lastToken, revision, listCount, rebuildCursor = unpack(
  call('HMGET', META, 'format', 'shards', 'epoch', 'token', 'revision', 'lists', 'rebuild'))
revision = tonumber(revision) or 0

local function reply(body) return { time[1], time[2], epoch or '', body } end

if format and format ~= '${FORMAT_VERSION}' then return redis.error_reply('UNSUPPORTED_FORMAT ' .. format) end
if shards and shards ~= ARGV[1] then return redis.error_reply('SHARD_MISMATCH ' .. shards) end
if now > tonumber(ARGV[2]) then return reply() end
`;
