/*
 * A live queue pair of any service, and a hostile peer that knows its keys and its PSNs. Meanwhile
 * the owner posts work, deregisters regions, and binds and invalidates a window.
 *
 * All the memory is poisoned for ASan. For each packet, only the bytes that it has a right to are
 * opened, by an account of the keys that is kept here, apart from the transport's own. So a read or
 * write of any other byte is reported, even one inside a registered region. Under selective repeat
 * a packet may fill a gap, and then the bytes of the packets that came after the gap are opened
 * too.
 */
#include <sanitizer/asan_interface.h>
#include <stdatomic.h>

#include "tests/fuzz/fuzz.h"
#include "wire/transport/qp.h"

enum {
	MTU = 256,
	QKEY = 0x1234,
	SRQN = 7,
	STRIDE = 4096, /* each region has its own, and begins MARGIN into it */
	MARGIN = 512,
	REGION_BYTES = 3001,
	WINDOW_OFFSET = 1024,
	WINDOW_BYTES = 700,
	MAX_EARLY = 64,
	REMOTE = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC,
};

enum place {
	OPEN,
	READ_ONLY,
	WRITE_ONLY,
	ATOMIC_ONLY,
	FOREIGN, /* of another protection domain */
	WINDOW,	 /* into the next */
	BEHIND_WINDOW,
	LOCAL, /* holds the buffers of the owner's own work */
	PLACES,
};

static const unsigned int rights[PLACES] = {
	[OPEN] = REMOTE | ACCESS_FLUSH_GLOBAL,
	[READ_ONLY] = IBV_ACCESS_REMOTE_READ,
	[WRITE_ONLY] = IBV_ACCESS_REMOTE_WRITE,
	[ATOMIC_ONLY] = IBV_ACCESS_REMOTE_ATOMIC,
	[FOREIGN] = REMOTE,
	[WINDOW] = REMOTE,
	[BEHIND_WINDOW] = IBV_ACCESS_MW_BIND | IBV_ACCESS_LOCAL_WRITE,
	[LOCAL] = IBV_ACCESS_LOCAL_WRITE,
};

/* Two pieces of LOCAL. ASan can open any number of bytes, from a multiple of 8. */
struct buffer {
	uint32_t offsets[2];
	uint32_t lengths[2];
};

static const struct buffer receive_buffer = { { 0, 320 }, { 299, 410 } };
static const struct buffer read_buffer = { { 800, 1000 }, { 101, 500 } };
static const struct buffer atomic_buffer = { { 1600, 1616 }, { 3, 5 } };
static const struct buffer send_buffer = { { 1704, 2000 }, { 200, 333 } };

/* What the owner has given out. */
struct grant {
	bool valid;
	uint32_t key;
	uint64_t iova;
	uint8_t *bytes;
	uint32_t length;
};

static _Alignas(STRIDE) uint8_t memory[PLACES * STRIDE];
static struct {
	struct qp qp;
	struct counters counters;
	struct keys keys;
	struct recv_queue rq;
	struct region regions[PLACES];
	struct grant grants[PLACES];
	uint32_t stale_key;
	uint64_t now_ps;
	struct packet early[MAX_EARLY]; /* the headers of packets that came after a gap */
	size_t early_count;
} host;

/* The account of who may touch what. */

static void close_all(void)
{
	__asan_poison_memory_region(memory, sizeof(memory));
}

static void open_buffer(const struct buffer *buffer)
{
	for (size_t i = 0; i < 2; i++)
		__asan_unpoison_memory_region(host.grants[LOCAL].bytes + buffer->offsets[i],
					      buffer->lengths[i]);
}

/* `key` is NULL for the later packets of a message, which name none. */
static void open_granted(unsigned int right, const uint32_t *key)
{
	for (size_t i = 0; i < PLACES; i++) {
		const struct grant *grant = &host.grants[i];

		if (grant->valid && i != FOREIGN && rights[i] & host.qp.attributes.access & right &&
		    (!key || *key == grant->key))
			__asan_unpoison_memory_region(grant->bytes, grant->length);
	}
}

