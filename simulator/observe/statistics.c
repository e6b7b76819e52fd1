#include "simulator/observe/statistics.h"

#include <jansson.h>

#include "simulator/must.h"

enum {
	SCHEMA = 1
};

static void put(json_t *object, const char *key, json_t *value)
{
	must(json_object_set_new(object, key, value) == 0);
}

static void put_count(json_t *object, const char *key, uint64_t count)
{
	put(object, key, json_integer((json_int_t)count));
}

static void put_seconds(json_t *object, const char *key, uint64_t time_ps)
{
	put(object, key, json_real((double)time_ps / (double)PS_PER_S));
}

static void append(json_t *array, json_t *value)
{
	must(json_array_append_new(array, value) == 0);
}

static json_t *node_name(const struct fabric *fabric, size_t node)
{
	return node == NO_HOST ? json_null() : json_string(fabric->topology->nodes[node].name);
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
	uint64_t drops = 0;

	for (uint32_t i = 0; i < fabric->topology->host_count; i++)
		counters_add(&sum, &statistics->hosts[i]);
	for (size_t i = 0; i < DROP_REASON_COUNT; i++)
		drops += fabric->drops[i];
	put_count(object, "frames", sum.tx_packets);
	put_count(object, "bytes", sum.tx_bytes);
	put_count(object, "drops", drops);
	put_count(object, "retransmitted_packets", sum.retransmitted_packets);
	/* No switch of this fabric pauses or marks. */
	put_count(object, "pause_frames", 0);
	put_count(object, "ecn_marks", 0);
	put_count(object, "deadlocks", 0);
	put_count(object, "queue_pairs", statistics->qp_count);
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
	put_seconds(object, "max_lag_s", statistics->max_lag_ps);
	put_seconds(object, "slip_s", statistics->slip_ps);
	return object;
}

static json_t *hosts(const struct statistics *statistics, const struct fabric *fabric)
{
	json_t *object = json_object();

	for (uint32_t i = 0; i < fabric->topology->host_count; i++) {
		json_t *host = json_object();

		put_counters(host, &statistics->hosts[i]);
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
		put_count(port, "frames", counters->frames);
		put_count(port, "bytes", counters->bytes);
		put_count(port, "drops", counters->drops);
		put_count(port, "max_queue_bytes", counters->max_queue_bytes);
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

		put(qp, "host", node_name(fabric, report->host));
		put_count(qp, "qpn", report->qpn);
		put(qp, "type", json_string(service_name(report->service)));
		put(qp, "peer", node_name(fabric, report->peer_host));
		put_count(qp, "peer_qpn", report->peer_qpn);
		put(qp, "path", json_string(report->direct ? "direct" : "switched"));
		put(qp, "error", failure_text(report->failure));
		put_counters(qp, &report->counters);
		append(array, qp);
	}
	return array;
}

bool statistics_write(const struct statistics *statistics, const struct fabric *fabric, FILE *file)
{
	json_t *root = json_object();

	put_count(root, "schema", SCHEMA);
	put_count(root, "seed", fabric->topology->seed);
	put(root, "totals", totals(statistics, fabric));
	put(root, "drops", drops(fabric));
	put(root, "time", clock_section(statistics));
	put(root, "hosts", hosts(statistics, fabric));
	put(root, "flows", json_array());
	put(root, "links", links(fabric));
	put(root, "ports", ports(fabric));
	put(root, "queue_pairs", queue_pairs(statistics, fabric));

	bool written = json_dumpf(root, file, JSON_INDENT(2) | JSON_REAL_PRECISION(12)) == 0 &&
		       fputc('\n', file) != EOF;

	json_decref(root);
	return written;
}
