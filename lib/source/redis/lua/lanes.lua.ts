/**
 * Lanes: the near entries of one handler and priority, in millisecond order. `lanes` lists the
 * priorities in use for each handler, so a poll finds its own without looking at anyone else's.
 * Changes gather until `saveLanes`, which costs a few commands for each lane, not for each entry.
 */
export const LANES = String.raw`
-- Where records go whose own lane cannot be read. No handler has this name once escaped.
local STRAY_HANDLER = '\28'
local STRAY_LANE = ':' .. STRAY_HANDLER

local entering, shrunk = {}, {}

local function laneKey(lane) return BASE .. 'due:' .. lane end

local function enterLane(lane, member, due)
  local members = entering[lane]
  if not members then
    members = {}
    entering[lane] = members
  end
  members[member] = due
end

local function leaveLane(lane, member)
  if entering[lane] then entering[lane][member] = nil end
  if call('ZREM', laneKey(lane), member) == 1 then shrunk[lane] = true end
end

local function headOf(key) return tonumber(call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]) end

-- Returns whether the list had to change.
local function listLane(lane, listed)
  local priority, handler = match(lane, '^([^:]*):(.*)$')
  local priorities = call('HGET', LANES, handler) or ''
  local from, to = find(',' .. priorities, ',' .. priority .. ',', 1, true)
  if (from ~= nil) == listed then return false end
  if listed then
    priorities = priorities .. priority .. ','
  else
    priorities = string.sub(priorities, 1, from - 1) .. string.sub(priorities, to)
  end
  if priorities == '' then call('HDEL', LANES, handler) else call('HSET', LANES, handler, priorities) end
  return true
end

local function fillLane(lane, members)
  local key, batch, size, earliest = laneKey(lane), {}, 0, math.huge
  local head = headOf(key)
  for member, due in pairs(members) do
    batch[size + 1], batch[size + 2], size = due, member, size + 2
    local score = tonumber(due)
    if score < earliest then earliest = score end
    if size == 2000 then
      call('ZADD', key, unpack(batch))
      batch, size = {}, 0
    end
  end
  if size > 0 then call('ZADD', key, unpack(batch)) end
  if earliest == math.huge then return end
  if not head or rebuildCursor then
    local wasListed = not listLane(lane, true)
    if wasListed and not head and not shrunk[lane] and not rebuildCursor then startRebuild() end
  end
  if not head or earliest < head then wake(digits(earliest), match(lane, ':(.*)$')) end
end

local function saveLanes()
  for lane, members in pairs(entering) do fillLane(lane, members) end
  for lane in pairs(shrunk) do
    if call('EXISTS', laneKey(lane)) == 0 then listLane(lane, false) end
  end
  entering, shrunk = {}, {}
end
`;
