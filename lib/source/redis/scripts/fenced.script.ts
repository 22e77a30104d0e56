import { defineScript, defineShardScript } from '../script.js';

/** Gives the user's source its own `KEYS` and `ARGV`, and keeps its line numbers. */
const COMPILE = String.raw`
local function compile(source) return loadstring('local KEYS, ARGV = ...; ' .. source, '@script') end
`;

/** Takes a source. Replies with its syntax error, or an empty text. */
export const checkSyntaxScript = defineShardScript(String.raw`${COMPILE}
local _, problem = compile(ARGV[3])
return reply(problem or '')
`);

/**
 * Executes one occurrence of a scheduled script, at most once. It runs in the slot of the user's
 * keys, where a fence remembers the highest token and the last occurrences with their errors.
 *
 * KEYS: the fence, a key that never exists, the user's keys.
 * ARGV: token, occurrence, deadline, source, the user's arguments.
 * Replies `{ 'done', error or '' }` or `{ 'stale' }`.
 */
export const fencedScript = defineScript(String.raw`${COMPILE}
local FENCE, token, occurrence, REMEMBERED = KEYS[1], ARGV[1], ARGV[2], 16
local lastToken, recentText = unpack(redis.call('HMGET', FENCE, 'token', 'recent'))
local recent = recentText and cjson.decode(recentText) or {}
for _, run in ipairs(recent) do
  if run[1] == occurrence then return { 'done', run[2] } end
end
local time = redis.call('TIME')
if tonumber(token) < (tonumber(lastToken) or 0) or time[1] * 1000 + time[2] / 1000 > tonumber(ARGV[3]) then
  return { 'stale' }
end
-- Written first, so that a full Redis refuses the occurrence before it has had any effect.
redis.call('HSET', FENCE, 'token', token)

local function tail(list, first)
  local items = {}
  for index = first, #list do items[index - first + 1] = list[index] end
  return items
end

local body, problem = compile(ARGV[4])
if body then
  local succeeded, result = pcall(body, tail(KEYS, 3), tail(ARGV, 5))
  if type(result) == 'table' and rawget(result, 'err') then
    problem = tostring(rawget(result, 'err'))
  elseif not succeeded then
    problem = tostring(result)
  end
end
problem = problem and 'error: ' .. string.sub(problem, 1, 500) or ''

table.insert(recent, 1, { occurrence, problem })
recent[REMEMBERED + 1] = nil
redis.call('HSET', FENCE, 'recent', cjson.encode(recent))
return { 'done', problem }
`);

/** KEYS: a fence, a key that never exists. Creates the fence if need be, for a run yet to come. */
export const retireFenceScript = defineScript(String.raw`
redis.call('DEL', KEYS[2])
redis.call('HSET', KEYS[1], 'ended', 1)
return redis.call('PEXPIRE', KEYS[1], ARGV[1])
`);
