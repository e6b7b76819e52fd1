-- Gives the length in time of PFC and link-level pauses. Wireshark has no field for pcapng's
-- interface speed, so the rate comes from the interface's description, or else from a preference.

local tree = require("rocefab_tree")

local pause = {}

local QUANTUM_BITS = 512
local PREFIXES = { k = 1e3, m = 1e6, g = 1e9, t = 1e12 }

local field, source, notice = {}, {}, nil

---@param fields ProtoField[]
---@param experts ProtoExpert[]
function pause.declare(fields, experts)
  field.priority = ProtoField.uint8("roce.pause.priority", "Paused priority")
  field.resumed = ProtoField.uint8("roce.pause.resumed", "Resumed priority")
  field.time = ProtoField.relative_time("roce.pause.time", "Pause length")
  for _, declared in pairs(field) do
    fields[#fields + 1] = declared
  end
  notice = ProtoExpert.new("roce.analysis.pause", "Pause", expert.group.SEQUENCE,
    expert.severity.NOTE)
  experts[#experts + 1] = notice

  source.description = Field.new("frame.interface_description")
  source.link_quanta = Field.new("macc.pause_time")
  source.enabled = Field.new("macc.cbfc.enbv")
  for priority = 0, 7 do
    source[priority] = Field.new("macc.cbfc.pause_time.c" .. priority)
  end
end

---Reads a rate such as "100Gbps", "2.5 Gb/s" or "40G", in bits a second.
---@param text string
---@return number?
function pause.parse_rate(text)
  local digits, prefix, unit = text:lower():match("^%s*([%d.]+)%s*([kmgt])(%S*)%s*$")
  local is_bits = unit == "" or unit == "bps" or unit == "b/s" or unit == "bit/s"
  local value = is_bits and tonumber(digits)

  return value and value > 0 and value * PREFIXES[prefix] or nil
end

---@param preference string
---@return number?
local function link_rate(preference)
  local description = source.description()
  local stated = description and description.value:match("[%d.]+ ?[kKMGT]b[p/]s")

  return stated and pause.parse_rate(stated) or pause.parse_rate(preference)
end

---@param item TreeItem
---@param quanta integer
---@param rate? number
---@return string words for the Info column
local function show_length(item, quanta, rate)
  if quanta == 0 then
    return "resumes"
  elseif not rate then
    return ("pauses for %d quanta"):format(quanta)
  end

  local seconds = quanta * QUANTUM_BITS / rate

  item:add(field.time, tree.duration(seconds)):set_generated()
  return ("pauses for %.1f us"):format(seconds * 1e6)
end

---Does nothing unless the frame is a pause.
---@param proto Proto
---@param pinfo Pinfo
---@param root TreeItem
function pause.show(proto, pinfo, root)
  local link_quanta, enabled = source.link_quanta(), source.enabled()

  if not link_quanta and not enabled then
    return
  end

  local item, rate = root:add(proto):set_generated(), link_rate(proto.prefs.link_rate)
  local pauses = link_quanta and link_quanta.value > 0

  if link_quanta then
    pinfo.cols.info:append((" [The link %s]"):format(show_length(item, link_quanta.value, rate)))
  end
  for priority = 0, enabled and 7 or -1 do
    local quanta = source[priority]()

    if quanta and bit.band(enabled.value, bit.lshift(1, priority)) ~= 0 then
      local line = item:add(quanta.value > 0 and field.priority or field.resumed, priority)

      line:set_generated()
      pauses = pauses or quanta.value > 0
      pinfo.cols.info:append((" [Priority %d %s]")
        :format(priority, show_length(line, quanta.value, rate)))
    end
  end
  if pauses then
    item:add_proto_expert_info(notice)
  end
end

return pause
