#include "wire/packet/packet.h"

#include <net/ethernet.h>
#include <netinet/ip.h>

#include "wire/packet/bytes.h"
#include "wire/packet/icrc.h"
#include "wire/packet/lid.h"

enum {
	IPV4_VERSION_AND_LENGTH = 0x45,
	FLOW_LABEL_MASK = 0xfffff,
	CNP_RESERVED_BYTES = 16,
};

/* Returns the Internet checksum of 32-bit words with this sum, which must not be 0. */
static uint16_t fold_checksum(uint64_t sum)
{
	return (uint16_t)(UINT16_MAX - 1 - (sum - 1) % UINT16_MAX);
}

/* The checksum does not depend on byte order, so this one is in the header's own. */
static uint16_t ipv4_checksum(const uint8_t *header)
{
	uint32_t words[IPV4_BYTES / 4];

	memcpy(words, header, sizeof(words));
	return fold_checksum((uint64_t)words[0] + words[1] + words[2] + words[3] + words[4]);
}

static size_t pad_bytes(const struct packet *packet)
{
	return -packet->payload_bytes & 3;
}

static size_t ip_header_bytes(const struct path *path)
{
	return ip_is_ipv4(&path->destination) ? IPV4_BYTES : IPV6_BYTES;
}

/* Returns the size of the UDP header and everything after it. */
static uint16_t udp_bytes(const struct packet *packet)
{
	return (uint16_t)((size_t)UDP_BYTES + BTH_BYTES + packet_info(packet)->extension_bytes +
			  packet->payload_bytes + pad_bytes(packet) + ICRC_BYTES);
}

size_t packet_transport_offset(const struct path *path)
{
	return ETHERNET_BYTES + ip_header_bytes(path) + UDP_BYTES;
}

/* Only an IPv4 frame can be shorter than Ethernet's minimum, and so have padding. */
size_t packet_unpadded_bytes(const uint8_t *frame, size_t size)
{
	const uint8_t *length = frame + ETHERNET_BYTES + offsetof(struct iphdr, tot_len);

	if (size != ETH_ZLEN || frame[ETHERNET_BYTES] != IPV4_VERSION_AND_LENGTH)
		return size;

	size_t claimed = ETHERNET_BYTES + (size_t)get16(&length);

	return MIN(size, claimed);
}

size_t packet_payload_offset(const struct packet *packet)
{
	return packet_transport_offset(&packet->path) + BTH_BYTES +
	       packet_info(packet)->extension_bytes;
}

size_t packet_frame_bytes(const struct packet *packet)
{
	return ETHERNET_BYTES + ip_header_bytes(&packet->path) + udp_bytes(packet);
}

/* Decoding. In each function, `size` is the number of bytes left in the frame. */

static bool decode_ipv4(struct path *path, const uint8_t **at, size_t size)
{
	struct in_addr source;
	struct in_addr destination;

	if (size < IPV4_BYTES || ipv4_checksum(*at) != 0 || get8(at) != IPV4_VERSION_AND_LENGTH)
		return false;
	path->traffic_class = get8(at);
	if (get16(at) != size)
		return false;
	path->ipv4_id = get16(at);
	if (get16(at) & (IP_MF | IP_OFFMASK))
		return false;
	path->hop_limit = get8(at);
	if (get8(at) != IPPROTO_UDP)
		return false;
	get16(at); /* checksum */
	get_bytes(at, &source, sizeof(source));
	get_bytes(at, &destination, sizeof(destination));
	path->source = ip_from_ipv4(source);
	path->destination = ip_from_ipv4(destination);
	path->flow_label = 0;
	return true;
}

