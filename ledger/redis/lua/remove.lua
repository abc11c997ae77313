-- Its first write is a DEL, so that it runs on a server that is full.
local task, log, its_values, its_chunks, chunk_users, chunk_bytes, id = key(), key(), key(), key(), key(), key(), arg()
local task_key = flag() and key()
local indexes, values, chunks = list(key), list(key), list(key)

redis.call('DEL', task, log, its_values)
if task_key and redis.call('GET', task_key) == id then redis.call('DEL', task_key) end
for _, index in ipairs(indexes) do redis.call('ZREM', index, id) end
for _, value in ipairs(values) do
  if redis.call('HGET', value, 'task') == id then redis.call('DEL', value) end
end
for _, name in ipairs(chunks) do release_chunk(name, its_chunks, chunk_users, chunk_bytes) end
return 'ok'
