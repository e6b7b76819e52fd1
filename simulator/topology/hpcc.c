/*
 * HPCC's flow file: a count, and then a line for each flow. Its relatives use other columns, so
 * each line is checked for their number, and a fraction where the bytes belong is refused.
 */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "simulator/topology/builder.h"
#include "simulator/topology/flow_writer.h"
#include "simulator/topology/tokens.h"

#define LAYOUT "src dst priority dport bytes start_seconds"

struct hpcc_flow {
	uint32_t ids[2];
	uint8_t priority;
	uint32_t port; /* tells flows apart there, as queue pairs do here */
	token bytes;
	token start;
};

static const struct key count_keys[] = {
	{ "count of flows", KEY_COUNT, .size = sizeof(uint32_t), .max = TOPOLOGY_MAX_FLOWS },
	{ 0 },
};
static const struct key flow_keys[] = {
	{ "flow's src", KEY_COUNT, FIELD(hpcc_flow, ids[0]) },
	{ "dst", KEY_COUNT, FIELD(hpcc_flow, ids[1]) },
	{ "priority", KEY_COUNT, FIELD(hpcc_flow, priority), .max = PRIORITIES - 1 },
	{ "dport", KEY_COUNT, FIELD(hpcc_flow, port) },
	{ "bytes", FIELD(hpcc_flow, bytes) },
	{ "start", FIELD(hpcc_flow, start) },
	{ 0 },
};

static bool find_host(const struct flow_writer *writer, uint32_t id, uint32_t *host)
{
	const struct topology *topology = writer->topology;
	char name[sizeof("h4294967295")];

	if (!topology->names_are_ids) {
		*host = id;
		return id < topology->host_count ||
		       error_at(writer->error, writer->place,
				"there is no host %u: ids count the %u hosts from 0", id,
				topology->host_count);
	}
	snprintf(name, sizeof(name), "h%u", id);

	const struct topology_node *node = topology_find_host(topology, name);

	if (!node)
		return error_at(writer->error, writer->place, "node %u is not a host with a link",
				id);
	*host = node->host;
	return true;
}

/* Scripts print these with more digits than a picosecond has, so they are rounded. */
static bool parse_start(const struct flow_writer *writer, const char *text, uint64_t *start_ps)
{
	char *end;
	long double picoseconds = strtold(text, &end) * PS_PER_S;

	if (*end || !(picoseconds >= 0 && picoseconds <= MAX_START_PS))
		return error_at(
			writer->error, writer->place,
			"bad start '%s': it must be seconds, such as 2.5, and at most a day", text);
	*start_ps = (uint64_t)llroundl(picoseconds);
	return true;
}

static bool read_flow(struct tokens *tokens, struct flow_writer *writer)
{
	static const struct key bytes_key = { "bytes", KEY_COUNT, FIELD(flow_spec, bytes), 1,
					      MAX_FLOW_BYTES };
	struct flow_spec flow = default_flow();
	struct hpcc_flow line;
	uint32_t from = 0, to = 0;

	if (!tokens_read_line(tokens, flow_keys, &line, LAYOUT))
		return false;
	writer->place = tokens->place;
	if (strchr(line.bytes, '.'))
		return error_at(writer->error, writer->place,
				"'%s' is not a count of bytes; this line must be '" LAYOUT "'",
				line.bytes);
	flow.traffic_class = (uint8_t)(line.priority << PRIORITY_SHIFT);
	return find_host(writer, line.ids[0], &from) && find_host(writer, line.ids[1], &to) &&
	       key_parse(&bytes_key, &flow, line.bytes, writer->place, writer->error) &&
	       parse_start(writer, line.start, &flow.start_ps) &&
	       flow_writer_add(writer, flow, from, to);
}

bool topology_add_flow_file(struct topology *topology, const char *path,
			    struct topology_error *error)
{
	FILE *stream = fopen(path, "re");

	if (!stream)
		return error_at(error, (struct place){ path, 0 }, "cannot open it: %s",
				strerror(errno));

	struct tokens tokens = tokens_start(stream, path, error);
	struct flow_writer writer;
	uint32_t count = 0;
	bool ok = tokens_read_line(&tokens, count_keys, &count, "count_of_flows");

	flow_writer_start(&writer, topology, error);
	writer.place = tokens.place;
	ok = ok && flow_writer_has_room(&writer, count);
	for (uint32_t i = 0; ok && i < count; i++)
		ok = read_flow(&tokens, &writer);
	flow_writer_finish(&writer);
	fclose(stream);
	return ok;
}
