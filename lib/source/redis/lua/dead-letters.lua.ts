/**
 * `dead` holds the letters. `dead:one-off` and `dead:recurring` order them by id, apart, so that
 * each kind has a cap of its own. Their members also name the handler, for its gauge.
 */
export const DEAD_LETTERS = String.raw`
local function storeLetter(kind, id, handler, letter)
  call('HSET', BASE .. 'dead', id, letter)
  count('deadLetters', handler, call('ZADD', BASE .. 'dead:' .. kind, 0, id .. US .. handler))
end

local function removeMember(kind, member)
  local id, handler = match(member, '^([^\31]*)\31(.*)$')
  call('ZREM', BASE .. 'dead:' .. kind, member)
  call('HDEL', BASE .. 'dead', id)
  count('deadLetters', handler, -1)
  return id
end

local function removeLetter(id)
  for _, kind in ipairs({ 'one-off', 'recurring' }) do
    local member = call('ZRANGEBYLEX', BASE .. 'dead:' .. kind, '[' .. id .. US, '(' .. id .. '\32', 'LIMIT', 0, 1)[1]
    if member then return removeMember(kind, member) end
  end
end

-- Returns the id of the oldest letter if it had to go.
local function capLetters(kind, cap)
  local key = BASE .. 'dead:' .. kind
  if call('ZCARD', key) <= cap then return nil end
  call('HINCRBY', META, 'dropped', 1)
  return removeMember(kind, call('ZRANGE', key, 0, 0)[1])
end
`;
