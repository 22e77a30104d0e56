import { EVICTED } from '../../evicted-reply.js';
import type { PollReply, PollRequest, Siding, Suspect } from '../../poll.types.js';
import { Announcements } from '../lua/announcements.lua.js';
import { decodeClaims } from '../lua/claim.lua.js';
import { Commit } from '../lua/commit.lua.js';
import { Gates } from '../lua/gates.lua.js';
import { GroupQueues } from '../lua/group-queues.lua.js';
import { Lanes } from '../lua/lanes.lua.js';
import { Lifetime } from '../lua/lifetime.lua.js';
import { decodeLimitReply, encodeLimitRequest, Limits } from '../lua/limits.lua.js';
import { Log } from '../lua/log.lua.js';
import { Parking } from '../lua/parking.lua.js';
import { Pauses } from '../lua/pauses.lua.js';
import { Queues } from '../lua/queues.lua.js';
import { Replicas } from '../lua/replicas.lua.js';
import { Restraints } from '../lua/restraints.lua.js';
import { encodeSlots, Served } from '../lua/served.lua.js';
import { decodeResults, pushSettlements, Settle } from '../lua/settle.lua.js';
import { Store } from '../lua/store.lua.js';
import { LEAD_MS, Promotion } from '../lua/time-lists.lua.js';
import { defineShardScript } from '../script.js';
import { itemsOf, RS, unescapeText } from '../text.js';

/** The whole reply to a poll that is `ahead` of one that the store has not had. */
export const OUT_OF_ORDER = 'out of order';

/** The parts of a reply before its claims. `RS` separates them, and `US` the items of a list. */
const REPLY = [
  'flags',
  'sharedToken',
  'wakeAt',
  'pageAt',
  'quietStamp',
  'heldIds',
  'revision',
  'clockStep',
  'results',
  'backlog',
  'newGroups',
  'sidings',
  'suspects',
  'dropped',
  'cancelled',
  'pauseStamp',
  'permits',
  'answers',
  'wants',
  'opened',
] as const;
type Part = (typeof REPLY)[number];
const AT = Object.fromEntries(REPLY.map((name, i) => [name, i])) as Record<Part, number>;

/**
 * Renews a replica's lease, settles its runs, moves near lists into lanes and claims.
 * Takes `pollArgs`, and replies with one text for `decodePollReply`, whole or in pieces. That text is
 * also the receipt: a replica that missed it gets the same claims when it asks again.
 */
