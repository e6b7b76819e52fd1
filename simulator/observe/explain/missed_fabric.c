/* A program that falls back to TCP or to shared memory passes its test, and tests no RDMA. */
#include <err.h>
#include <stdlib.h>

#include "simulator/host/accounts.h"
#include "simulator/observe/explain/explain.h"
#include "simulator/topology/impairments.h"

/* What frames did on the links of one kind. */
struct usage {
	const struct port *example; /* or NULL if no link is of that kind */
	uint64_t frames;
};

static void count(struct usage *usage, const struct port *port)
{
	if (!usage->example)
		usage->example = port;
	usage->frames += port->counters.frames;
}

static bool is_unused(const struct usage *usage)
{
	return usage->example && !usage->frames;
}

/* Returns whether the link has an impairment other than a rate and a delay. */
static bool harms_frames(const struct impairments *link)
{
	return !impairments_equal(
		link, &(struct impairments){ .rate_bps = link->rate_bps,
					     .delay_ps = link->delay_ps,
					     .spare_acks = link->spare_acks,
					     .reorder_delay_ps = link->reorder_delay_ps });
}

/* A frame within one host goes no further than that host's link to its switch. */
static bool shows_frames_between_hosts(const struct port *port)
{
	return port->counters.drops ||
	       (port->counters.frames && (!port->node->is_nic || port->far->node->is_nic));
}

static uint64_t socket_bytes(const struct cluster *cluster)
{
	uint64_t bytes = 0;

	for (uint32_t i = 0; i < cluster->topology->host_count; i++)
		bytes += cluster->hosts[i].socket_tx_bytes;
	return bytes;
}

/* A program often falls back to TCP after rdma_cm has failed, so CM messages alone do not count. */
static bool has_data_frames(struct cluster *cluster)
{
	struct counters *hosts = accounts_of_hosts(cluster);
	bool found = false;

	for (uint32_t i = 0; i < cluster->topology->host_count; i++)
		found |= hosts[i].tx_packets > hosts[i].cm_messages_sent;
	free(hosts);
	return found;
}

void explain_missed_fabric(struct cluster *cluster)
{
	struct usage harmful = { 0 }, timed = { 0 };
	bool used_rdma = false;

	for (size_t i = 0; i < 2 * (size_t)cluster->topology->link_count; i++) {
		const struct port *port = &cluster->fabric->ports[i];

		used_rdma |= shows_frames_between_hosts(port);
		if (harms_frames(&port->impairments))
			count(&harmful, port);
		if (port->impairments.rate_bps || port->impairments.delay_ps)
			count(&timed, port);
	}

	const struct usage *impaired = harmful.example ? &harmful : &timed;

	if (socket_bytes(cluster) && !(used_rdma && has_data_frames(cluster)))
		warnx("the hosts talked only by TCP or UDP (%ju bytes), and no RDMA data crossed "
		      "the fabric",
		      (uintmax_t)socket_bytes(cluster));
	else if (is_unused(impaired))
		warnx("the impairments met no frame, and so tested nothing: no RDMA traffic "
		      "crossed an impaired link, such as %s-%s",
		      impaired->example->node->model->name,
		      impaired->example->far->node->model->name);
}
