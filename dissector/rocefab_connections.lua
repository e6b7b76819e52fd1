-- Finds each packet's connection.
--
-- A BTH names only the queue pair that it goes to, so what a capture shows is flows: the packets
-- from one address to one queue pair. Two flows are the halves of a connection if a CM handshake
-- says so, or if one answers a PSN that the other asked. Until then, a UDP source port that both
-- use, as most devices' do, is taken as a hint: it shares a number, and nothing else.

local Sequence = require("rocefab_sequence")
local uint = require("rocefab_packet").uint

---@class Flow
---@field key string
---@field number integer its connection's
---@field source string an address, as text
---@field destination string
---@field qpn? integer the destination's; unknown until a CM REP
---@field service? string
---@field peer? Flow
---@field is_hinted? boolean it took its number from a hint
---@field is_paired? boolean `peer` is more than a hint
---@field requests Sequence of the requests that it carries
---@field responses Sequence of the requests that it answers

---@class Connections
---@field count integer
---@field flows table<string, Flow>
---@field by_port table<string, Flow> the latest that had no peer
---@field askers table<string, Flow[]> unpaired flows, by the PSNs that they sent, oldest first
---@field by_cm_id table<string, Flow> the flow from that CM endpoint
local Connections = {}
Connections.__index = Connections

local CM_CLASS, MAD_HEADER_BYTES = 7, 24
local CM_REQ, CM_REP, CM_DREP = 0x10, 0x13, 0x16
local CM_SERVICES = { [0] = "RC", [1] = "UC", [3] = "XRC" }

---@return Connections
function Connections.new()
  return setmetatable({ count = 0, flows = {}, by_port = {}, askers = {}, by_cm_id = {} },
    Connections)
end

---@param packet Packet
---@return string forward a key for its two addresses
---@return string backward
local function routes(packet)
  return packet.source .. packet.destination, packet.destination .. packet.source
end

---@param source string
---@param destination string
---@return Flow
local function new_flow(source, destination)
  return {
    source = source,
    destination = destination,
    requests = Sequence.new(),
    responses = Sequence.new(),
  }
end

---@param flow Flow
function Connections:renumber(flow)
  flow.number, self.count = self.count, self.count + 1
end

---@param flow Flow
---@param route string
---@param qpn integer
function Connections:enter(flow, route, qpn)
  flow.key, flow.qpn = route .. qpn, qpn
  self.flows[flow.key] = flow
end

---@param a Flow
---@param b Flow
function Connections:pair(a, b)
  for _, flow in ipairs({ a, b }) do
    local other = flow.peer

    if other and other ~= a and other ~= b then -- the hint was wrong
      other.peer = nil
      self:renumber(flow.is_hinted and flow or other)
    end
  end
  a.number = math.min(a.number or b.number, b.number or a.number)
  b.number = a.number
  a.peer, a.is_paired, a.responses = b, true, b.requests
  b.peer, b.is_paired, b.responses = a, true, a.requests
  a.requests:share_path(b.requests)
end

---@param flow Flow
---@return boolean
function Connections:is_current(flow)
  return self.flows[flow.key] == flow
end

---The oldest flow in the queue that still has no pair. Within one host that may be the answering
---flow itself, which is the last resort: few queue pairs are connected to themselves.
---@param askers { next: integer, [integer]: Flow }
---@param answering Flow
---@return Flow?
function Connections:oldest_asker(askers, answering)
  local fallback

  for index = askers.next, #askers do
    local asker = askers[index]

    if asker == answering then
      fallback = asker
    elseif not asker.is_paired and self:is_current(asker) then
      return asker
    elseif not fallback then
      askers.next = index + 1
    end
  end
  return fallback
end

---Pairs a flow of responses with the flow that asked. A NAK may name a PSN that the capture missed,
---so its neighbours count too.
---@param flow Flow
---@param packet Packet
function Connections:find_asker(flow, packet)
  local _, backward = routes(packet)

  for _, port in ipairs({ packet.source_port, "any" }) do
    for _, step in ipairs({ 0, -1, 1 }) do
      local askers = self.askers[backward .. port .. ":" .. (packet.psn + step) % Sequence.PSNS]
      local asker = askers and self:oldest_asker(askers, flow)

      if asker then
        return self:pair(asker, flow)
      end
    end
  end
end

