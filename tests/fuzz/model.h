/* What must hold of a topology, or of the error in its place, whichever format it came from. */
#pragma once

#include "simulator/topology/print/print.h"
#include "simulator/topology/topology.h"
#include "simulator/topology/yaml/yaml.h"
#include "tests/fuzz/fuzz.h"

/* One line, which begins with the name of the file, or of another that the file names. */
static inline void check_error(const struct topology_error *error, const char *path)
{
	char name[sizeof(error->text)];

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(error->text, ":"), error->text);
	CHECK(strncmp(error->text, path, strlen(path)) == 0 || strncmp(name, "...", 3) == 0 ||
	      access(name, F_OK) == 0);
	CHECK(!strchr(error->text, '\n'));
}

static inline void check_model(const struct topology *topology)
{
	static FILE *nowhere;

	CHECK(topology->host_count <= TOPOLOGY_MAX_HOSTS &&
	      topology->link_count <= TOPOLOGY_MAX_LINKS &&
	      topology->flow_count <= TOPOLOGY_MAX_FLOWS && topology->slowdown >= 1);
	for (uint32_t i = 0; i < topology->link_count; i++)
		CHECK(MAX(topology->links[i].ends[0], topology->links[i].ends[1]) <
		      topology->node_count);
	for (uint32_t i = 0; i < topology->host_count; i++)
		CHECK(topology_find_host(topology, topology->nodes[i].name) == &topology->nodes[i]);
	for (uint32_t i = 0; i < topology->flow_count; i++)
		CHECK(MAX(topology->flows[i].from, topology->flows[i].to) < topology->nic_count);

	nowhere = nowhere ? nowhere : fopen("/dev/null", "we");
	topology_describe(topology, nowhere);
	topology_draw(topology, nowhere);
}

static inline void try_topology(const uint8_t *data, size_t size)
{
	struct memory_file file = memory_file(data, size);
	struct topology_error error;
	struct topology *topology = topology_load(file.path, &(struct overrides){ 0 }, &error);

	if (topology) {
		check_model(topology);
		topology_free(topology);
	} else {
		check_error(&error, file.path);
	}
	close(file.fd);
}
