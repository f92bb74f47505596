-- usage: dnsjit extract_queries.lua CAPTURE OUTPUT
-- Copies the DNS queries over UDP to another capture, and prints how many there were and from how
-- many clients. DNS Shotgun's extraction does that too, and then also rewrites each packet.
local kinds = require("dnsjit.core.objects")
local capture = require("dnsjit.input.pcap").new()
local layers = require("dnsjit.filter.layer").new()
local message = require("dnsjit.core.object.dns").new()
local question = require("dnsjit.core.object.dns.q").new()
local labels = require("dnsjit.core.object.dns.label").new(127)
local output = require("dnsjit.output.pcap").new()
local ffi = require("ffi")

assert(capture:open_offline(arg[2]) == 0)
assert(output:open(arg[3], capture:linktype(), capture:snaplen()) == 0)
layers:producer(capture)
local read, reading = layers:produce()
local write, writing = output:receive()

local function is_query(payload)
    local udp = payload:cast_to(kinds.UDP)
    if udp == nil or udp.dport ~= 53 then return false end
    message.obj_prev = payload
    return message:parse_header() == 0 and message.qr == 0 and message.qdcount == 1
        and message:parse_q(question, labels, 127) == 0
end

local known, clients, queries = {}, 0, 0
for packet in function() local own = read(reading); return own ~= nil and own or nil end do
    if packet.obj_type == kinds.PAYLOAD and is_query(packet) then
        local ip = packet:cast_to(kinds.IP) or packet:cast_to(kinds.IP6)
        local client = ffi.string(ip.src, ffi.sizeof(ip.src))
        if not known[client] then
            known[client], clients = true, clients + 1
        end
        queries = queries + 1
        write(writing, packet)
    end
end
output:close()
print(queries, clients)
