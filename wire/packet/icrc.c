#include "wire/packet/icrc.h"

#include <endian.h>
#include <isa-l/crc.h>
#include <string.h>

#include "wire/packet/packet.h"

/* InfiniBand's local route header, which RoCE lacks, still counts as ones. */
enum {
	LRH_BYTES = 8,
	/* Up to this size, copying the rest too costs less than a second call. */
	SHORT_BYTES = 192,
};

static uint32_t compute(const uint8_t *frame, size_t size)
{
	uint8_t masked[LRH_BYTES + SHORT_BYTES];
	const uint8_t *covered = frame + ETHERNET_BYTES;
	bool ipv4 = covered[0] >> 4 == 4;
	size_t ip_bytes = ipv4 ? IPV4_BYTES : IPV6_BYTES;
	size_t covered_bytes = size - ETHERNET_BYTES - ICRC_BYTES;
	size_t copied =
		covered_bytes <= SHORT_BYTES ? covered_bytes : ip_bytes + UDP_BYTES + BTH_BYTES;
	uint8_t *ip = masked + LRH_BYTES;
	uint8_t *udp = ip + ip_bytes;

	memset(masked, 0xff, LRH_BYTES);
	memcpy(ip, covered, copied);
	if (ipv4) {
		ip[1] = ip[8] = ip[10] = ip[11] = 0xff; /* type of service, TTL, checksum */
	} else {
		ip[0] |= 0x0f; /* traffic class, flow label, hop limit */
		ip[1] = ip[2] = ip[3] = ip[7] = 0xff;
	}
	udp[6] = udp[7] = 0xff;	   /* checksum */
	udp[UDP_BYTES + 4] = 0xff; /* FECN, BECN and reserved bits of the BTH */

	uint32_t crc = crc32_gzip_refl(0, masked, LRH_BYTES + copied);

	if (copied < covered_bytes)
		crc = crc32_gzip_refl(crc, covered + copied, covered_bytes - copied);
	return htole32(crc);
}

void icrc_store(uint8_t *frame, size_t size)
{
	uint32_t icrc = compute(frame, size);

	memcpy(frame + size - ICRC_BYTES, &icrc, ICRC_BYTES);
}

bool icrc_check(const uint8_t *frame, size_t size)
{
	uint32_t icrc = compute(frame, size);

	return memcmp(frame + size - ICRC_BYTES, &icrc, ICRC_BYTES) == 0;
}

/* Polynomials modulo CRC-32's, with x^0 in the highest bit as the CRC has them. */
#define POLYNOMIAL   UINT32_C(0xedb88320)
#define ONE	     UINT32_C(0x80000000)
#define INVERSE_OF_X (POLYNOMIAL << 1 | 1)

static uint32_t multiply(uint32_t a, uint32_t b)
{
	uint32_t product = 0;

	for (; a; a <<= 1) {
		product ^= a & ONE ? b : 0;
		b = b >> 1 ^ (b & 1 ? POLYNOMIAL : 0);
	}
	return product;
}

/*
 * A CRC is linear: a change to four bytes changes it by those bytes times x^n, where n counts the
 * bits from them to the end. Dividing by that gives the change, here to the ID and the flags behind
 * it.
 */
bool icrc_recover_ipv4_id(const uint8_t *frame, size_t size, uint16_t *id)
{
	const size_t id_offset = ETHERNET_BYTES + 4;
	uint32_t power = INVERSE_OF_X;
	uint32_t change;

	memcpy(&change, frame + size - ICRC_BYTES, ICRC_BYTES);
	change = le32toh(change ^ compute(frame, size));
	for (size_t bits = 8 * (size - ICRC_BYTES - id_offset); bits; bits /= 2) {
		if (bits % 2)
			change = multiply(change, power);
		power = multiply(power, power);
	}
	*id = __builtin_bswap16((uint16_t)change);
	return change >> 16 == 0;
}