static bool decode_ipv6(struct path *path, const uint8_t **at, size_t size)
{
	if (size < IPV6_BYTES)
		return false;

	uint32_t word = get32(at);

	if (word >> 28 != 6 || get16(at) != size - IPV6_BYTES || get8(at) != IPPROTO_UDP)
		return false;
	path->traffic_class = (uint8_t)(word >> 20);
	path->flow_label = word & FLOW_LABEL_MASK;
	path->hop_limit = get8(at);
	path->ipv4_id = 0;
	get_bytes(at, &path->source, sizeof(path->source));
	get_bytes(at, &path->destination, sizeof(path->destination));
	return !ip_is_ipv4(&path->source) && !ip_is_ipv4(&path->destination);
}

static bool decode_ethernet_and_ip(struct path *path, const uint8_t **at, size_t size)
{
	if (size < ETHERNET_BYTES)
		return false;
	get_bytes(at, path->destination_mac, MAC_BYTES);
	get_bytes(at, path->source_mac, MAC_BYTES);
	switch (get16(at)) {
	case ETHERTYPE_IP:
		return decode_ipv4(path, at, size - ETHERNET_BYTES);
	case ETHERTYPE_IPV6:
		return decode_ipv6(path, at, size - ETHERNET_BYTES);
	default:
		return false;
	}
}

static bool decode_udp_and_bth(struct packet *packet, const uint8_t **at, size_t size)
{
	if (size < UDP_BYTES + BTH_BYTES)
		return false;
	packet->path.source_port = get16(at);
	if (get16(at) != ROCE_UDP_PORT || get16(at) != size)
		return false;
	get16(at); /* the UDP checksum is ignored, since the ICRC covers the same bytes */

	packet->opcode = get8(at);
	uint8_t flags = get8(at);
	packet->pkey = get16(at);
	uint32_t qp_word = get32(at);
	uint32_t psn_word = get32(at);

	packet->solicited = flags & 0x80;
	packet->migration_request = flags & 0x40;
	packet->fecn = qp_word >> 31;
	packet->becn = qp_word >> 30 & 1;
	packet->dest_qpn = qp_word & QPN_MASK;
	packet->ack_request = psn_word >> 31;
	packet->psn = psn_word & PSN_MASK;

	const struct opcode_info *info = packet_info(packet);
	size_t pad = flags >> 4 & 3;
	size_t overhead = pad + UDP_BYTES + BTH_BYTES + info->extension_bytes + ICRC_BYTES;
	bool known_version = (flags & 0x0f) == 0;

	if (!known_version || size < overhead || size % 4 != 0)
		return false;
	packet->payload_bytes = (uint32_t)(size - overhead);
	if (service_is_reliable(opcode_service(packet->opcode)) && !(info->flags & IS_RESPONSE))
		return true; /* the responder judges the rest, and answers with a NAK */
	return info->name && packet->payload_bytes <= (info->flags & HAS_PAYLOAD ? MAX_MTU : 0);
}

static void decode_extensions(struct packet *packet, const uint8_t **at)
{
	unsigned int flags = packet_info(packet)->flags;

	if (flags & HAS_DETH) {
		packet->qkey = get32(at);
		packet->source_qpn = get32(at) & QPN_MASK;
	}
	if (flags & HAS_XRCETH)
		packet->srqn = get32(at) & QPN_MASK;
	if (flags & HAS_FETH) {
		uint32_t word = get32(at);

		packet->selectivity = word >> 4 & 0x3;
		packet->placement = word & 0xf;
	}
	if (flags & (HAS_RETH | HAS_ATOMICETH)) {
		packet->address = get64(at);
		packet->rkey = get32(at);
	}
	if (flags & HAS_RETH)
		packet->dma_length = get32(at);
	if (flags & HAS_ATOMICETH) {
		packet->swap_or_add = get64(at);
		packet->compare = get64(at);
	}
	if (flags & HAS_AETH) {
		uint32_t word = get32(at);

		packet->syndrome = (uint8_t)(word >> 24);
		packet->msn = word & PSN_MASK;
		if (flags & HAS_ATOMICACKETH)
			packet->original = get64(at);
		if (flags & HAS_SACKETH) {
			packet->sack_psn = get32(at) & PSN_MASK;
			packet->arrived[0] = get64(at);
			packet->arrived[1] = get64(at);
		}
	}
	if (flags & (HAS_IMMDT | HAS_IETH))
		packet->immediate = get32(at);
	if (flags & HAS_CNP_RESERVED)
		*at += CNP_RESERVED_BYTES;
}

