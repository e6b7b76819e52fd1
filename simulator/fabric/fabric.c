/* Builds the network from a topology, runs its events, and knows when nothing more can happen. */
#include <stdarg.h>
#include <strings.h>

#include "simulator/base/must.h"
#include "simulator/fabric/internal.h"
#include "simulator/topology/identity.h"
#include "wire/base/text.h"

#define MIN_PATIENCE_PS (100 * PS_PER_MS)

#define END_OF_TIME_PS (PS_PER_S * 3600 * 24 * MAX_SIMULATED_DAYS)

/* A network with no more frames than this on its cables stays in the cache. */
#define CACHED_FRAMES 3000

/* This acts as no threshold at all, and its product with the largest buffer fits in 64 bits. */
#define MAX_PFC_ALPHA 0x1p23

const char *const drop_reason_names[DROP_REASON_COUNT] = {
	[DROP_LOSS] = "loss",		[DROP_BUFFER] = "buffer",
	[DROP_FAULT] = "fault",		[DROP_LINK_DOWN] = "link_down",
	[DROP_NO_ROUTE] = "no_route",	[DROP_HOST_DOWN] = "host_down",
	[DROP_BIT_ERROR] = "bit_error", [DROP_MTU] = "mtu",
	[DROP_WATCHDOG] = "watchdog",	[DROP_ROUTING_LOOP] = "routing_loop",
	[DROP_PARTITION] = "partition",
};

const char *const drop_reason_texts[DROP_REASON_COUNT] = {
	[DROP_LOSS] = "loss",
	[DROP_BUFFER] = "buffer full",
	[DROP_FAULT] = "a fault rule",
	[DROP_LINK_DOWN] = "link down",
	[DROP_NO_ROUTE] = "no route",
	[DROP_HOST_DOWN] = "host down",
	[DROP_BIT_ERROR] = "bit error",
	[DROP_MTU] = "larger than the link's MTU",
	[DROP_WATCHDOG] = "PFC watchdog",
	[DROP_ROUTING_LOOP] = "routing loop",
	[DROP_PARTITION] = "a partition",
};

static void init_node(struct fabric *fabric, uint32_t index)
{
	const struct topology_node *model = &fabric->topology->nodes[index];
	struct node *node = &fabric->nodes[index];

	node->model = model;
	node->is_nic = index < fabric->topology->nic_count;
	node->ports = must_calloc(node->port_count, sizeof(struct port *));
	node->port_count = 0;
	node->pfc = node->is_nic ? model->settings.pfc : model->switching.pfc;
	node->pfc.alpha = MIN(node->pfc.alpha, MAX_PFC_ALPHA);
	node->buffer_bytes =
		node->is_nic ? model->settings.buffer_bytes : model->switching.buffer_bytes;
	if (node->is_nic) {
		node->counters = &fabric->hosts[model->host];
		node->drain_bps = model->settings.drain_bps;
		fabric->marks |= limiter_sends_telemetry(&model->settings);
	}
	node->salt =
		hash_mix(fabric->topology->seed, identity_of_node(fabric->topology, index)) | 1;
	list_init(&node->undrained);
	for (size_t i = 0; i < PRIORITIES; i++)
		list_init(&node->turns[i]);

	fabric->marks |= !node->is_nic && model->switching.ecn.on;
	if (node->pfc.watchdog_detect_ps)
		fabric->patience_ps = MAX(fabric->patience_ps, 2 * (node->pfc.watchdog_detect_ps +
								    node->pfc.watchdog_restore_ps));
}

static void init_port(struct fabric *fabric, size_t index)
{
	const struct topology_link *link = &fabric->topology->links[index / 2];
	struct port *port = &fabric->ports[index];

	port->fabric = fabric;
	port->node = &fabric->nodes[link->ends[index % 2]];
	port->of_nic = port->node->is_nic;
	port->far = &fabric->ports[index ^ 1];
	port->impairments = link->from[index % 2];
	port->salt = hash_mix(fabric->topology->seed,
			      identity_of_port(fabric->topology, (uint32_t)index));
	port_init(port);
	port->node->ports[port->node->port_count++] = port;
}

