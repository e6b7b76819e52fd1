hosts: [h1, h2]
links:
  - endpoints: [h1, h2]
cm: {packet_lifetime: 10} # an ACK timeout of 8 ms, instead of half a second
faults:
  - match: {from: h1, opcode: ack, nth: 1}
    do: drop
