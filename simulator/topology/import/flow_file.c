/*
 * Reads the flow files of the ns-3 simulators, which have a count and then a line for each flow.
 * The layouts of HPCC and ns3-rdma both have six columns, so the first line that fits only one of
 * them decides the layout of the whole file. Earlier lines wait in memory until then.
 */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "simulator/topology/builder.h"
#include "simulator/topology/flow_writer.h"
#include "simulator/topology/identity.h"
#include "simulator/topology/import/formats.h"

#define HPCC_COLUMNS	 "HPCC's 'src dst priority dport bytes start'"
#define CONWEAVE_COLUMNS "ConWeave's 'src dst priority bytes start'"
#define NS3_RDMA_COLUMNS "ns3-rdma's 'src dst priority packets start end'"

#define HPCC_USUAL_DPORT  "100"
#define NS3_PAYLOAD_BYTES 1000

enum layout {
	UNDECIDED,
	HPCC,
	CONWEAVE,
	NS3_RDMA,
};

struct flow_file {
	struct flow_writer writer;
	enum layout layout;
	struct line *waiting; /* lines that have been read but not yet added as flows */
	uint32_t waiting_count;
};

/* The first three columns of every layout. */
struct endpoints {
	uint32_t ids[2];
	uint8_t priority;
};

static const struct key endpoint_keys[] = {
	{ "flow's src", KEY_COUNT, FIELD(endpoints, ids[0]) },
	{ "dst", KEY_COUNT, FIELD(endpoints, ids[1]) },
	{ "priority", KEY_COUNT, FIELD(endpoints, priority), .max = PRIORITIES - 1 },
};

bool find_imported_host(const struct flow_writer *writer, uint32_t id, uint32_t *host)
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

bool add_imported_flow(struct flow_writer *writer, struct flow_spec flow, uint32_t from,
		       uint32_t to)
{
	const struct topology *topology = writer->topology;
	uint64_t contents = identity_of_flow_settings(topology, &flow);

	contents = hash_mix(contents, identity_of_node(topology, from));
	contents = hash_mix(contents, identity_of_node(topology, to));
	flow_writer_begin_entry(writer, contents);
	return flow_writer_add(writer, flow, from, to);
}

/*
 * Parses a time in seconds. It rounds to a picosecond, because the scripts that write these files
 * print more digits than that.
 */
static bool parse_seconds(const struct flow_writer *writer, const char *what, const char *text,
			  uint64_t *time_ps)
{
	char *end;
	long double picoseconds = strtold(text, &end) * PS_PER_S;

	if (*end || !(picoseconds >= 0 && picoseconds <= MAX_START_PS))
		return error_at(writer->error, writer->place,
				"bad %s '%s': it must be seconds, such as 2.5, and at most a day",
				what, text);
	*time_ps = (uint64_t)llroundl(picoseconds);
	return true;
}

static bool has_unit_of_bytes(const char *text)
{
	return text[strlen(text) - 1] == 'B';
}

static bool parse_bytes(const struct flow_writer *writer, const char *text, struct flow_spec *flow)
{
	const struct key key = { "bytes", has_unit_of_bytes(text) ? KEY_SIZE : KEY_COUNT,
				 FIELD(flow_spec, bytes), 1, MAX_FLOW_BYTES };

	if (key.kind == KEY_COUNT && strchr(text, '.'))
		return error_at(writer->error, writer->place, "'%s' is not a count of bytes", text);
	return key_parse(&key, flow, text, writer->place, writer->error);
}

/*
 * HPCC uses the destination port only to tell flows apart. Here queue pairs do that, so the port is
 * checked and then ignored.
 */
static bool parse_hpcc(const struct flow_writer *writer, const struct line *line,
		       struct flow_spec *flow)
{
	static const struct key key = { "dport", KEY_COUNT, .size = sizeof(uint32_t) };
	uint32_t port;

	return key_parse(&key, &port, line->words[3], writer->place, writer->error) &&
	       parse_bytes(writer, line->words[4], flow) &&
	       parse_seconds(writer, "start", line->words[5], &flow->start_ps);
}

static bool parse_conweave(const struct flow_writer *writer, const struct line *line,
			   struct flow_spec *flow)
{
	return parse_bytes(writer, line->words[3], flow) &&
	       parse_seconds(writer, "start", line->words[4], &flow->start_ps);
}

/* These files often give more packets than could ever be sent, and rely on the end. */
static bool parse_ns3_rdma(const struct flow_writer *writer, const struct line *line,
			   struct flow_spec *flow)
{
	const struct key key = { "count of packets", KEY_COUNT, FIELD(flow_spec, bytes), 1,
				 MAX_FLOW_BYTES / flow->mtu };

	if (!key_parse(&key, flow, line->words[3], writer->place, writer->error) ||
	    !parse_seconds(writer, "start", line->words[4], &flow->start_ps) ||
	    !parse_seconds(writer, "end", line->words[5], &flow->end_ps))
		return false;
	flow->bytes *= flow->mtu;
	return flow->end_ps > flow->start_ps ||
	       error_at(writer->error, writer->place, "this flow starts at %s s, and ends at %s s",
			line->words[4], line->words[5]);
}

static const struct {
	const char *columns;
	size_t count;
	bool (*parse)(const struct flow_writer *writer, const struct line *line,
		      struct flow_spec *flow);
} layouts[] = {
	[HPCC] = { HPCC_COLUMNS, 6, parse_hpcc },
	[CONWEAVE] = { CONWEAVE_COLUMNS, 5, parse_conweave },
	[NS3_RDMA] = { NS3_RDMA_COLUMNS, 6, parse_ns3_rdma },
};

