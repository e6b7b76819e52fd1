#include "simulator/observe/statistics/statistics.h"

#include <string.h>

#include "simulator/base/must.h"
#include "simulator/flows/flows.h"
#include "simulator/host/host.h"
#include "simulator/observe/statistics/flow_statistics.h"
#include "simulator/observe/statistics/put.h"

enum {
	SCHEMA = 1
};

static json_t *node_name(const struct fabric *fabric, size_t node)
{
	return node == NO_NIC ? json_null() : json_string(fabric->topology->nodes[node].name);
}

static void put_counters(json_t *object, const struct counters *counters)
{
#define PUT(name) put_count(object, #name, counters->name);
	FOR_EACH_COUNTER(PUT)
#undef PUT
}

static json_t *totals(const struct statistics *statistics, const struct fabric *fabric)
{
	json_t *object = json_object();
	struct counters sum = { 0 };
	struct port_counters ports = { 0 };
	uint64_t drops = 0;

	for (size_t i = 0; i < 2 * (size_t)fabric->topology->link_count; i++) {
		const struct port_counters *port = &fabric->ports[i].counters;

		ports.frames += port->frames;
		ports.pause_frames += port->pause_frames;
		ports.ecn_marks += port->ecn_marks;
		ports.watchdog_trips += port->watchdog_trips;
	}
	for (uint32_t i = 0; i < fabric->topology->host_count; i++)
		counters_add(&sum, &statistics->hosts[i]);
	for (size_t i = 0; i < DROP_REASON_COUNT; i++)
		drops += fabric->drops[i];
	put_count(object, "frames", sum.tx_packets);
	put_count(object, "data_frames", sum.tx_packets - sum.cm_messages_sent);
	put_count(object, "bytes", sum.tx_bytes);
	put_count(object, "drops", drops);
	put_count(object, "retransmitted_packets", sum.retransmitted_packets);
	put_count(object, "pause_frames", ports.pause_frames);
	put_count(object, "ecn_marks", ports.ecn_marks);
	put_count(object, "cnps", sum.np_cnp_sent);
	put_count(object, "deadlocks", fabric->deadlock_count);
	put_count(object, "watchdog_trips", ports.watchdog_trips);
	put_count(object, "hops", ports.frames);
	put_count(object, "copies", fabric->copies);
	put_count(object, "delivered", sum.rx_packets);
	put_count(object, "queued",
		  fabric->last_serial + fabric->copies - fabric->delivered - drops);
	put_count(object, "flows", fabric->topology->flow_count);
	put_count(object, "flows_finished", flows_progress(fabric)->finished);
	put_count(object, "flows_stopped", flows_progress(fabric)->stopped);
	put_count(object, "queue_pairs", statistics->qp_count);
	put_count(object, "strict_errors", statistics->strict_errors);
	put_count(object, "strict_warnings", statistics->strict_warnings);
	return object;
}

static json_t *drops(const struct fabric *fabric)
{
	json_t *object = json_object();

	for (size_t i = 0; i < DROP_REASON_COUNT; i++)
		put_count(object, drop_reason_names[i], fabric->drops[i]);
	return object;
}

static json_t *clock_section(const struct statistics *statistics)
{
	json_t *object = json_object();

	put_seconds(object, "duration_s", statistics->duration_ps);
	if (!statistics->clock)
		return object;
	put(object, "mode", json_string(statistics->clock->is_virtual ? "virtual" : "real"));
	if (statistics->clock->is_virtual)
		put(object, "exact", json_boolean(statistics->clock->is_exact));
	put_seconds(object, "max_lag_s", statistics->clock->max_lag_ps);
	put_seconds(object, "slip_s", statistics->clock->slip_ps);
	put(object, "held_back", json_boolean(statistics->clock->held_back));
	put(object, "slowdown_needed",
	    json_integer((json_int_t)statistics->clock->slowdown_needed));
	return object;
}

static json_t *hosts(const struct statistics *statistics, const struct fabric *fabric)
{
	json_t *object = json_object();

	for (uint32_t i = 0; i < fabric->topology->host_count; i++) {
		json_t *host = json_object();
		const struct host *real =
			statistics->real_hosts ? &statistics->real_hosts[i] : NULL;

		put_counters(host, &statistics->hosts[i]);
		put_count(host, "socket_tx_bytes", real ? real->socket_tx_bytes : 0);
		put_count(host, "socket_lost_datagrams", real ? real->socket_lost_datagrams : 0);
		put(object, fabric->topology->nodes[i].name, host);
	}
	return object;
}

