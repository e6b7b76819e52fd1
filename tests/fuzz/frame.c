/* Any bytes as an Ethernet frame. What is accepted must survive being encoded again. */
#include "tests/fuzz/fuzz.h"
#include "wire/packet/icrc.h"
#include "wire/packet/pause.h"

static void encode(const struct packet *packet, uint8_t *frame, size_t size)
{
	CHECK(packet_encode(packet, frame) == size);
	CHECK(icrc_check(frame, size));
}

static void try_roce(const uint8_t *data, size_t size)
{
	struct packet packet;
	struct packet again;
	uint8_t grh[GRH_BYTES];
	uint16_t id;

	if (!packet_decode(&packet, data, size))
		return;
	CHECK(size <= MAX_FRAME_BYTES && packet_frame_bytes(&packet) == size);
	CHECK(packet.payload + packet.payload_bytes + ICRC_BYTES <= data + size);
	packet_encode_grh(&packet, grh);
	if (ip_is_ipv4(&packet.path.source) && icrc_check(data, size))
		CHECK(icrc_recover_ipv4_id(data, size, &id) && id == 0);

	uint8_t *first = exact_copy(data, size);
	uint8_t *second = exact_copy(data, size);

	encode(&packet, first, size);
	CHECK(packet_decode(&again, first, size));
	CHECK(again.opcode == packet.opcode && again.psn == packet.psn &&
	      again.dest_qpn == packet.dest_qpn && again.payload_bytes == packet.payload_bytes);
	encode(&again, second, size);
	CHECK(memcmp(first, second, size) == 0);

	packet_set_ecn(first, ECN_CONGESTED);
	CHECK(packet_decode(&again, first, size) && icrc_check(first, size));
	free(first);
	free(second);
}

static void try_pause(const uint8_t *data, size_t size)
{
	uint8_t frame[PAUSE_FRAME_BYTES];
	struct pause pause;
	struct pause again;

	if (!pause_decode(&pause, data, size))
		return;
	pause_encode(&pause, data + MAC_BYTES, frame);
	CHECK(pause_decode(&again, frame, sizeof(frame)));
	CHECK(again.global == pause.global && again.priorities == pause.priorities);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	try_roce(data, packet_unpadded_bytes(data, size));
	try_pause(data, size);
	return 0;
}
