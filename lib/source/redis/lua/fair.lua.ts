import { MOST_SORTED } from '../../limits.types.js';
import { RECORD } from '../stored-texts.js';
import { Batch } from './batch.lua.js';
import { Entries } from './entries.lua.js';
import { GroupQueues } from './group-queues.lua.js';
import { Lanes } from './lanes.lua.js';
import type { LuaModule } from './module.js';
import { Pauses } from './pauses.lua.js';
import { Permits } from './permits.lua.js';
import { Record } from './record.lua.js';
import { Schedules } from './schedules.lua.js';

const ANY = String.raw`[^\31]*`;

/**
 * Lets groups take turns. A producer does not know its handler's options, so it is a poll that moves
 * due entries from a lane into their groups' queues, each entry once.
 */
export const Fair: LuaModule = {
  name: 'Fair',
  needs: [Batch, Entries, GroupQueues, Lanes, Pauses, Permits, Record, Schedules],
  lua: String.raw`
local PLACE = ${RECORD.luaPattern(['due', 'lane', 'group'], { due: '[0-9]+', lane: ANY })}
local budget = ${MOST_SORTED}
local NONE = {}
-- Turning numbers into text is slow.
local ONLY_ONE = '1' .. US .. '1'

-- For a member that is not simply a due main entry. Returns its due time and group, if it belongs here.
local function placeOf(member, lane)
  local id, key = Record.splitMember(member)
  local schedule = Schedules.get(id)
  if schedule.damaged then return '0', '' end
  local entry = not Record.holdOn(schedule.holds, key) and Entries.get(schedule, key)
  if not entry then return nil end
  if schedule.record.lane == lane and tonumber(entry.due) <= now then return entry.due, schedule.record.group end
  Schedules.touch(id)
  Entries.refile(entry)
end

-- Moves due entries out of a lane's queue. Returns whether it moved any.
local function sort(queue)
  if budget <= 0 then return false end
  local taken, head = Lanes.take(queue.lane, budget)
  local texts, members, groups, dues, count = Batch.read(DATA, taken), {}, {}, {}, 0
  for i = 1, #taken do
    local due, lane, group = match(texts[i] or '', PLACE)
    if lane ~= queue.lane or tonumber(due) > now then
      due, group = placeOf(taken[i], queue.lane)
      budget = budget - 2
    end
    if due then
      count = count + 1
      members[count], groups[count], dues[count] = taken[i], group, due
    end
  end
  GroupQueues.add(queue.lane, members, groups, dues)
  queue.head, budget = head or math.huge, budget - 10 - #taken
  return count > 0
end

-- Until when each of the groups is paused, or was.
local function pausesOf(queue, groups)
  return queue.slots.hasPausedGroups and #groups > 0 and Pauses.ofGroups(queue.handler, groups) or NONE
end

-- Gives each of the groups a turn at its queue. It gets no more than allow says, which may instead
-- close its turn until a time.
-- Returns the members, and notes in the queue which group each came from, and how many got nothing.
local function serve(queue, groups, allow, onServed)
  local lane, back, pauses = queue.lane, GroupQueues.back(queue.lane), pausesOf(queue, groups)
  local items, members, groupOf, scores, emptied, first, memberOf = {}, {}, {}, {}, {}, GroupQueues.first, GroupQueues.memberOf
  queue.closed = 0
  for i = 1, #groups do
    local group, count, at = groups[i], 0, pauses[i] and tonumber(pauses[i]) or 0
    if at <= now or group == '' then count, at = allow(group, i) end
    local found = first(lane, group, count == 1 and '2' or count + 1)
    local hasMore = #found > count
    count = math.min(count, #found)
    for j = 1, count do
      local member = memberOf(group, found[j])
      items[#items + 1], members[#members + 1], groupOf[member] = found[j], member, group
    end
    if count > 0 then onServed(group, count, i) else queue.closed = queue.closed + 1 end
    if hasMore then
      scores[#scores + 1], scores[#scores + 2] = at and digits(at) or back, group
    else
      emptied[#emptied + 1] = group
    end
  end
  GroupQueues.remove(lane, items, members)
  queue.head, queue.groupOf = GroupQueues.setTurns(lane, scores, emptied) or math.huge, groupOf
  return members
end

-- Adds the groups to the poll's wants, and closes their turns for a while. Returns for how many entries.
local function want(queue, groups, share, limit, poll)
  local most = math.min(limit.concurrency or math.huge, limit.max or math.huge)
  local pauses, recheck, scores, wanted, wants = pausesOf(queue, groups), digits(Permits.RECHECK), {}, 0, poll.wants
  queue.closed = 0
  for i = 1, #groups do
    local group = groups[i]
    if pauses[i] and group ~= '' and tonumber(pauses[i]) > now then
      scores[2 * i - 1], scores[2 * i], queue.closed = digits(tonumber(pauses[i])), group, queue.closed + 1
    else
      -- A group that has a turn has an entry. If that is lost, its pass finds out.
      local waiting = most == 1 and 1 or math.max(1, math.min(most, GroupQueues.sizeOf(queue.lane, group)))
      local count = math.min(share, waiting)
      scores[2 * i - 1], scores[2 * i], wanted = recheck, group, wanted + count
      wants[#wants + 1] = queue.handler .. US .. group .. US .. (waiting == 1 and ONLY_ONE or count .. US .. waiting)
    end
  end
  queue.head = GroupQueues.setTurns(queue.lane, scores, NONE) or math.huge
  return wanted
end

-- Takes up to this many members from the groups whose turn it is. Where their permits are at another
-- shard, it adds the groups to the poll's wants instead, and also returns how many entries those are for.
local function take(queue, count, poll)
  local groups, handler, limit = GroupQueues.ready(queue.lane, count), queue.handler, queue.slots.limits.group
  local share = floor(count / math.max(1, #groups))
  if not limit then return serve(queue, groups, function() return share end, function() end), 0 end
  if poll.alone then
    local keyOf, room, grant = Permits.keyOf, Permits.room, Permits.grant
    return serve(queue, groups, function(group)
      local left, at = room(keyOf(handler, group), limit)
      return math.min(left, share), at
    end, function(group, served) grant(keyOf(handler, group), limit, served, poll.replica, poll.permits) end), 0
  end
  return NONE, want(queue, groups, share, limit, poll)
end

-- Takes members of the groups for which the replica has passes, whatever their turns are.
local function pass(queue, passes)
  local groups, places, counts = {}, {}, passes.counts
  for place, group in ipairs(passes.groups) do
    if counts[place] > 0 then groups[#groups + 1], places[#places + 1] = group, place end
  end
  return serve(queue, groups, function(_, i) return counts[places[i]] end, function(_, served, i)
    counts[places[i]] = counts[places[i]] - served
  end)
end

return { sort = sort, take = take, pass = pass }
`,
};
