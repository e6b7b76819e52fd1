#include "simulator/fabric/nic.h"

#include "simulator/fabric/internal.h"
#include "wire/base/map.h"

#define MAX_WINDOW_BYTES (512 * KIB)

void nic_queue_init(struct nic_queue *queue, struct counters *counters,
		    void (*released)(struct nic_queue *queue, const struct frame *frame))
{
	*queue = (struct nic_queue){ .released = released, .counters = counters };
	list_init(&queue->requests);
	list_init(&queue->responses);
}

uint32_t nic_window_bytes(const struct fabric *fabric, uint32_t host)
{
	uint64_t rate_bps = fabric->nodes[host].ports[0]->impairments.rate_bps;
	uint64_t millisecond_bytes = rate_bps / 8 / 1000;

	return (uint32_t)(rate_bps ? MIN(millisecond_bytes, MAX_WINDOW_BYTES) : MAX_WINDOW_BYTES);
}

static bool has_lane_frames(const struct nic_queue *queue)
{
	return !list_empty(&queue->requests) || !list_empty(&queue->responses);
}

static void release(struct frame *frame)
{
	frame->queue->frames--;
	if (frame->queue->released)
		frame->queue->released(frame->queue, frame);
	frame->queue = NULL;
}

void nic_submit(struct fabric *fabric, struct nic_queue *queue, struct frame *frame,
		uint8_t withdrawals)
{
	struct node *host = &fabric->nodes[frame->source];
	bool request = frame->stamp.kind == FRAME_REQUEST;

	frame->queue = queue;
	queue->frames++;
	if (request && withdrawals != queue->withdrawals) {
		release(frame);
		frame_free(&fabric->frames, frame);
		return;
	}
	if (frame->stamp.kind == FRAME_ACK && list_empty(&queue->responses)) {
		list_append(&host->express, &frame->node);
	} else {
		list_append(request ? &queue->requests : &queue->responses, &frame->node);
		list_append(&host->busy_queues, &queue->turn);
	}
	port_wake(host->ports[0]);
}

void nic_withdraw(struct fabric *fabric, struct nic_queue *queue)
{
	queue->withdrawals++;
	for (struct frame *frame; (frame = list_pop(&queue->requests, struct frame, node));) {
		release(frame);
		frame_free(&fabric->frames, frame);
	}
	if (!has_lane_frames(queue))
		list_remove(&queue->turn);
}

bool nic_has_frames(const struct node *host)
{
	return !list_empty(&host->express) || !list_empty(&host->busy_queues);
}

static struct frame *take_in_turn(struct node *host)
{
	struct nic_queue *queue = list_pop(&host->busy_queues, struct nic_queue, turn);
	bool request = !list_empty(&queue->requests) &&
		       (queue->requests_turn || list_empty(&queue->responses));
	struct frame *frame =
		list_pop(request ? &queue->requests : &queue->responses, struct frame, node);

	queue->requests_turn = !request;
	if (has_lane_frames(queue))
		list_append(&host->busy_queues, &queue->turn);
	return frame;
}

/* Only now is it known whether this is the PSN's first time on the wire. */
static void identify(struct frame *frame)
{
	struct nic_queue *queue = frame->queue;
	enum frame_kind kind = frame->stamp.kind;

	if (queue->ledger_flows[kind] != frame->flow) {
		queue->ledger_flows[kind] = frame->flow;
		queue->ledger.end[kind] = 0;
	}

	uint64_t repeat =
		ledger_record(&queue->ledger, &frame->stamp, frame->size, queue->counters);

	frame->identity = hash_mix(hash_mix(frame->flow + kind, frame->stamp.sequence), repeat);
}

struct frame *nic_take(struct fabric *fabric, struct node *host)
{
	struct frame *frame = list_pop(&host->express, struct frame, node);

	if (!frame)
		frame = take_in_turn(host);
	identify(frame);
	frame->sent_ps = fabric->now_ps;
	fabric->ops->sent(fabric, frame);
	release(frame);
	return frame;
}
