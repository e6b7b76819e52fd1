#include "wire/packet/pause.h"

#include "wire/packet/bytes.h"

enum {
	ETHERTYPE_MAC_CONTROL = 0x8808,
	OPCODE_GLOBAL = 0x0001,
	OPCODE_PRIORITY = 0x0101,
};

static const uint8_t link_local_group[MAC_BYTES] = { 0x01, 0x80, 0xc2, 0x00, 0x00, 0x01 };

void pause_encode(const struct pause *pause, const uint8_t source[MAC_BYTES],
		  uint8_t frame[PAUSE_FRAME_BYTES])
{
	uint8_t *at = memset(frame, 0, PAUSE_FRAME_BYTES);

	put_bytes(&at, link_local_group, MAC_BYTES);
	put_bytes(&at, source, MAC_BYTES);
	put16(&at, ETHERTYPE_MAC_CONTROL);
	put16(&at, pause->global ? OPCODE_GLOBAL : OPCODE_PRIORITY);
	put16(&at, pause->global ? pause->quanta[0] : pause->priorities);
	for (size_t i = 0; i < PAUSE_PRIORITIES && !pause->global; i++)
		put16(&at, pause->quanta[i]);
}

bool pause_decode(struct pause *pause, const uint8_t *frame, size_t size)
{
	const uint8_t *at = frame + ETHERNET_BYTES - sizeof(uint16_t);

	if (size < PAUSE_FRAME_BYTES || get16(&at) != ETHERTYPE_MAC_CONTROL)
		return false;

	uint16_t opcode = get16(&at);
	uint16_t first = get16(&at);

	pause->global = opcode == OPCODE_GLOBAL;
	pause->priorities = pause->global ? UINT8_MAX : (uint8_t)first;
	for (size_t i = 0; i < PAUSE_PRIORITIES; i++)
		pause->quanta[i] = pause->global ? first : get16(&at);
	return pause->global || opcode == OPCODE_PRIORITY;
}
