import type { Removal } from '../../store.types.js';
import { FIRST_WRITE_ARG, WRITE } from '../lua/write.lua.js';
import { defineShardScript } from '../script.js';
import { escapeText } from '../text.js';
import { encodeExpectation } from './put.script.js';

const REMOVE = String.raw`${WRITE}
allowWhenFull()
openStore()

local function remove(id, expect)
  local text = call('HGET', DATA, id)
  if not text then return '?' end
  local record, holds = parseRecord(text), loadHolds(id)
  if record and has(record, 'd') and not (expect and expect.revision) then return 'c' end
  if not meets(expect, text, record, holds) then return '!' end
  dropSchedule(id, record, holds)
  if not record or has(record, 'd') then raiseRevision() end
  return '.'
end
`;

/** Takes `removeArgs` for each schedule, and answers a status letter for each. */
export const removeScript = defineShardScript(String.raw`${REMOVE}
local statuses = {}
for index = ${FIRST_WRITE_ARG}, #ARGV, 2 do
  statuses[#statuses + 1] = remove(ARGV[index], parseOptions(ARGV[index + 1]).expect)
end
return finish(concat(statuses))
`);

export function removeArgs({ id, expect }: Removal): string[] {
  return [escapeText(id), expect ? JSON.stringify({ expect: encodeExpectation(expect) }) : ''];
}

/** Takes a group. Answers how many schedules it removed, and how many members are left. */
export const removeGroupScript = defineShardScript(String.raw`${REMOVE}
local group = ARGV[${FIRST_WRITE_ARG}]
local key, removed = BASE .. 'group:' .. group, 0
for _, id in ipairs(call('ZRANGE', key, 0, 149)) do
  local record = parseRecord(call('HGET', DATA, id))
  if (not record or record.group == group) and remove(id) == '.' then removed = removed + 1 end
  call('ZREM', key, id)
end
return finish(removed .. ' ' .. call('ZCARD', key))
`);
