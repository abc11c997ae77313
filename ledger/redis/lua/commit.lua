-- Returns {'ok', stop reason}, {'cap', the charge's index from 0}, or 'lost',
-- 'barred', 'changed', 'locked' or 'full' with an empty string.
local task, log, its_values, its_chunks, chunk_users, chunk_bytes = key(), key(), key(), key(), key(), key()
local id, fence, serial, lease, status, wait, summary = arg(), arg(), number(), number(), arg(), number(), arg()
local l = flag() and lane()
local entries, sends, indexes, unindex, unlock, locks = list(arg), flag(), list(key), list(key), list(key), list(key)
local values = list(function() return {key = key(), data = arg(), old = flag() and arg()} end)
local chunks = list(chunk)
local charges = list(function()
  return {key = key(), tokens = number(), checked = flag(), limit = number(), expires = flag() and number()}
end)

local held_fence, last_serial, held_status, lease_end, stop_reason, stop_is_new, queue_entry = unpack(redis.call(
  'HMGET', task, 'fence', 'serial', 'status', 'lease_end', 'stop_reason', 'stop_is_new', 'queue_entry'))
local ok = {'ok', stop_reason or ''}
if held_fence ~= fence then return {'lost', ''} end
if serial <= tonumber(last_serial) then return ok end
if held_status ~= 'running' or tonumber(lease_end) <= now then return {'lost', ''} end

if sends and redis.call('HEXISTS', task, 'barred') == 1 then return {'barred', ''} end

for _, v in ipairs(values) do
  local stored = v.old and (redis.call('HGET', v.key, 'data') or '')
  if stored ~= v.old and stored ~= v.data then return {'changed', ''} end
end

for _, lock in ipairs(locks) do
  local holder = redis.call('GET', lock)
  if holder and holder ~= id then return {'locked', ''} end
end

local counters = {}
for i, c in ipairs(charges) do
  if not c.expires or c.expires > now then
    if not counters[c.key] then
      local stored = redis.call('GET', c.key)
      counters[c.key] = {total = tonumber(stored or 0), expires = not stored and c.expires}
    end
    local counter = counters[c.key]
    counter.total = math.max(counter.total + c.tokens, 0)
    if c.checked and counter.total > c.limit then return {'cap', tostring(i - 1)} end
  end
end

local store_chunks = admit_chunks(chunks, chunk_bytes)
if not store_chunks then return {'full', ''} end

lease_end = now + lease
redis.call('HSET', task, 'status', status, 'serial', serial, 'lease_end', lease_end)
if summary ~= '' then redis.call('HSET', task, 'summary', summary) end
if #entries > 0 then redis.call('RPUSH', log, unpack(entries)) end
for _, v in ipairs(values) do set_value(v.key, v.data, id, its_values) end
for _, index in ipairs(unindex) do redis.call('ZREM', index, id) end
for _, index in ipairs(indexes) do redis.call('ZADD', index, 0, id) end
store_chunks()
use_chunks(chunks, its_chunks, chunk_users)
for name, counter in pairs(counters) do
  redis.call('SET', name, counter.total, 'KEEPTTL')
  if counter.expires then redis.call('PEXPIREAT', name, counter.expires) end
end
for _, lock in ipairs(unlock) do
  if redis.call('GET', lock) == id then redis.call('DEL', lock) end
end
for _, lock in ipairs(locks) do redis.call('SET', lock, id, 'PXAT', lease_end) end

if l and status == 'running' then
  redis.call('ZADD', l.due, lease_end, id)
elseif l and status == 'waiting' then
  -- The 2 makes up for rounding both terms down.
  redis.call('ZADD', l.due, (stop_is_new == '1' or wait == 0) and now or now + wait + 2, id)
  wake(l)
elseif l then
  redis.call('ZREM', l.due, id)
  redis.call('XACK', l.queue, GROUP, queue_entry)
  redis.call('XDEL', l.queue, queue_entry)
end
return ok