static void open_for(const struct packet *packet)
{
	switch (packet_info(packet)->operation) {
	case OPERATION_SEND:
		open_buffer(&receive_buffer);
		break;
	case OPERATION_WRITE:
	case OPERATION_ATOMIC_WRITE:
		open_granted(IBV_ACCESS_REMOTE_WRITE,
			     packet_has(packet, HAS_RETH) ? &packet->rkey : NULL);
		break;
	case OPERATION_COMPARE_SWAP:
	case OPERATION_FETCH_ADD:
		open_granted(IBV_ACCESS_REMOTE_ATOMIC, &packet->rkey);
		break;
	case OPERATION_READ_RESPONSE:
		open_buffer(&read_buffer);
		break;
	case OPERATION_ATOMIC_ACK:
		open_buffer(&atomic_buffer);
		break;
	default:
		break;
	}
}

static uint32_t awaited_psn(const struct packet *packet)
{
	const struct qp *qp = &host.qp;

	return packet_has(packet, IS_RESPONSE)
		       ? qp->attributes.sq_psn + (uint32_t)qp->requester.unacked_sequence
		       : qp->attributes.rq_psn + (uint32_t)qp->responder.expected_sequence;
}

/* Accounts for selective repeat. Returns false if the packet cannot be accounted for. */
static bool open_for_early(const struct packet *packet)
{
	bool is_early = psn_distance(packet->psn, awaited_psn(packet)) > 0;
	size_t kept = 0;

	for (size_t i = 0; i < host.early_count; i++) {
		const struct packet *early = &host.early[i];

		if (psn_distance(early->psn, awaited_psn(early)) < 0)
			continue;
		if (packet_has(packet, IS_RESPONSE) ? packet_has(early, IS_RESPONSE) : !is_early)
			open_for(early);
		host.early[kept++] = *early;
	}
	host.early_count = kept;
	if (is_early && kept < MAX_EARLY)
		host.early[host.early_count++] = *packet;
	return kept < MAX_EARLY;
}

/* The owner. */

static void on_complete(struct qp *qp, const struct completion *completion)
{
	const struct ibv_wc *wc = &completion->wc;

	if (!completion->recv_queue)
		atomic_store(&qp->sq.released, completion->release);
	if (wc->status == IBV_WC_SUCCESS && wc->opcode == IBV_WC_RECV)
		CHECK(wc->byte_len <= receive_buffer.lengths[0] + receive_buffer.lengths[1]);
	if (wc->wc_flags & IBV_WC_WITH_INV) {
		CHECK(wc->invalidated_rkey == host.grants[WINDOW].key);
		host.grants[WINDOW].valid = false;
	}
}

static void on_event(struct qp *qp, enum ibv_event_type event)
{
	(void)qp, (void)event;
}

static void on_failed(struct qp *qp, struct failure failure)
{
	(void)qp;
	CHECK(failure.cause != FAILURE_NONE && failure.cause < FAILURE_CAUSE_COUNT);
}

static struct recv_queue *find_srq(struct qp *qp, uint32_t srqn)
{
	(void)qp;
	return srqn == SRQN ? &host.rq : NULL;
}

static void give(enum place place)
{
	struct region *region = &host.regions[place];
	struct grant *grant = &host.grants[place];
	const struct grant *behind = &host.grants[BEHIND_WINDOW];

	if (place == WINDOW) {
		*grant = (struct grant){ true, ibv_inc_rkey(region->key),
					 behind->iova + WINDOW_OFFSET,
					 behind->bytes + WINDOW_OFFSET, WINDOW_BYTES };
		CHECK(!keys_bind_window(&host.qp.memory,
					&(struct window_binding){ region->key, grant->key,
								  behind->key, grant->iova,
								  grant->length, REMOTE }));
		return;
	}
	/* One begins at address 0, and one ends just short of the last. */
	*grant = (struct grant){ .valid = true,
				 .iova = place == WRITE_ONLY ? -(uint64_t)3008 : place * 0x10000UL,
				 .bytes = memory + (size_t)place * STRIDE + MARGIN,
				 .length = REGION_BYTES };
	*region = (struct region){ .domain = place == FOREIGN ? (void *)memory : &host,
				   .access = rights[place],
				   .iova = grant->iova,
				   .length = grant->length,
				   .base = (uintptr_t)grant->bytes };
	keys_add(&host.keys, region);
	grant->key = region->key;
}