export const pollScript = defineShardScript(
  [
    Announcements,
    Commit,
    Gates,
    GroupQueues,
    Lanes,
    Lifetime,
    Limits,
    Log,
    Parking,
    Pauses,
    Promotion,
    Queues,
    Replicas,
    Restraints,
    Served,
    Settle,
    Store,
  ],
  String.raw`
local request, INFO, HANDLERS = cjson.decode(ARGV[FIRST]), ARGV[FIRST + 1], ARGV[FIRST + 2]
local LOG_TEXT, SETTLEMENTS = ARGV[FIRST + 3], FIRST + 4
local replica, sequence = request.replica, request.sequence
local POLLS, RECEIPT = BASE .. 'polls', BASE .. 'receipt:' .. replica .. ':' .. sequence % 2

local function checkKeys()
  local isWhole = call('ZCARD', TIME_INDEX) == (tonumber(meta.lists) or 0) and call('HEXISTS', RUNNING, '') == 1
    and (not Store.hasGates() or call('ZCARD', Parking.GATES) == (tonumber(meta.gates) or 0))
  if not isWhole then Store.startRebuild() end
end

-- A replica that has runs to settle watches every second, which is soon enough to find a lost key.
local isThorough = request.watch or not ARGV[SETTLEMENTS] or not meta.format
Store.allowWhenFull()
if isThorough then Store.open() end

local deadline = Replicas.deadlineOf(replica)
if deadline == 0 or (not deadline and sequence > 1) then return reply('') end
local lastSequence = tonumber(call('HGET', POLLS, replica)) or 0
if sequence < lastSequence - 1 then return reply('') end
if request.ahead and sequence > lastSequence + 1 then return reply('${OUT_OF_ORDER}') end
Replicas.renew(replica, request.lease, deadline)
if sequence <= lastSequence then return reply(call('GET', RECEIPT) or '') end
if not deadline then
  call('HSET', BASE .. 'replica_info', replica, INFO)
  Store.raiseRevision()
end
if isThorough then checkKeys() end

local answer = { clockStep = Replicas.checkClock(request.lease) }
local results, dropped = Settle.all(SETTLEMENTS, replica, request.deadLetterCaps)
answer.results, answer.dropped = concat(results, US), concat(dropped, US)
if request.logSize and request.logSize ~= meta.logSize then Log.resize(request.logSize) end
if request.logWeight then Log.append(LOG_TEXT, request.logWeight, answer.results) end
if Store.hasGates() then Gates.checkTimed(request) end
local wakeAt = tonumber(meta.expiry) or math.huge
if wakeAt <= now then wakeAt = Lifetime.expire() end
Commit.schedules()
local nearAt = Promotion.promote()
wakeAt = math.min(wakeAt, nearAt)
-- Moving an id takes half as long as its run does, so a poll that leaves more to move claims few.
if nearAt <= now then request.limit = math.min(request.limit, 25) end
Lanes.save()
if request.heard then call('HSET', BASE .. 'heard', replica, request.heard) end

-- What the steps of the claim share. They lower limit, passes and wakeAt, and add to the three lists.
local notes = request.limits
local poll = {
  replica = replica, limit = request.limit, passes = request.passes or {}, wakeAt = wakeAt,
  alone = notes and notes.alone, hasGroupPasses = notes and notes.passes, permits = {}, wants = {}, opened = {},
}
Served.read(HANDLERS)
if notes then Limits.takeNotes(notes, poll) end
local queues = Served.queues()
for _, queue in ipairs(queues) do
  if queue.isFair then Restraints.reopen(queue, poll) end
end
if notes or meta.pauses then queues = Restraints.apply(queues, poll) end
local claims, sharedToken = Queues.claim(queues, poll)
answer.answers = notes and Limits.finish(queues, poll) or ''
answer.permits, answer.wants, answer.opened = concat(poll.permits, GS), concat(poll.wants, GS), concat(poll.opened, GS)
answer.pauseStamp, wakeAt = meta.pauses and Pauses.stamp() or '', poll.wakeAt
local hasFiled = Commit.all()

local backlog, newGroups, sidings, pageAt, behind = {}, {}, {}, math.huge, request.announces and {}
for _, queue in ipairs(queues) do
  local isPaged = queue.slots.position >= (request.pageFrom or math.huge)
  if queue.head > now then
    if isPaged then pageAt = math.min(pageAt, queue.head) else wakeAt = math.min(wakeAt, queue.head) end
  elseif queue.slots.position < 0 then
    if request.limit > 0 then wakeAt = now end
  elseif not queue.siding and not queue.slots.isClosed then
    backlog[#backlog + 1] = queue.slots.position
    if behind and not isPaged then behind[#behind + 1] = queue.handler end
    if queue.isFair and GroupQueues.isNew(queue.head) then newGroups[#newGroups + 1] = queue.slots.position end
  end
end
-- What the claim has filed again may be due before any head that was read.
if hasFiled then wakeAt, pageAt = now, now end
-- The end of a pause may be that of any handler.
if meta.pauses then pageAt = math.min(pageAt, poll.wakeAt) end
if Store.hasGates() then
  for _, siding in ipairs(Parking.sidings()) do
    local slots = Served.slotsOf(siding.handler)
    if not (slots and (slots.isClosed or slots.pausedUntil)) then sidings[#sidings + 1] = siding.siding .. ' ' .. siding.handler end
  end
  wakeAt = math.min(wakeAt, Gates.nextCheck(request))
end

local suspects, unheard, hasEnded = {}, false, false
answer.heldIds, answer.cancelled = call('HLEN', RUNNING) - 1, ''
if notes and not notes.alone then answer.heldIds = answer.heldIds + call('ZCARD', BASE .. 'permits') end
if request.watch then
  if answer.heldIds > 0 then
    Replicas.findStrayHolds(notes)
    answer.cancelled = concat(call('SPOP', BASE .. 'cancelled:' .. replica, 1000), US)
  end
  suspects, unheard = Replicas.watch(replica, request.watch == 'presence')
  hasEnded = call('EXISTS', BASE .. 'ended') == 1
end

answer.flags = (sequence > lastSequence + 1 and 'w' or '') .. (meta.rebuild and 'b' or '') .. (meta.rebuildSides and 's' or '')
  .. (unheard and 'u' or '') .. (hasEnded and 'e' or '')
answer.sharedToken, answer.revision = sharedToken or '', meta.revision
answer.wakeAt, answer.pageAt = wakeAt == math.huge and '' or digits(wakeAt), pageAt == math.huge and '' or digits(pageAt)
answer.quietStamp = answer.heldIds == 0 and not (suspects[1] or unheard or hasEnded) and Store.quietStamp() or ''
if behind then Announcements.make(wakeAt > now and answer.wakeAt or nil, behind) end
answer.backlog, answer.sidings, answer.suspects = concat(backlog, US), concat(sidings, US), concat(suspects, US)
answer.newGroups = concat(newGroups, US)
claims[0] = concat({ ${REPLY.map((name) => `answer.${name}`).join(', ')} }, RS)
call('HSET', POLLS, replica, sequence)
-- Lua hashes a text anew each time that it outgrows its buffer of 8 KiB, so a long one stays in pieces.
local pieces, step = {}, claims[1] and 2 * math.ceil(7000 / (#claims[1] + #claims[2] + 2)) or 1
for first = 0, math.max(#claims - 1, 0), step do
  if first > 0 then claims[first] = '' end
  pieces[#pieces + 1] = concat(claims, RS, first, math.min(first + step, #claims))
  call(first == 0 and 'SET' or 'APPEND', RECEIPT, pieces[#pieces])
end
return reply(pieces)
`,
);

