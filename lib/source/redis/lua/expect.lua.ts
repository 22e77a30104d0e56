import type { Expectation } from '../../store.types.js';
import { escapeText } from '../text.js';
import { Letters } from './letters.lua.js';
import type { LuaModule } from './module.js';
import { Rows } from './rows.lua.js';

/** The conditions under which a write happens. */
export const Expect: LuaModule = {
  name: 'Expect',
  needs: [Letters, Rows],
  lua: String.raw`
local function isMarked(marker)
  return call('SISMEMBER', BASE .. 'imported', marker) == 1
    or call('SISMEMBER', BASE .. 'imported:lapsing', marker) == 1
end

local function mark(marker) call('SADD', BASE .. 'imported', marker) end

-- Checks an Expectation. Call it last: it takes the dead letter that it expects.
local function meets(expect, schedule)
  if not expect then return true end
  local record = schedule.record
  if expect.before and now >= expect.before then return false end
  if expect.revision and expect.revision ~= meta.revision then return false end
  if expect.incarnation == cjson.null then
    if record or schedule.damaged then return false end
  elseif expect.incarnation and not (record and record.incarnation == expect.incarnation) then
    return false
  end
  if expect.edition and not (record and Rows.editionOf(record) == expect.edition) then return false end
  if expect.version and not (record and Rows.versionOf(schedule, Rows.editionOf(record)) == expect.version) then
    return false
  end
  return not expect.deadLetter or Letters.remove(expect.deadLetter)
end

return { isMarked = isMarked, mark = mark, meets = meets }
`,
};

export function encodeExpectation(expect?: Expectation): Expectation | undefined {
  return expect && { ...expect, deadLetter: expect.deadLetter && escapeText(expect.deadLetter) };
}
