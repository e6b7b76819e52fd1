/*
 * Options that override the links, the seed or the slowdown are parsed before the topology file,
 * because the file's flows are generated from those values. The flows of --flows are added last.
 */
#include "simulator/cli/network.h"

#include <err.h>
#include <string.h>

#include "simulator/base/must.h"
#include "simulator/cli/wire.h"
#include "simulator/launch/host_lookup.h"
#include "simulator/topology/generate/generate.h"
#include "simulator/topology/import/import.h"
#include "simulator/topology/yaml/impairments.h"
#include "simulator/topology/yaml/yaml.h"
#include "wire/base/base.h"

/*
 * Prints the error without the "rocefab:" prefix, because editors look for FILE:LINE at the start
 * of a line. Returns false.
 */
static bool report_file_error(const struct topology_error *error)
{
	fprintf(stderr, "%s\n", error->text);
	return false;
}

static struct topology *load(const char *path, const struct overrides *overrides)
{
	struct topology_error error;
	struct topology *topology = topology_load(path, overrides, &error);

	if (!topology)
		report_file_error(&error);
	return topology;
}

static bool read_assignment(const char *text, struct assignments *assignments)
{
	const char *equals = strchr(text, '=');
	char *path, *origin;

	if (!equals) {
		warnx("--set %s: write PATH=VALUE, as in defaults.switch.buffer=32MB", text);
		return false;
	}
	must(asprintf(&path, "%.*s", (int)(equals - text), text) >= 0);
	must(asprintf(&origin, "--set %s", text) >= 0);
	assignments_add(assignments, (struct place){ origin, 0 }, path, "%s", equals + 1);
	free(path);
	free(origin);
	return true;
}

static bool read_assignments(const struct arguments *arguments, struct assignments *assignments)
{
	for (int i = 0; i < arguments->given_count; i++)
		if (arguments->given[i].id == OPTION_SET &&
		    !read_assignment(arguments->given[i].value, assignments))
			return false;
	return true;
}

static bool read_model(const struct arguments *arguments, struct overrides *overrides)
{
	const char *name = arguments->options[OPTION_DEVICE];
	struct topology_error error;

	overrides->has_model = name;
	if (!name || device_model_parse(name, &overrides->model, &error))
		return true;
	warnx("--device: %s", error.text);
	return false;
}

static bool read_overrides(const struct arguments *arguments, struct overrides *overrides)
{
	for (int id = 0; id < OPTION_COUNT; id++) {
		const char *key = option_specs[id].link_key;
		const char *value = arguments->options[id];
		struct topology_error error;

		if (key && value &&
		    !impairment_set(&overrides->link, &overrides->link_keys, key, value, &error)) {
			warnx("--%s: %s", option_specs[id].name, error.text);
			return false;
		}
	}
	overrides->has_seed = arguments->options[OPTION_SEED];
	if (!read_model(arguments, overrides) ||
	    !arguments_quantity(arguments, OPTION_SEED, parse_count, &overrides->seed) ||
	    !arguments_quantity(arguments, OPTION_SLOWDOWN, parse_count, &overrides->slowdown))
		return false;
	if (arguments->options[OPTION_SLOWDOWN] &&
	    (!overrides->slowdown || overrides->slowdown > TOPOLOGY_MAX_SLOWDOWN))
		return arguments_refuse(arguments, OPTION_SLOWDOWN,
					"it must be from 1 to a million");
	return true;
}

/* Builds the default cable, or a star if `hosts` is not 0, from text that --set can change. */
static struct topology *parse_shape(uint64_t hosts, const struct overrides *overrides)
{
	char text[64] = "{hosts: [h1, h2], links: [{endpoints: [h1, h2]}]}";
	struct topology_error error;

	if (hosts)
		snprintf(text, sizeof(text), "generate: {star: {hosts: %ju}}", (uintmax_t)hosts);

	struct topology *topology = topology_parse(NULL, text, overrides, &error);

	if (!topology)
		warnx("%s", error.text);
	return topology;
}