static void give_or_take_back(enum place place)
{
	struct grant *grant = &host.grants[place];

	if (!grant->valid) {
		give(place);
		return;
	}
	if (place == WINDOW)
		CHECK(!keys_invalidate(&host.qp.memory, grant->key));
	else
		keys_remove(&host.keys, &host.regions[place]);
	grant->valid = false;
	host.stale_key = grant->key;
}

static void connect_afresh(struct input *input)
{
	struct in6_addr gid = ip_from_ipv4((struct in_addr){ htonl(INADDR_LOOPBACK) });

	qp_set_state(&host.qp, IBV_QPS_RESET);
	host.qp.attributes = (struct qp_attributes){
		.path = { .source = gid, .destination = gid },
		.qkey = QKEY,
		.mtu = MTU,
		.sq_psn = PSN_MASK - 2,
		.rq_psn = PSN_MASK - 2,
		.access = usually(input, rights[OPEN]),
		.timeout = 8,
		.retry_count = 2,
		.rnr_retry = 2,
		.max_rd_atomic = 2,
		.max_dest_rd_atomic = (uint8_t)(MAX_RD_ATOMIC - choose(input, MAX_RD_ATOMIC + 1)),
	};
	host.early_count = 0;
	CHECK(qp_set_recovery(&host.qp,
			      (struct recovery_settings){ .selective = take8(input) & 1,
							  .early_timeout = 5,
							  .reorder_bytes = usually(input, 0) }));
	qp_set_state(&host.qp, IBV_QPS_INIT);
	qp_set_state(&host.qp, IBV_QPS_RTR);
	qp_set_state(&host.qp, IBV_QPS_RTS);
}

static void describe(const struct buffer *buffer, struct ibv_sge sges[2])
{
	for (size_t i = 0; i < 2; i++)
		sges[i] = (struct ibv_sge){ host.grants[LOCAL].iova + buffer->offsets[i],
					    buffer->lengths[i], host.grants[LOCAL].key };
}

static void post_receive(void)
{
	struct ibv_sge sges[2];

	describe(&receive_buffer, sges);
	recv_queue_post(&host.rq, &(struct ibv_recv_wr){ .sg_list = sges, .num_sge = 2 });
	if (!host.rq.shared)
		qp_posted_receives(&host.qp);
}

static void post_request(struct input *input)
{
	static const struct {
		enum ibv_wr_opcode opcode;
		const struct buffer *buffer;
	} kinds[] = {
		{ IBV_WR_SEND, &send_buffer },
		{ IBV_WR_RDMA_WRITE, &send_buffer },
		{ IBV_WR_RDMA_READ, &read_buffer },
		{ IBV_WR_ATOMIC_FETCH_AND_ADD, &atomic_buffer },
	};
	unsigned int kind = choose(input, ARRAY_SIZE(kinds));
	struct send_request *request = send_queue_stage(&host.qp.sq, 0);
	struct ibv_sge sges[2];

	if (!request || !request_kind(host.qp.service, kinds[kind].opcode))
		return;
	request->opcode = kinds[kind].opcode;
	request->flags = IBV_SEND_SIGNALED | (choose(input, 2) ? IBV_SEND_FENCE : 0);
	describe(kinds[kind].buffer, sges);
	CHECK(send_request_set_sges(&host.qp.sq, request, sges, 2));
	qp_post(&host.qp, 1);
}

static void transmit(unsigned int count)
{
	uint8_t frame[MAX_FRAME_BYTES];
	struct transmission sent;
	struct packet packet;

	open_buffer(&send_buffer);
	open_granted(IBV_ACCESS_REMOTE_READ, NULL);
	while (count-- && qp_transmit(&host.qp, host.now_ps, frame, &sent))
		CHECK(packet_decode(&packet, frame, sent.frame_bytes));
	close_all();
}

/* The peer. Its values lie mostly near those that would be accepted. */

static uint32_t take_length(struct input *input)
{
	static const uint32_t likely[] = { MTU, 0, ATOMIC_BYTES, 601 % MTU, 2 * MTU + 8 };
	unsigned int choice = choose(input, ARRAY_SIZE(likely) + 2);

	return choice < ARRAY_SIZE(likely) ? likely[choice] : take16(input) % (2 * REGION_BYTES);
}

