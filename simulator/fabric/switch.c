/* A store-and-forward switch: one FIFO for each port, in a shared buffer that drops at the tail. */
#include "simulator/fabric/internal.h"
#include "simulator/must.h"

#define BUFFER_BYTES (64 * MIB)

static void enqueue(struct port *port, struct frame *frame)
{
	if (port->node->buffered_bytes + frame->size > BUFFER_BYTES) {
		port->counters.drops++;
		fabric_drop(port->fabric, frame, DROP_BUFFER);
		return;
	}
	port->node->buffered_bytes += frame->size;
	port->queue_bytes += frame->size;
	list_append(&port->queue, &frame->node);
	port_wake(port);
	port->counters.max_queue_bytes = MAX(port->counters.max_queue_bytes, port->queue_bytes);
}

struct frame *switch_take(struct port *port)
{
	struct frame *frame = list_pop(&port->queue, struct frame, node);

	port->node->buffered_bytes -= frame->size;
	port->queue_bytes -= frame->size;
	return frame;
}

/* One copy leaves by each port that leads to members, and is for those members alone. */
static void replicate(struct fabric *fabric, const struct node *node, struct frame *frame)
{
	while (frame->member_count) {
		struct port *port = route_to(fabric, node, frame->members[0]);
		struct frame *copy = frame_copy(&fabric->frames, frame);
		uint32_t kept = 0;

		copy->members = must_calloc(frame->member_count, sizeof(*copy->members));
		for (uint32_t i = 0; i < frame->member_count; i++) {
			if (route_to(fabric, node, frame->members[i]) == port)
				copy->members[copy->member_count++] = frame->members[i];
			else
				frame->members[kept++] = frame->members[i];
		}
		frame->member_count = kept;
		enqueue(port, copy);
	}
	frame_free(&fabric->frames, frame);
}

void switch_forward(struct fabric *fabric, struct node *node, struct frame *frame)
{
	if (frame->member_count)
		replicate(fabric, node, frame);
	else if (frame->destination == NO_HOST)
		fabric_drop(fabric, frame, DROP_NO_ROUTE);
	else
		enqueue(route_to(fabric, node, frame->destination), frame);
}
