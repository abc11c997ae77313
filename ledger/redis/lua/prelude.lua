-- Every script begins with this. A script reads KEYS and ARGV in the order in
-- which its Go caller adds them, and makes every check before its first write,
-- because Redis does not roll back.
local keys_read, args_read = 0, 0

local function key()
  keys_read = keys_read + 1
  return KEYS[keys_read]
end

local function arg()
  args_read = args_read + 1
  return ARGV[args_read]
end

local function number() return tonumber(arg()) end

local function flag() return arg() == '1' end

-- list reads a count, then that many items.
local function list(read)
  local items = {}
  for i = 1, number() do items[i] = read() end
  return items
end

local function lane() return {queue = key(), due = key(), wake = key()} end

-- wake makes every process that waits on the lane look at it again.
local function wake(l) redis.call('XADD', l.wake, 'MAXLEN', 1, '*', 'changed', 1) end

-- set_value makes a value the task's, and notes it in the task's set of values.
local function set_value(value, data, id, its_values)
  redis.call('HSET', value, 'data', data, 'task', id)
  redis.call('SADD', its_values, value)
end

local function chunk() return {key = key(), data = arg(), limit = number()} end

-- admit_chunks returns a function that stores those that are new, or nil if one would pass its limit.
local function admit_chunks(chunks, chunk_bytes)
  local new, total = {}, nil
  for _, c in ipairs(chunks) do
    if not new[c.key] and redis.call('EXISTS', c.key) == 0 then
      total = (total or tonumber(redis.call('GET', chunk_bytes) or 0)) + #c.data
      if total > c.limit then return nil end
      new[c.key] = c.data
    end
  end
  return function()
    for name, data in pairs(new) do redis.call('SET', name, data) end
    if total then redis.call('SET', chunk_bytes, total) end
  end
end

local function use_chunks(chunks, its_chunks, chunk_users)
  for _, c in ipairs(chunks) do
    if redis.call('SADD', its_chunks, c.key) == 1 then redis.call('HINCRBY', chunk_users, c.key, 1) end
  end
end

-- release_chunk deletes a chunk with its last user. A repeat does not find it in the set, and so counts nothing twice.
local function release_chunk(name, its_chunks, chunk_users, chunk_bytes)
  if redis.call('SREM', its_chunks, name) == 1 and redis.call('HINCRBY', chunk_users, name, -1) <= 0 then
    redis.call('DECRBY', chunk_bytes, redis.call('STRLEN', name))
    redis.call('DEL', name)
    redis.call('HDEL', chunk_users, name)
  end
end

local GROUP = 'workers'

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
