import type { PollRequest, Settlement } from '../../poll.types.js';
import { CLAIM } from '../lua/claim.lua.js';
import { DEAD_LETTERS } from '../lua/dead-letters.lua.js';
import { PROMOTION } from '../lua/promotion.lua.js';
import { SCHEDULE } from '../lua/schedule.lua.js';
import { SETTLE } from '../lua/settle.lua.js';
import { WATCH } from '../lua/watch.lua.js';
import { encodeDue, encodeState } from '../record.codec.js';
import { defineShardScript } from '../script.js';
import { escapeText } from '../text.js';
import { kindOf } from './dead-letters.script.js';
import { isSelfContained } from './poll-reply.js';

/**
 * Renews a replica's lease, settles its runs, moves near lists into lanes and claims.
 * Takes `pollArgs`, and replies with one text for `decodePollReply`. That text is also the receipt:
 * a replica that missed it gets the same claims when it asks again.
 */
export const pollScript = defineShardScript(String.raw`${SCHEDULE}${DEAD_LETTERS}${PROMOTION}
local replica, sequence, info = ARGV[3], tonumber(ARGV[4]), ARGV[5]
local lease, limit, watch = tonumber(ARGV[6]), tonumber(ARGV[7]), ARGV[8]
local deadLetterCaps = { ['one-off'] = tonumber(ARGV[9]), recurring = tonumber(ARGV[10]) }
local isAhead, handlerCount, FIRST_HANDLER = ARGV[11] ~= '', tonumber(ARGV[12]), 13
local POLLS, RECEIPT = BASE .. 'polls', BASE .. 'receipt:' .. replica .. ':' .. sequence % 2
${SETTLE}${CLAIM}${WATCH}
allowWhenFull()
openStore()

local deadline = tonumber(call('ZSCORE', REPLICAS, replica))
if deadline == 0 or (not deadline and sequence > 1) then return reply('') end
local lastSequence = tonumber(call('HGET', POLLS, replica)) or 0
if sequence < lastSequence - 1 then return reply('') end
if isAhead and sequence > lastSequence + 1 then return redis.error_reply('TRYAGAIN Polls out of order') end
-- Always a new value: a change is the sign of life that stops an eviction.
local renewed = now + lease
call('ZADD', REPLICAS, renewed == deadline and renewed + 1 or renewed, replica)
if sequence <= lastSequence then return reply(call('GET', RECEIPT) or '') end
if not deadline then
  call('HSET', BASE .. 'replica_info', replica, info)
  raiseRevision()
end

if call('ZCARD', TIME_INDEX) ~= (tonumber(listCount) or 0) or call('HEXISTS', RUNNING, '') == 0 then
  startRebuild()
end

settleFrom(FIRST_HANDLER + 2 * handlerCount)
local wakeAt = promote(200)
saveListCount()
saveLanes()

local function addLanes(lanes, handler, priorities, slotsText, position)
  local free, running, usual = match(slotsText, '^(%d+) (%d+) (.+)$')
  local slots = { free = tonumber(free), running = tonumber(running) }
  for priority in string.gmatch(priorities, '([^,]*),') do
    local name = priority .. ':' .. handler
    local key = laneKey(name)
    local head = headOf(key)
    if head then
      lanes[#lanes + 1] = {
        name = name, key = key, handler = handler, head = head, slots = slots,
        priority = tonumber(priority) or tonumber(usual), position = position,
      }
    else
      shrunk[name] = true
      reportLostKey()
    end
  end
end

local lanes = {}
local listed = call('HMGET', LANES, '', STRAY_HANDLER, unpack(ARGV, FIRST_HANDLER, FIRST_HANDLER + handlerCount - 1))
if not listed[1] then startRebuild() end
if listed[2] then addLanes(lanes, STRAY_HANDLER, listed[2], '10 0 0') end
for i = 1, handlerCount do
  local index = FIRST_HANDLER + i - 1
  if listed[i + 2] then addLanes(lanes, ARGV[index], listed[i + 2], ARGV[index + handlerCount], i - 1) end
end
claimLanes(lanes, limit)

-- Entries that a claim had to file again may be due before any head that was read.
if next(entering) then wakeAt = now end
local backlog = {}
for _, lane in ipairs(lanes) do
  if lane.head > now then
    wakeAt = math.min(wakeAt, lane.head)
  elseif lane.position then
    backlog[#backlog + 1] = lane.position
  elseif limit > 0 then
    wakeAt = now
  end
end
saveAll()

local suspects, unheard, hasEnded = {}, false, false
if watch ~= '' then
  suspects, unheard = watchReplicas(watch == 'presence')
  hasEnded = call('EXISTS', BASE .. 'ended') == 1
end

local flags = (sequence > lastSequence + 1 and 'w' or '') .. (rebuildCursor and 'b' or '')
  .. (unheard and 'u' or '') .. (hasEnded and 'e' or '')
claims[1] = concat({
  flags, sharedToken or '', wakeAt == math.huge and '' or digits(wakeAt), call('HLEN', RUNNING) - 1,
  revision, concat(results, US), concat(backlog, US), concat(suspects, US), concat(dropped, US),
}, RS)
local answer = concat(claims, RS)
call('HSET', POLLS, replica, ARGV[4])
call('SET', RECEIPT, answer)
return reply(answer)
`);

export function pollArgs(request: PollRequest): string[] {
  const { sequence, slots, deadLetterCaps } = request;
  const args = [
    request.replica,
    `${sequence}`,
    sequence === 1 ? JSON.stringify(request.info) : '',
    `${request.lease}`,
    `${request.limit}`,
    request.watch ?? '',
    `${deadLetterCaps.oneOff}`,
    `${deadLetterCaps.recurring}`,
    request.ahead ? '1' : '',
    `${slots.length}`,
  ];
  for (const { handler } of slots) args.push(escapeText(handler));
  for (const { free, running, priority } of slots) args.push(`${free} ${running} ${priority}`);
  pushSettlements(args, request.settlements);
  return args;
}

function pushSettlements(args: string[], settlements: readonly Settlement[]): void {
  for (let start = 0, end = 1; start < settlements.length; start = end++) {
    const first = settlements[start];
    if (!isPlainCompletion(first)) {
      pushSettlement(args, first);
      continue;
    }
    const { token, handler } = first.hold;
    for (; end < settlements.length; end++) {
      const { hold } = settlements[end];
      if (hold.token !== token || hold.handler !== handler) break;
      if (!isPlainCompletion(settlements[end])) break;
    }
    args.push(`${end - start}`, `${token}`, escapeText(handler));
    for (let i = start; i < end; i++) args.push(escapeText(settlements[i].hold.id));
  }
}

function isPlainCompletion({ hold, move, outcome, next, skipped }: Settlement): boolean {
  return move === 'finish' && outcome === 'completed' && !next && !skipped && isSelfContained(hold);
}

function pushSettlement(args: string[], settlement: Settlement): void {
  const { hold, entry, next, history, deadLetter } = settlement;
  args.push(
    '0',
    escapeText(hold.id),
    `${hold.token}`,
    settlement.move,
    entry ? encodeDue(entry) : '',
    entry ? encodeState(entry) : '',
    next ? encodeDue(next) : '',
    next ? encodeState(next) : '',
    settlement.outcome ?? '',
    settlement.skipped ? `${settlement.skipped}` : '',
    history ? JSON.stringify(history) : '',
    deadLetter ? kindOf(deadLetter) : '',
    deadLetter ? JSON.stringify(deadLetter) : '',
  );
}
