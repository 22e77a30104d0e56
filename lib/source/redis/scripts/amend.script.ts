import type { Amendment } from '../../store.types.js';
import { FIRST_WRITE_ARG, WRITE } from '../lua/write.lua.js';
import { encodeDue, encodeSide, encodeState } from '../record.codec.js';
import { defineShardScript } from '../script.js';
import { escapeText } from '../text.js';
import { encodeExpectation } from './put.script.js';

/** Changes a schedule's pause or entries and keeps its incarnation. Answers a status letter. */
export const amendScript = defineShardScript(String.raw`${WRITE}
allowWhenFull()
openStore()

local id, change = ARGV[${FIRST_WRITE_ARG}], cjson.decode(ARGV[${FIRST_WRITE_ARG + 1}])
local text, holds = call('HGET', DATA, id), loadHolds(id)
local record = parseRecord(text)
if not record then return finish('?') end
if not meets(change.expect, text, record, holds) then return finish('!') end

local moves = (change.paused ~= nil or change.entry) and not holdOn(holds, MAIN)
if moves then unfileMain(id, record) end
if change.paused ~= nil then setFlag(record, 'p', change.paused) end
if moves then
  if change.entry then record.due, record.state = change.entry[1], change.entry[2] end
  fileMain(id, record)
end
if change.side then addSide(id, record, change.side[1], change.side[2]) end

if record.due == '' and not has(record, 'x') and not has(record, 'd') then
  dropSchedule(id, record, holds)
else
  saveRecord(id, record)
end
return finish('.')
`);

export function amendArgs({ id, expect, paused, entry, side }: Amendment): string[] {
  const change = {
    expect: encodeExpectation(expect),
    paused,
    entry: entry && [encodeDue(entry), encodeState(entry)],
    side: side && encodeSide(side),
  };
  return [escapeText(id), JSON.stringify(change)];
}
