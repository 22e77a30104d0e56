import {
  type GroupCount,
  type LimitReply,
  type LimitRequest,
  type Opening,
  type PermitAsk,
  RECHECK_MS,
  type Want,
} from '../../limits.types.js';
import { escapeText, GS, unescapeText, US } from '../text.js';
import { GroupQueues } from './group-queues.lua.js';
import type { LuaModule } from './module.js';
import { Pauses } from './pauses.lua.js';
import { decodePermit, Permits } from './permits.lua.js';
import { Served } from './served.lua.js';
import { Store } from './store.lua.js';
import { Waiters } from './waiters.lua.js';

/**
 * A poll's part in `limits.types.ts`: it takes the notes, and keeps a handler's claims within its
 * own limit. `limited:<handler>` exists while that limit refuses anyone.
 */
export const Limits: LuaModule = {
  name: 'Limits',
  needs: [GroupQueues, Pauses, Permits, Served, Store, Waiters],
  lua: String.raw`
local NONE = {}
local answers, freed, capped = {}, {}, {}

local function refuse(handler, at, poll)
  call('SET', BASE .. 'limited:' .. handler, '', 'PX', digits(at - now + 1000))
  poll.wakeAt = math.min(poll.wakeAt, at)
end

local function giveBack(names)
  Permits.giveBack(names)
  for _, name in ipairs(names) do
    local handler, scope, group = match(name, '^([^\31]*)\31(g?)([^\31]*)')
    local groups = freed[handler] or {}
    freed[handler] = groups
    if scope == '' then groups.hasOwn = true else groups[#groups + 1] = group end
  end
end

-- Takes asks of one handler for one shard. The group is false for the handler's own limit.
local function answer(asks, poll)
  local handler, shard, limits = asks.handler, asks.shard, Served.slotsOf(asks.handler).limits
  local keyOf, room, grant, stopWaiting = Permits.keyOf, Permits.room, Permits.grant, Waiters.remove
  for i, group in ipairs(asks.groups) do
    local key, limit, count, after = keyOf(handler, group), group and limits.group or limits.all, asks.counts[i], ''
    local left, at, maySooner = room(key, limit)
    if group and left > 0 then
      stopWaiting(handler, group, shard)
    elseif group then
      Waiters.add(handler, group, shard, asks.waiting[i], at, limit)
      if at >= Permits.RECHECK and not maySooner then after = digits(at - now + ${RECHECK_MS}) end
    end
    -- Each permit has the separator of fields in it, and nothing else does.
    answers[#answers + 1] = after
    grant(key, limit, math.min(left, count), poll.replica, answers)
    if not group and left < count then refuse(handler, at or select(2, room(key, limit)), poll) end
  end
end

-- Call it before the queues are read.
local function takeNotes(notes, poll)
  local starts = notes.started or {}
  for _, name in ipairs(notes.unused or NONE) do starts[#starts + 1] = { name } end
  if #starts > 0 then Permits.settleStarts(starts) end
  giveBack(notes.ended or NONE)
  giveBack(notes.unused or NONE)
  for handler, groups in pairs(freed) do
    groups.hasTurns = poll.alone
    if #groups > 0 and poll.alone then
      GroupQueues.schedule(handler, groups, NOW)
    elseif #groups > 0 then
      Waiters.stir(handler, groups)
    end
  end
  for _, spare in ipairs(notes.spare or NONE) do
    -- A pass would find no use, and leave its group's turn closed.
    if meta.pauses and Pauses.of(spare.handler) then spare.count = 0 end
    Waiters.serve(spare, Served.slotsOf(spare.handler).limits.group, poll)
  end
  for _, asks in ipairs(notes.asks or NONE) do answer(asks, poll) end
  for _, spare in ipairs(notes.spare or NONE) do poll.wakeAt = math.min(poll.wakeAt, Waiters.nextAt(spare.handler)) end
  for _, turn in ipairs(notes.turns or NONE) do
    freed[turn.handler] = freed[turn.handler] or {}
    freed[turn.handler].hasTurns = true
    GroupQueues.schedule(turn.handler, { turn.group }, digits(now + turn.after))
  end
  for _, passes in ipairs(notes.passes or NONE) do Served.slotsOf(passes.handler).passes = passes end
end

-- With one shard: lowers the free slots of a handler that has due entries to what its limit leaves.
local function cap(handler, slots)
  if capped[handler] then return end
  local left = Permits.room(Permits.keyOf(handler), slots.limits.all)
  capped[handler], slots.free = { left = left, running = slots.running }, math.min(slots.free, left)
end

-- Call it after the claims. Marks the slots of each handler that its limit has closed.
local function finish(queues, poll)
  local isDue = {}
  for _, queue in ipairs(queues) do isDue[queue.handler] = isDue[queue.handler] or queue.head <= now end
  for handler, before in pairs(capped) do
    local slots, key = Served.slotsOf(handler), Permits.keyOf(handler)
    Permits.grant(key, slots.limits.all, slots.running - before.running, poll.replica, poll.permits)
    slots.isClosed = slots.running - before.running >= before.left
    if slots.isClosed and isDue[handler] then refuse(handler, select(2, Permits.room(key, slots.limits.all)), poll) end
  end
  -- What this replica has opened and not used is for the others.
  for handler, groups in pairs(freed) do
    local slots = Served.slotsOf(handler)
    local mayOpen = groups.hasOwn and call('EXISTS', BASE .. 'limited:' .. handler) == 1
      and Permits.room(Permits.keyOf(handler), slots.limits.all) > 0
    if mayOpen or (groups.hasTurns and slots.limits.group and isDue[handler] and not slots.isClosed and not slots.hasClaimed) then
      Store.wake(NOW, handler)
    end
  end
  Permits.save()
  return concat(answers, GS)
end

return { takeNotes = takeNotes, cap = cap, finish = finish }
`,
};

