#include "wire/packet/icrc.h"

#include <endian.h>
#include <isa-l/crc.h>
#include <string.h>

#include "wire/packet/fold.h"
#include "wire/packet/packet.h"
#include "wire/packet/polynomial.h"

/*
 * InfiniBand's local route header, which RoCE lacks, still counts as eight bytes of ones. The first
 * four only clear the CRC's register. So the sum starts from zero, four bytes before the IP header.
 */
enum {
	LEAD_BYTES = 4,
	START = ETHERNET_BYTES - LEAD_BYTES,
};

/* clang-format off */
static const uint8_t ipv4_ones[FOLD_BLOCK_BYTES] = {
	0xff, 0xff, 0xff, 0xff,
	[LEAD_BYTES + 1] = 0xff,                          /* type of service */
	[LEAD_BYTES + 8] = 0xff,                          /* TTL */
	[LEAD_BYTES + 10] = 0xff, 0xff,                   /* checksum */
	[LEAD_BYTES + IPV4_BYTES + 6] = 0xff, 0xff,       /* UDP's checksum */
	[LEAD_BYTES + IPV4_BYTES + UDP_BYTES + 4] = 0xff, /* FECN, BECN and reserved bits */
};

static const uint8_t ipv6_ones[FOLD_BLOCK_BYTES] = {
	0xff, 0xff, 0xff, 0xff,
	[LEAD_BYTES] = 0x0f, 0xff, 0xff, 0xff,            /* traffic class and flow label */
	[LEAD_BYTES + 7] = 0xff,                          /* hop limit */
	[LEAD_BYTES + IPV6_BYTES + 6] = 0xff, 0xff,
	[LEAD_BYTES + IPV6_BYTES + UDP_BYTES + 4] = 0xff,
};
/* clang-format on */

static const uint8_t *ones_for(const uint8_t *frame)
{
	return frame[ETHERNET_BYTES] >> 4 == 4 ? ipv4_ones : ipv6_ones;
}

static uint32_t sum_by_library(const uint8_t *ones, const uint8_t *bytes, size_t size)
{
	uint8_t masked[FOLD_BLOCK_BYTES] = { 0 };
	size_t copied = MIN(size, sizeof(masked));

	for (size_t i = 0; i < copied; i += sizeof(uint32_t)) {
		uint32_t word, mask;

		memcpy(&word, bytes + i, sizeof(word));
		memcpy(&mask, ones + i, sizeof(mask));
		word |= mask;
		memcpy(masked + i, &word, sizeof(word));
	}

	/* It inverts the register before and after. */
	uint32_t crc = crc32_gzip_refl(UINT32_MAX, masked, copied);

	return ~(copied < size ? crc32_gzip_refl(crc, bytes + copied, size - copied) : crc);
}

static uint32_t compute(const uint8_t *frame, size_t size)
{
	const uint8_t *ones = ones_for(frame);
	size_t covered = size - START - ICRC_BYTES;

	return htole32(~(FOLD_IS_USABLE ? fold_sum(ones, frame + START, covered)
					: sum_by_library(ones, frame + START, covered)));
}

void icrc_store(uint8_t *frame, size_t size)
{
	uint32_t icrc = compute(frame, size);

	memcpy(frame + size - ICRC_BYTES, &icrc, ICRC_BYTES);
}

void icrc_copy_and_store(uint8_t *frame, size_t size, const uint8_t *payload, size_t payload_bytes)
{
	size_t end = size - ICRC_BYTES;
	size_t offset = end - roundup(payload_bytes, (size_t)4);

	if (!FOLD_IS_USABLE || payload_bytes < FOLD_STEP_BYTES || payload_bytes % 4) {
		memcpy(frame + offset, payload, payload_bytes);
		icrc_store(frame, size);
		return;
	}
	memcpy(frame + offset, payload, FOLD_STEP_BYTES);

	uint32_t icrc = htole32(~fold_copy_and_sum(ones_for(frame), frame + START, end - START,
						   payload + (START + FOLD_STEP_BYTES - offset)));

	memcpy(frame + end, &icrc, ICRC_BYTES);
}

bool icrc_check(const uint8_t *frame, size_t size)
{
	uint32_t icrc = compute(frame, size);

	return memcmp(frame + size - ICRC_BYTES, &icrc, ICRC_BYTES) == 0;
}

/*
 * A CRC is linear: a change to four bytes changes it by those bytes times x^n, where n counts the
 * bits from them to the end. Dividing by that gives the change, here to the ID and the flags behind
 * it.
 */
bool icrc_recover_ipv4_id(const uint8_t *frame, size_t size, uint16_t *id)
{
	const size_t id_offset = ETHERNET_BYTES + 4;
	uint32_t change;

	memcpy(&change, frame + size - ICRC_BYTES, ICRC_BYTES);
	change = polynomial_shifted(le32toh(change ^ compute(frame, size)),
				    -8 * (int)(size - ICRC_BYTES - id_offset));
	*id = __builtin_bswap16((uint16_t)change);
	return change >> 16 == 0;
}