static void aim(struct packet *packet, struct input *input)
{
	const struct grant *grant = &host.grants[choose(input, PLACES)];

	packet->rkey = usually(input, choose(input, 8) == 7 ? host.stale_key : grant->key);
	packet->immediate = packet->rkey;
	packet->dma_length =
		usually(input, choose(input, 2) ? take_length(input) : packet->payload_bytes);
	packet->address = grant->iova + (uint64_t)(int8_t)take8(input);
	if (choose(input, 2))
		packet->address += grant->length - packet->dma_length;
	if (usually(input, 0))
		packet->address = take64(input);
}

static void attack(struct input *input)
{
	const struct qp *qp = &host.qp;
	struct packet packet = { .path = qp->attributes.path, .pkey = DEFAULT_PKEY, .qkey = QKEY };
	uint8_t frame[MAX_FRAME_BYTES] = { 0 };
	uint8_t bits = take8(input);

	packet.opcode = (uint8_t)usually(input, qp->service | choose(input, 32));
	packet.ack_request = bits & 1;
	packet.selectivity = bits >> 1 & 3;
	packet.placement = bits >> 3 & 3;
	packet.srqn = usually(input, SRQN) & QPN_MASK;
	packet.syndrome = take8(input);
	packet.psn =
		(awaited_psn(&packet) + usually(input, bits >> 7 ? choose(input, 32) - 16 : 0)) &
		PSN_MASK;
	if (packet_has(&packet, HAS_SACKETH)) {
		packet.sack_psn = usually(input, qp->attributes.sq_psn);
		packet.arrived[0] = (uint64_t)take16(input) << 48 >> choose(input, 32);
		packet.arrived[1] = usually(input, 0);
	}
	if (packet_has(&packet, HAS_PAYLOAD))
		packet.payload_bytes = take_length(input) % (MAX_MTU + 1);
	aim(&packet, input);

	size_t size = packet_encode(&packet, frame);
	uint8_t *arrived = exact_copy(frame, size);

	memset(&packet, 0xee, sizeof(packet)); /* only what is on the wire may matter */
	if (packet_decode(&packet, arrived, size)) {
		open_for(&packet);
		if (!qp->selective || open_for_early(&packet))
			qp_receive(&host.qp, &packet, host.now_ps);
		close_all();
	}
	free(arrived);
}

static void start(enum service service)
{
	static const struct qp_ops ops = { .complete = on_complete,
					   .event = on_event,
					   .failed = on_failed,
					   .find_srq = find_srq };

	memset(&host, 0, sizeof(host));
	CHECK(keys_init(&host.keys, 2 * PLACES, 0) && recv_queue_init(&host.rq, 4, 2) &&
	      send_queue_init(&host.qp.sq,
			      &(struct ibv_qp_cap){ .max_send_wr = 8, .max_send_sge = 2 }));
	host.rq.domain = &host;
	host.rq.shared = service == SERVICE_XRC;
	host.qp.ops = &ops;
	host.qp.service = service;
	host.qp.memory = (struct accessor){ &host.keys, &host, 17 };
	host.qp.counters = &host.counters;
	host.qp.rq = host.rq.shared ? NULL : &host.rq;
	host.regions[WINDOW] = (struct region){ .kind = REGION_WINDOW_2, .domain = &host };
	keys_add(&host.keys, &host.regions[WINDOW]);
	for (int place = PLACES - 1; place >= 0; place--)
		give((enum place)place);
	close_all();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const enum service services[] = { SERVICE_RC, SERVICE_XRC, SERVICE_UC, SERVICE_UD };
	struct input input = { data, size };

	start(services[choose(&input, ARRAY_SIZE(services))]);
	connect_afresh(&input);
	while (input.size) {
		switch (choose(&input, 12)) {
		case 1:
			post_receive();
			break;
		case 2:
			post_request(&input);
			break;
		case 3:
			transmit(choose(&input, 16));
			break;
		case 4:
			give_or_take_back(choose(&input, WINDOW + 1));
			break;
		case 5:
			host.now_ps += PS_PER_US << choose(&input, 20);
			if (qp_tick(&host.qp, host.now_ps))
				qp_confirm_timeout(&host.qp, host.qp.requester.timer_serial);
			break;
		default:
			if (host.qp.state != IBV_QPS_RTS && choose(&input, 4) != 3)
				connect_afresh(&input);
			attack(&input);
		}
	}
	transmit(64);
	qp_free(&host.qp);
	recv_queue_free(&host.rq);
	keys_free(&host.keys);
	return 0;
}
