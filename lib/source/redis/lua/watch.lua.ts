/**
 * Looks for dead replicas. A replica's subscription ends with its process and outlasts a blocked
 * event loop, so its absence says more than silence does, but only on the server that once had it.
 * Where `PUBSUB` or `INFO` is forbidden, nobody is ever seen or missed.
 */
export const WATCH = String.raw`
local PRESENCE = BASE .. 'presence'

local function serverId()
  local info = redis.pcall('INFO', 'server')
  return type(info) == 'string' and match(info, 'run_id:(%x+)')
end

-- Returns the suspects, and whether this replica's own subscription is missing.
local function watchReplicas(byPresence)
  local roster = call('ZRANGE', REPLICAS, 0, 999, 'WITHSCORES')
  local server, listeners = byPresence and serverId(), {}
  if server then
    local channels = {}
    for i = 1, #roster, 2 do channels[#channels + 1] = BASE .. 'replica:' .. roster[i] end
    listeners = redis.pcall('PUBSUB', 'NUMSUB', unpack(channels))
  end
  local suspects, unheard = {}, false
  for i = 1, #roster, 2 do
    local id, deadline, silent = roster[i], roster[i + 1], listeners[i + 1] == 0
    if id ~= replica then
      local absent = silent and call('HGET', PRESENCE, id) == server
      if absent or tonumber(deadline) < now then
        suspects[#suspects + 1] = id .. ' ' .. deadline .. (absent and ' absent' or '')
      end
    elseif silent then
      unheard = true
      call('HDEL', PRESENCE, id)
    elseif listeners[i + 1] then
      call('HSET', PRESENCE, id, server)
    end
  end
  return suspects, unheard
end
`;
