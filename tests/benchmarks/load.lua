-- Repeats the request in the file args[1], args[2] milliseconds apart, and checks every status.

local threads = {}

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  local file = assert(io.open(args[1], "rb"))
  message = file:read("*a")
  file:close()
  refused = 0
  local pause = tonumber(args[2])
  if pause > 0 then
    delay = function() return pause end
  end
end

function request()
  return message
end

function response(status)
  if status ~= 200 then refused = refused + 1 end
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do failed = failed + thread:get("refused") end
  print(string.format("%d %d %d %d %d",
    summary.requests, failed, summary.duration, latency:percentile(99), latency.max))
end
