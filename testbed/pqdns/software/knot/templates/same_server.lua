-- After a truncated response Knot Resolver chooses a server anew, and prefers one that it has not
-- tried. But the sidecar truncates only to stop the resolver's timer while it fetches the answer,
-- which would then be fetched twice. So the query over TCP goes back to the same server.
do
  local ffi = require('ffi')
  local BYTES = {{ 28 if ipv6 else 16 }}
  -- A query's uid changes with each message.
  local function key(query) return tonumber(ffi.cast('uintptr_t', query)) end

  local layer = {}
  function layer.consume(state, request, packet)
    local query, transport = request.current_query, request.upstream.transport
    if packet:tc() and query ~= nil and transport ~= nil and not query.flags.TCP
{% if fetched_ahead == 'keys' %}
        and packet:qtype() == kres.type.DNSKEY
{% endif %}
    then
      -- Lua is shown only a transport's first field, a pointer. Its address is the second.
      local address = ffi.string(ffi.cast('void **', transport) + 1, BYTES)
      request:vars()[key(query)] = address
    end
    return state
  end
  function layer.checkout(state, request, _, server, over_tcp)
    local truncated, own = request:vars(), key(request.current_query)
    if over_tcp and truncated[own] then ffi.copy(server, truncated[own], BYTES) end
    truncated[own] = nil
    return state
  end
  package.loaded['kres_modules.pqdns_same_server'] = {layer = layer}
  modules.load('pqdns_same_server < iterate')
end
