import { PROMOTION } from '../lua/promotion.lua.js';
import { SCHEDULE } from '../lua/schedule.lua.js';
import { defineShardScript } from '../script.js';

/**
 * Takes a cursor over the handlers that have schedules. Replies with the next cursor, the count of
 * dropped dead letters, and for each handler its name, schedules, due entries and oldest due time.
 */
export const gaugesScript = defineShardScript(String.raw`${SCHEDULE}${PROMOTION}
-- With no worker alive, nobody else would move overdue lists to where they are counted.
if ARGV[3] == '0' then
  allowWhenFull()
  promote(200)
  saveAll()
  -- A record that lost its header cannot be taken off its handler's count when it goes.
  if call('HLEN', DATA) <= 1 then call('DEL', BASE .. 'sizes') end
end

local cursor, sizes = unpack(call('HSCAN', BASE .. 'sizes', ARGV[3], 'COUNT', 100))
local rows = {}
for i = 1, #sizes, 2 do
  local handler, due, oldest = sizes[i], 0, now
  for priority in string.gmatch(call('HGET', LANES, handler) or '', '([^,]*),') do
    local key = laneKey(priority .. ':' .. handler)
    due, oldest = due + call('ZCOUNT', key, '-inf', now), math.min(oldest, headOf(key) or now)
  end
  rows[#rows + 1] = { handler, tonumber(sizes[i + 1]), due, oldest }
end
return reply({ cursor, tonumber(call('HGET', META, 'dropped')) or 0, rows })
`);

/** Takes a cursor. Replies with a page of `HSCAN` over the counters. */
export const countsScript = defineShardScript(String.raw`
return reply(call('HSCAN', BASE .. 'counts', ARGV[3], 'COUNT', 1000))
`);
