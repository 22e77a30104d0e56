import { HISTORY_LENGTH } from '../../schedule.source.js';

/** The arguments of one settlement that `settle` reads. */
const SETTLEMENT_WIDTH = 12;

/** Applies settlements. Needs `replica` and `deadLetterCaps`; fills `results` and `dropped`. */
export const SETTLE = String.raw`
local results, dropped = {}, {}

local function takeHold(holds, token, keep)
  for i, hold in ipairs(holds) do
    if hold.token == token then return keep and hold or table.remove(holds, i) end
  end
end

local function bury(id, token, handler, kind, letter)
  storeLetter(kind, token .. ':' .. id, handler, letter)
  count('dead', handler, 1)
  dropped[#dropped + 1] = capLetters(kind, deadLetterCaps[kind])
end

local function moveEntry(id, record, hold, move, due, state, nextDue, nextState)
  if hold.entry == MAIN then
    if move == 'again' then
      record.due, record.state = due, state
    else
      if move == 'advance' then addSide(id, record, due, state, hold) end
      record.due, record.state = nextDue, nextState
    end
    fileMain(id, record)
  elseif move == 'again' then
    fileSide(id, hold.entry, record.lane, due, state)
  elseif move == 'finish' then
    call('HDEL', sidesKey(id), hold.entry)
    setFlag(record, 'x', call('EXISTS', sidesKey(id)) == 1)
  end
end

-- Returns a letter for any result but 'applied'.
local function settle(id, token, move, due, state, nextDue, nextState, outcome, skipped, run, kind, letter)
  local holds = loadHolds(id)
  local hold = takeHold(holds, token, move == 'advance')
  if not hold then return 'r' end
  if move ~= 'advance' then count('running', hold.handler, -1) end
  if outcome ~= '' then count(outcome, hold.handler, 1) end
  if skipped ~= '' then count('skipped', hold.handler, tonumber(skipped)) end

  local text = hold.entry ~= DETACHED and call('HGET', DATA, id)
  local record = parseRecord(text)
  if text and move == 'discard' then
    if not record then countSchedules(hold.handler, -1) end
    dropSchedule(id, record, holds)
    raiseRevision() -- If it was declared, its replicas now write it again.
  elseif record then
    moveEntry(id, record, hold, move, due, state, nextDue, nextState)
    if record.due == '' and not has(record, 'x') and not has(record, 'd') then
      dropSchedule(id, record, holds)
    else
      saveRecord(id, record)
      if run ~= '' then
        local key = BASE .. 'history:' .. id
        if call('LPUSH', key, run) > ${HISTORY_LENGTH} then call('RPOP', key) end
      end
    end
  elseif text then
    enterLane(STRAY_LANE, id, digits(now))
  end
  saveHolds(id, holds)
  if not text then return 'd' end
  if letter ~= '' then bury(id, token, hold.handler, kind, letter) end
end

local function note(position, result)
  if result then results[#results + 1] = position .. result end
end

-- Completed one-offs with nothing outside their record: most runs, so it takes three commands for
-- all that share a claim. An untouched hold proves that the record is the one that was claimed.
local function completeAll(position, token, handler, first, last)
  local untouched = token .. US .. replica .. US .. MAIN .. US .. handler
  local holds = call('HMGET', RUNNING, unpack(ARGV, first, last))
  local ids, size = {}, 0
  for i = 1, last - first + 1 do
    local id = ARGV[first + i - 1]
    if holds[i] == untouched then
      size = size + 1
      ids[size] = id
    else
      note(position + i - 1, settle(id, token, 'finish', '', '', '', '', 'completed', '', '', '', ''))
    end
  end
  if size == 0 then return end
  call('HDEL', RUNNING, unpack(ids))
  countSchedules(handler, -call('HDEL', DATA, unpack(ids)))
  count('running', handler, -size)
  count('completed', handler, size)
end

-- Each group starts with a count: 0 before one settlement, else that of a run of completions.
local function settleFrom(index)
  local position = 0
  while index <= #ARGV do
    local size = tonumber(ARGV[index])
    if size == 0 then
      note(position, settle(unpack(ARGV, index + 1, index + ${SETTLEMENT_WIDTH})))
      index, position = index + 1 + ${SETTLEMENT_WIDTH}, position + 1
    else
      completeAll(position, ARGV[index + 1], ARGV[index + 2], index + 3, index + 2 + size)
      index, position = index + 3 + size, position + size
    end
  end
end
`;
