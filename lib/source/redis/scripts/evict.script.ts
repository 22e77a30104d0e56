import type { Eviction } from '../../poll.types.js';
import { SCHEDULE } from '../lua/schedule.lua.js';
import { defineShardScript } from '../script.js';
import { escapeText, US } from '../text.js';

/**
 * One step of filing a replica's runs again. Takes a cursor and `evictArgs`; replies with the next
 * cursor and how many runs it filed. The first step sets the replica's deadline to 0, which refuses
 * its polls and lets any replica carry on if this one dies.
 */
export const evictScript = defineShardScript(String.raw`${SCHEDULE}
local cursor, replica, expectedDeadline, sequence = ARGV[3], ARGV[4], tonumber(ARGV[5]), ARGV[6]
local staysRegistered = sequence ~= ''
allowWhenFull()

if staysRegistered then
  if call('HGET', BASE .. 'polls', replica) ~= sequence then return reply({ '0', 0 }) end
else
  local deadline = tonumber(call('ZSCORE', REPLICAS, replica))
  if not deadline then return reply({ '0', 0 }) end
  if deadline ~= 0 then
    if cursor ~= '0' or (expectedDeadline and deadline ~= expectedDeadline) then return reply({ '0', 0 }) end
    call('ZADD', REPLICAS, 0, replica)
    raiseRevision()
  end
end

local kept = {}
for index = 7, #ARGV do kept[ARGV[index]] = true end

-- Returns whether the schedule was still there to file it for.
local function recover(id, hold)
  local text = hold.entry ~= DETACHED and call('HGET', DATA, id)
  local record = parseRecord(text)
  if not record then
    if text then enterLane(STRAY_LANE, id, digits(now)) end
    return false
  end
  if hold.entry == MAIN then
    record.state = '!' .. record.state
    fileMain(id, record)
    saveRecord(id, record)
  else
    local _, due, state = parseSide(call('HGET', sidesKey(id), hold.entry))
    if not due then return false end
    fileSide(id, hold.entry, record.lane, due, '!' .. state)
  end
  count('recovered', hold.handler, 1)
  return true
end

local page, recovered = call('HSCAN', RUNNING, cursor, 'COUNT', 200), 0
for i = 1, #page[2], 2 do
  local id = page[2][i]
  if find(page[2][i + 1], replica, 1, true) then
    local staying = {}
    for _, hold in ipairs(loadHolds(id)) do
      if hold.replica ~= replica or kept[hold.token .. US .. id] then
        staying[#staying + 1] = hold
      else
        count('running', hold.handler, -1)
        if recover(id, hold) then recovered = recovered + 1 end
      end
    end
    if id ~= '' then saveHolds(id, staying) end
  end
end

if page[1] == '0' and not staysRegistered then
  call('ZREM', REPLICAS, replica)
  call('DEL', BASE .. 'receipt:' .. replica .. ':0', BASE .. 'receipt:' .. replica .. ':1')
  for _, name in ipairs({ 'replica_info', 'polls', 'presence' }) do call('HDEL', BASE .. name, replica) end
end
saveAll()
return reply({ page[1], recovered })
`);

export function evictArgs({ replica, deadline, keep }: Eviction): string[] {
  const kept = keep?.holds.map(({ token, id }) => `${token}${US}${escapeText(id)}`) ?? [];
  return [replica, `${deadline ?? ''}`, `${keep?.sequence ?? ''}`, ...kept];
}