static bool add_flow(struct flow_writer *writer, enum layout layout, const struct line *line)
{
	const struct topology *topology = writer->topology;
	struct flow_spec flow = topology_default_flow(topology, NS3_PAYLOAD_BYTES);
	struct endpoints ends;
	uint32_t from = 0, to = 0;

	writer->place = line->place;
	if (line->count != layouts[layout].count)
		return error_at(writer->error, writer->place, "this line has %zu columns",
				line->count);
	for (size_t i = 0; i < ARRAY_SIZE(endpoint_keys); i++)
		if (!key_parse(&endpoint_keys[i], &ends, line->words[i], writer->place,
			       writer->error))
			return false;
	if (!find_imported_host(writer, ends.ids[0], &from) ||
	    !find_imported_host(writer, ends.ids[1], &to) ||
	    !layouts[layout].parse(writer, line, &flow))
		return false;
	flow.traffic_class = (uint8_t)(ends.priority << PRIORITY_SHIFT);
	return add_imported_flow(writer, flow, from, to);
}

static bool add_waiting_flows(struct flow_file *file)
{
	for (uint32_t i = 0; i < file->waiting_count; i++)
		if (!add_flow(&file->writer, file->layout, &file->waiting[i]))
			return error_append(file->writer.error, " (the file is read as %s)",
					    layouts[file->layout].columns);
	file->waiting_count = 0;
	return true;
}

/* Returns the only layout that a line of five or six columns can have, or else UNDECIDED. */
static enum layout layout_of(const struct line *line)
{
	const char *fifth = line->words[4];

	if (line->count == layouts[CONWEAVE].count)
		return CONWEAVE;
	if (has_unit_of_bytes(fifth))
		return HPCC;
	if (!(strtod(fifth, NULL) <= strtod(line->words[5], NULL)))
		return HPCC; /* as ns3-rdma's, the flow would start after its end */
	if (strchr(fifth, '.') || strtod(line->words[3], NULL) > UINT16_MAX)
		/* As HPCC's, the bytes would be a fraction, or the port too high. */
		return NS3_RDMA;

	return UNDECIDED;
}

static bool read_flow(struct flow_file *file, struct tokens *tokens)
{
	struct line line;

	if (!tokens_read_line(tokens, "flow", &line))
		return false;
	if (file->layout == UNDECIDED) {
		if (line.count != layouts[HPCC].count && line.count != layouts[CONWEAVE].count)
			return error_at(tokens->error, line.place,
					"this line must be " HPCC_COLUMNS ", " CONWEAVE_COLUMNS
					" or " NS3_RDMA_COLUMNS);
		file->layout = layout_of(&line);
	}
	APPEND(file->waiting, file->waiting_count, line);
	return file->layout == UNDECIDED || add_waiting_flows(file);
}

/*
 * Chooses a layout when every line fits both. Read as HPCC's, no flow would have more bytes than
 * its start time has seconds, which is unlikely, so the file is read as ns3-rdma's. But if the
 * fourth column is always HPCC's usual port, the file is refused as ambiguous.
 */
static bool infer_layout(struct flow_file *file)
{
	const struct line *first = &file->waiting[0];

	for (uint32_t i = 0; i < file->waiting_count; i++) {
		if (strcmp(file->waiting[i].words[3], HPCC_USUAL_DPORT) != 0) {
			file->layout = NS3_RDMA;
			topology_add_notice(
				file->writer.topology, (struct place){ first->place.path, 0 },
				"it is read as " NS3_RDMA_COLUMNS
				"; if it is HPCC's, write the bytes with a unit, as in 2B");
			return add_waiting_flows(file);
		}
	}
	return error_at(file->writer.error, first->place,
			"the fifth column can be the bytes of " HPCC_COLUMNS
			" or the start of " NS3_RDMA_COLUMNS "; write it as %sB or as %s.0",
			first->words[4], first->words[4]);
}

static bool read_ns3_flows(struct flow_file *file, struct tokens *tokens, const struct line *first)
{
	static const struct key key = { "count of flows", KEY_COUNT, .size = sizeof(uint32_t),
					.max = TOPOLOGY_MAX_FLOWS };
	uint32_t count = 0;

	if (first->count != 1) {
		error_at(tokens->error, first->place, "this line must be the count of flows");
		/* Five or six numbers are more likely a flow than the start of a topology. */
		return (first->count < 5 || isalpha((unsigned char)*first->words[5])) &&
		       format_explain(format_of(first), tokens->error);
	}
	file->writer.place = first->place;

	bool ok = key_parse(&key, &count, first->words[0], first->place, tokens->error) &&
		  flow_writer_has_room(&file->writer, count);

	for (uint32_t i = 0; ok && i < count; i++)
		ok = read_flow(file, tokens);
	if (ok)
		notice_surplus(file->writer.topology, tokens, count, "flows");
	return ok && (!file->waiting_count || infer_layout(file));
}

bool topology_add_flow_file(struct topology *topology, const char *path,
			    struct topology_error *error)
{
	FILE *stream = fopen(path, "re");

	if (!stream)
		return error_at(error, (struct place){ path, 0 }, "cannot open it: %s",
				strerror(errno));

	struct tokens tokens = tokens_start(stream, path, error);
	struct flow_file file = { .layout = UNDECIDED };
	struct line first = { .count = 0 };

	flow_writer_start(&file.writer, topology, error);

	bool ok = tokens_read_line(&tokens, "count of flows", &first) &&
		  (format_of(&first) == FORMAT_HTSIM
			   ? read_htsim_matrix(&file.writer, &tokens, &first)
			   : read_ns3_flows(&file, &tokens, &first));

	flow_writer_finish(&file.writer);
	free(file.waiting);
	fclose(stream);
	return ok;
}
