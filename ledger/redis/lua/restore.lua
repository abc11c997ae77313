-- Returns 'ok' or 'full'.
local chunk_users, chunk_bytes = key(), key()
local tasks = list(function()
  local t = {}
  t.task, t.log, t.its_chunks = key(), key(), key()
  t.id, t.predecessor, t.header, t.summary, t.notes = arg(), arg(), arg(), arg(), arg()
  t.entries, t.indexes, t.chunks = list(arg), list(key), list(chunk)
  return t
end)

local new_tasks, chunks = {}, {}
for _, t in ipairs(tasks) do
  if redis.call('EXISTS', t.task) == 0 then
    table.insert(new_tasks, t)
    for _, c in ipairs(t.chunks) do table.insert(chunks, c) end
  end
end
local store_chunks = admit_chunks(chunks, chunk_bytes)
if not store_chunks then return 'full' end

store_chunks()
for _, t in ipairs(new_tasks) do
  redis.call('HSET', t.task, 'header', t.header, 'summary', t.summary, 'notes', t.notes, 'predecessor', t.predecessor,
    'lane', '', 'status', 'done', 'fence', 0, 'serial', 0)
  for _, entry in ipairs(t.entries) do redis.call('RPUSH', t.log, entry) end
  for _, index in ipairs(t.indexes) do redis.call('ZADD', index, 0, t.id) end
  use_chunks(t.chunks, t.its_chunks, chunk_users)
end
return 'ok'
