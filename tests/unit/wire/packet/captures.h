/* The frames that Soft-RoCE sent, in tests/captures. Tests run from the top of the tree. */
#pragma once

#include <criterion/criterion.h>
#include <pcap/pcap.h>
#include <string.h>

#include "wire/packet/packet.h"

#define CAPTURE(name) "tests/captures/" name ".pcap"

struct captured {
	size_t size;
	uint8_t bytes[MAX_FRAME_BYTES + 8];
};

/* Frames count from 1, as in Wireshark. Returns false if the file has fewer. */
static inline bool read_frame(const char *path, unsigned int number, struct captured *frame)
{
	char error[PCAP_ERRBUF_SIZE];
	pcap_t *file = pcap_open_offline(path, error);
	struct pcap_pkthdr header = { 0 };
	const uint8_t *bytes = NULL;

	cr_assert_not_null(file, "%s", error);
	while (number--)
		bytes = pcap_next(file, &header);
	if (bytes) {
		cr_assert_leq(header.caplen, MAX_FRAME_BYTES);
		frame->size = header.caplen;
		memcpy(frame->bytes, bytes, header.caplen);
	}
	pcap_close(file);
	return bytes != NULL;
}

static inline struct captured captured_frame(const char *path, unsigned int number)
{
	struct captured frame = { 0 };

	cr_assert(read_frame(path, number, &frame));
	return frame;
}
