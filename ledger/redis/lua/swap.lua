-- Returns 1 if the value is now the new data, and 0 if it was not the old.
local value, old, new = key(), arg(), arg()

local stored = redis.call('HGET', value, 'data') or ''
if stored ~= old and stored ~= new then return 0 end
redis.call('HSET', value, 'data', new)
return 1