__attribute__((flatten)) bool packet_decode(struct packet *restrict packet, const uint8_t *frame,
					    size_t size)
{
	const uint8_t *at = frame;

	if (size > MAX_FRAME_BYTES || !decode_ethernet_and_ip(&packet->path, &at, size) ||
	    !decode_udp_and_bth(packet, &at, size - (size_t)(at - frame)))
		return false;
	decode_extensions(packet, &at);
	packet->payload = at;
	return true;
}

/* Encoding. */

/* The checksum is computed from the fields, because loading bytes just stored stalls the CPU. */
static void encode_ipv4(const struct path *path, uint16_t udp_length, uint8_t **at)
{
	uint32_t words[IPV4_BYTES / 4] = {
		(uint32_t)IPV4_VERSION_AND_LENGTH << 24 | (uint32_t)path->traffic_class << 16 |
			(uint32_t)(IPV4_BYTES + udp_length),
		(uint32_t)path->ipv4_id << 16 | IP_DF,
		(uint32_t)path->hop_limit << 24 | IPPROTO_UDP << 16,
		ntohl(path->source.s6_addr32[3]),
		ntohl(path->destination.s6_addr32[3]),
	};

	put32(at, words[0]);
	put32(at, words[1]);
	put32(at, words[2] | fold_checksum((uint64_t)words[0] + words[1] + words[2] + words[3] +
					   words[4]));
	put32(at, words[3]);
	put32(at, words[4]);
}

static void encode_ipv6(const struct path *path, uint16_t udp_length, uint8_t **at)
{
	put32(at, 6U << 28 | (uint32_t)path->traffic_class << 20 |
			  (path->flow_label & FLOW_LABEL_MASK));
	put16(at, udp_length);
	put8(at, IPPROTO_UDP);
	put8(at, path->hop_limit);
	put_bytes(at, &path->source, sizeof(path->source));
	put_bytes(at, &path->destination, sizeof(path->destination));
}

static void encode_path(const struct path *path, uint16_t udp_length, uint8_t **at)
{
	put_bytes(at, path->destination_mac, MAC_BYTES);
	put_bytes(at, path->source_mac, MAC_BYTES);
	if (ip_is_ipv4(&path->destination)) {
		put16(at, ETHERTYPE_IP);
		encode_ipv4(path, udp_length, at);
	} else {
		put16(at, ETHERTYPE_IPV6);
		encode_ipv6(path, udp_length, at);
	}
	put16(at, path->source_port);
	put16(at, ROCE_UDP_PORT);
	put16(at, udp_length);
	put16(at, 0);
}

void packet_encode_path(const struct path *path, size_t size, uint8_t *frame)
{
	encode_path(path, (uint16_t)(UDP_BYTES + size), &frame);
}

static void encode_bth(const struct packet *packet, uint8_t **at)
{
	put8(at, packet->opcode);
	put8(at, (uint8_t)(packet->solicited << 7 | packet->migration_request << 6 |
			   (int)pad_bytes(packet) << 4));
	put16(at, packet->pkey);
	put32(at, (uint32_t)packet->fecn << 31 | (uint32_t)packet->becn << 30 |
			  (packet->dest_qpn & QPN_MASK));
	put32(at, (uint32_t)packet->ack_request << 31 | (packet->psn & PSN_MASK));
}

