import { RECORD } from '../lua/record.lua.js';
import { HOUR_MS } from '../lua/time-lists.lua.js';
import { defineShardScript } from '../script.js';

/** Replies with the names of some thousand lanes, and some of the ids that are running. */
export const nearScript = defineShardScript(String.raw`${RECORD}
local lanes, listed = {}, call('HSCAN', LANES, 0, 'COUNT', 1000)[2]
for i = 1, #listed, 2 do
  for priority in string.gmatch(listed[i + 1], '([^,]*),') do
    lanes[#lanes + 1] = priority .. ':' .. listed[i]
  end
end
local ids, running = {}, call('HSCAN', RUNNING, 0, 'COUNT', 200)[2]
for i = 1, #running, 2 do
  if running[i] ~= '' then ids[#ids + 1] = running[i] end
end
return reply({ lanes, ids })
`);

/** Takes a count and lanes. Replies with the first members of each, and their due times. */
export const laneHeadsScript = defineShardScript(String.raw`
local heads = {}
for index = 4, #ARGV do
  heads[index - 3] = call('ZRANGE', BASE .. 'due:' .. ARGV[index], 0, ARGV[3] - 1, 'WITHSCORES')
end
return reply(heads)
`);

/**
 * Takes a position in the time index. Replies with the next position, the time at which the hour
 * of the list there begins (empty at the end), and the ids and due times of some 500 entries.
 */
export const listedScript = defineShardScript(String.raw`
local position, entries, budget = tonumber(ARGV[3]), {}, 500
while true do
  local name, hour = unpack(call('ZRANGE', TIME_INDEX, position, position, 'WITHSCORES'))
  if not name or budget <= 0 then return reply({ position, name and digits(hour * ${HOUR_MS}) or '', entries }) end
  local ids = call('LRANGE', BASE .. name, 0, -1)
  for i, text in ipairs(#ids > 0 and call('HMGET', DATA, unpack(ids)) or {}) do
    local due = match(text or '', '^%l*\31%d+\31(%d+)')
    if due then entries[#entries + 1], entries[#entries + 2] = ids[i], due end
  end
  position, budget = position + 1, budget - 8 - #ids
end
`);
