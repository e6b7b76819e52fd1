-- Shows what the analysis found: fields, expert information, and tags in the Info column.

local tree = {}

local field, notice = {}, {}

-- By the low five bits of an RNR NAK's syndrome.
local RNR_WAITS_MS = {
  [0] = 655.36, 0.01, 0.02, 0.03, 0.04, 0.06, 0.08, 0.12, 0.16, 0.24, 0.32, 0.48, 0.64, 0.96, 1.28,
  1.92, 2.56, 3.84, 5.12, 7.68, 10.24, 15.36, 20.48, 30.72, 40.96, 61.44, 81.92, 122.88, 163.84,
  245.76, 327.68, 491.52,
}

local NAKS = {
  [0x60] = { "sequence", "PSN sequence error", "WARN" },
  [0x61] = { "invalid_request", "Invalid request", "ERROR" },
  [0x62] = { "remote_access", "Remote access error", "ERROR" },
  [0x63] = { "remote_operational", "Remote operational error", "ERROR" },
  [0x64] = { "invalid_rd_request", "Invalid RD request", "ERROR" },
}

-- A name under "roce.", its text, its severity, and its group if that is not SEQUENCE.
local NOTICES = {
  { "analysis.retransmission", "Retransmission", "NOTE" },
  { "analysis.already_answered", "Already answered: the answer was lost or late", "NOTE" },
  { "analysis.gap", "Gap: earlier packets were not captured", "WARN" },
  { "analysis.out_of_order", "Out of order", "WARN" },
  { "analysis.duplicate_ack", "Duplicate ACK", "NOTE" },
  { "analysis.rnr", "RNR NAK: the receiver is not ready", "WARN" },
  { "analysis.congestion", "Congestion experienced", "NOTE" },
  { "analysis.cnp", "Congestion notification", "NOTE" },
  { "icrc.bad", "Bad ICRC", "ERROR", "CHECKSUM" },
  { "runt", "Too short for its opcode's headers", "ERROR", "MALFORMED" },
}

