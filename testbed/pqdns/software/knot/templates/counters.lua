-- Counts what the resolver does under load. The rows are those of `drivers.COUNTED`.
local ffi = require('ffi')
ffi.cdef[[
  int pqdns_clock_gettime(int, int64_t *) asm("clock_gettime");
]]
local RRSIG, SAMPLE_MS = 46, 200
local requests, hits, finished, asked, responses, signed, signatures = 0, 0, 0, 0, 0, 0, 0
-- By request: true while it awaits a reply of its own, false once it has needed a server at all.
local upstream = {}
local retries_due = 0

local layer = {}
function layer.begin(state)
  requests = requests + 1
  return state
end
function layer.checkout(state, request)
  asked = asked + 1
  upstream[request.uid] = true
  return state
end
function layer.consume(state, request, packet)
  local query = request.current_query
  if query == nil or query.flags.CACHED then return state end
  -- Requests with the same question share one reply, which counts once.
  if upstream[request.uid] then
    local before = signatures
    -- knotd leaves records in a truncated response. They are not used, and come again over TCP.
    for n = 0, packet:tc() and -1 or packet.rrset_count - 1 do
      if packet.rr[n].type == RRSIG then signatures = signatures + packet.rr[n].rrs.count end
    end
    responses = responses + 1
    if signatures > before then signed = signed + 1 end
  end
  upstream[request.uid] = false
  return state
end
function layer.finish(state, request)
  -- A client asks again over TCP after a truncated answer. That is no new query, and no hit.
  if retries_due > 0 and request.qsource.flags.tcp then
    retries_due = retries_due - 1
  else
    finished = finished + 1
    if upstream[request.uid] == nil and state == kres.DONE then hits = hits + 1 end
  end
  if request.answer ~= nil and request.answer:tc() then retries_due = retries_due + 1 end
  upstream[request.uid] = nil
  return state
end
package.loaded['kres_modules.pqdns_counters'] = {layer = layer}
modules.load('pqdns_counters < iterate')

local function validations()
  local file = io.open('validations', 'rb')
  local slots = file and file:read('*a') or ''
  if file then file:close() end
  local words, count, time = ffi.cast('const uint64_t *', slots), 0, 0
  for n = 0, #slots / 8 - 3, 3 do
    count = count + tonumber(words[n] + words[n + 1])
    time = time + tonumber(words[n + 2])
  end
  return count, time
end

-- The rows go to a file. A reply of a megabyte or more, as an hour's rows make, never comes whole
-- through the control socket.
local rows, timer, clears, now = nil, nil, 0, ffi.new('int64_t[2]')
function pqdns_sample()
  ffi.C.pqdns_clock_gettime(0, now)
  assert(rows:write(string.format('%.0f%09d' .. string.rep(',%.0f', 9) .. '\n', tonumber(now[0]),
    tonumber(now[1]), requests, hits, finished, asked, responses, signed, signatures,
    validations())))
end

function pqdns_start_counting()
  if timer then
    event.cancel(timer)
    rows:close()
  end
  rows, clears, retries_due = assert(io.open('counts', 'w')), cache.stats().clear, 0
  pqdns_sample()
  timer = event.recurrent(SAMPLE_MS, pqdns_sample)
  return true
end

function pqdns_stop_counting()
  event.cancel(timer)
  timer = nil
  pqdns_sample()
  assert(rows:close())
  return cache.stats().clear - clears
end
