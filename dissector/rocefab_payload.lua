-- Keeps three of Wireshark's heuristics from calling valid payloads malformed. Lua cannot turn a
-- heuristic off, but the one that registered last is asked first. This one takes only what they
-- would get wrong, and leaves the rest to NFS, NVMe, SMB and iSCSI over RDMA.

local payload = {}

local RPC_HEADER_BYTES, RPC_VERSION = 16, 1
local EOIB_SIGNATURE = 0xc
local RC_SEND_FIRST = 0x00
local RC_SEND_LAST = { [0x02] = true, [0x16] = true }
local RC_SEND_ONLY = { [0x04] = true, [0x17] = true }
local UD_SEND = { [0x64] = true, [0x65] = true }

local carries_rpc = {} ---@type table<string, boolean> by destination queue pair

function payload.forget()
  carries_rpc = {}
end

---`rpcrdma_infiniband` reads a send's header before it checks the length. It also reassembles every
---long send, whatever it holds, and fails where PSNs wrap, repeat or are missing.
---@param tvb Tvb
---@param pinfo Pinfo
---@param opcode integer
---@return boolean
local function trips_rpc(tvb, pinfo, opcode)
  if opcode ~= RC_SEND_FIRST and not RC_SEND_LAST[opcode] then
    return RC_SEND_ONLY[opcode] and tvb:reported_len() < RPC_HEADER_BYTES or false
  end

  local queue_pair = tostring(pinfo.net_dst) .. "/" .. pinfo.dst_port

  if opcode == RC_SEND_FIRST and tvb:len() >= 8 and tvb(4, 4):uint() == RPC_VERSION then
    carries_rpc[queue_pair] = true
  end
  return opcode ~= RC_SEND_FIRST and not carries_rpc[queue_pair]
end

---`eth_over_ib` takes any payload that starts with an EtherType and two zero bytes.
---@param tvb Tvb
---@return boolean
local function trips_ethernet(tvb)
  return tvb:len() >= 4 and tvb(2, 2):uint() == 0
    and DissectorTable.get("ethertype"):get_dissector(tvb(0, 2):uint()) ~= nil
end

---`mellanox_eoib` takes any datagram by its first four bits, and fails on an empty one.
---@param tvb Tvb
---@param opcode integer
---@return boolean
local function trips_eoib(tvb, opcode)
  return UD_SEND[opcode] and (tvb:len() == 0 or tvb(0, 1):bitfield(0, 4) == EOIB_SIGNATURE) or false
end

---@param proto Proto
function payload.register(proto)
  local udp, opcode_field = Field.new("udp.dstport"), Field.new("infiniband.bth.opcode")
  local data = Dissector.get("data")

  proto:register_heuristic("infiniband.payload", function(tvb, pinfo, root)
    if not proto.prefs.guard_payloads or not udp() then -- real InfiniBand does carry IP this way
      return false
    end

    local opcode = opcode_field().value
    local is_at_risk = trips_rpc(tvb, pinfo, opcode) or trips_ethernet(tvb)
      or trips_eoib(tvb, opcode)

    if is_at_risk then
      data:call(tvb, pinfo, root)
    end
    return is_at_risk
  end)
end

return payload