export function pollArgs(request: PollRequest): string[] {
  const { replica, sequence, ahead, lease, limit, passes, watch, deadLetterCaps } = request;
  const { besideRelease1, log, logSize, limits, heard, pageFrom, announces } = request;
  const args = [
    JSON.stringify({
      replica,
      sequence,
      ahead,
      lease,
      limit,
      passes,
      watch,
      besideRelease1,
      pageFrom,
      announces,
      deadLetterCaps,
      logSize: logSize?.toString(),
      logWeight: log?.weight,
      limits: limits && encodeLimitRequest(limits),
      heard: heard?.toString(),
    }),
    sequence === 1 ? JSON.stringify(request.info) : '',
    encodeSlots(request.slots),
    log?.text ?? '',
  ];
  pushSettlements(args, request.settlements);
  return args;
}

/** `unheard`: the server does not know the replica's subscription. */
export function decodePollReply(
  body: string | string[],
  now: number,
  { slots, limits }: PollRequest,
): PollReply & { unheard: boolean } {
  if (body === '') return { ...EVICTED, now, unheard: false };
  const parts = (Array.isArray(body) ? body.join('') : body).split(RS);
  const found = decodeClaims(parts, REPLY.length, Number(parts[AT.sharedToken]));
  const flags = parts[AT.flags];
  const [from, to] = parts[AT.clockStep].split(' ').map(Number);
  return {
    now,
    evicted: false,
    rewound: flags.includes('w'),
    results: decodeResults(parts[AT.results]),
    claims: found.claims,
    unreadable: found.unreadable,
    backlog: itemsOf(parts[AT.backlog]).map((position) => slots[Number(position)].handler),
    newGroups: itemsOf(parts[AT.newGroups]).map((position) => slots[Number(position)].handler),
    sidings: itemsOf(parts[AT.sidings]).map(decodeSiding),
    // Nobody announces a far add, so look again before its list could have come near.
    wakeAt: Math.min(Number(parts[AT.wakeAt] || Infinity), now + LEAD_MS * 0.8),
    pageWakeAt: Number(parts[AT.pageAt] || Infinity),
    quietStamp: parts[AT.quietStamp] || undefined,
    heldIds: Number(parts[AT.heldIds]),
    revision: Number(parts[AT.revision]),
    suspects: itemsOf(parts[AT.suspects]).map(decodeSuspect),
    droppedDeadLetters: itemsOf(parts[AT.dropped]).map(unescapeText),
    cancelled: itemsOf(parts[AT.cancelled]).map(decodeCancelled),
    pauseStamp: Number(parts[AT.pauseStamp]) || undefined,
    limits: limits && decodeLimitReply((name) => parts[AT[name]], limits),
    clockStep: from ? { from, to } : undefined,
    needsRebuild: flags.includes('b'),
    needsSweep: flags.includes('s'),
    hasEndedScripts: flags.includes('e'),
    unheard: flags.includes('u'),
  };
}

function decodeSiding(text: string): Siding {
  const space = text.indexOf(' ');
  return { name: text.slice(0, space), handler: unescapeText(text.slice(space + 1)) };
}

function decodeCancelled(text: string): PollReply['cancelled'][number] {
  const space = text.indexOf(' ');
  return { token: Number(text.slice(0, space)), id: unescapeText(text.slice(space + 1)) };
}

function decodeSuspect(text: string): Suspect {
  const [replica, deadline, absent] = text.split(' ');
  return { replica, deadline: Number(deadline), absent: absent !== undefined };
}
