import type { Expectation, Put } from '../../store.types.js';
import { QUICK_ADD } from '../lua/quick-add.lua.js';
import { FIRST_WRITE_ARG, RECEIPT, WRITE, WRITE_TOOLS } from '../lua/write.lua.js';
import { encodeDefinition, encodeDue, encodeSide, encodeState } from '../record.codec.js';
import { defineShardScript } from '../script.js';
import { escapeText, US } from '../text.js';

/** Creates or replaces schedules. Takes `putArgs` for each, and answers a status letter for each. */
const PUT = String.raw`
local WIDTH = 5
local incarnation = newToken()
openStore()

local function isSame(old, new)
  return has(new, 'r') and old.body == new.body and old.lane == new.lane and old.group == new.group
    and has(old, 'd') == has(new, 'd')
end

local function replace(id, old, record, holds, inherit)
  unindexSchedule(id, old)
  if has(old, 'p') then setFlag(record, 'p', true) end
  if has(old, 'r') and not has(record, 'r') then call('DEL', BASE .. 'history:' .. id) end
  if not inherit then
    if has(old, 'x') then dropSides(id) end
    return
  end
  setFlag(record, 'x', has(old, 'x'))
  if inherit.aside then
    addSide(id, record, inherit.aside[1], inherit.aside[2], holdOn(holds, MAIN))
    saveHolds(id, holds)
  end
end

-- Most of a batch shares a shape, which is therefore sent as one argument and taken apart once.
local shapes = {}

local function shapeOf(text)
  if not shapes[text] then
    shapes[text] = { match(text, '^(%l*)\31([^:]*:([^\31]*))\31([^\31]*)\31([^\31]*)\31(.*)$') }
  end
  return unpack(shapes[text])
end

-- Returns the status, and the record if there is one to store.
local function put(id, text, holds, due, shape, body, apart)
  local flags, lane, handler, group, state, optionsText = shapeOf(shape)
  local options, old = parseOptions(optionsText), parseRecord(text)
  if string.byte(due) == 43 then due = digits(now + tonumber(due)) end -- A leading plus.
  local record = {
    flags = flags, incarnation = incarnation, due = due, list = '', lane = lane,
    handler = handler, group = group, state = state, body = body,
  }
  if options.marker then
    if isMarked(options.marker) then return 'i' end
    if not text then call('SADD', BASE .. 'imported', options.marker) end
  end
  if text and options.ifAbsent then return 'x' end
  if old and has(old, 'd') and not has(record, 'd') then return 'c' end
  if not meets(options.expect, text, old, holds) then return '!' end

  local inherit = old and options.inherit
  if old then
    if not inherit and isSame(old, record) then return 'u' end
    replace(id, old, record, holds, inherit)
  elseif text then
    dropSchedule(id, nil, holds)
  end
  if not inherit then detachHolds(id, holds) end
  if apart ~= '' then call('HSET', BASE .. 'payload', id, apart) end
  if options.sides then
    for _, side in ipairs(options.sides) do addSide(id, record, side[1], side[2]) end
  end
  if not (inherit and holdOn(holds, MAIN)) then fileMain(id, record) end
  indexSchedule(id, record)
  countSchedules(record.handler, 1)
  return has(record, 'p') and 'p' or '.', formatRecord(record)
end

local ids, size = {}, 0
for index = ${FIRST_WRITE_ARG}, #ARGV, WIDTH do
  size = size + 1
  ids[size] = ARGV[index]
end
local texts, holdTexts = call('HMGET', DATA, unpack(ids)), call('HMGET', RUNNING, unpack(ids))
local statuses, written, fields, filled, NO_HOLDS = {}, {}, {}, 0, {}
for i = 1, size do
  local id, index = ids[i], ${FIRST_WRITE_ARG} + (i - 1) * WIDTH
  local holds = holdTexts[i] and loadHolds(id) or NO_HOLDS
  local status, text = put(id, written[id] or texts[i], holds, unpack(ARGV, index + 1, index + WIDTH - 1))
  statuses[i] = status
  if text then
    written[id], fields[filled + 1], fields[filled + 2], filled = text, id, text, filled + 2
  end
end
if filled > 0 then call('HSET', DATA, unpack(fields)) end
return finish(concat(statuses))
`;

/** Its first write needs memory, so a full Redis refuses it whole. */
export const putScript = defineShardScript(RECEIPT + QUICK_ADD + WRITE_TOOLS + PUT);

/** Declarations are few, and an app must be able to boot and drain a full Redis. */
export const declareScript = defineShardScript(`${WRITE}allowWhenFull()${PUT}`);

export function putArgs(put: Put): string[] {
  const { flags, lane, group, body, apart } = encodeDefinition(put.definition);
  const shape = [
    put.paused ? `${flags}p` : flags,
    lane,
    group,
    encodeState(put.entry),
    encodeOptions(put),
  ];
  const due = put.relative ? `+${put.entry.due}` : encodeDue(put.entry);
  return [escapeText(put.definition.id), due, shape.join(US), body, apart];
}

function encodeOptions({ ifAbsent, expect, sides, marker, inherit }: Put): string {
  if (!ifAbsent && !expect && !sides && marker === undefined && !inherit) return '';
  return JSON.stringify({
    ifAbsent,
    expect: encodeExpectation(expect),
    sides: sides?.map(encodeSide),
    marker: marker?.toWellFormed(),
    inherit: inherit && { aside: inherit.aside && encodeSide(inherit.aside) },
  });
}

export function encodeExpectation(expect?: Expectation): Expectation | undefined {
  return expect && { ...expect, deadLetter: expect.deadLetter && escapeText(expect.deadLetter) };
}