---@param fields ProtoField[]
---@param experts ProtoExpert[]
function tree.declare(fields, experts)
  local function add_field(kind, name, label, ...)
    field[name] = ProtoField[kind]("roce." .. name, label, ...)
    fields[#fields + 1] = field[name]
  end
  local function add_notice(name, text, severity, group)
    notice[name] = ProtoExpert.new("roce." .. name, text, expert.group[group or "SEQUENCE"],
      expert.severity[severity])
    experts[#experts + 1] = notice[name]
  end
  local nak_names = {}

  for _, row in ipairs(NOTICES) do
    add_notice(row[1], row[2], row[3], row[4])
  end
  for syndrome, nak in pairs(NAKS) do
    nak_names[syndrome] = nak[2]
    add_notice("analysis.nak." .. nak[1], "NAK: " .. nak[2], nak[3])
  end
  add_field("uint32", "connection", "Connection")
  add_field("uint24", "source_qp", "Source queue pair", base.HEX)
  add_field("int64", "sequence", "Relative PSN")
  add_field("uint32", "payload_length", "Payload length")
  add_field("framenum", "message.first", "Message begins in")
  add_field("uint64", "message.length", "Message length")
  add_field("framenum", "analysis.acked_in", "Acknowledged in")
  add_field("framenum", "analysis.request_in", "Answers the request in", base.NONE, frametype.ACK)
  add_field("relative_time", "analysis.rtt", "Round trip")
  add_field("framenum", "analysis.previous_try", "Previous try in")
  add_field("relative_time", "analysis.retry_delay", "Time since the previous try")
  add_field("framenum", "analysis.nak_in", "Follows the NAK in")
  add_field("uint32", "analysis.missing", "Missing PSNs")
  add_field("uint8", "analysis.nak", "NAK", base.HEX, nak_names)
  add_field("relative_time", "analysis.rnr_wait", "RNR wait")
  add_field("none", "analysis.copy", "Already captured on another interface")
  add_field("none", "icrc.good", "The ICRC is right")
  add_field("uint32", "icrc.expected", "The ICRC should be", base.HEX)
end

---@param seconds number
---@return NSTime
function tree.duration(seconds)
  local whole, fraction = math.modf(math.floor(seconds * 1e9 + 0.5) / 1e9)

  return NSTime.new(whole, math.floor(fraction * 1e9 + 0.5))
end

---Adds a generated field, unless its value is absent.
---@param item TreeItem
---@param name string
---@param value any
local function add(item, name, value)
  if value then
    item:add(field[name], value):set_generated()
  end
end

---@param item TreeItem
---@param pinfo Pinfo
---@param name string
---@param tag string for the Info column
local function flag(item, pinfo, name, tag)
  item:add_proto_expert_info(notice[name])
  pinfo.cols.info:prepend("[" .. tag .. "] ")
end

---@param frame Frame
---@param pinfo Pinfo
---@param item TreeItem
local function show_nak(frame, pinfo, item)
  local nak = NAKS[frame.syndrome]

  if frame.syndrome < 0x40 then
    local wait_ms = RNR_WAITS_MS[frame.syndrome % 32]

    flag(item, pinfo, "analysis.rnr", ("RNR NAK, wait %g ms"):format(wait_ms))
    add(item, "analysis.rnr_wait", tree.duration(wait_ms / 1000))
    return
  end
  add(item, "analysis.nak", frame.syndrome)
  if nak then
    flag(item, pinfo, "analysis.nak." .. nak[1], "NAK: " .. nak[2])
  end
end

---@param frame Frame
---@param pinfo Pinfo
---@param item TreeItem
local function show_sequence(frame, pinfo, item)
  add(item, "analysis.acked_in", frame.acked_in)
  add(item, "analysis.request_in", frame.request and frame.request.number)
  add(item, "analysis.rtt", frame.rtt and tree.duration(frame.rtt))
  if frame.is_retransmission then
    flag(item, pinfo, "analysis.retransmission", "Retransmission")
    add(item, "analysis.previous_try", frame.earlier and frame.earlier.number)
    add(item, "analysis.retry_delay",
      frame.earlier and tree.duration(frame.time - frame.earlier.time))
    add(item, "analysis.nak_in", frame.cause and frame.cause.number)
  end
  if frame.was_answered then
    item:add_proto_expert_info(notice["analysis.already_answered"])
  end
  if frame.missing then
    flag(item, pinfo, "analysis.gap", ("Gap of %d"):format(frame.missing))
    add(item, "analysis.missing", frame.missing)
  end
  if frame.is_out_of_order then
    flag(item, pinfo, "analysis.out_of_order", "Out of order")
  end
  if frame.is_duplicate_ack then
    flag(item, pinfo, "analysis.duplicate_ack", "Duplicate ACK")
  end
  if frame.syndrome then
    show_nak(frame, pinfo, item)
  end
end

---@param frame Frame
---@param packet Packet
---@param pinfo Pinfo
---@param item TreeItem
local function show_condition(frame, packet, pinfo, item)
  if frame.is_copy then
    item:add(field["analysis.copy"]):set_generated()
    pinfo.cols.info:prepend("[Copy] ")
  end
  if frame.is_cnp then
    item:add_proto_expert_info(notice["analysis.cnp"])
  end
  if packet.congested then
    flag(item, pinfo, "analysis.congestion", "CE")
  end
  if packet.is_runt then
    flag(item, pinfo, "runt", "Too short")
  elseif frame.icrc == true then
    item:add(field["icrc.good"]):set_generated()
  elseif frame.icrc then
    flag(item, pinfo, "icrc.bad", "Bad ICRC")
    add(item, "icrc.expected", frame.icrc)
  end
end

---@param frame Frame
---@param packet Packet
---@param pinfo Pinfo
---@param item TreeItem
function tree.show(frame, packet, pinfo, item)
  local flow, message = frame.flow, frame.message
  local first = (packet.opcode.response and flow.responses or flow.requests).first

  item:append_text((", Connection: %d"):format(flow.number))
  add(item, "connection", flow.number)
  add(item, "source_qp", packet.source_qpn or flow.peer and flow.peer.qpn)
  add(item, "sequence", frame.sequence and first and Int64.new(frame.sequence - first))
  add(item, "payload_length", packet.payload_bytes)
  add(item, "message.first", message and message.first)
  add(item, "message.length", message and message.bytes and UInt64.new(message.bytes))
  show_sequence(frame, pinfo, item)
  show_condition(frame, packet, pinfo, item)
end

return tree
