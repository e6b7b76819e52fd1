#include "wire/packet/icrc.h"

#include <endian.h>
#include <glob.h>
#include <sys/mman.h>

#include "tests/unit/wire/packet/captures.h"
#include "wire/packet/crc/crc.h"

TestSuite(icrc, .timeout = 60);

/* Flips each bit in turn. `variant` has the bits that may change, from the IP header on. */
static void expect_coverage(struct captured frame, const uint8_t *variant, size_t variant_bytes)
{
	for (size_t i = 0; i < frame.size; i++) {
		size_t at = i - ETHERNET_BYTES;
		uint8_t free_bits = i < ETHERNET_BYTES ? 0xff : 0;

		if (i >= ETHERNET_BYTES && at < variant_bytes)
			free_bits = variant[at];
		/* Another IP version would not be a well-formed frame. */
		for (int bit = 0; bit < (at == 0 ? 4 : 8); bit++) {
			frame.bytes[i] ^= (uint8_t)(1 << bit);
			cr_expect_eq(icrc_check(frame.bytes, frame.size), free_bits >> bit & 1,
				     "byte %zu, bit %d", i, bit);
			frame.bytes[i] ^= (uint8_t)(1 << bit);
		}
	}
}

Test(icrc, covers_every_bit_of_ipv4_but_those_that_routers_change)
{
	static const uint8_t variant[] = {
		[1] = 0xff,  [8] = 0xff,  [10] = 0xff, [11] = 0xff,
		[26] = 0xff, [27] = 0xff, [32] = 0xff,
	};

	expect_coverage(captured_frame(CAPTURE("ud-send"), 1), variant, sizeof(variant));
}

Test(icrc, covers_every_bit_of_ipv6_but_those_that_routers_change)
{
	static const uint8_t variant[] = {
		0x0f, 0xff, 0xff, 0xff, [7] = 0xff, [46] = 0xff, [47] = 0xff, [52] = 0xff,
	};

	expect_coverage(captured_frame(CAPTURE("ipv6-ud-send"), 1), variant, sizeof(variant));
}

/*
 * Rebuilds the headers as a receiver behind a UDP socket must. Returns the IPv4 ID that it loses.
 */
static uint16_t hide_id(struct captured *frame, struct path path)
{
	uint16_t id = path.ipv4_id;

	path.ipv4_id = 0;
	packet_encode_path(&path, frame->size - packet_transport_offset(&path), frame->bytes);
	return id;
}

Test(icrc, gives_back_the_id_of_every_captured_ipv4_frame)
{
	unsigned int nonzero = 0;
	struct captured frame;
	struct packet packet;
	glob_t files;

	cr_assert_eq(glob(CAPTURE("*"), 0, NULL, &files), 0);
	for (char **path = files.gl_pathv; *path; path++) {
		for (unsigned int n = 1; read_frame(*path, n, &frame); n++) {
			cr_assert(packet_decode(&packet, frame.bytes, frame.size));
			if (!ip_is_ipv4(&packet.path.source))
				continue;

			uint16_t id = hide_id(&frame, packet.path);
			uint16_t found;

			cr_expect(icrc_recover_ipv4_id(frame.bytes, frame.size, &found) &&
					  found == id,
				  "%s, frame %u", *path, n);
			nonzero += id != 0;
		}
	}
	globfree(&files);
	cr_expect_gt(nonzero, 100);
}

Test(icrc, no_id_excuses_a_flipped_bit_of_a_short_frame)
{
	struct captured frame = captured_frame(CAPTURE("ud-send"), 1);
	struct packet packet;
	uint16_t id;

	cr_assert(packet_decode(&packet, frame.bytes, frame.size));
	hide_id(&frame, packet.path);
	for (size_t bit = 8 * packet_payload_offset(&packet); bit < 8 * frame.size; bit++) {
		frame.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
		cr_expect_not(icrc_recover_ipv4_id(frame.bytes, frame.size, &id), "bit %zu", bit);
		frame.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
	}
}

