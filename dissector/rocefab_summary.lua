-- Totals for each connection: `tshark -z roce,connections`, and Tools > RoCE Connections.

local summary = {}

local TITLE = "RoCE Connections"

---Each column's heading, and what a frame adds to it.
---@type { [1]: string, [2]: fun(frame: Frame): integer|boolean|nil }[]
local COUNTS = {
  { "Frames", function(frame) return not frame.is_copy end },
  { "Messages", function(frame) return frame.message and frame.message.first == frame.number end },
  { "Bytes", function(frame)
    return not frame.is_copy and not frame.earlier and frame.payload_bytes
  end },
  { "Retrans", function(frame) return frame.is_retransmission end },
  { "Gaps", function(frame) return frame.missing ~= nil end },
  { "DupACKs", function(frame) return frame.is_duplicate_ack end },
  { "NAKs", function(frame) return frame.syndrome and frame.syndrome >= 0x40 end },
  { "RNRs", function(frame) return frame.syndrome and frame.syndrome < 0x40 end },
  { "CE", function(frame) return frame.is_first_mark end },
  { "CNPs", function(frame) return frame.is_cnp end },
  { "BadICRC", function(frame) return frame.icrc and frame.icrc ~= true end },
}

local HEADINGS = { "Conn", "Type", "A/QP", "B/QP" }

for _, column in ipairs(COUNTS) do
  HEADINGS[#HEADINGS + 1] = column[1]
end
for _, heading in ipairs({ "RTTmin", "RTTmedian", "RTTmax" }) do
  HEADINGS[#HEADINGS + 1] = heading
end

---@class Totals
---@field flow Flow the one that was seen first
---@field counts integer[]
---@field rtts number[]

---Totals are made only when they are shown, since a later frame may join two flows.
---@param frames Frame[]
---@return Totals[]
local function add_up(frames)
  local list, by_number = {}, {}

  for _, frame in ipairs(frames) do
    local totals = by_number[frame.flow.number]

    if not totals then
      totals = { flow = frame.flow, counts = {}, rtts = {} }
      list[#list + 1], by_number[frame.flow.number] = totals, totals
    end
    for index, column in ipairs(COUNTS) do
      local amount = column[2](frame)

      totals.counts[index] = (totals.counts[index] or 0) + (amount == true and 1 or amount or 0)
    end
    totals.rtts[#totals.rtts + 1] = frame.rtt
  end
  table.sort(list, function(a, b) return a.flow.number < b.flow.number end)
  return list
end

---@param address string
---@param qpn? integer
---@return string
local function endpoint(address, qpn)
  return address .. "/" .. (qpn and ("0x%x"):format(qpn) or "?")
end

---@param totals Totals
---@return string[]
local function cells(totals)
  local flow, rtts = totals.flow, totals.rtts
  local row = {
    ("%d"):format(flow.number),
    flow.service or flow.peer and flow.peer.service or "?",
    endpoint(flow.source, flow.peer and flow.peer.qpn),
    endpoint(flow.destination, flow.qpn),
  }

  for _, count in ipairs(totals.counts) do
    row[#row + 1] = ("%d"):format(count)
  end
  table.sort(rtts)
  for _, rank in ipairs({ 1, math.ceil(#rtts / 2), #rtts }) do
    row[#row + 1] = rtts[rank] and ("%.1f"):format(rtts[rank] * 1e6) or "-"
  end
  return row
end

---@param list Totals[]
---@return string
local function as_table(list)
  local rows, widths, lines = { HEADINGS }, {}, { TITLE .. " (round trips in microseconds)" }

  for _, totals in ipairs(list) do
    rows[#rows + 1] = cells(totals)
  end
  for _, row in ipairs(rows) do
    for index, cell in ipairs(row) do
      widths[index] = math.max(widths[index] or 0, #cell)
    end
  end
  for _, row in ipairs(rows) do
    local padded = {}

    for index, cell in ipairs(row) do
      padded[index] = (" "):rep(widths[index] - #cell) .. cell
    end
    lines[#lines + 1] = table.concat(padded, "  ")
  end
  return table.concat(lines, "\n")
end

-- The GUI's text window is narrow, and would wrap the table's lines.
local PARAGRAPH = [[
Connection {Conn}, {Type}: {A/QP} and {B/QP}
  Frames {Frames}, messages {Messages}, bytes {Bytes}
  Retransmissions {Retrans}, gaps {Gaps}, duplicate ACKs {DupACKs}
  NAKs {NAKs}, RNR NAKs {RNRs}, CE marks {CE}, CNPs {CNPs}, bad ICRCs {BadICRC}
  Round trip in us: least {RTTmin}, median {RTTmedian}, most {RTTmax}
]]

---@param list Totals[]
---@return string
local function as_paragraphs(list)
  local paragraphs = {}

  for _, totals in ipairs(list) do
    local values = {}

    for index, cell in ipairs(cells(totals)) do
      values[HEADINGS[index]] = cell
    end
    paragraphs[#paragraphs + 1] = PARAGRAPH:gsub("{(.-)}", values)
  end
  return #list > 0 and table.concat(paragraphs, "\n") or "There are no RoCE connections."
end

---@param frame_at fun(number: integer): Frame?
---@param filter string a display filter, or nothing
---@param show fun(list: Totals[])
---@return Listener
local function listen(frame_at, filter, show)
  local listener = Listener.new("frame", filter == "" and "roce" or "roce && (" .. filter .. ")")
  local numbers = {}

  function listener.reset()
    numbers = {}
  end
  function listener.packet(pinfo)
    numbers[#numbers + 1] = pinfo.number
  end
  function listener.draw()
    local frames = {}

    for _, number in ipairs(numbers) do
      frames[#frames + 1] = frame_at(number)
    end
    show(add_up(frames))
  end
  return listener
end

---@param frame_at fun(number: integer): Frame?
function summary.register(frame_at)
  local function open_window()
    local window = TextWindow.new(TITLE)
    local listener = listen(frame_at, "", function(list) window:set(as_paragraphs(list)) end)

    window:set_atclose(function() listener:remove() end)
    retap_packets()
  end

  if gui_enabled() then
    register_menu(TITLE, open_window, MENU_TOOLS_UNSORTED)
  else
    register_stat_cmd_arg("roce,connections", function(argument)
      listen(frame_at, argument:match("^roce,connections,(.*)") or "",
        function(list) print(as_table(list)) end)
    end)
  end
end

return summary
