local task, id, reason = key(), arg(), arg()
local l = flag() and lane()

local status, earlier = unpack(redis.call('HMGET', task, 'status', 'stop_reason'))
if status and status ~= 'done' and not earlier then
  redis.call('HSET', task, 'stop_reason', reason, 'stop_is_new', 1)
  if l and status == 'waiting' then
    redis.call('ZADD', l.due, now, id)
    wake(l)
  end
end
return 'ok'
