/* A flow while it runs: two queue pairs, and the frames between them. */
#include <string.h>

#include "simulator/base/prefetch.h"
#include "simulator/fabric/nic/nic.h"
#include "simulator/flows/ideal.h"
#include "simulator/flows/internal.h"
#include "wire/transport/qp.h"

enum {
	MESSAGES_IN_FLIGHT = 2,
	RETRY_COUNT = 7,
	FIRST_SOURCE_PORT = 0xc000,
};

/* One of the two queue pairs of a running flow. */
struct end {
	_Alignas(CACHE_LINE_BYTES) struct qp qp;
	struct transfer *transfer;
	uint32_t nic;
	uint32_t far_nic;
	struct connection_name name;
	_Alignas(CACHE_LINE_BYTES) struct nic_queue queue;
};

/* The state that a flow has only while it runs. */
struct transfer {
	struct end sender;
	struct end receiver;
	struct flows *flows;
	uint32_t index;
	uint64_t unposted_bytes;
	struct timer timer;
	struct timer end;
};

/* Running. */

static void on_complete(struct qp *qp, const struct completion *completion)
{
	qp->sq.released = completion->release;
}

static void on_event(struct qp *qp, enum ibv_event_type event)
{
	(void)qp;
	(void)event;
}

static void on_failed(struct qp *qp, struct failure failure)
{
	const struct transfer *transfer = container_of(qp, struct end, qp)->transfer;

	transfer->flows->all[transfer->index].result.failure = failure.cause;
}

static const struct qp_ops transport_ops = { .complete = on_complete,
					     .event = on_event,
					     .failed = on_failed };

static bool post_message(struct transfer *transfer)
{
	struct qp *qp = &transfer->sender.qp;
	struct send_request *request = send_queue_stage(&qp->sq, 0);
	uint32_t key = transfer->flows->memory.key;
	struct ibv_sge data = { 0, (uint32_t)MIN(transfer->unposted_bytes, MAX_MESSAGE_BYTES),
				key };

	if (!request)
		return false;
	request->opcode = IBV_WR_RDMA_WRITE;
	request->remote.rkey = key;
	send_request_set_sges(&qp->sq, request, &data, 1);
	transfer->unposted_bytes -= data.length;
	qp_post(qp, 1);
	return true;
}

/* If the deadline has moved later, the timer is left to fire early and do nothing. */
static void watch_deadline(struct transfer *transfer)
{
	uint64_t deadline_ps = qp_deadline(&transfer->sender.qp);

	if (deadline_ps < timer_deadline(&transfer->timer))
		timers_set(&transfer->flows->fabric->timers, &transfer->timer, deadline_ps);
}

OUT_OF_LINE static void attend_to_sender(struct transfer *transfer)
{
	struct qp *qp = &transfer->sender.qp;

	while (transfer->unposted_bytes && qp->state == IBV_QPS_RTS && post_message(transfer))
		continue;
	if (qp->sq.head == qp->sq.tail) {
		flow_end(transfer->flows, transfer->index, FLOW_FINISHED);
		return;
	}
	watch_deadline(transfer);
	if (qp_has_work(qp))
		nic_ring_doorbell(&transfer->sender.queue);
}

/* A flow's timer runs on the fabric's clock, so its expiry is a timeout with no probe. */
static void on_timer(struct timer *timer)
{
	struct transfer *transfer = container_of(timer, struct transfer, timer);
	struct qp *qp = &transfer->sender.qp;

	if (qp_tick(qp, transfer->flows->fabric->now_ps)) {
		TRACE(transfer->flows->fabric, transfer->sender.nic, qp->memory.qpn,
		      "flow %u: ACK timer expired", transfer->index + 1);
		qp_confirm_timeout(qp, qp->requester.timer_serial);
	}
	attend_to_sender(transfer);
}

static struct frame *next_frame(struct end *end)
{
	struct fabric *fabric = end->queue.port->fabric;
	struct transmission sent;

	if (!qp_transmit(&end->qp, fabric->now_ps, NULL, &sent))
		return NULL;

	struct frame *frame =
		frame_new_for_flow(&fabric->frames, &sent.packet, (uint32_t)sent.frame_bytes);

	frame->source = end->nic;
	frame->destination = end->far_nic;
	frame->source_qpn = end->qp.memory.qpn;
	frame_place(frame, end->name, sent.stamp);
	return frame;
}

