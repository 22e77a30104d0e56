import { DEAD_LETTERS } from './dead-letters.lua.js';
import { SCHEDULE } from './schedule.lua.js';

/** Where a write's own arguments begin. */
export const FIRST_WRITE_ARG = 6;

/**
 * Makes a write take effect once. A client numbers its writes and has one under way at a time, so
 * a receipt for the last is enough; it outlives the deadline, which refuses anything later.
 *
 * ARGV 3 to 5: the client, the write's number, the receipt's life in ms.
 */
export const RECEIPT = String.raw`
local RECEIPT = BASE .. 'receipt:' .. ARGV[3]
do
  local number, answer = match(call('GET', RECEIPT) or '', '^(%d+) (.*)$')
  if number == ARGV[4] then return reply(answer) end
  if number and tonumber(number) > tonumber(ARGV[4]) then return reply() end
end

local function acknowledge(answer)
  answer = digits(now) .. ' ' .. answer
  call('SET', RECEIPT, ARGV[4] .. ' ' .. answer, 'PX', ARGV[5])
  return reply(answer)
end
`;

/** What writes share once their receipt is checked. End with `finish`. */
export const WRITE_TOOLS = String.raw`${SCHEDULE}${DEAD_LETTERS}
local function finish(answer)
  saveAll()
  return acknowledge(answer)
end

local NO_OPTIONS = {}

local function parseOptions(text) return text == '' and NO_OPTIONS or cjson.decode(text) end

local function isMarked(marker)
  return call('SISMEMBER', BASE .. 'imported', marker) == 1
    or call('SISMEMBER', BASE .. 'imported:lapsing', marker) == 1
end

-- Checks an Expectation. Call it last: it takes the dead letter that it expects.
local function meets(expect, text, record, holds)
  if not expect then return true end
  if expect.revision and expect.revision ~= revision then return false end
  if expect.incarnation == cjson.null then
    if text then return false end
  elseif expect.incarnation and not (record and record.incarnation == expect.incarnation) then
    return false
  end
  if expect.version and not (record and versionOf(record, holds) == expect.version) then return false end
  return not expect.deadLetter or removeLetter(expect.deadLetter) ~= nil
end
`;

export const WRITE = RECEIPT + WRITE_TOOLS;