/*
 * ECMP chooses by position among a switch's ports, so their order must not be the file's. They are
 * sorted by the name of the far end, and parallel links by their cable numbers.
 */
static int compare_ports(const void *a, const void *b)
{
	const struct port *first = *(struct port *const *)a;
	const struct port *second = *(struct port *const *)b;
	int order = strcasecmp(first->far->node->model->name, second->far->node->model->name);

	return order ? order : (first > second) - (first < second);
}

static void add_static_route(struct fabric *fabric, const struct static_route *route)
{
	struct node *node = &fabric->nodes[route->at];
	struct port *port = &fabric->ports[2 * (size_t)route->link];

	must(map_put(&node->static_routes, route->to, port->node == node ? port : port->far));
}

void fabric_init(struct fabric *fabric, const struct topology *topology)
{
	size_t port_count = 2 * (size_t)topology->link_count;

	*fabric = (struct fabric){
		.topology = topology,
		.nodes = must_calloc_aligned(topology->node_count, sizeof(struct node)),
		.ports = must_calloc_aligned(port_count, sizeof(struct port)),
		.hosts = must_calloc(topology->host_count, sizeof(struct counters)),
		.patience_ps = MIN_PATIENCE_PS,
	};
	frame_pool_init(&fabric->frames);
	hop_events_init(&fabric->hop_events);
	rules_init(fabric);
	for (size_t i = 0; i < port_count; i++)
		fabric->nodes[topology->links[i / 2].ends[i % 2]].port_count++;
	for (uint32_t i = 0; i < topology->node_count; i++)
		init_node(fabric, i);
	for (size_t i = 0; i < port_count; i++)
		init_port(fabric, i);
	for (uint32_t i = topology->nic_count; i < topology->node_count; i++)
		qsort(fabric->nodes[i].ports, fabric->nodes[i].port_count, sizeof(struct port *),
		      compare_ports);
	for (uint32_t i = 0; i < topology->route_count; i++)
		add_static_route(fabric, &topology->routes[i]);
	routes_init(fabric);
}

void fabric_free(struct fabric *fabric)
{
	script_stop(fabric);
	rules_free(fabric);
	routes_free(fabric);
	for (uint32_t i = 0; i < fabric->topology->node_count; i++) {
		free(fabric->nodes[i].ports);
		map_free(&fabric->nodes[i].static_routes);
	}
	for (size_t i = 0; i < 2 * (size_t)fabric->topology->link_count; i++)
		free(fabric->ports[i].pausing);
	for (size_t i = 0; i < MAX_DEADLOCK_REPORTS; i++)
		free(fabric->deadlocks[i].ports);
	hop_events_free(&fabric->hop_events);
	frame_pool_free(&fabric->frames);
	free(fabric->nodes);
	free(fabric->ports);
	free(fabric->hosts);
	free(fabric->partitions);
}

void fabric_observe(struct fabric *fabric, struct observer *observer)
{
	observer->next = fabric->observers;
	fabric->observers = observer;
	fabric->observed |= observer->kinds;
	if (observer->kinds & EVENT_BIT(EVENT_CROSSING))
		fate_configure_all(fabric);
}

void fabric_start(struct fabric *fabric)
{
	if (fabric->started)
		return;
	fabric->started = true;
	fabric->start_ps = fabric->now_ps;
	rules_start(fabric);
	script_start(fabric);
	for (size_t i = 0; i < CLIENT_COUNT; i++)
		if (fabric->clients[i] && fabric->clients[i]->start)
			fabric->clients[i]->start(fabric->clients[i]);
}

OUT_OF_LINE static bool run_timer(struct fabric *fabric, uint64_t until_ps)
{
	struct timer *timer = timers_take_due(&fabric->timers, until_ps);

	if (!timer)
		return false;
	fabric->now_ps = MAX(fabric->now_ps, timer->deadline_ps);
	timer->fire(timer);
	return true;
}

static bool comes_first(const struct timer *timer, const struct hop_event *event)
{
	return timer && timer->deadline_ps <= event->deadline_ps &&
	       (timer->deadline_ps < event->deadline_ps || timer->order < event->order);
}

