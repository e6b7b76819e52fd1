/*
 * The summary of a topology. Links that behave alike share a heading, so that one bad cable stands
 * out among thousands, and every list is cut short with a count of the rest.
 */
#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "simulator/topology/impairments.h"

#define MAX_ROWS   8u
#define MAX_GROUPS 12u

struct link_group {
	const struct topology_link *shown[MAX_ROWS];
	uint32_t count;
};

static void print_host(const struct topology_node *host, int name_width, FILE *stream)
{
	char ipv4[INET_ADDRSTRLEN], ipv6[INET6_ADDRSTRLEN];

	fprintf(stream, "  %-*s  %-14s  %s\n", name_width, host->name,
		inet_ntop(AF_INET, &host->ipv4, ipv4, sizeof(ipv4)),
		inet_ntop(AF_INET6, &host->ipv6, ipv6, sizeof(ipv6)));
}

/* The last host is always shown, since `pair` runs its client there. */
static void print_hosts(const struct topology *topology, FILE *stream)
{
	const struct topology_node *last = &topology->nodes[topology->host_count - 1];
	uint32_t before_last = MIN(topology->host_count, MAX_ROWS) - 1;
	size_t width = strlen(last->name);

	for (uint32_t i = 0; i < before_last; i++)
		width = MAX(width, strlen(topology->nodes[i].name));
	fputs("\nHosts\n", stream);
	for (uint32_t i = 0; i < before_last; i++)
		print_host(&topology->nodes[i], (int)width, stream);
	if (topology->host_count > MAX_ROWS)
		fprintf(stream, "  ... %u more\n", topology->host_count - MAX_ROWS);
	print_host(last, (int)width, stream);
}

static void print_switches(const struct topology *topology, FILE *stream)
{
	uint32_t count = topology->node_count - topology->nic_count;

	if (!count)
		return;
	fputs("\nSwitches\n ", stream);
	for (uint32_t i = 0; i < MIN(count, MAX_ROWS); i++)
		fprintf(stream, "%s %s", i ? "," : "",
			topology->nodes[topology->nic_count + i].name);
	if (count > MAX_ROWS)
		fprintf(stream, " and %u more", count - MAX_ROWS);
	fputc('\n', stream);
}

static void print_impairments(const struct impairments *impairments, FILE *stream)
{
	const char *separator = "";

	for (const struct key *key = impairment_keys; key->name; key++) {
		if (!key_differs(key, impairments, &(struct impairments){ 0 }))
			continue;
		fprintf(stream, "%s%s %s", separator, key->name,
			key->kind ? key_format(key, impairments).text : "on");
		separator = ", ";
	}
	fputs(*separator ? "\n" : "perfect\n", stream);
}

static void print_group(const struct topology *topology, const struct link_group *group,
			FILE *stream)
{
	const struct impairments *from = group->shown[0]->from;

	fputs("  ", stream);
	for (uint32_t i = 0; i < MIN(group->count, MAX_ROWS); i++)
		fprintf(stream, "%s%s - %s", i ? ", " : "",
			topology->nodes[group->shown[i]->ends[0]].name,
			topology->nodes[group->shown[i]->ends[1]].name);
	if (group->count > MAX_ROWS)
		fprintf(stream, " and %u more", group->count - MAX_ROWS);
	fputc('\n', stream);

	if (impairments_equal(&from[0], &from[1])) {
		fputs("      ", stream);
		print_impairments(&from[0], stream);
		return;
	}
	for (size_t side = 0; side < 2; side++) {
		const char *end = side ? "the second" : "the first";

		fprintf(stream, "      from %s: ",
			group->count > 1 ? end : topology->nodes[group->shown[0]->ends[side]].name);
		print_impairments(&from[side], stream);
	}
}

static bool behave_alike(const struct topology_link *a, const struct topology_link *b)
{
	return impairments_equal(&a->from[0], &b->from[0]) &&
	       impairments_equal(&a->from[1], &b->from[1]);
}

static void print_links(const struct topology *topology, FILE *stream)
{
	struct link_group groups[MAX_GROUPS] = { 0 };
	uint32_t others = 0;

	for (uint32_t i = 0; i < topology->link_count; i++) {
		const struct topology_link *link = &topology->links[i];
		struct link_group *group = groups, *end = groups + MAX_GROUPS;

		while (group < end && group->count && !behave_alike(group->shown[0], link))
			group++;
		if (group == end)
			others++;
		else if (group->count++ < MAX_ROWS)
			group->shown[group->count - 1] = link;
	}
	fputs("\nLinks\n", stream);
	for (uint32_t i = 0; i < MAX_GROUPS && groups[i].count; i++)
		print_group(topology, &groups[i], stream);
	if (others)
		fprintf(stream, "  and %u more with other settings\n", others);
}

void topology_describe(const struct topology *topology, FILE *stream)
{
	uint32_t hosts = topology->host_count, links = topology->link_count;
	uint32_t switches = topology->node_count - topology->nic_count;

	fprintf(stream, "%u host%s, %u switch%s, %u link%s; seed %" PRIu64 "\n", hosts,
		hosts == 1 ? "" : "s", switches, switches == 1 ? "" : "es", links,
		links == 1 ? "" : "s", topology->seed);
	print_hosts(topology, stream);
	print_switches(topology, stream);
	print_links(topology, stream);
}
