-- Wireshark 4.0 embeds Lua 5.2, and 4.4 embeds 5.4: only what every version has is allowed.
std = "min"
max_line_length = 100

read_globals = {
  "DissectorTable", "Dissector", "Field", "Int64", "Listener", "NSTime", "Pref", "Proto",
  "ProtoExpert", "ProtoField", "TextWindow", "UInt64", "MENU_TOOLS_UNSORTED", "base", "bit",
  "expert", "frametype", "gui_enabled", "register_menu", "register_postdissector",
  "register_stat_cmd_arg", "report_failure", "retap_packets",
}