static bool run_event(struct fabric *fabric, uint64_t until_ps)
{
	struct hop_event event = *hop_events_first(&fabric->hop_events);

	if (event.deadline_ps > until_ps || comes_first(fabric->timers.root, &event))
		return run_timer(fabric, until_ps);
	hop_events_remove_first(&fabric->hop_events);
	fabric->now_ps = event.deadline_ps;
	if (fabric->frames_on_cables > CACHED_FRAMES)
		prefetch_after(fabric, &event);
	if (event.kind == HOP_ARRIVAL)
		cable_arrive(event.subject);
	else if (event.kind == HOP_PORT_FREE)
		port_become_free(event.subject);
	else
		nic_loop_back(event.subject);
	return true;
}

EVERY_HOP void fabric_advance(struct fabric *fabric, uint64_t until_ps)
{
	while (run_event(fabric, MIN(until_ps, NEVER - 1))) /* an empty queue is due NEVER */
		continue;
	fabric->now_ps = MAX(fabric->now_ps, until_ps);
}

/*
 * Returns whether any port is sure to send again. On a slow link, that can take over patience_ps.
 */
OUT_OF_LINE static bool some_port_will_send(struct fabric *fabric)
{
	for (size_t i = 0; i < 2 * (size_t)fabric->topology->link_count; i++) {
		if (pause_will_send(&fabric->ports[i])) {
			fabric->moved_ps = fabric->now_ps;
			return true;
		}
	}
	return false;
}

/*
 * Pauses renew themselves for ever, so a stuck fabric still has events. `patience_ps` is long
 * enough for the watchdog and the ACK timers to have freed any frame that they could.
 */
static bool is_stuck(struct fabric *fabric)
{
	return !fabric->frames_on_cables && !fabric->pending_events &&
	       fabric->now_ps - fabric->moved_ps > fabric->patience_ps &&
	       !some_port_will_send(fabric);
}

bool fabric_step_until(struct fabric *fabric, uint64_t until_ps)
{
	return !is_stuck(fabric) && run_event(fabric, MIN(until_ps, END_OF_TIME_PS));
}

bool fabric_step(struct fabric *fabric)
{
	return fabric_step_until(fabric, NEVER);
}

bool fabric_is_out_of_time(const struct fabric *fabric)
{
	uint64_t next_ps = fabric_next_event_ps(fabric);

	return next_ps > END_OF_TIME_PS && next_ps != NEVER;
}

void fabric_settle(struct fabric *fabric)
{
	fabric->started = true;
	for (size_t i = 0; i < CLIENT_COUNT; i++)
		if (fabric->clients[i] && fabric->clients[i]->stop)
			fabric->clients[i]->stop(fabric->clients[i]);
	script_stop(fabric);
	rules_stop(fabric);
	for (uint32_t i = 0; i < fabric->topology->nic_count; i++)
		pause_force(fabric->nodes[i].ports[0], 0);
	while (fabric_step(fabric))
		continue;
	fabric_audit(fabric);
}

OUT_OF_LINE void fabric_drop(struct port *port, struct frame *frame, enum drop_reason reason)
{
	struct fabric *fabric = port->fabric;

	fabric->drops[reason]++;
	/* A replay drops by rule what was lost by chance, and must have the same digest. */
	digest_add(fabric, frame,
		   reason == DROP_FAULT || reason == DROP_BIT_ERROR ? DROP_LOSS : reason);
	port->counters.drops++;
	publish_event(fabric, (struct fabric_event){ .kind = EVENT_DROPPED,
						     .port = port,
						     .frame = frame,
						     .reason = reason });
	frame_free(&fabric->frames, frame);
}

void fabric_trace(const struct fabric *fabric, uint32_t nic, uint32_t qpn, const char *format, ...)
{
	struct text text;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text.bytes, sizeof(text.bytes), format, arguments);
	va_end(arguments);
	publish_event(fabric, (struct fabric_event){
				      .kind = EVENT_TRACE,
				      .port = nic == NO_NIC ? NULL : fabric->nodes[nic].ports[0],
				      .qpn = qpn,
				      .text = text.bytes });
}

void fabric_publish_call(const struct fabric *fabric, const struct verb_call *call,
			 const struct rule *rule)
{
	publish_event(fabric,
		      (struct fabric_event){ .kind = EVENT_CALL, .call = call, .rule = rule });
}
