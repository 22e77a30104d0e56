import { FORMAT_VERSION } from './prelude.lua.js';

export const LIST_WIDTH = 256;

/** What every writing script needs: the store's existence, tokens, counters and wake-ups. */
export const STORE = String.raw`
-- The empty field of a hash shows that the key was never lost. Its length keeps the hash out of
-- Redis's compact encoding, whose look-ups are linear.
local MARK = string.rep('.', 65)

-- Redis checks its memory limit only until a script's first write.
local function allowWhenFull() call('DEL', NEVER) end

local function wake(due, handler)
  redis.pcall('PUBLISH', BASE .. 'wake', due .. US .. handler)
end

local function raiseRevision()
  revision = call('HINCRBY', META, 'revision', 1)
  wake(0, '')
end

local function startRebuild()
  rebuildCursor, listCount = '0', call('ZCARD', TIME_INDEX)
  call('HSET', META, 'rebuild', rebuildCursor, 'lists', listCount)
  call('HSET', LANES, '', MARK)
  call('HSET', RUNNING, '', MARK)
end

local function openStore()
  local stamp = call('HGET', DATA, '')
  if stamp and format then return end
  if stamp then
    epoch = match(stamp, '^%d*')
    startRebuild()
  else
    epoch = digits(micros)
    call('HSET', DATA, '', epoch .. MARK)
    call('HSET', LANES, '', MARK)
    call('HSET', RUNNING, '', MARK)
    call('UNLINK', BASE .. 'payload', BASE .. 'recurring', BASE .. 'sizes')
  end
  call('HSET', META, 'format', ${FORMAT_VERSION}, 'shards', ARGV[1], 'width', ${LIST_WIDTH}, 'epoch', epoch)
  raiseRevision()
end

-- Above the last one and never below the time, because a failover can wind a counter back.
local function newToken()
  lastToken = digits(math.max((tonumber(lastToken) or 0) + 1, micros))
  call('HSET', META, 'token', lastToken)
  return lastToken
end

local countChanges, sizeChanges = {}, {}

local function count(name, handler, change)
  local field = name .. ':' .. handler
  countChanges[field] = (countChanges[field] or 0) + change
end

local function countSchedules(handler, change)
  sizeChanges[handler] = (sizeChanges[handler] or 0) + change
end

local function applyChanges(key, changes)
  for field, change in pairs(changes) do
    if change ~= 0 and call('HINCRBY', key, field, change) <= 0 then call('HDEL', key, field) end
  end
end

local function saveCounts()
  applyChanges(BASE .. 'counts', countChanges)
  applyChanges(BASE .. 'sizes', sizeChanges)
end
`;
