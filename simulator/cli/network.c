/* A file or a built-in shape comes first; the options for links and the seed then override it. */
#include "simulator/cli/network.h"

#include <err.h>

#include "simulator/topology/units.h"
#include "wire/base/base.h"

struct topology *network_from_file(const char *path)
{
	struct topology_error error;
	struct topology *topology = topology_load(path, &error);

	/* Editors look for FILE:LINE at the start of the line, so it has no prefix. */
	if (!topology)
		fprintf(stderr, "%s\n", error.text);
	return topology;
}

static struct topology *choose_shape(const struct arguments *arguments)
{
	const char *path = arguments->options[OPTION_TOPOLOGY];
	struct topology_error error;
	struct topology *topology;
	uint64_t hosts = 0;

	if (!arguments->options[OPTION_HOSTS]) {
		if (path)
			return network_from_file(path);
		topology = topology_cable(&error);
		if (!topology)
			warnx("%s", error.text);
		return topology;
	}
	if (path) {
		warnx("--hosts and --topology each give the whole network; choose one");
		return NULL;
	}
	if (!arguments_quantity(arguments, OPTION_HOSTS, parse_count, &hosts))
		return NULL;
	topology = topology_star((uint32_t)MIN(hosts, UINT32_MAX), &error);
	if (!topology)
		arguments_refuse(arguments, OPTION_HOSTS, error.text);
	return topology;
}

static bool apply_overrides(struct topology *topology, const struct arguments *arguments)
{
	for (int id = 0; id < OPTION_COUNT; id++) {
		const char *key = option_specs[id].link_key;
		const char *value = arguments->options[id];
		struct topology_error error;

		if (key && value && !topology_set_all_links(topology, key, value, &error)) {
			warnx("--%s: %s", option_specs[id].name, error.text);
			return false;
		}
	}
	return arguments_quantity(arguments, OPTION_SEED, parse_count, &topology->seed);
}

struct topology *network_from_options(const struct arguments *arguments)
{
	struct topology *topology = choose_shape(arguments);

	if (topology && !apply_overrides(topology, arguments)) {
		topology_free(topology);
		return NULL;
	}
	return topology;
}

void network_refuse_host(const struct suggestion *suggestion)
{
	if (suggestion->nearest)
		warnx("no host is named '%s'; did you mean '%s'?", suggestion->typed,
		      suggestion->nearest);
	else
		warnx("no host is named '%s'", suggestion->typed);
}

const struct topology_node *network_find_host(const struct topology *topology, const char *name)
{
	const struct topology_node *host = topology_find_host(topology, name);
	struct suggestion suggestion = { .typed = name };

	if (host)
		return host;
	for (uint32_t i = 0; i < topology->host_count; i++)
		suggest(&suggestion, topology->nodes[i].name);
	network_refuse_host(&suggestion);
	return NULL;
}