static void encode_extensions(const struct packet *packet, uint8_t **at)
{
	static const uint8_t cnp_reserved[CNP_RESERVED_BYTES];
	unsigned int flags = packet_info(packet)->flags;

	if (flags & HAS_DETH) {
		put32(at, packet->qkey);
		put32(at, packet->source_qpn & QPN_MASK);
	}
	if (flags & HAS_XRCETH)
		put32(at, packet->srqn & QPN_MASK);
	if (flags & HAS_FETH)
		put32(at, (packet->selectivity & 0x3U) << 4 | (packet->placement & 0xfU));
	if (flags & (HAS_RETH | HAS_ATOMICETH)) {
		put64(at, packet->address);
		put32(at, packet->rkey);
	}
	if (flags & HAS_RETH)
		put32(at, packet->dma_length);
	if (flags & HAS_ATOMICETH) {
		put64(at, packet->swap_or_add);
		put64(at, packet->compare);
	}
	if (flags & HAS_AETH) {
		put32(at, (uint32_t)packet->syndrome << 24 | (packet->msn & PSN_MASK));
		if (flags & HAS_ATOMICACKETH)
			put64(at, packet->original);
		if (flags & HAS_SACKETH) {
			put32(at, packet->sack_psn & PSN_MASK);
			put64(at, packet->arrived[0]);
			put64(at, packet->arrived[1]);
		}
	}
	if (flags & (HAS_IMMDT | HAS_IETH))
		put32(at, packet->immediate);
	if (flags & HAS_CNP_RESERVED)
		put_bytes(at, cnp_reserved, sizeof(cnp_reserved));
}

__attribute__((flatten)) size_t packet_encode(const struct packet *restrict packet, uint8_t *frame)
{
	size_t size = packet_frame_bytes(packet);
	uint8_t *at = frame;

	encode_path(&packet->path, udp_bytes(packet), &at);
	encode_bth(packet, &at);
	encode_extensions(packet, &at);
	/* Zero the pad. It is at most three bytes, and the ICRC overwrites the extra zeros. */
	memset(at + packet->payload_bytes, 0, 4);
	if (packet->payload && packet->payload != at)
		icrc_copy_and_store(frame, size, packet->payload, packet->payload_bytes);
	else
		icrc_store(frame, size);
	return size;
}

void packet_set_ecn(uint8_t *frame, enum ecn ecn)
{
	uint8_t *header = frame + ETHERNET_BYTES;
	uint8_t *checksum = header + offsetof(struct iphdr, check);

	if (header[0] != IPV4_VERSION_AND_LENGTH) {
		header[1] = (uint8_t)((header[1] & ~(ECN_MASK << 4)) | (int)ecn << 4);
		return;
	}
	header[1] = (uint8_t)((header[1] & ~ECN_MASK) | (int)ecn);
	checksum[0] = checksum[1] = 0;
	put16(&checksum, ntohs(ipv4_checksum(header)));
}

/* A GRH is an IPv6 header that is followed by the BTH, with no UDP header between them. */
static void encode_infiniband_grh(const struct packet *packet, uint8_t grh[GRH_BYTES])
{
	enum {
		NEXT_HEADER_OFFSET = 6,
		NEXT_IS_BTH = 0x1b,
	};
	struct path path = packet->path;
	uint8_t *at = grh;

	path.traffic_class = lid_source_traffic_class(&path.source);
	path.source = lid_global_source(path.source, 0, 0);
	encode_ipv6(&path, udp_bytes(packet) - UDP_BYTES, &at);
	grh[NEXT_HEADER_OFFSET] = NEXT_IS_BTH;
}

void packet_encode_grh(const struct packet *packet, uint8_t grh[GRH_BYTES])
{
	uint8_t *at = grh + GRH_BYTES - ip_header_bytes(&packet->path);

	memset(grh, 0, GRH_BYTES);
	if (ip_is_ipv4(&packet->path.destination))
		encode_ipv4(&packet->path, udp_bytes(packet), &at);
	else if (is_lid_global_source(&packet->path.source))
		encode_infiniband_grh(packet, grh);
	else if (!is_lid_address(&packet->path.source))
		encode_ipv6(&packet->path, udp_bytes(packet), &at);
}
