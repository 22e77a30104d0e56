import { HISTORY_LENGTH } from '../../schedule.source.js';
import { FLAG, HOLD, HOLD_MARK, RECORD } from '../stored-texts.js';
import { Batch } from './batch.lua.js';
import { Counts } from './counts.lua.js';
import { Lanes } from './lanes.lua.js';
import type { LuaModule } from './module.js';
import { Schedules } from './schedules.lua.js';
import { TimeLists } from './time-lists.lua.js';

/** Quicker to match than the layout's own patterns. */
const ANY = String.raw`[^\31]*`;
/** A main entry that was never recovered. */
const DUE_NOW = { due: '[0-9]+', lane: ANY, state: String.raw`[^\31!]*` };

/**
 * Claims and completes the commonest entries without taking their records apart. Each shortcut
 * names the records that it can handle and hands back all others, so a flag that is added later
 * takes the general path by itself. A test checks that both ways leave the same store.
 */
export const Shortcuts: LuaModule = {
  name: 'Shortcuts',
  needs: [Batch, Counts, Lanes, Schedules, TimeLists],
  lua: String.raw`
-- An added one-off with nothing outside its record but its place in a group.
local BARE = ${RECORD.luaPattern(['due', 'lane'], { ...DUE_NOW, flags: '' })}
-- Neither paused nor with side entries: unless its id is held, no gate can be closed to it.
local ALONE = ${RECORD.luaPattern(['due', 'lane'], { ...DUE_NOW, flags: `[${FLAG.recurring}${FLAG.declared}${FLAG.script}]*` })}
-- A recurring schedule that is neither paused nor has side entries. Also gives where its body starts.
local CADENCE = ${RECORD.luaPattern(['flags', 'incarnation', 'lane', 'group'], { flags: `${FLAG.recurring}${FLAG.declared}?`, state: ANY })} .. '()'

local function holdOf(token, replica, handler) return ${HOLD.luaText({ token: 'token', replica: 'replica', handler: 'handler' })} end

-- Claims members of a queue's lane, and adds their ids and records to claims. Returns the others.
local function claim(token, replica, queue, members, claims)
  if not SHORTCUTS then return members end
  local texts, holds = Batch.read(DATA, members), Batch.read(RUNNING, members)
  local plain = holdOf(token, replica, queue.handler)
  local bare = '${HOLD_MARK.bare}' .. plain
  local lane, isLoaded = queue.lane, #Schedules.touched() > 0 and Schedules.isLoaded
  local fields, filled, left, offset = {}, 0, {}, #claims
  for i = 1, #members do
    local id, text, hold = members[i], texts[i] or '', bare
    local due, ownLane = match(text, BARE)
    if not due then hold, due, ownLane = plain, match(text, ALONE) end
    -- Times of one length compare as texts, which is much quicker than reading them.
    if ownLane == lane and not holds[i] and #due == #NOW and due <= NOW and not find(text, RS, 1, true)
      and not (isLoaded and isLoaded(id)) then
      fields[filled + 1], fields[filled + 2] = id, hold
      claims[offset + filled + 1], claims[offset + filled + 2] = id, text
      filled = filled + 2
    else
      left[#left + 1] = id
    end
  end
  Batch.send('HSET', RUNNING, fields)
  return left
end

-- Removes those of the alike completions' one-offs that have their hold, marked as bare, and no other.
-- Calls handBack with the position and token of each of the rest.
local function complete(alike, replica, handBack)
  local ids, tokens, groups, handler, token, bare = alike.ids, alike.tokens, alike.groups, alike.handler, nil, nil
  -- The ids that are done move to the front of their list.
  local holds, size = Batch.read(RUNNING, ids), 0
  for i = 1, #ids do
    if tokens[i] then token, bare = tokens[i], '${HOLD_MARK.bare}' .. holdOf(tokens[i], replica, handler) end
    if SHORTCUTS and holds[i] == bare then
      if groups and groups[i] ~= '' then call('ZREM', BASE .. 'group:' .. groups[i], ids[i]) end
      size = size + 1
      ids[size] = ids[i]
    else
      handBack(alike, i, token)
    end
  end
  if size == 0 then return end
  call('HDEL', RUNNING, unpack(ids, 1, size))
  Counts.add('schedules', handler, -call('HDEL', DATA, unpack(ids, 1, size)))
  Counts.add('running', handler, -size)
  Counts.add('completed', handler, size)
end

-- As complete, for occurrences of a cadence.
local function goOn(alike, replica, handBack)
  local ids, tokens, handler, done, token, plain = alike.ids, alike.tokens, alike.handler, {}, nil, nil
  local holds, texts, farHour = Batch.read(RUNNING, ids), Batch.read(DATA, ids), TimeLists.farHour
  for i = 1, #ids do
    if tokens[i] then token, plain = tokens[i], holdOf(tokens[i], replica, handler) end
    local flags, incarnation, lane, group, bodyAt = match(SHORTCUTS and holds[i] == plain and texts[i] or '', CADENCE)
    if flags then
      local id, due, history = ids[i], alike.dues[i], BASE .. 'history:' .. ids[i]
      local hour = #flags == 1 and farHour(due) or nil
      if not hour then Lanes.enter(lane, id, due) end
      if call('LPUSH', history, alike.histories[i]) > ${HISTORY_LENGTH} then call('RPOP', history) end
      local record = { flags, incarnation, due, lane, group, string.sub(texts[i], bodyAt), list = '' }
      done[#done + 1] = { id = id, hour = hour, record = record }
    else
      handBack(alike, i, token)
    end
  end
  if #done == 0 then return end
  TimeLists.push(done)
  local fields = {}
  for i = 1, #done do
    local record = done[i].record
    ids[i], fields[2 * i - 1] = done[i].id, done[i].id
    fields[2 * i] = ${RECORD.luaText({ flags: 'record[1]', incarnation: 'record[2]', due: 'record[3]', list: 'record.list', lane: 'record[4]', group: 'record[5]', body: 'record[6]' })}
  end
  call('HSET', DATA, unpack(fields))
  call('HDEL', RUNNING, unpack(ids, 1, #done))
  Counts.add('running', handler, -#done)
  Counts.add('completed', handler, #done)
end

return { claim = claim, complete = complete, goOn = goOn }
`,
};
