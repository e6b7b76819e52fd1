-- The ICRC: CRC-32 of eight bytes of ones and the packet from its IP header on, with the fields
-- that a switch may change set to ones.

local packets = require("rocefab_packet")

local icrc = {}

local band, bxor, rshift, byte = bit.band, bit.bxor, bit.rshift, string.byte

-- T[n][b] is the remainder of byte b followed by n zero bytes. Calls cost more than look-ups, so
-- the loop takes 16 bytes at a time.
local T = { [0] = {} }

for value = 0, 255 do
  local crc = value

  for _ = 1, 8 do
    crc = bxor(rshift(crc, 1), band(crc, 1) * 0xedb88320)
  end
  T[0][value] = crc
end
for zeros = 1, 15 do
  T[zeros] = {}
  for value = 0, 255 do
    local crc = T[zeros - 1][value]

    T[zeros][value] = bxor(rshift(crc, 8), T[0][band(crc, 0xff)])
  end
end

---@param crc integer
---@param bytes string
---@return integer
local function update(crc, bytes)
  local t0, t1, t2, t3, t4, t5, t6, t7 = T[0], T[1], T[2], T[3], T[4], T[5], T[6], T[7]
  local t8, t9, t10, t11, t12, t13, t14, t15 = T[8], T[9], T[10], T[11], T[12], T[13], T[14], T[15]
  local whole = #bytes - #bytes % 16

  for at = 1, whole, 16 do
    local a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p = byte(bytes, at, at + 15)
    local word = bxor(crc, a + b * 0x100 + c * 0x10000 + d * 0x1000000)

    crc = bxor(t15[word % 256], t14[rshift(word, 8) % 256], t13[rshift(word, 16) % 256],
      t12[rshift(word, 24)], t11[e], t10[f], t9[g], t8[h], t7[i], t6[j], t5[k], t4[l], t3[m],
      t2[n], t1[o], t0[p])
  end
  for at = whole + 1, #bytes do
    crc = bxor(rshift(crc, 8), t0[bxor(crc, byte(bytes, at)) % 256])
  end
  return crc
end

-- The bits to set, by offset. IPv4: TOS, TTL and checksum. IPv6: class, label and hop limit.
local IPV4_MASK = { [1] = 0xff, [8] = 0xff, [10] = 0xff, [11] = 0xff }
local IPV6_MASK = { [0] = 0x0f, [1] = 0xff, [2] = 0xff, [3] = 0xff, [7] = 0xff }
-- The UDP checksum, and the BTH's byte that holds FECN and BECN.
local UDP_AND_BTH_MASK = { [6] = 0xff, [7] = 0xff, [12] = 0xff }

---@param bytes string
---@param mask table<integer, integer>
---@return string
local function masked(bytes, mask)
  for offset, bits in pairs(mask) do
    bytes = bytes:sub(1, offset) .. string.char(bit.bor(byte(bytes, offset + 1), bits))
      .. bytes:sub(offset + 2)
  end
  return bytes
end

---Returns true if the ICRC is right, the right one (as Wireshark shows it) if it is wrong, and nil
---if the capture does not hold it.
---@param tvb Tvb
---@param packet Packet
---@return true|integer|nil
function icrc.check(tvb, packet)
  if packet.is_cut or packet.is_runt then
    return nil
  end

  local udp, rest = packet.bth - packets.UDP_BYTES, packet.bth + packets.BTH_BYTES
  local trailer = packet.stop - packets.ICRC_BYTES
  local covered = ("\255"):rep(8)
    .. masked(tvb:raw(packet.ip, udp - packet.ip), packet.ipv6 and IPV6_MASK or IPV4_MASK)
    .. masked(tvb:raw(udp, rest - udp), UDP_AND_BTH_MASK)
    .. tvb(rest, trailer - rest):raw()
  local right = bit.bswap(bit.bnot(update(-1, covered))) % 0x100000000

  return right == tvb(trailer, packets.ICRC_BYTES):uint() or right
end

return icrc