EVERY_HOP static struct frame *pull(struct nic_queue *queue)
{
	struct end *sender = container_of(queue, struct end, queue);
	struct frame *frame = next_frame(sender);

	watch_deadline(sender->transfer);
	return frame;
}

static uint32_t flow_of_qpn(uint32_t qpn)
{
	return (qpn - FIRST_FLOW_QPN) / 2;
}

static struct end *find_end(const struct flows *flows, uint32_t qpn)
{
	struct transfer *transfer = flows->all[flow_of_qpn(qpn)].transfer;

	if (!transfer)
		return NULL;
	return qpn % 2 ? &transfer->receiver : &transfer->sender;
}

static struct nic_queue *find_queue(struct fabric_client *client, uint32_t nic, uint32_t qpn)
{
	struct end *end = find_end(container_of(client, struct flows, client), qpn);

	(void)nic;
	return end ? &end->queue : NULL;
}

/* Every message but the last is as long as a message can be. */
static uint64_t received_bytes(const struct responder *responder)
{
	uint32_t earlier = responder->msn - (responder->msn && !responder->in_message);

	return (uint64_t)earlier * MAX_MESSAGE_BYTES + responder->received_bytes;
}

static void attend_to_receiver(struct flows *flows, struct end *receiver)
{
	struct flow_result *result = &flows->all[flow_of_qpn(receiver->qp.memory.qpn)].result;
	uint64_t delivered_bytes = received_bytes(&receiver->qp.responder);

	flows->progress.delivered_bytes += delivered_bytes - result->delivered_bytes;
	result->delivered_bytes = delivered_bytes;
	while (qp_has_ack(&receiver->qp))
		nic_submit(&receiver->queue, next_frame(receiver), 0);
}

EVERY_HOP static void on_arrived(struct fabric_client *client, uint32_t nic,
				 const struct frame *frame)
{
	struct flows *flows = container_of(client, struct flows, client);
	const struct fabric *fabric = flows->fabric;
	struct counters *counters = fabric->nodes[nic].counters;
	struct end *end = find_end(flows, frame->dest_qpn);
	const struct packet *packet = frame_packet(frame);

	counters->rx_packets++;
	counters->rx_bytes += frame->size;
	if (frame->corrupted || !end) {
		++*(frame->corrupted ? &counters->rx_icrc_encapsulated : &counters->unknown_qp);
		return;
	}

	qp_receive(&end->qp, packet, fabric->now_ps);
	if (end == &end->transfer->sender)
		attend_to_sender(end->transfer);
	else
		attend_to_receiver(flows, end);
}

/* Fetching into the cache. A write uses neither a queue pair's receive nor its resources. */

static void prefetch_end(const struct end *end)
{
	prefetch_bytes(&end->qp, offsetof(struct qp, responder.receive));
	prefetch_bytes(&end->qp.responder.resource_count,
		       offsetof(struct end, queue) -
			       offsetof(struct end, qp.responder.resource_count));
}

static void prefetch_sender(const struct nic_queue *queue)
{
	const struct end *sender = container_of(queue, struct end, queue);

	prefetch_end(sender);
	prefetch(&container_of(sender, struct transfer, sender)->timer);
	prefetch_bytes(sender->qp.sq.slots, sizeof(struct send_request));
}

static void prefetch_receiver(struct fabric_client *client, const struct frame *frame,
			      bool is_second)
{
	const struct flows *flows = container_of(client, struct flows, client);
	const struct end *end;

	if (!is_second)
		prefetch(&flows->all[flow_of_qpn(frame->dest_qpn)]);
	else if ((end = find_end(flows, frame->dest_qpn)))
		prefetch_end(end);
}

struct fabric_client flow_transfer_client(void)
{
	return (struct fabric_client){ .arrived = on_arrived,
				       .find_queue = find_queue,
				       .prefetch = prefetch_receiver };
}

/* Starting and ending. */

