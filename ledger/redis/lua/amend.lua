-- Returns 'ok', 'unknown' or 'changed'. Its first write is an HDEL, so that it
-- runs on a server that is full.
local task, log, its_values, its_chunks, chunk_users, chunk_bytes, id = key(), key(), key(), key(), key(), key(), arg()
local old_notes, notes, bar = arg(), arg(), flag()
local entries = list(function() return {index = number(), entry = arg()} end)
local unset, release, unindex, indexes = list(key), list(key), list(key), list(key)

local stored, serial = unpack(redis.call('HMGET', task, 'notes', 'serial'))
if not serial then return 'unknown' end
local length = redis.call('LLEN', log)
for _, e in ipairs(entries) do
  if e.index >= length then return 'unknown' end
end
stored = stored or ''
if notes ~= '' and stored ~= old_notes and stored ~= notes then return 'changed' end

redis.call('HDEL', task, 'serial')
redis.call('HSET', task, 'serial', serial)
if notes ~= '' then redis.call('HSET', task, 'notes', notes) end
if bar then redis.call('HSET', task, 'barred', 1) end
for _, e in ipairs(entries) do redis.call('LSET', log, e.index, e.entry) end
for _, value in ipairs(unset) do
  if redis.call('HGET', value, 'task') == id then redis.call('DEL', value) end
  redis.call('SREM', its_values, value)
end
for _, name in ipairs(release) do release_chunk(name, its_chunks, chunk_users, chunk_bytes) end
for _, index in ipairs(unindex) do redis.call('ZREM', index, id) end
for _, index in ipairs(indexes) do redis.call('ZADD', index, 0, id) end
return 'ok'
