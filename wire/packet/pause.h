/* Pause frames: 802.1Qbb, with a time for each priority, and 802.3x, with one for all. */
#pragma once

#include "wire/packet/packet.h"

enum {
	PAUSE_FRAME_BYTES = 60,
	PAUSE_PRIORITIES = 8,
	QUANTUM_BITS = 512,
};

struct pause {
	bool global;			   /* then every priority is named, with the same time */
	uint8_t priorities;		   /* a bit for each one that it is about */
	uint16_t quanta[PAUSE_PRIORITIES]; /* 0 resumes */
};

void pause_encode(const struct pause *pause, const uint8_t source[MAC_BYTES],
		  uint8_t frame[PAUSE_FRAME_BYTES]);
bool pause_decode(struct pause *pause, const uint8_t *frame, size_t size);
