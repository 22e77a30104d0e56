/** Reads and writes a record's header and an id's holds. `record.codec.ts` describes both. */
export const RECORD = String.raw`
local HEADER = '^(%l*)\31(%d+)\31(%-?%d*)\31(%d*)\31(%-?%d*:([^\31]*))\31([^\31]*)\31([^\31]*)\31()'
local MAIN, DETACHED = '', '-'

local function parseRecord(text)
  if not text then return nil end
  local flags, incarnation, due, list, lane, handler, group, state, bodyStart = match(text, HEADER)
  if not flags or due == '-' then return nil end
  return {
    flags = flags, incarnation = incarnation, due = due, list = list, lane = lane,
    handler = handler, group = group, state = state, body = string.sub(text, bodyStart),
  }
end

local function formatRecord(r)
  return r.flags .. US .. r.incarnation .. US .. r.due .. US .. r.list .. US .. r.lane .. US
    .. r.group .. US .. r.state .. US .. r.body
end

local function saveRecord(id, record) call('HSET', DATA, id, formatRecord(record)) end

local function has(record, flag) return find(record.flags, flag, 1, true) ~= nil end

local function setFlag(record, flag, on)
  record.flags = string.gsub(record.flags, flag, '') .. (on and flag or '')
end

local function sidesKey(id) return BASE .. 'sides:' .. id end

local function parseSide(text) return match(text or '', '^([^\31]*)\31(%-?%d+)\31(.*)$') end

local function parseHolds(text)
  local holds = {}
  if not text then return holds end
  for token, replica, entry, handler in string.gmatch(text, '(%d+)\31([^\31]*)\31([^\31]*)\31([^\30]*)') do
    holds[#holds + 1] = { token = token, replica = replica, entry = entry, handler = handler }
  end
  return holds
end

local function loadHolds(id) return parseHolds(call('HGET', RUNNING, id)) end

local function saveHolds(id, holds)
  if #holds == 0 then return call('HDEL', RUNNING, id) end
  local texts = {}
  for i, hold in ipairs(holds) do
    texts[i] = hold.token .. US .. hold.replica .. US .. hold.entry .. US .. hold.handler
  end
  call('HSET', RUNNING, id, concat(texts, RS))
end

local function holdOn(holds, entry)
  for _, hold in ipairs(holds) do
    if hold.entry == entry then return hold end
  end
end

local function versionOf(record, holds)
  local status = (has(record, 'p') and 'p' or '') .. (holdOn(holds, MAIN) and 'h' or '')
  return record.incarnation .. US .. record.due .. US .. record.state .. US .. status
end
`;
