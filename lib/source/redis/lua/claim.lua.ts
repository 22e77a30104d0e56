/**
 * Claims due entries for `replica`. After a place for the reply's header, `claims` gets two texts
 * for each: a head and the record. The head of a main entry with nothing else going on is its id.
 */
export const CLAIM = String.raw`
-- Not paused, and without side entries. Ranges match faster than classes do.
local PLAIN = '^[rdse]*\31[0-9]+\31([0-9]+)\31[0-9]*\31([^\31]*)\31'
local claims, claimed, sharedToken = { '' }, 0, nil

local function hasStarted(state) return find(state, '^[+!]') ~= nil end

local function isAnotherWaiting(id, record, entry)
  if entry ~= MAIN and record.due ~= '' and hasStarted(record.state) and not has(record, 'p') then return true end
  if not has(record, 'x') then return false end
  local sides = call('HSCAN', sidesKey(id), 0, 'COUNT', 16)[2]
  for i = 1, #sides, 2 do
    local _, _, state = parseSide(sides[i + 1])
    if sides[i] ~= entry and state and hasStarted(state) then return true end
  end
  return false
end

-- Checks a lane's member against its record, and claims it, files it where it belongs or drops it.
local function claimChecked(lane, member)
  local id, entry = match(member, '^([^\31]*)\31?(.*)$')
  local text, holds = call('HGET', DATA, id), loadHolds(id)
  if not text or holdOn(holds, entry) then return end
  local record = not find(text, RS, 1, true) and parseRecord(text)
  local busy, due, state = #holds > 0 and 'running' or '', '', ''
  if not record then
    text = string.gsub(text, RS, ' ')
  elseif entry == MAIN then
    if record.due == '' or has(record, 'p') then return end
    if record.lane ~= lane.name or tonumber(record.due) > now then
      unfileMain(id, record)
      fileMain(id, record)
      return saveRecord(id, record)
    end
  else
    due, state = select(2, parseSide(has(record, 'x') and call('HGET', sidesKey(id), entry)))
    if not due then return end
    if tonumber(due) > now then return enterLane(lane.name, member, due) end
  end
  if record and busy == '' and isAnotherWaiting(id, record, entry) then busy = 'waiting' end

  local hold = { token = newToken(), replica = replica, entry = entry, handler = lane.handler }
  holds[#holds + 1] = hold
  saveHolds(id, holds)
  claims[claimed * 2 + 2] = concat({ id, hold.token, lane.handler, record and busy or '?', due, state }, US)
  claims[claimed * 2 + 3] = text
  claimed = claimed + 1
end

-- Returns how many members it took out of the lane.
local function claimFrom(lane, quota)
  local members = call('ZRANGEBYSCORE', lane.key, '-inf', now, 'LIMIT', 0, quota)
  local size, before = #members, claimed
  if size == 0 then return 0 end
  call('ZREMRANGEBYRANK', lane.key, 0, size - 1)
  shrunk[lane.name] = true
  sharedToken = sharedToken or newToken()

  local hold = sharedToken .. US .. replica .. US .. MAIN .. US .. lane.handler
  local texts, holds = call('HMGET', DATA, unpack(members)), call('HMGET', RUNNING, unpack(members))
  local fields, filled, unusual, name, offset = {}, 0, {}, lane.name, claimed * 2 + 1
  for i = 1, size do
    local id, text = members[i], texts[i]
    local due, laneName = match(text or '', PLAIN)
    if laneName == name and not holds[i] and tonumber(due) <= now and not find(text, RS, 1, true) then
      fields[filled + 1], fields[filled + 2] = id, hold
      claims[offset + filled + 1], claims[offset + filled + 2] = id, text
      filled = filled + 2
    else
      unusual[#unusual + 1] = id
    end
  end
  if filled > 0 then call('HSET', RUNNING, unpack(fields)) end
  claimed = claimed + filled / 2
  for _, member in ipairs(unusual) do claimChecked(lane, member) end
  count('running', lane.handler, claimed - before)
  return size
end

-- The handler with the fewest runs goes first, so that a backlog cannot take every slot.
local function comesFirst(a, b)
  if a.priority ~= b.priority then return a.priority > b.priority end
  if a.slots.running ~= b.slots.running then return a.slots.running < b.slots.running end
  return a.head < b.head
end

-- Shares the limit among due lanes, in rounds: a priority at a time, evenly within it.
local function claimLanes(lanes, limit)
  while limit > 0 do
    local open = {}
    for _, lane in ipairs(lanes) do
      if lane.head <= now and lane.slots.free > 0 then open[#open + 1] = lane end
    end
    if #open == 0 then return end
    table.sort(open, comesFirst)
    local peers = 1
    while open[peers + 1] and open[peers + 1].priority == open[1].priority do peers = peers + 1 end
    for i = 1, peers do
      local lane, slots = open[i], open[i].slots
      local quota = math.min(slots.free, math.ceil(limit / (peers - i + 1)))
      if quota > 0 then
        local taken = claimFrom(lane, quota)
        slots.free, slots.running, limit = slots.free - taken, slots.running + taken, limit - taken
        lane.head = headOf(lane.key) or math.huge
      end
    end
  end
end
`;