static json_t *links(const struct fabric *fabric)
{
	json_t *array = json_array();

	for (size_t i = 0; i < fabric->topology->link_count; i++) {
		const uint32_t *ends = fabric->topology->links[i].ends;
		const struct port_counters *a = &fabric->ports[2 * i].counters;
		const struct port_counters *b = &fabric->ports[2 * i + 1].counters;
		json_t *link = json_object();

		put(link, "endpoints",
		    json_pack("[oo]", node_name(fabric, ends[0]), node_name(fabric, ends[1])));
		put_count(link, "frames", a->frames + b->frames);
		put_count(link, "bytes", a->bytes + b->bytes);
		put_count(link, "drops", a->drops + b->drops);
		put(link, "up", json_boolean(!fabric->ports[2 * i].down));
		append(array, link);
	}
	return array;
}

static json_t *ports(const struct fabric *fabric)
{
	json_t *array = json_array();

	for (size_t i = 0; i < 2 * (size_t)fabric->topology->link_count; i++) {
		const uint32_t *ends = fabric->topology->links[i / 2].ends;
		const struct port_counters *counters = &fabric->ports[i].counters;
		json_t *port = json_object();

		put(port, "from", node_name(fabric, ends[i % 2]));
		put(port, "to", node_name(fabric, ends[1 - i % 2]));
		put_count(port, "link", i / 2);
		put(port, "powered", json_boolean(!fabric->ports[i].node->down));
		put_count(port, "frames", counters->frames);
		put_count(port, "bytes", counters->bytes);
		put_count(port, "drops", counters->drops);
		put_count(port, "max_queue_bytes", counters->max_queue_bytes);
		put_count(port, "queue_bytes", fabric->ports[i].queued_bytes);
		put_count(port, "ecn_marks", counters->ecn_marks);
		put_count(port, "pause_frames", counters->pause_frames);
		put_seconds(port, "paused_s", port_paused_ps(&fabric->ports[i]));
		put_count(port, "watchdog_trips", counters->watchdog_trips);
		put_count(port, "duplicated", counters->duplicated);
		put_count(port, "corrupted", counters->corrupted);
		put_count(port, "reordered", counters->reordered);
		append(array, port);
	}
	return array;
}

static const char *service_name(enum service service)
{
	switch (service) {
	case SERVICE_UC:
		return "uc";
	case SERVICE_UD:
		return "ud";
	case SERVICE_XRC:
		return "xrc";
	default:
		return "rc";
	}
}

static json_t *failure_text(struct failure failure)
{
	const char *cause = failure_table[failure.cause].text;

	if (!failure.cause)
		return json_null();
	return failure.fault ? json_sprintf("%s: %s", cause, memory_fault_text[failure.fault])
			     : json_string(cause);
}

static json_t *queue_pairs(const struct statistics *statistics, const struct fabric *fabric)
{
	json_t *array = json_array();

	for (size_t i = 0; i < MIN(statistics->qp_count, MAX_QP_REPORTS); i++) {
		const struct qp_report *report = &statistics->qps[i];
		json_t *qp = json_object();

		put(qp, "host", node_name(fabric, report->nic));
		put_count(qp, "qpn", report->qpn);
		put(qp, "type", json_string(service_name(report->service)));
		put(qp, "peer", node_name(fabric, report->peer_nic));
		put_count(qp, "peer_qpn", report->peer_qpn);
		put(qp, "path", json_string(report->direct ? "direct" : "switched"));
		put(qp, "error", failure_text(report->failure));
		if (report->failure.cause)
			put_seconds(qp, "error_at_s",
				    fabric->started ? report->failed_ps - MIN(report->failed_ps,
									      fabric->start_ps)
						    : 0);
		put(qp, "explanation",
		    report->failure.cause ? json_string(report->explanation.bytes) : json_null());
		put_counters(qp, &report->counters);
		append(array, qp);
	}
	return array;
}

