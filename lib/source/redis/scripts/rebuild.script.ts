import { SCHEDULE } from '../lua/schedule.lua.js';
import { defineShardScript } from '../script.js';

/**
 * One step of rebuilding the indexes from the records. Takes `1` to start over; replies 1 while
 * steps remain. The cursor is in `meta`, so replicas share the work and any can finish it.
 */
export const rebuildScript = defineShardScript(String.raw`${SCHEDULE}
allowWhenFull()
openStore()
if ARGV[3] == '1' then startRebuild() end
if not rebuildCursor then return reply(0) end

local indexed = {}

local function restoreMain(id, record)
  local hour = hourOf(record)
  if record.list ~= '' and hour > lastNearHour then
    local key = listKey(hour, record.list)
    if not call('LPOS', key, id) then call('RPUSH', key, id) end
    if not indexed[key] then indexList(key, hour) end
    indexed[key] = true
  else
    if record.list ~= '' then pullFromList(id, record) end
    enterLane(record.lane, id, record.due)
  end
end

local function restoreSides(id, holds)
  local sides = call('HGETALL', sidesKey(id))
  for i = 1, #sides, 2 do
    local lane, due = parseSide(sides[i + 1])
    if lane and not holdOn(holds, sides[i]) then enterLane(lane, id .. US .. sides[i], due) end
  end
end

local function restore(id, text)
  local record, holds = parseRecord(text), loadHolds(id)
  if not record then return enterLane(STRAY_LANE, id, digits(now)) end
  indexSchedule(id, record)
  if record.due ~= '' and not has(record, 'p') and not holdOn(holds, MAIN) then restoreMain(id, record) end
  if has(record, 'x') then restoreSides(id, holds) end
end

local cursor, fields = unpack(call('HSCAN', DATA, rebuildCursor, 'COUNT', 150))
for i = 1, #fields, 2 do
  if fields[i] ~= '' then restore(fields[i], fields[i + 1]) end
end
saveAll()
if cursor == '0' then
  call('HDEL', META, 'rebuild')
  wake(0, '')
  return reply(0)
end
call('HSET', META, 'rebuild', cursor)
return reply(1)
`);
