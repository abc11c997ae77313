-- Returns the new fence, or 0 if the task is not due.
local task, l, id, lease, nonce = key(), lane(), arg(), number(), arg()

local fence, holder = unpack(redis.call('HMGET', task, 'fence', 'nonce'))
if not fence then
  -- The task was evicted or deleted; it must not block the lane.
  redis.call('ZREM', l.due, id)
  return 0
end
if holder == nonce then return tonumber(fence) end
local due = redis.call('ZSCORE', l.due, id)
if not due or tonumber(due) > now then return 0 end

redis.call('HSET', task, 'status', 'running', 'fence', fence + 1, 'serial', 0, 'nonce', nonce,
  'lease_end', now + lease, 'stop_is_new', 0)
redis.call('ZADD', l.due, now + lease, id)
return fence + 1
