-- Returns the ID of the task that has the key, and its predecessor.
local task, log, its_values, id = key(), key(), key(), arg()
local header, summary, first_entry, lease, retention = arg(), arg(), arg(), number(), arg()
local task_key = flag() and key()
local line = flag() and key()
local l = flag() and lane()
local lane_name, indexes = arg(), list(key)

local stored = redis.call('HGET', task, 'predecessor')
if stored then return {id, stored} end
local first = task_key and redis.call('GET', task_key)
if first then return {first, ''} end

local predecessor = line and redis.call('HGET', line, 'data') or ''
redis.call('HSET', task, 'header', header, 'summary', summary, 'predecessor', predecessor, 'lane', lane_name, 'serial', 0)
redis.call('RPUSH', log, first_entry)
if task_key then
  redis.call('SET', task_key, id, 'PX', retention)
  redis.call('HSET', task, 'key', task_key)
end
if line then set_value(line, id, id, its_values) end
for _, index in ipairs(indexes) do redis.call('ZADD', index, 0, id) end
if l then
  redis.call('HSET', task, 'status', 'queued', 'fence', 0, 'queue_entry', redis.call('XADD', l.queue, '*', 'task', id))
  wake(l)
else
  redis.call('HSET', task, 'status', 'running', 'fence', 1, 'lease_end', now + lease)
end
return {id, predecessor}