/* Returns the headers of the frames that the flow's sender sends, or else its receiver. */
static struct path path_of(const struct topology *topology, const struct flow_spec *spec,
			   bool receives)
{
	const struct topology_node *near = &topology->nodes[receives ? spec->to : spec->from];
	const struct topology_node *far = &topology->nodes[receives ? spec->from : spec->to];
	uint16_t entropy = (uint16_t)hash_mix(topology->seed, spec->identity);
	struct path path = { .source = ip_from_ipv4(near->ipv4),
			     .destination = ip_from_ipv4(far->ipv4),
			     .source_port = FIRST_SOURCE_PORT | entropy,
			     .traffic_class = spec->traffic_class,
			     .hop_limit = HOP_LIMIT };

	memcpy(path.source_mac, near->mac, MAC_BYTES);
	memcpy(path.destination_mac, far->mac, MAC_BYTES);
	return path;
}

uint64_t flow_transfer_ideal_ps(const struct flows *flows, const struct flow_spec *spec)
{
	struct path data = path_of(flows->fabric->topology, spec, false);
	struct path acks = path_of(flows->fabric->topology, spec, true);

	return ideal_time_ps(flows->fabric, spec, &data, &acks);
}

static void open_end(struct transfer *transfer, struct end *end, bool receives)
{
	struct flows *flows = transfer->flows;
	struct fabric *fabric = flows->fabric;
	const struct flow_spec *spec = spec_of(flows, transfer->index);
	uint32_t qpn = sender_qpn(transfer->index) + receives;

	end->transfer = transfer;
	end->nic = receives ? spec->to : spec->from;
	end->far_nic = receives ? spec->from : spec->to;
	end->name =
		(struct connection_name){ hash_mix(spec->identity, receives), transfer->index + 1 };

	struct node *nic = &fabric->nodes[end->nic];
	struct qp *qp = &end->qp;

	qp->ops = &transport_ops;
	qp->service = SERVICE_RC;
	qp->memory = (struct accessor){ .keys = &flows->keys, .qpn = qpn };
	qp->counters = nic->counters;
	qp->signal_all = true;
	qp->timer_seed = hash_mix(fabric->topology->seed, end->name.hash);
	qp->attributes = (struct qp_attributes){
		.path = path_of(fabric->topology, spec, receives),
		.dest_qpn = qpn ^ 1,
		.mtu = spec->mtu,
		.access = IBV_ACCESS_REMOTE_WRITE,
		.timeout = spec->timeout,
		.retry_count = RETRY_COUNT,
	};
	must(qp_set_recovery(qp, nic_recovery(fabric, end->nic, end->far_nic)));
	qp_set_state(qp, IBV_QPS_RTS);
	nic_queue_init(&end->queue, nic, qp->counters, NULL);
}

static void on_end(struct timer *timer)
{
	const struct transfer *transfer = container_of(timer, struct transfer, end);

	flow_end(transfer->flows, transfer->index, FLOW_STOPPED);
}

struct transfer *flow_transfer_start(struct flows *flows, uint32_t index)
{
	const struct ibv_qp_cap capacity = { .max_send_wr = MESSAGES_IN_FLIGHT, .max_send_sge = 1 };
	const struct flow_spec *spec = spec_of(flows, index);
	struct transfer *transfer = must_calloc_aligned(1, sizeof(*transfer));

	transfer->flows = flows;
	transfer->index = index;
	transfer->unposted_bytes = spec->bytes;
	transfer->timer.fire = on_timer;
	transfer->end.fire = on_end;
	if (spec->end_ps)
		timers_set(&flows->fabric->timers, &transfer->end,
			   flows->fabric->start_ps + spec->end_ps);
	open_end(transfer, &transfer->sender, false);
	open_end(transfer, &transfer->receiver, true);
	must(send_queue_init(&transfer->sender.qp.sq, &capacity));
	transfer->sender.queue.pull = pull;
	transfer->sender.queue.prefetch = prefetch_sender;
	transfer->sender.queue.priority = spec->traffic_class >> PRIORITY_SHIFT;
	TRACE(flows->fabric, transfer->sender.nic, transfer->sender.qp.memory.qpn,
	      "flow %u: started", index + 1);
	post_message(transfer);
	nic_ring_doorbell(&transfer->sender.queue);
	return transfer;
}

void flow_transfer_free(struct transfer *transfer)
{
	struct timers *timers = &transfer->flows->fabric->timers;

	timers_cancel(timers, &transfer->timer);
	timers_cancel(timers, &transfer->end);
	nic_queue_close(&transfer->sender.queue);
	nic_queue_close(&transfer->receiver.queue);
	qp_free(&transfer->sender.qp);
	qp_free(&transfer->receiver.qp);
	free(transfer);
}
