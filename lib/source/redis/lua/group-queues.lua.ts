import { FIRST_TURN } from '../../limits.types.js';
import { Batch } from './batch.lua.js';
import { Lanes } from './lanes.lua.js';
import type { LuaModule } from './module.js';
import { Store } from './store.lua.js';

/** Short queues are much cheaper for Redis, so sorting waits while this many new groups do. */
const CROWD = 1000;

/**
 * Where a fair handler's due entries wait, in a queue for each group and lane.
 *
 * - `queued:<lane>` has `group|due|member` in byte order, so each group's queue is a range of it.
 * - The lane `f<lane>` has the groups that have entries, by turn. It is listed as lanes are, so a
 *   poll finds it, and when its first group is ready, in the same way.
 * - `waiting:group:<handler>` has the members by due time.
 * - `reviewed` says for each lane under which replicas and clock its turns were closed.
 */
export const GroupQueues: LuaModule = {
  name: 'GroupQueues',
  needs: [Batch, Lanes, Store],
  lua: String.raw`
local ZEROS, REVIEWED = string.rep('0', 16), BASE .. 'reviewed'

local function keyOf(lane) return BASE .. 'queued:' .. lane end
local function turnsOf(lane) return Lanes.keyOf('f' .. lane) end
local function waitingOf(lane) return BASE .. 'waiting:group' .. match(lane, ':.*$') end

local function itemOf(group, due, member)
  -- Before 1970.
  if string.byte(due) == 45 then due = '' end
  return group .. US .. string.sub(ZEROS, #due + 1) .. due .. US .. member
end

local function memberOf(group, item) return string.sub(item, #group + 19) end

local function first(lane, group, count)
  return call('ZRANGEBYLEX', keyOf(lane), '[' .. group .. US, '(' .. group .. '\32', 'LIMIT', '0', count)
end

local function sizeOf(lane, group) return call('ZLEXCOUNT', keyOf(lane), '[' .. group .. US, '(' .. group .. '\32') end

-- Open turns go in steps of four. What is left over says why a group is there.
local SERVED, NEW, OVERTAKEN = 0, 1, 2

local function lastOpen(lane)
  return tonumber(call('ZREVRANGEBYSCORE', turnsOf(lane), '(0', '-inf', 'WITHSCORES', 'LIMIT', '0', '1')[2]) or ${FIRST_TURN + 2}
end

local function stepAfter(score) return score - score % 4 + 4 end

-- The score that puts a group behind all whose turn is open.
local function back(lane) return digits(stepAfter(lastOpen(lane))) end

-- Whether the first group has not had a turn yet.
local function isNew(head) return head < 0 and head % 4 == NEW end

-- Whether any group that is found now would have a crowd before it.
local function isCrowded(lane) return isNew(tonumber(call('ZRANGE', turnsOf(lane), '${CROWD - 1}', '${CROWD - 1}', 'WITHSCORES')[2]) or 0) end

-- New groups go before those that have just had their turn. That happens to a group only once a turn,
-- or a stream of new ones would starve it.
local function enter(lane, groups)
  local turns, last, scores = turnsOf(lane), lastOpen(lane), { 'NX' }
  local overtakes = last % 4 == SERVED
  local score = digits((overtakes and last or stepAfter(last)) + NEW)
  for i = 1, #groups do scores[2 * i], scores[2 * i + 1] = score, groups[i] end
  if call('ZADD', turns, unpack(scores)) == 0 or not overtakes then return end
  scores, score = {}, digits(last + OVERTAKEN)
  for i, group in ipairs(call('ZRANGEBYSCORE', turns, digits(last), digits(last), 'LIMIT', '0', '300')) do
    scores[2 * i - 1], scores[2 * i] = score, group
  end
  Batch.send('ZADD', turns, scores)
end

-- Returns when the first group is ready, if there is any.
local function review(lane)
  local head = Lanes.headOf(turnsOf(lane))
  if head then return head end
  Lanes.list('f' .. lane, false)
  call('HDEL', REVIEWED, lane)
  -- With no group left, an entry that still counts as waiting was in a queue that is lost.
  local hasGroups = find(call('HGET', LANES, match(lane, ':(.*)$')) or '', 'f', 1, true)
  if not hasGroups and not meta.rebuild and call('UNLINK', waitingOf(lane)) == 1 then Store.reportLostKey() end
end

local function circumstances() return meta.revision .. ' ' .. (meta.step or '') end

-- A rollout may raise or remove the limit that closed a turn, and the clock may have been ahead. So
-- after either, turns that are closed until later than this open, a page at a time. Returns whether
-- it took a step.
local function reopen(lane, later)
  local present, noted = circumstances(), call('HGET', REVIEWED, lane)
  if noted == present then return false end
  local cursor, page = unpack(call('ZSCAN', turnsOf(lane), match(noted or '', '^' .. present .. '/(%d+)$') or '0', 'COUNT', 200))
  local scores = {}
  for i = 1, #page, 2 do
    if tonumber(page[i + 1]) > later then scores[#scores + 1], scores[#scores + 2] = NOW, page[i] end
  end
  Batch.send('ZADD', turnsOf(lane), scores)
  call('HSET', REVIEWED, lane, cursor == '0' and present or present .. '/' .. cursor)
  return true
end

-- Takes lists of members, their groups and their due times.
local function add(lane, members, groups, dues)
  if #members == 0 then return end
  local items, waiting, distinct, isSeen = {}, {}, {}, {}
  for i = 1, #members do
    local group = groups[i]
    items[2 * i - 1], items[2 * i], waiting[2 * i - 1], waiting[2 * i] = '0', itemOf(group, dues[i], members[i]), dues[i], members[i]
    if not isSeen[group] then isSeen[group], distinct[#distinct + 1] = true, group end
  end
  Batch.send('ZADD', keyOf(lane), items)
  Batch.send('ZADD', waitingOf(lane), waiting)
  local wasEmpty = call('EXISTS', turnsOf(lane)) == 0
  enter(lane, distinct)
  if wasEmpty then call('HSET', REVIEWED, lane, circumstances()) end
  if wasEmpty or meta.rebuild then Lanes.list('f' .. lane, true) end
end

-- Takes items that first has given, and their members.
local function remove(lane, items, members)
  Batch.send('ZREM', keyOf(lane), items)
  Batch.send('ZREM', waitingOf(lane), members)
end

-- Takes a member out if it is there.
local function leave(lane, group, member)
  local due = meta.format ~= '1' and call('ZSCORE', waitingOf(lane), member)
  if not due then return end
  remove(lane, { itemOf(group, digits(due), member) }, { member })
  if not first(lane, group, '1')[1] and call('ZREM', turnsOf(lane), group) == 1 then review(lane) end
end

-- The first groups whose turn is open. One that was closed until now goes to the back.
local function ready(lane, count)
  local turns, ripe = turnsOf(lane), {}
  for i, group in ipairs(call('ZRANGEBYSCORE', turns, '0', NOW, 'LIMIT', '0', '300')) do
    ripe[2 * i - 1], ripe[2 * i] = ripe[1] or back(lane), group
  end
  Batch.send('ZADD', turns, ripe)
  return call('ZRANGEBYSCORE', turns, '-inf', '(0', 'LIMIT', '0', count)
end

-- Takes pairs of a score and a group, and the groups that have no entries left.
local function setTurns(lane, scores, emptied)
  Batch.send('ZADD', turnsOf(lane), scores)
  Batch.send('ZREM', turnsOf(lane), emptied)
  local head = review(lane)
  if head and call('EXISTS', keyOf(lane)) == 0 then Store.reportLostKey() end
  return head
end

-- Closes the turns of groups until a time, or opens those that are closed if that is now.
local function schedule(handler, groups, at)
  for priority in string.gmatch(call('HGET', LANES, handler) or '', 'f([^,]*),') do
    local turns, scores = turnsOf(priority .. ':' .. handler), {}
    for i, score in ipairs(call('ZMSCORE', turns, unpack(groups))) do
      if score and (at ~= NOW or tonumber(score) > now) then scores[#scores + 1], scores[#scores + 2] = at, groups[i] end
    end
    Batch.send('ZADD', turns, scores)
  end
end

return {
  turnsOf = turnsOf, memberOf = memberOf, first = first, sizeOf = sizeOf, back = back, review = review,
  add = add, remove = remove, isNew = isNew, isCrowded = isCrowded, leave = leave,
  ready = ready, setTurns = setTurns, schedule = schedule, reopen = reopen,
}
`,
};
