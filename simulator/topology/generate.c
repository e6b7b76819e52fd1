/* Topologies that need no file. Their links are perfect. */
#include "simulator/topology/builder.h"

static bool add_numbered_hosts(struct builder *builder, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		char name[sizeof("h4294967295")];

		snprintf(name, sizeof(name), "h%u", i + 1);
		if (!builder_add_host(builder, name, 0))
			return false;
	}
	return count || error_at(builder->error, NOWHERE, "a topology needs at least one host");
}

static bool join(struct builder *builder, uint32_t a, uint32_t b)
{
	return builder_add_link(builder, &(struct topology_link){ .ends = { a, b } }, 0);
}

struct topology *topology_cable(struct topology_error *error)
{
	struct builder builder;

	builder_start(&builder, NULL, error);

	bool ok = add_numbered_hosts(&builder, 2) && join(&builder, 0, 1);

	return builder_finish(&builder, ok && builder_connect(&builder));
}

struct topology *topology_star(uint32_t hosts, struct topology_error *error)
{
	struct builder builder;

	builder_start(&builder, NULL, error);

	bool ok = add_numbered_hosts(&builder, hosts) && builder_add_switch(&builder, "s1", 0);

	for (uint32_t host = 0; ok && host < hosts; host++)
		ok = join(&builder, host, hosts);
	return builder_finish(&builder, ok && builder_connect(&builder));
}
