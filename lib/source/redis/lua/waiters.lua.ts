import { MOST_OPENED } from '../../limits.types.js';
import { Lanes } from './lanes.lua.js';
import type { LuaModule } from './module.js';
import { Permits } from './permits.lua.js';

/** Beyond its rate's window, longer than a refused group waits before it asks again. */
const LIFE_MS = 10_000;

/**
 * The shards that wait at a home for their groups' permits. A shard asks again by itself after a
 * while, so these keys only save time and keep the order, and may be lost.
 *
 * - `waiters:<handler>` has for each group its `shard:count,` in order.
 * - `reopens:<handler>` has the same groups by when they may have room.
 */
export const Waiters: LuaModule = {
  name: 'Waiters',
  needs: [Lanes, Permits],
  lua: String.raw`
local exists = {}

local function listsOf(handler) return BASE .. 'waiters:' .. handler end
local function timesOf(handler) return BASE .. 'reopens:' .. handler end

local function hasAny(handler)
  if exists[handler] == nil then exists[handler] = call('EXISTS', timesOf(handler)) == 1 end
  return exists[handler]
end

local function set(handler, group, list, at)
  if list == '' then
    call('HDEL', listsOf(handler), group)
    call('ZREM', timesOf(handler), group)
  else
    call('HSET', listsOf(handler), group, list)
    call('ZADD', timesOf(handler), digits(at), group)
  end
end

-- Takes an ask that was refused until a time. A shard that is waiting already keeps its place.
local function add(handler, group, shard, count, at, limit)
  local list = call('HGET', listsOf(handler), group) or ''
  if not find(',' .. list, ',' .. shard .. ':', 1, true) then list = list .. shard .. ':' .. count .. ',' end
  set(handler, group, list, at)
  exists[handler] = true
  local life = digits((limit.window or 0) + ${LIFE_MS})
  call('PEXPIRE', listsOf(handler), life)
  call('PEXPIRE', timesOf(handler), life)
end

-- Takes an ask that was granted. There may be room for the others too.
local function remove(handler, group, shard)
  local list = hasAny(handler) and call('HGET', listsOf(handler), group)
  if list then set(handler, group, string.gsub(list, '%f[%d]' .. shard .. ':%d+,', ''), now) end
end

-- Permits of these groups have come back.
local function stir(handler, groups)
  if not hasAny(handler) then return end
  local scores = {}
  for i = 1, #groups do scores[2 * i - 1], scores[2 * i] = NOW, groups[i] end
  call('ZADD', timesOf(handler), 'XX', unpack(scores))
end

local function serveGroup(spare, group, limit, poll)
  local key, list = Permits.keyOf(spare.handler, group), call('HGET', listsOf(spare.handler), group) or ''
  local left, at = Permits.room(key, limit)
  while left > 0 and list ~= '' do
    local shard, count, rest = match(list, '^(%d+):(%d+),(.*)$')
    local names = {}
    count = math.min(left, tonumber(count))
    Permits.grant(key, limit, math.min(count, spare.count), poll.replica, names)
    for i = 1, math.max(1, #names) do poll.opened[#poll.opened + 1] = shard .. US .. (names[i] or key) end
    list, left, spare.count = rest, left - count, spare.count - #names
  end
  if list ~= '' and not at then at = select(2, Permits.room(key, limit)) end
  set(spare.handler, group, list, at or Permits.RECHECK)
end

-- Gives what room a handler's groups have to their first waiters: as permits while the replica has
-- slots to spare, and then as turns.
local function serve(spare, limit, poll)
  if not hasAny(spare.handler) then return end
  local times = timesOf(spare.handler)
  for _, group in ipairs(call('ZRANGEBYSCORE', times, '-inf', NOW, 'LIMIT', '0', ${MOST_OPENED})) do
    serveGroup(spare, group, limit, poll)
  end
end

-- When one of the handler's groups may next have room.
local function nextAt(handler) return hasAny(handler) and Lanes.headOf(timesOf(handler)) or math.huge end

return { add = add, remove = remove, stir = stir, serve = serve, nextAt = nextAt }
`,
};