static struct topology *choose_shape(const struct arguments *arguments,
				     const struct overrides *overrides)
{
	const char *path = arguments->options[OPTION_TOPOLOGY];
	bool is_star = arguments->options[OPTION_HOSTS];
	struct topology_error error;
	uint64_t hosts = 0;

	if (path && is_star) {
		warnx("--hosts and --topology each give the whole network; choose one");
		return NULL;
	}
	if (path)
		return load(path, overrides);
	if (!arguments_quantity(arguments, OPTION_HOSTS, parse_count, &hosts))
		return NULL;
	if (overrides->assignments->count && (hosts || !is_star))
		return parse_shape(hosts, overrides);

	struct topology *topology =
		is_star ? topology_star((uint32_t)MIN(hosts, UINT32_MAX), &error)
			: topology_cable(&error);

	if (topology)
		topology_override(topology, overrides);
	else
		arguments_refuse(arguments, OPTION_HOSTS, error.text);
	return topology;
}

/* Virtual time has no wall clock to slow down. */
static bool choose_clock(struct topology *topology, const struct arguments *arguments)
{
	const char *name = arguments->options[OPTION_TIME];

	if (name && strcmp(name, "real") != 0 && strcmp(name, "virtual") != 0)
		return arguments_refuse(arguments, OPTION_TIME, "choose real or virtual");
	if (name)
		topology->virtual_time = strcmp(name, "virtual") == 0;
	if (topology->virtual_time)
		topology->slowdown = 1;
	return true;
}

static bool complete(struct topology *topology, const struct arguments *arguments)
{
	const char *flows_path = arguments->options[OPTION_FLOWS];
	struct topology_error error;

	if (!arguments_quantity(arguments, OPTION_WARMUP, parse_time, &topology->warmup_ps) ||
	    !choose_clock(topology, arguments))
		return false;
	if (flows_path && !topology_add_flow_file(topology, flows_path, &error))
		return report_file_error(&error);
	for (uint32_t i = 0; i < topology->notice_count && !arguments->options[OPTION_QUIET]; i++)
		warnx("%s", topology->notices[i]);

	const char *problem = topology_slowdown_problem(topology);

	if (problem)
		warnx("bad slowdown: %s", problem);
	return !problem && wire_from_options(topology, arguments);
}

/* Leaves `*file` NULL if no option names faults. `rules` must outlive the file. */
static bool open_faults(const struct arguments *arguments, const char **rules,
			struct fault_file **file)
{
	const char *path = arguments->options[OPTION_FAULTS];
	struct topology_error error;
	size_t count = 0;

	for (int i = 0; i < arguments->given_count; i++)
		if (arguments->given[i].id == OPTION_FAULT)
			rules[count++] = arguments->given[i].value;
	return (!path && !count) || (*file = fault_file_open(path, rules, &error)) ||
	       report_file_error(&error);
}

struct topology *network_from_options(const struct arguments *arguments)
{
	struct assignments assignments = { 0 };
	struct overrides overrides = { .assignments = &assignments };
	const char *rules[MAX_GIVEN_OPTIONS + 1] = { NULL };
	struct fault_file *faults = NULL;
	struct topology_error error;
	bool ok = read_assignments(arguments, &assignments) &&
		  read_overrides(arguments, &overrides) && open_faults(arguments, rules, &faults);

	if (faults)
		fault_file_lend_seed(faults, &overrides);

	struct topology *topology = ok ? choose_shape(arguments, &overrides) : NULL;

	ok = topology &&
	     (!faults || fault_file_apply(faults, topology, &error) || report_file_error(&error)) &&
	     complete(topology, arguments);
	assignments_free(&assignments);
	fault_file_free(faults);
	if (ok)
		return topology;
	topology_free(topology);
	return NULL;
}

struct topology *network_from_file(const char *path, const struct arguments *arguments)
{
	struct arguments with_file = *arguments;

	with_file.options[OPTION_TOPOLOGY] = path;
	return network_from_options(&with_file);
}

const struct topology_node *network_find_host(const struct topology *topology, const char *name)
{
	const struct topology_node *host = topology_find_host(topology, name);
	struct suggestion suggestion = { .typed = name };

	if (host)
		return host;
	for (uint32_t i = 0; i < topology->host_count; i++)
		suggest(&suggestion, topology->nodes[i].name);
	warn_unknown_host(&suggestion);
	return NULL;
}
