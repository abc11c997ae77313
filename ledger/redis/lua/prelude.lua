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

local GROUP = 'workers'

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
