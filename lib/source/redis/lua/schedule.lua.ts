import { LANES } from './lanes.lua.js';
import { RECORD } from './record.lua.js';
import { STORE } from './store.lua.js';
import { TIME_LISTS } from './time-lists.lua.js';

/** Keeps a schedule's record and everything that points to it in step. End with `saveAll`. */
export const SCHEDULE = String.raw`${STORE}${RECORD}${LANES}${TIME_LISTS}
-- Declared schedules are few, and in a lane they never wait behind someone else's lists.
local function fileMain(id, record)
  record.list = ''
  if record.due == '' or has(record, 'p') then return end
  local hour = hourOf(record)
  if hour <= lastNearHour or has(record, 'd') then
    enterLane(record.lane, id, record.due)
  else
    record.list = pushToHour(hour, id)
  end
end

local function unfileMain(id, record)
  if record.due == '' then return end
  if record.list == '' or not pullFromList(id, record) then leaveLane(record.lane, id) end
  record.list = ''
end

local function saveSide(id, key, lane, due, state)
  call('HSET', sidesKey(id), key, lane .. US .. due .. US .. state)
end

local function fileSide(id, key, lane, due, state)
  saveSide(id, key, lane, due, state)
  enterLane(lane, id .. US .. key, due)
end

-- A hold on the main entry may be given, which then holds the new side entry.
local function addSide(id, record, due, state, hold)
  if not has(record, 'x') then
    call('UNLINK', sidesKey(id))
    setFlag(record, 'x', true)
  end
  local key = newToken()
  if hold then
    hold.entry = key
    saveSide(id, key, record.lane, due, state)
  else
    fileSide(id, key, record.lane, due, state)
  end
end

-- Beyond the first page, lane members stay until a claim finds that nothing is behind them.
local function dropSides(id)
  local sides = call('HSCAN', sidesKey(id), 0, 'COUNT', 500)[2]
  for i = 1, #sides, 2 do
    local lane = parseSide(sides[i + 1])
    if lane then leaveLane(lane, id .. US .. sides[i]) end
  end
  call('UNLINK', sidesKey(id))
end

local function indexSchedule(id, record)
  if record.group ~= '' then call('ZADD', BASE .. 'group:' .. record.group, 0, id) end
  if has(record, 'r') then call('ZADD', BASE .. 'recurring', 0, id) end
end

-- Takes back all that the record has outside itself, but for its history and side entries.
local function unindexSchedule(id, record)
  unfileMain(id, record)
  if record.group ~= '' then call('ZREM', BASE .. 'group:' .. record.group, id) end
  if has(record, 'r') then call('ZREM', BASE .. 'recurring', id) end
  if has(record, 'e') then call('HDEL', BASE .. 'payload', id) end
  if has(record, 's') then
    call('RPUSH', BASE .. 'ended', id .. US .. record.incarnation .. US .. match(record.body, '^[^\31]*'))
  end
  countSchedules(record.handler, -1)
end

local function detachHolds(id, holds)
  if #holds == 0 then return end
  for _, hold in ipairs(holds) do hold.entry = DETACHED end
  saveHolds(id, holds)
end

-- The record is nil where it could not be read.
local function dropSchedule(id, record, holds)
  if record then
    unindexSchedule(id, record)
  else
    call('ZREM', BASE .. 'recurring', id)
    call('HDEL', BASE .. 'payload', id)
  end
  if not record or has(record, 'x') then dropSides(id) end
  if not record or has(record, 'r') then call('DEL', BASE .. 'history:' .. id) end
  call('HDEL', DATA, id)
  detachHolds(id, holds)
end

local function saveAll()
  saveListCount()
  saveLanes()
  saveCounts()
end
`;