static json_t *deadlocks(const struct fabric *fabric)
{
	json_t *array = json_array();

	for (size_t i = 0; i < MIN(fabric->deadlock_count, MAX_DEADLOCK_REPORTS); i++) {
		const struct deadlock *found = &fabric->deadlocks[i];
		json_t *deadlock = json_object();
		json_t *cycle = json_array();

		for (uint32_t p = 0; p < found->length; p++)
			append(cycle,
			       json_pack("{sssssi}", "from", found->ports[p]->node->model->name,
					 "to", found->ports[p]->far->node->model->name, "link",
					 (int)port_link(found->ports[p])));
		put_seconds(deadlock, "at_s", found->time_ps - fabric->start_ps);
		put_count(deadlock, "priority", found->priority);
		put(deadlock, "cycle", cycle);
		append(array, deadlock);
	}
	return array;
}

static json_t *wire(const struct wire_counters *counters)
{
	json_t *object = json_object();

#define PUT(name) put_count(object, #name, counters->name);
	FOR_EACH_WIRE_COUNTER(PUT)
#undef PUT
	return object;
}

static json_t *faults(const struct fabric *fabric)
{
	json_t *array = json_array();

	for (uint32_t i = 0; i < fabric->rules.count; i++) {
		json_t *fault = json_object();

		put_count(fault, "matches", fabric->rules.items[i]->state.matches);
		put_count(fault, "actions", fabric->rules.items[i]->state.actions);
		append(array, fault);
	}
	return array;
}

static json_t *crashes(const struct clock_figures *clock)
{
	json_t *array = json_array();

	for (size_t i = 0; i < clock->crash_count; i++) {
		const struct crash *crash = &clock->crashes[i];
		json_t *row = json_object();

		put(row, "host", json_string(crash->host));
		put(row, "program", json_string(crash->program));
		put(row, "signal", json_sprintf("SIG%s", sigabbrev_np(crash->signal)));
		append(array, row);
	}
	return array;
}

/* Jansson's integers are signed, and a real would lose the digits that a replay needs. */
static json_t *seed(uint64_t value)
{
	return value <= INT64_MAX ? json_integer((json_int_t)value)
				  : json_sprintf("%ju", (uintmax_t)value);
}

json_t *statistics_build(const struct statistics *statistics, const struct fabric *fabric)
{
	json_t *root = json_object();

	put_count(root, "schema", SCHEMA);
	put(root, "seed", seed(fabric->topology->seed));
	if (!statistics->clock || statistics->clock->is_virtual)
		put(root, "digest", json_sprintf("%016jx", (uintmax_t)fabric->digest));
	put(root, "totals", totals(statistics, fabric));
	put(root, "drops", drops(fabric));
	put(root, "time", clock_section(statistics));
	if (!statistics->omits_network)
		put(root, "hosts", hosts(statistics, fabric));
	put_flow_statistics(root, fabric,
			    fabric->topology->flow_count - statistics->unlisted_flows);
	put(root, "deadlocks", deadlocks(fabric));
	put(root, "faults", faults(fabric));
	if (statistics->clock && statistics->clock->is_virtual)
		put(root, "crashes", crashes(statistics->clock));
	if (fabric->topology->wire.allowed_count)
		put(root, "wire", wire(&statistics->wire));
	if (!statistics->omits_network) {
		put(root, "links", links(fabric));
		put(root, "ports", ports(fabric));
	}
	put(root, "queue_pairs", queue_pairs(statistics, fabric));
	return root;
}

bool statistics_have_strict_errors(const json_t *statistics)
{
	const json_t *sums = json_object_get(statistics, "totals");

	return json_integer_value(json_object_get(sums, "strict_errors")) > 0;
}

bool statistics_have_frames(const json_t *statistics)
{
	return json_integer_value(
		       json_object_get(json_object_get(statistics, "totals"), "frames")) > 0;
}

bool statistics_recognises(const char *start, size_t size)
{
	int length = 0;

	(void)size;
	sscanf(start, " { \"schema\" : %*[0-9] , \"seed\"%n", &length);
	return length > 0;
}

bool statistics_write(const json_t *statistics, FILE *file)
{
	return json_dumpf(statistics, file, JSON_INDENT(2) | JSON_REAL_PRECISION(12)) == 0 &&
	       fputc('\n', file) != EOF;
}
