#include "wire/packet/icrc.h"

#include <endian.h>
#include <isa-l/crc.h>
#include <string.h>

#include "wire/packet/packet.h"

/* InfiniBand's local route header, which RoCE lacks, still counts as ones. */
enum {
	LRH_BYTES = 8
};

static uint32_t compute(const uint8_t *frame, size_t size)
{
	uint8_t masked[LRH_BYTES + IPV6_BYTES + UDP_BYTES + BTH_BYTES];
	const uint8_t *covered = frame + ETHERNET_BYTES;
	bool ipv4 = covered[0] >> 4 == 4;
	size_t ip_bytes = ipv4 ? IPV4_BYTES : IPV6_BYTES;
	size_t header_bytes = ip_bytes + UDP_BYTES + BTH_BYTES;
	uint8_t *ip = masked + LRH_BYTES;
	uint8_t *udp = ip + ip_bytes;

	memset(masked, 0xff, LRH_BYTES);
	memcpy(ip, covered, header_bytes);
	if (ipv4) {
		ip[1] = ip[8] = ip[10] = ip[11] = 0xff; /* type of service, TTL, checksum */
	} else {
		ip[0] |= 0x0f; /* traffic class, flow label, hop limit */
		ip[1] = ip[2] = ip[3] = ip[7] = 0xff;
	}
	udp[6] = udp[7] = 0xff;	   /* checksum */
	udp[UDP_BYTES + 4] = 0xff; /* FECN, BECN and reserved bits of the BTH */

	uint32_t crc = crc32_gzip_refl(0, masked, LRH_BYTES + header_bytes);

	return htole32(crc32_gzip_refl(crc, covered + header_bytes,
				       size - ETHERNET_BYTES - header_bytes - ICRC_BYTES));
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
