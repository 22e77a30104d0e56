import { FLAG, RECORD } from '../stored-texts.js';
import { Batch } from './batch.lua.js';
import { Lanes } from './lanes.lua.js';
import type { LuaModule } from './module.js';
import { LIST_WIDTH, Store } from './store.lua.js';

/** The span of time that a list covers. */
export const HOUR_MS = 3_600_000;
/** An hour's lists move into lanes this long before it begins. */
export const LEAD_MS = 300_000;

/** Time lists: far entries by the hour, found through `time_index`. */
export const TimeLists: LuaModule = {
  name: 'TimeLists',
  needs: [Batch, Store],
  lua: String.raw`
local TAILS = BASE .. 'tails'
local lastNearHour = floor((now + ${LEAD_MS}) / ${HOUR_MS})

-- The hour of a due time, or nil if that is near enough for a lane.
local function farHour(due)
  local hour = floor(tonumber(due) / ${HOUR_MS})
  return hour > lastNearHour and hour or nil
end

local function nameOf(hour, number) return 'time:' .. hour .. ':' .. number end

local function countLists(change)
  if change ~= 0 then Store.set('lists', (tonumber(meta.lists) or 0) + change) end
  return change ~= 0
end

-- Returns whether the index lacked it.
local function index(name, hour) return countLists(call('ZADD', TIME_INDEX, hour, name)) end

local function unindex(name, hour)
  countLists(-call('ZREM', TIME_INDEX, name))
  if call('ZCOUNT', TIME_INDEX, hour, hour) == 0 then call('HDEL', TAILS, hour) end
end

-- Adds schedules to an hour's lists, from the one with this number on, and tells their records.
local function fill(hour, number, schedules)
  local first, count = 1, #schedules
  while first <= count do
    local key, ids = BASE .. 'time:' .. hour .. ':' .. number, {}
    local room = first < count and math.max(1, ${LIST_WIDTH} - call('LLEN', key)) or 1
    for i = first, math.min(count, first + room - 1) do
      ids[i - first + 1], schedules[i].record.list = schedules[i].id, number
    end
    local length = call('RPUSH', key, unpack(ids))
    if (length == #ids or meta.rebuild) and not index(nameOf(hour, number), hour) then Store.reportLostKey() end
    if length >= ${LIST_WIDTH} then
      number = tostring(number + 1)
      call('HSET', TAILS, hour, number)
    end
    first = first + #ids
  end
end

-- Lists those of the schedules that have an hour.
local function push(schedules)
  local hours, byHour = {}, {}
  for i = 1, #schedules do
    local hour = schedules[i].hour
    local group = byHour[hour]
    if group then
      group[#group + 1] = schedules[i]
    elseif hour then
      byHour[hour], hours[#hours + 1] = { schedules[i] }, string.format('%d', hour)
    end
  end
  local tails = Batch.read(TAILS, hours)
  for i = 1, #hours do fill(hours[i], tails[i] or '0', byHour[tonumber(hours[i])]) end
end

-- Returns whether the record's list still had the id.
local function pull(id, record)
  local hour = floor(tonumber(record.due) / ${HOUR_MS})
  local name = nameOf(hour, record.list)
  if call('LREM', BASE .. name, 1, id) == 0 then return false end
  if call('EXISTS', BASE .. name) == 0 then unindex(name, hour) end
  return true
end

return {
  farHour = farHour, nameOf = nameOf, index = index, unindex = unindex,
  push = push, pull = pull,
}
`,
};

/** Moves near time lists into lanes, without rewriting records. Commit all changes before it. */
export const Promotion: LuaModule = {
  name: 'Promotion',
  needs: [Batch, Lanes, Store, TimeLists],
  lua: String.raw`
local PLACE = ${RECORD.luaPattern(['flags', 'due', 'list', 'lane'])}
-- A list costs as much as this many of its ids.
local LIST_COST = 8

-- Returns how many ids it has moved.
local function promoteList(name, hour, most)
  local number, ids = match(name, '%d*$'), call('LPOP', BASE .. name, most) or {}
  if #ids == 0 then Store.reportLostKey() end
  for i, text in ipairs(Batch.read(DATA, ids)) do
    local flags, due, list, lane = match(text or '', PLACE)
    if text and not flags then
      Lanes.enterStray(ids[i])
    elseif list == number and tonumber(due) and not find(flags, '${FLAG.paused}', 1, true) then
      Lanes.enter(lane, ids[i], due)
    end
  end
  if #ids < most or call('EXISTS', BASE .. name) == 0 then TimeLists.unindex(name, hour) end
  return #ids
end

-- Returns when the list at this place in the index comes near, its name and its hour.
local function listAt(rank)
  local found = call('ZRANGE', TIME_INDEX, rank, rank, 'WITHSCORES')
  local hour = tonumber(found[2])
  return hour and hour * ${HOUR_MS} - ${LEAD_MS} or math.huge, found[1], hour
end

-- Returns when there will be more to move. A list is in no order, so each of a few moves whole.
-- Among many the order of claims is rough anyway, and shorter calls matter more.
local function promote()
  local nearAt, name, hour = listAt('0')
  if nearAt > now then return nearAt end
  local budget, most = 200, ${LIST_WIDTH}
  if listAt('8') <= now then budget, most = 100, 100 end
  while nearAt <= now and budget > 0 do
    budget = budget - LIST_COST - promoteList(name, hour, most)
    nearAt, name, hour = listAt('0')
  end
  return nearAt
end

return { promote = promote }
`,
};
