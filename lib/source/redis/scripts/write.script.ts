import { Cancel } from '../lua/cancel.lua.js';
import { Changes } from '../lua/changes.lua.js';
import { Commit } from '../lua/commit.lua.js';
import { Counts } from '../lua/counts.lua.js';
import { Letters } from '../lua/letters.lua.js';
import { Log } from '../lua/log.lua.js';
import { Pauses } from '../lua/pauses.lua.js';
import { Puts } from '../lua/puts.lua.js';
import { quickAdd } from '../lua/quick-add.lua.js';
import { RECEIPT } from '../lua/receipt.lua.js';
import { Record } from '../lua/record.lua.js';
import { Rows } from '../lua/rows.lua.js';
import { Schedules } from '../lua/schedules.lua.js';
import { Store } from '../lua/store.lua.js';
import { defineShardScript } from '../script.js';
import { FLAG } from '../stored-texts.js';
import { DETAIL, LETTERS, SHAPE } from '../write.codec.js';

const PLAIN_PUT = SHAPE.luaPattern(['lane', 'group'], {
  verb: 'put',
  flags: '',
  state: '',
  options: '',
});

/**
 * Makes writes of any kind in the order given, so that a mix of them shares a call. `write.codec.ts`
 * has the arguments of each, and reads the answer.
 */
export const writeScript = defineShardScript(
  [Cancel, Changes, Commit, Counts, Letters, Log, Pauses, Puts, Record, Rows, Schedules, Store],
  String.raw`
local LETTERS = { ${Object.entries(LETTERS)
    .map(([status, letter]) => `${status} = '${letter}'`)
    .join(', ')} }
local parseShape = ${SHAPE.luaParser()}
local NO_OPTIONS = {}
local isFull = Store.isFull()

-- Declarations are few, and an application must be able to boot and drain a full Redis.
local function isRefused(shape) return isFull and not find(shape.flags, '${FLAG.declared}', 1, true) end

-- Each verb takes the arguments that its function names after the result. The last of a put or an
-- amendment, a payload that is stored apart, is there only if the shape's flags say so.
local WIDTHS = { put = 3, amend = 2, remove = 1, clear = 1, letter = 1, skips = 2, cancel = 1, log = 3, pause = 3 }
local VERBS = {
  put = function(shape, result, id, due, body, apart)
    if isRefused(shape) then return 'full' end
    -- A leading plus.
    if string.byte(due) == 43 then due = digits(now + tonumber(due)) end
    local status = Puts.put(id, {
      flags = shape.flags, incarnation = '', due = due, list = '', lane = shape.lane, group = shape.group,
      state = shape.state, body = body,
    }, apart, shape.options, result)
    if status == 'unchanged' or status == 'exists' then result.row = Rows.format(Schedules.get(id)) end
    return status
  end,
  amend = function(shape, result, id, body, apart)
    local definition = body ~= '' and { flags = shape.flags, lane = shape.lane, group = shape.group, body = body, apart = apart }
    local side = shape.options.sides and shape.options.sides[1]
    if (definition or (side and Record.isFor(side[2], 'backfill'))) and isRefused(shape) then return 'full' end
    local status = Changes.amend(id, shape.options, definition)
    result.row = Rows.format(Schedules.get(id))
    return status
  end,
  remove = function(shape, _, id) return Changes.remove(id, shape.options.expect) end,
  clear = function(_, result, group)
    local hasMore
    result.count, hasMore = Changes.removeGroup(group)
    return hasMore and 'exists' or 'done'
  end,
  cancel = function(shape, result, id)
    local status
    status, result.count, result.row = Cancel.all(id, shape.options)
    return status
  end,
  -- The size that the workers have set goes before the writer's.
  log = function(_, _, size, weight, text)
    if not meta.logSize then Log.resize(size) end
    Log.append(text, tonumber(weight), '')
    return 'done'
  end,
  pause = function(_, result, handler, group, duration)
    local wasPaused
    wasPaused, result.count = Pauses.set(handler, group, duration)
    return wasPaused and 'exists' or 'done'
  end,
  letter = function(_, _, id) return Letters.remove(id) and 'done' or 'missing' end,
  skips = function(_, _, handler, count)
    Counts.add('skipped', handler, tonumber(count))
    return 'done'
  end,
}

local function readShape(text)
  local shape = parseShape(text)
  shape.options = shape.options == '' and NO_OPTIONS or cjson.decode(shape.options)
  shape.apply, shape.width = VERBS[shape.verb], WIDTHS[shape.verb] + (find(shape.flags, '${FLAG.apart}', 1, true) and 1 or 0)
  return shape
end

Store.allowWhenFull()
Store.open()

local known, shapes, starts, ids, count, index = {}, {}, {}, {}, 0, OWN
do
  local shape
  while index <= #ARGV do
    if string.byte(ARGV[index]) == 31 then
      shape = known[ARGV[index]] or readShape(ARGV[index])
      known[ARGV[index]], index = shape, index + 1
    end
    count = count + 1
    shapes[count], starts[count], ids[count], index = shape, index, ARGV[index], index + shape.width
  end
end
Schedules.prefetch(ids)

local letters, answer, result = {}, { '' }, {}
for i = 1, count do
  local shape = shapes[i]
  letters[i] = LETTERS[shape.apply(shape, result, unpack(ARGV, starts[i], starts[i] + shape.width - 1))]
  if next(result) then
    answer[#answer + 1] = ${DETAIL.luaText({ position: '(i - 1)', due: "(result.due or '')", count: "(result.count or '')" })}
      .. GS .. (result.row or '')
    result = {}
  end
end
Commit.all()
answer[1] = concat(letters)
return acknowledge(concat(answer, RS))
`,
  RECEIPT + quickAdd(PLAIN_PUT),
);