---@param flow Flow
---@param packet Packet
function Connections:add_asker(flow, packet)
  for _, port in ipairs({ packet.source_port, "any" }) do
    local key = routes(packet) .. port .. ":" .. packet.psn
    local askers = self.askers[key] or { next = 1 }

    self.askers[key], askers[#askers + 1] = askers, flow
  end
end

---@param packet Packet
---@param pinfo Pinfo
---@return Flow
function Connections:open(packet, pinfo)
  local forward, backward = routes(packet)
  local flow = new_flow(tostring(pinfo.net_src), tostring(pinfo.net_dst))
  local hint = self.by_port[backward .. packet.source_port]

  self:enter(flow, forward, packet.qpn)
  if hint and not hint.peer and self:is_current(hint) then
    flow.number, flow.peer, flow.is_hinted, hint.peer = hint.number, hint, true, flow
  else
    self:renumber(flow)
    self.by_port[forward .. packet.source_port] = flow
  end
  return flow
end

---@param packet Packet
---@param pinfo Pinfo
---@return Flow
function Connections:of_connected(packet, pinfo)
  local opcode = packet.opcode
  local flow = self.flows[routes(packet) .. packet.qpn]
  local is_request = opcode.service ~= "CNP" and not opcode.response

  if flow and is_request and flow.requests:is_foreign(packet.psn) then -- it was connected anew
    if flow.is_paired and self:is_current(flow.peer) then
      self.flows[flow.peer.key] = nil
    end
    flow = nil
  end
  flow = flow or self:open(packet, pinfo)
  if opcode.service ~= "CNP" then
    flow.service = opcode.service
  end
  if not flow.is_paired and opcode.response then
    self:find_asker(flow, packet)
  elseif not flow.is_paired and is_request and opcode.service ~= "UC" then
    self:add_asker(flow, packet)
  end
  return flow
end

---Datagrams name both queue pairs.
---@param packet Packet
---@param pinfo Pinfo
---@return Flow
function Connections:of_datagram(packet, pinfo)
  local forward, backward = routes(packet)
  local key = forward .. (packet.source_qpn or "") .. ">"

  if not self.flows[key .. packet.qpn] then
    local source, destination = tostring(pinfo.net_src), tostring(pinfo.net_dst)
    local flow, peer = new_flow(source, destination), new_flow(destination, source)

    if packet.source_qpn then
      self:enter(peer, backward .. packet.qpn .. ">", packet.source_qpn)
    end
    self:enter(flow, key, packet.qpn)
    self:renumber(flow)
    self:pair(flow, peer)
    flow.service, peer.service = "UD", "UD"
  end
  return self.flows[key .. packet.qpn]
end

---Returns nil unless the packet is a CM message of a connection whose REQ was captured. A REQ or a
---REP names its sender's queue pair, and the PSN that the other side is to start with.
---@param packet Packet
---@param pinfo Pinfo
---@return Flow?
function Connections:of_handshake(packet, pinfo)
  local attribute = uint(packet.mad, 1, 1) == CM_CLASS and uint(packet.mad, 16, 2)
  local body = packet.mad:sub(MAD_HEADER_BYTES + 1)

  if not attribute or attribute < CM_REQ or attribute > CM_DREP or #body < 52 then
    return nil
  end

  local forward, backward = routes(packet)
  local own_id, other_id = forward .. body:sub(1, 4), backward .. body:sub(5, 8)
  local flow, other = self.by_cm_id[own_id], self.by_cm_id[other_id]

  if attribute == CM_REQ then
    local qpn, psn = uint(body, 32, 3), uint(body, 44, 3)

    if not flow or flow.peer.qpn ~= qpn or flow.responses.first ~= psn then -- not a retry
      local source, destination = tostring(pinfo.net_src), tostring(pinfo.net_dst)
      local peer = new_flow(destination, source)

      flow = new_flow(source, destination)
      self:renumber(flow)
      self:enter(peer, backward, qpn)
      self:pair(flow, peer)
      flow.service = CM_SERVICES[bit.band(bit.rshift(uint(body, 43, 1), 1), 3)]
      flow.responses:start(psn)
      flow.requests:set_mtu(bit.lshift(128, bit.rshift(uint(body, 50, 1), 4)))
      self.by_cm_id[own_id] = flow
    end
  elseif attribute == CM_REP and other and not other.qpn then
    local qpn = uint(body, 12, 3)

    flow = other.peer
    self:enter(other, backward, qpn ~= 0 and qpn or uint(body, 16, 3)) -- XRC's is in the EECN
    flow.responses:start(uint(body, 20, 3))
    self.by_cm_id[own_id] = flow
  end
  return flow or other and other.peer
end

---@param packet Packet
---@param pinfo Pinfo
---@return Flow
function Connections:flow_of(packet, pinfo)
  if packet.opcode.service ~= "UD" then
    return self:of_connected(packet, pinfo)
  end
  return packet.mad and self:of_handshake(packet, pinfo) or self:of_datagram(packet, pinfo)
end

return Connections
