import { RECORD } from '../lua/record.lua.js';
import { defineShardScript } from '../script.js';

/**
 * Takes a cursor, a count, a handler and `r` or `-` for recurring or not; the last two may be empty.
 * Replies with the next cursor, and the ids that match among the records examined.
 */
export const scanRecordsScript = defineShardScript(String.raw`${RECORD}
local handler, kind = ARGV[5], ARGV[6]

local function matches(text)
  if handler == '' and kind == '' then return true end
  local record = parseRecord(text)
  return record and (handler == '' or record.handler == handler)
    and (kind == '' or has(record, 'r') == (kind == 'r'))
end

local cursor, fields = unpack(call('HSCAN', DATA, ARGV[3], 'COUNT', ARGV[4]))
local ids = {}
for i = 1, #fields, 2 do
  if fields[i] ~= '' and matches(fields[i + 1]) then ids[#ids + 1] = fields[i] end
end
return reply({ cursor, ids })
`);

/** Takes an index's name, a lower bound and a count. Replies with its ids in byte order. */
export const scanIndexScript = defineShardScript(String.raw`
return reply(call('ZRANGEBYLEX', BASE .. ARGV[3], ARGV[4], '+', 'LIMIT', 0, ARGV[5]))
`);
