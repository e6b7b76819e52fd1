/* A frame inside the fabric, and the pool that saves an allocation for each. */
#pragma once

#include "wire/base/list.h"
#include "wire/transport/ledger.h"

#define NO_HOST UINT32_MAX

struct frame {
	struct list node;

	/* What the sender fills in. Hosts are indexes into the topology. */
	uint32_t source;
	uint32_t destination; /* NO_HOST if nobody has the address, or for multicast */
	uint32_t *members;    /* of a multicast group, that this copy is for; the frame's to free */
	uint32_t member_count;
	uint32_t dest_qpn;
	uint64_t flow; /* names the connection, the same on every run */
	struct frame_stamp stamp;
	bool rewinds; /* a sequence or RNR NAK */

	struct nic_queue *queue; /* until it leaves the NIC */
	uint64_t identity;	 /* from which its luck on each link is drawn */
	uint64_t sent_ps;
	uint64_t arrival_ps; /* at the end of the link that it is on */

	uint32_t size;
	uint32_t stored; /* 0 if the bytes are absent, else `size` */
	uint8_t bytes[];
};

enum {
	FRAME_SIZE_CLASSES = 2
};

struct frame_pool {
	struct list free[FRAME_SIZE_CLASSES];
};

void frame_pool_init(struct frame_pool *pool);
void frame_pool_free(struct frame_pool *pool);

/* A cleared frame with a copy of `bytes`, which may be NULL. */
struct frame *frame_new(struct frame_pool *pool, const uint8_t *bytes, uint32_t size);

/* A copy that is on no list and has no members. */
struct frame *frame_copy(struct frame_pool *pool, const struct frame *frame);
void frame_free(struct frame_pool *pool, struct frame *frame);
