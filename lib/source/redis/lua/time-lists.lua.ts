import { LIST_WIDTH } from './store.lua.js';

/** The span of time that a list covers. */
export const HOUR_MS = 3_600_000;
/** An hour's lists move into lanes this long before it begins. */
export const LEAD_MS = 300_000;

/** Time lists: far entries by the hour, found through `time_index`. */
export const TIME_LISTS = String.raw`
local HOUR, TAILS = ${HOUR_MS}, BASE .. 'tails'
local lastNearHour = floor((now + ${LEAD_MS}) / HOUR)
local tails, listsAdded = {}, 0

local function hourOf(record) return floor(tonumber(record.due) / HOUR) end
local function listKey(hour, number) return BASE .. 'time:' .. hour .. ':' .. number end
local function listName(key) return string.sub(key, #BASE + 1) end

-- Returns whether the index lacked it.
local function indexList(key, hour)
  local added = call('ZADD', TIME_INDEX, hour, listName(key))
  listsAdded = listsAdded + added
  return added == 1
end

local function unindexList(key, hour)
  listsAdded = listsAdded - call('ZREM', TIME_INDEX, listName(key))
  if call('ZCOUNT', TIME_INDEX, hour, hour) == 0 then
    call('HDEL', TAILS, hour)
    tails[hour] = nil
  end
end

local function saveListCount()
  if listsAdded ~= 0 then listCount = call('HINCRBY', META, 'lists', listsAdded) end
  listsAdded = 0
end

local function reportLostKey()
  if rebuildCursor then return end
  saveListCount()
  startRebuild()
end

-- Returns the number of the list that took the id.
local function pushToHour(hour, id)
  local tail = tails[hour]
  if not tail then
    local field = string.format('%d', hour)
    local number = call('HGET', TAILS, field) or '0'
    tail = { field = field, number = number, key = listKey(field, number) }
    tails[hour] = tail
  end
  local length = call('RPUSH', tail.key, id)
  if length == 1 or rebuildCursor then
    if not indexList(tail.key, hour) then reportLostKey() end
  end
  if length >= ${LIST_WIDTH} then
    call('HSET', TAILS, tail.field, tail.number + 1)
    tails[hour] = nil
  end
  return tail.number
end

local function pullFromList(id, record)
  local hour = hourOf(record)
  local key = listKey(hour, record.list)
  if call('LREM', key, 1, id) == 0 then return false end
  if call('EXISTS', key) == 0 then unindexList(key, hour) end
  return true
end
`;
