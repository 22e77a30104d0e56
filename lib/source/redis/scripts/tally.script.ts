import { GATE_KINDS, type GateKind, RESTING_KINDS } from '../../gates.js';
import { Commit } from '../lua/commit.lua.js';
import { GroupQueues } from '../lua/group-queues.lua.js';
import { Lanes } from '../lua/lanes.lua.js';
import { Parking } from '../lua/parking.lua.js';
import { Pauses } from '../lua/pauses.lua.js';
import { Store } from '../lua/store.lua.js';
import { Promotion } from '../lua/time-lists.lua.js';
import { defineShardScript } from '../script.js';

const DUE_KINDS = GATE_KINDS.filter((kind) => !RESTING_KINDS.includes(kind));

export type GaugeRow = [
  handler: string,
  schedules: number,
  due: number,
  oldestDue: number,
  parked: [kind: GateKind, count: number, firstMember: string, since: number][],
  ready: number,
  closedGroups: number,
  limitedGroups: number,
];

/**
 * Takes a cursor over the handlers that have schedules. Replies with the next cursor, the count of
 * dropped dead letters, a `GaugeRow` for each handler, and whether anything may be paused.
 */
export const gaugesScript = defineShardScript(
  [Commit, GroupQueues, Lanes, Parking, Pauses, Promotion, Store],
  String.raw`
local from = ARGV[FIRST]

-- How many of a lane's closed turns are of paused groups. Pauses beyond the first hundred are taken to be.
local function pausedIn(turns, handler)
  local key = Pauses.keyOf(handler)
  local groups = meta.pauses and call('ZRANGEBYSCORE', key, '(' .. NOW, '+inf', 'LIMIT', 0, 100) or {}
  if #groups == 0 then return 0 end
  local count = call('ZCOUNT', key, '(' .. NOW, '+inf') - #groups
  for _, opensAt in ipairs(call('ZMSCORE', turns, unpack(groups))) do
    if opensAt and tonumber(opensAt) > now then count = count + 1 end
  end
  return count
end

local function gaugesOf(handler, schedules)
  local due, oldest, parked, open, closed, limited = 0, now, {}, 0, 0, 0
  for _, lane in ipairs(Lanes.listed(handler, call('HGET', LANES, handler))) do
    if lane.isFair then
      local turns = GroupQueues.turnsOf(lane.lane)
      local count = call('ZCOUNT', turns, '(' .. NOW, '+inf')
      open, closed = open + call('ZCOUNT', turns, '-inf', NOW), closed + count
      if count > 0 then limited = limited + math.max(0, count - pausedIn(turns, handler)) end
    else
      due, oldest = due + call('ZCOUNT', Lanes.keyOf(lane.lane), '-inf', NOW), math.min(oldest, lane.head or now)
    end
  end
  local ready = due + open
  for _, kind in ipairs((Store.hasGates() or open + closed > 0) and { ${DUE_KINDS.map((kind) => `'${kind}'`).join(', ')} } or {}) do
    local key = Parking.waitingKey(kind, handler)
    local member, since = unpack(call('ZRANGE', key, 0, 0, 'WITHSCORES'))
    if member then
      parked[#parked + 1] = { kind, call('ZCARD', key), member, tonumber(since) }
      due, oldest = due + parked[#parked][2], math.min(oldest, tonumber(since))
    end
  end
  return { handler, schedules, due, oldest, parked, ready, closed, limited }
end

-- With no worker alive, nobody else would move overdue lists to where they are counted.
if from == '0' and meta.format then
  Store.allowWhenFull()
  Promotion.promote()
  Commit.all()
  -- A record that lost its header cannot be taken off its handler's count when it goes.
  if call('HLEN', DATA) <= 1 then call('DEL', BASE .. 'sizes') end
end

local cursor, sizes = unpack(call('HSCAN', BASE .. 'sizes', from, 'COUNT', 100))
local rows = {}
for i = 1, #sizes, 2 do rows[#rows + 1] = gaugesOf(sizes[i], tonumber(sizes[i + 1])) end
return reply({ cursor, tonumber(call('HGET', META, 'dropped')) or 0, rows, meta.pauses and 1 or 0 })
`,
);

/** Takes a cursor. Replies with a page of `HSCAN` over the counters. */
export const countsScript = defineShardScript(
  [],
  String.raw`
return reply(call('HSCAN', BASE .. 'counts', ARGV[FIRST], 'COUNT', 1000))
`,
);
