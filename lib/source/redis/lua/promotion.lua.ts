import { LEAD_MS } from './time-lists.lua.js';

/** Moves near time lists into lanes, without rewriting records. */
export const PROMOTION = String.raw`
local PLACE = '^(%l*)\31%d+\31(%-?%d*)\31(%d*)\31(%-?%d*:[^\31]*)\31'

-- Returns how many ids the list had.
local function promoteList(name, hour)
  local key, number = BASE .. name, match(name, '%d*$')
  local ids = call('LRANGE', key, 0, -1)
  if #ids == 0 then
    reportLostKey()
  else
    for i, text in ipairs(call('HMGET', DATA, unpack(ids))) do
      local flags, due, list, lane = match(text or '', PLACE)
      if text and not flags then
        enterLane(STRAY_LANE, ids[i], digits(now))
      elseif list == number and tonumber(due) and not find(flags, 'p', 1, true) then
        enterLane(lane, ids[i], due)
      end
    end
    call('DEL', key)
  end
  unindexList(key, hour)
  return #ids
end

-- Moves about this many ids. Returns when there will be more to move.
local function promote(budget)
  while true do
    local first = call('ZRANGE', TIME_INDEX, 0, 0, 'WITHSCORES')
    local hour = tonumber(first[2])
    if not hour then return math.huge end
    if hour > lastNearHour or budget <= 0 then return hour * HOUR - ${LEAD_MS} end
    budget = budget - 8 - promoteList(first[1], hour)
  end
end
`;
