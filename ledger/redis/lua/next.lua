-- Returns a task that is due. Failing that: '', the milliseconds until one is
-- (-1 if none will be), and the ID of the lane's last wake-up.
local l = lane()

-- Workers share one consumer name, since it is the lease that says who holds a task.
local function deliver(call)
  return call('XREADGROUP', 'GROUP', GROUP, 'everyline', 'COUNT', 1, 'STREAMS', l.queue, '>')
end

local delivered = deliver(redis.pcall)
if delivered and delivered.err then
  if not string.find(delivered.err, 'NOGROUP', 1, true) then return delivered end
  redis.call('XGROUP', 'CREATE', l.queue, GROUP, 0, 'MKSTREAM')
  delivered = deliver(redis.call)
end
if delivered and delivered[1] then
  local entry = delivered[1][2][1]
  local submitted = tonumber(string.match(entry[1], '^%d+'))
  redis.call('ZADD', l.due, math.min(submitted, now), entry[2][2])
end

local first = redis.call('ZRANGE', l.due, 0, 0, 'WITHSCORES')
local wait = first[1] and math.max(first[2] - now, 0) or -1
if wait == 0 then return {first[1], '0', ''} end
local last = redis.call('XREVRANGE', l.wake, '+', '-', 'COUNT', 1)[1]
return {'', string.format('%.0f', wait), last and last[1] or '0-0'}