/** For a poll's JSON. Lists that are empty are left out. */
export function encodeLimitRequest(request: LimitRequest): object {
  const named = <T extends { handler: string; group?: string }>(items?: T[]): T[] | undefined =>
    some(items)?.map((item) => ({
      ...item,
      handler: escapeText(item.handler),
      group: item.group && escapeText(item.group),
    }));
  return {
    alone: request.alone,
    started: some(request.started),
    ended: some(request.ended),
    unused: some(request.unused),
    spare: named(request.spare),
    asks: inRuns(request.asks),
    turns: named(request.turns),
    passes: inRuns(request.passes),
  };
}

interface Run {
  readonly handler: string;
  readonly shard: number | undefined;
  readonly groups: (string | false)[];
  readonly counts: number[];
  readonly waiting: number[];
}

/** Neighbours with the same handler and shard share an object, since each costs the script time. */
function inRuns(items: readonly (PermitAsk | GroupCount)[] = []): Run[] | undefined {
  const runs: Run[] = [];
  for (const item of items) {
    const handler = escapeText(item.handler);
    const shard = 'shard' in item ? item.shard : undefined;
    let run = runs.at(-1);
    if (run?.handler !== handler || run.shard !== shard) {
      runs.push((run = { handler, shard, groups: [], counts: [], waiting: [] }));
    }
    run.groups.push(item.group !== undefined && escapeText(item.group));
    run.counts.push(item.count);
    if ('waiting' in item) run.waiting.push(item.waiting);
  }
  return some(runs);
}

function some<T>(items: T[] | undefined): T[] | undefined {
  return items?.length ? items : undefined;
}

/** Each part of the reply is a list of items that `GS` separates. */
export function decodeLimitReply(
  part: (name: keyof LimitReply) => string,
  { asks = [] }: LimitRequest,
): LimitReply {
  const list = (text: string): string[] => (text === '' ? [] : text.split(GS));
  const answers: { permits: LimitReply['permits'][number][]; after?: number }[] = [];
  for (const item of asks.length > 0 ? part('answers').split(GS) : []) {
    if (item.includes(US)) answers.at(-1)!.permits.push(decodePermit(item));
    else answers.push({ permits: [], after: item === '' ? undefined : Number(item) });
  }
  return {
    permits: list(part('permits')).map(decodePermit),
    answers,
    wants: list(part('wants')).map(decodeWant),
    opened: list(part('opened')).map(decodeOpening),
  };
}

function decodeWant(text: string): Want {
  const [handler, group, count, waiting] = text.split(US);
  return {
    handler: unescapeText(handler),
    group: unescapeText(group),
    count: Number(count),
    waiting: Number(waiting),
  };
}

/** A shard's number, and then a permit or only the key of its limit. */
function decodeOpening(text: string): Opening {
  const [shard, ...fields] = text.split(US);
  const permit = decodePermit(fields.join(US));
  const opening = { handler: permit.handler, group: permit.group!, shard: Number(shard) };
  return fields.length > 2 ? { ...opening, permit } : opening;
}