/* This bit is how a corrupted frame stays corrupt when it is sent on a real network. */
Test(icrc, at_every_size_gives_back_the_id_unless_the_last_byte_has_its_low_bit_flipped)
{
	struct captured frame = captured_frame(CAPTURE("ud-send"), 1);
	struct packet packet;
	uint16_t found;

	cr_assert(packet_decode(&packet, frame.bytes, frame.size));

	size_t offset = packet_transport_offset(&packet.path);

	for (frame.size = offset + BTH_BYTES + ICRC_BYTES; frame.size <= MAX_FRAME_BYTES;
	     frame.size += 4) {
		packet.path.ipv4_id = (uint16_t)(frame.size * 40503);
		packet_encode_path(&packet.path, frame.size - offset, frame.bytes);
		icrc_store(frame.bytes, frame.size);

		uint16_t id = hide_id(&frame, packet.path);

		cr_expect(icrc_recover_ipv4_id(frame.bytes, frame.size, &found) && found == id,
			  "%zu bytes", frame.size);
		frame.bytes[frame.size - 1] ^= 1;
		cr_expect_not(icrc_recover_ipv4_id(frame.bytes, frame.size, &found), "%zu bytes",
			      frame.size);
	}
}

/* The specification's definition, a bit at a time. */
static uint32_t icrc_by_definition(const uint8_t *frame, size_t size)
{
	static uint8_t masked[8 + MAX_FRAME_BYTES];
	size_t covered = size - ETHERNET_BYTES - ICRC_BYTES;
	uint8_t *ip = memcpy(masked + 8, frame + ETHERNET_BYTES, covered);
	uint8_t *udp = ip + (ip[0] >> 4 == 4 ? IPV4_BYTES : IPV6_BYTES);
	uint32_t crc = UINT32_MAX;

	memset(masked, 0xff, 8);
	if (ip[0] >> 4 == 4) {
		ip[1] = ip[8] = ip[10] = ip[11] = 0xff;
	} else {
		ip[0] |= 0x0f;
		ip[1] = ip[2] = ip[3] = ip[7] = 0xff;
	}
	udp[6] = udp[7] = udp[UDP_BYTES + 4] = 0xff;
	for (size_t bit = 0; bit < 8 * (8 + covered); bit++)
		crc = crc >> 1 ^
		      ((crc ^ (uint32_t)masked[bit / 8] >> bit % 8) & 1 ? 0xedb88320 : 0);
	return htole32(~crc);
}

/* Payload and frame each end at a page that faults, so neither is touched past its end. */
static uint8_t *end_of_memory(void)
{
	size_t size = 64 * KIB;
	uint8_t *pages =
		mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	cr_assert(pages != MAP_FAILED && mprotect(pages + size, size, PROT_NONE) == 0);
	for (size_t i = 0; i < size; i++)
		pages[i] = (uint8_t)(i * 2654435761U >> 13);
	return pages + size;
}

static void expect_definition_at_every_size(const char *capture)
{
	struct captured captured = captured_frame(capture, 1);
	uint8_t *payload_end = end_of_memory();
	uint8_t *frame_end = end_of_memory();
	struct packet packet;

	cr_assert(packet_decode(&packet, captured.bytes, captured.size));
	for (uint32_t bytes = 0; bytes <= MAX_MTU; bytes++) {
		packet.opcode = bytes % 3 ? OP_SEND_ONLY : OP_RDMA_WRITE_ONLY_WITH_IMMEDIATE;
		packet.payload = payload_end - bytes;
		packet.payload_bytes = bytes;

		size_t size = packet_frame_bytes(&packet);
		uint8_t *frame = frame_end - size;
		uint8_t *payload = frame + packet_payload_offset(&packet);

		memset(frame, 0xee, size);
		packet_encode(&packet, frame);

		uint32_t icrc = icrc_by_definition(frame, size);

		if (memcmp(frame_end - ICRC_BYTES, &icrc, ICRC_BYTES) != 0 ||
		    memcmp(payload, packet.payload, bytes) != 0 ||
		    memcmp(payload + bytes, "\0\0\0", -bytes % 4) != 0 || !icrc_check(frame, size))
			cr_assert_fail("%s, %u bytes of payload", crc_in_use->name, bytes);
	}
}

Test(icrc, is_as_defined_at_every_size_by_every_method_that_runs_here)
{
	for (const struct crc_method *const *method = crc_methods; *method; method++) {
		crc_in_use = *method;
		if (!crc_in_use->prepare())
			continue;
		expect_definition_at_every_size(CAPTURE("ud-send"));
		expect_definition_at_every_size(CAPTURE("ipv6-ud-send"));
	}
}
