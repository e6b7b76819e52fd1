/*
 * The formats of frames. This folder converts between bytes and structs, and keeps no state.
 *
 * A struct packet is a decoded RoCEv2 frame: Ethernet, IPv4 or IPv6, UDP, the BTH and its extension
 * headers. Its fields are in host order. VLAN tags, IP options, fragments and IPv6 extension
 * headers are not supported.
 *
 *   packet.c  encodes and decodes RoCEv2 frames
 *   opcode.c  what each opcode means, and which headers it has
 *   icrc.c    the invariant CRC
 *   crc/      CRC-32 for each kind of processor
 *   mad.c     the connection manager's messages
 *   pause.c   PFC and global pause frames
 *   lid.h     how frames carry InfiniBand's addresses
 *   bytes.h   big-endian fields
 */
#pragma once

#include <netinet/in.h>
#include <string.h>

#include "wire/base/ip.h"
#include "wire/packet/opcode.h"

enum {
	/* The TTL or hop limit of a host's routes. Only an address handle chooses its own. */
	HOP_LIMIT = 64,

	ROCE_UDP_PORT = 4791,

	MAC_BYTES = 6,
	ETHERNET_BYTES = 14,
	IPV4_BYTES = 20,
	IPV6_BYTES = 40,
	UDP_BYTES = 8,
	BTH_BYTES = 12,
	ICRC_BYTES = 4,
	GRH_BYTES = 40,

	MAX_MTU = 4096,
	MAX_EXTENSION_BYTES = 32,
	MAX_FRAME_BYTES = ETHERNET_BYTES + IPV6_BYTES + UDP_BYTES + BTH_BYTES +
			  MAX_EXTENSION_BYTES + MAX_MTU + ICRC_BYTES,

	PSN_MASK = 0xffffff,
	QPN_MASK = 0xffffff,
	MULTICAST_QPN = 0xffffff,
	DEFAULT_PKEY = 0xffff,
};

/* The AETH's syndrome: a type in bits 6 and 5, and a credit count, timer or code below. */
enum syndrome {
	SYNDROME_TYPE_MASK = 0x60,
	SYNDROME_TYPE_ACK = 0x00,
	SYNDROME_TYPE_RNR = 0x20,
	SYNDROME_TYPE_NAK = 0x60,
	SYNDROME_VALUE_MASK = 0x1f,

	SYNDROME_ACK = 0x1f, /* with no credit count */
	NAK_SEQUENCE_ERROR = 0x60,
	NAK_INVALID_REQUEST = 0x61,
	NAK_REMOTE_ACCESS_ERROR = 0x62,
	NAK_REMOTE_OPERATIONAL_ERROR = 0x63,
};

/* The low two bits of the traffic class. */
enum ecn {
	ECN_MASK = 3,
	ECN_CAPABLE = 2,
	ECN_CONGESTED = 3,
};

/* The high three bits of the traffic class are the frame's priority. */
enum {
	PRIORITY_SHIFT = 5
};

/* The headers before the BTH. IPv4 addresses are mapped into IPv6, as they are in GIDs. */
struct path {
	struct in6_addr source;
	struct in6_addr destination;
	uint8_t source_mac[MAC_BYTES];
	uint8_t destination_mac[MAC_BYTES];
	uint32_t flow_label; /* IPv6 only */
	uint16_t ipv4_id;
	uint16_t source_port;  /* 0 stands for a connection of RoCE v1, which has no UDP header */
	uint8_t traffic_class; /* DSCP and ECN */
	uint8_t hop_limit;
};

static inline bool path_is_roce_v1(const struct path *path)
{
	return path->source_port == 0;
}

/* The fields of an extension header are valid only if the opcode has that header. */
struct packet {
	struct path path;

	/* BTH */
	uint8_t opcode;
	bool solicited;
	bool migration_request;
	bool fecn;
	bool becn;
	bool ack_request;
	uint16_t pkey;
	uint32_t dest_qpn;
	uint32_t psn;

	/* DETH */
	uint32_t qkey;
	uint32_t source_qpn;
	/* XRCETH */
	uint32_t srqn;
	/* FETH */
	uint8_t selectivity;
	uint8_t placement;
	/* AETH */
	uint8_t syndrome;
	uint32_t msn;
	/* RETH, and AtomicETH without the length */
	uint32_t rkey;
	uint64_t address;
	uint32_t dma_length;
	/* SACKETH: the PSN of the first bit of `arrived` */
	uint32_t sack_psn;
	union {
		/* AtomicETH */
		struct {
			uint64_t swap_or_add;
			uint64_t compare;
		};
		/* SACKETH: a bit for each of 128 PSNs, from the highest bit of the first word */
		uint64_t arrived[2];
	};
	/* AtomicAckETH */
	uint64_t original;
	/* ImmDt, or the R_Key of an IETH */
	uint32_t immediate;

	uint32_t payload_bytes; /* without the pad */
	/* NULL in a simulated flow, whose packets have lengths but no bytes */
	const uint8_t *payload;
};

/*
 * Decodes a frame, and returns whether it is well formed. The ICRC is not checked: see icrc.h.
 * `packet->payload` points into the frame. A reliable request passes even with a reserved opcode or
 * a payload that its opcode does not allow, because its responder must answer such a request.
 */
bool packet_decode(struct packet *packet, const uint8_t *frame, size_t size);

/* Returns the offset of the payload in the packet's frame. */
size_t packet_payload_offset(const struct packet *packet);

/*
 * Builds the frame, with its ICRC, and returns its size. The payload is copied into the frame. If
 * `packet->payload` is NULL, or already points to its place in the frame, then the bytes at that
 * place are taken as the payload.
 */
size_t packet_encode(const struct packet *packet, uint8_t *frame);

/* Returns the size of the packet's frame, from the Ethernet header to the end of the ICRC. */
size_t packet_frame_bytes(const struct packet *packet);

/* Returns the offset of the BTH in a frame with this path. */
size_t packet_transport_offset(const struct path *path);

/* Writes the Ethernet, IP and UDP headers. `size` counts from the BTH to the end of the ICRC. */
void packet_encode_path(const struct path *path, size_t size, uint8_t *frame);

/* Returns a frame's size without the padding that Ethernet adds to a short frame. */
size_t packet_unpadded_bytes(const uint8_t *frame, size_t size);

/* Sets the ECN bits of a well-formed frame, as a router would. The ICRC does not cover them. */
void packet_set_ecn(uint8_t *frame, enum ecn ecn);

/*
 * Writes the 40 bytes that begin a UD receive: the IPv6 header, or zeros and the IPv4 header. For a
 * datagram from an InfiniBand port they are its GRH, or zeros if it has none.
 */
void packet_encode_grh(const struct packet *packet, uint8_t grh[GRH_BYTES]);

/* Returns the opcode table's entry for the packet. */
static inline const struct opcode_info *packet_info(const struct packet *packet)
{
	return &opcode_table[packet->opcode];
}

/* Returns whether the packet's opcode has any of the given flags of enum opcode_flag. */
static inline bool packet_has(const struct packet *packet, unsigned int any_of_flags)
{
	return packet_info(packet)->flags & any_of_flags;
}

/* Returns how far PSN `a` is ahead of PSN `b`, from -2^23 to 2^23 - 1. */
static inline int32_t psn_distance(uint32_t a, uint32_t b)
{
	return (int32_t)(((a - b) & PSN_MASK) ^ 0x800000) - 0x800000;
}
