#include <errno.h>
#include <string.h>

#include "simulator/flows/flows.h"
#include "simulator/host/internal.h"
#include "simulator/topology/device.h"
#include "simulator/topology/identity.h"
#include "wire/control/host_mark.h"

/* Numbers up to this one are kept for management, as they are on rxe. */
enum {
	LAST_RESERVED_QPN = 16
};

static void add_address(struct nic *nic, struct in6_addr address)
{
	must(map_put(&nic->cluster->nics_by_gid, gid_key(&address), nic));
}

static void add_addresses(struct nic *nic)
{
	add_address(nic, nic->identity.ipv4);
	add_address(nic, nic->identity.ipv6);
	if (gid_table_find(&nic->gids, GID_LINK_LOCAL) >= 0 ||
	    gid_table_find(&nic->gids, GID_LINK_LOCAL | GID_V1) >= 0)
		add_address(nic, gid_of_entry(&nic->identity, GID_LINK_LOCAL));
	if (nic->identity.lid)
		add_address(nic, lid_address(nic->identity.lid));
}

static void init_nic(struct cluster *cluster, uint32_t index)
{
	const struct topology_node *model = &cluster->topology->nodes[index];
	struct host *host = &cluster->hosts[model->host];
	struct nic *nic = &cluster->nics[index];

	*nic = (struct nic){
		.cluster = cluster,
		.host = host,
		.index = index,
		.model = model,
		.identity = { .ipv4 = ip_from_ipv4(model->ipv4),
			      .ipv6 = model->ipv6,
			      .guid = model->guid,
			      .rate_bps = topology_nic_rate(cluster->topology, model),
			      .lid = topology_nic_lid(cluster->topology, model) },
		.gids = model->settings.device.gids,
		.presence = { .index = model->device },
		.last_qpn = LAST_RESERVED_QPN,
		.counters = must_calloc(1, sizeof(*nic->counters)),
	};
	memcpy(nic->identity.mac, model->mac, MAC_BYTES);
	add_addresses(nic);
	host->nics[model->device] = nic;
	host->next_device_index = ++host->nic_count;
}

static void update_port_state(struct nic *nic)
{
	bool down = !nic_is_up(nic_node(nic));

	if (down == nic->down)
		return;
	TRACE(nic->cluster->fabric, nic->index, 0, "port is %s", down ? "down" : "up");
	nic->down = down;
	nic->times_down += down;
	hotplug_port_changed(nic);
	list_for_each(struct process, process, &nic->cluster->processes, node) {
		struct control_packet notice =
			control_packet(down ? CONTROL_PORT_DOWN : CONTROL_PORT_UP);

		if (process->nic != nic)
			continue;
		process->shared->port_down = down;
		process_send(process, &notice);
	}
}

static void on_fabric_event(struct observer *observer, const struct fabric_event *event)
{
	struct cluster *cluster = container_of(observer, struct cluster, observer);

	if (event->kind == EVENT_NIC_STATE)
		update_port_state(&cluster->nics[node_index(cluster->fabric, event->port->node)]);
	else if (event->kind == EVENT_CHANGE)
		hotplug_apply(cluster, event->change);
	else if (event->kind == EVENT_RULES)
		device_setup_review(cluster);
	else
		evidence_note_loss(cluster, event->frame, event->port,
				   drop_reason_texts[event->reason]);
}

void cluster_init(struct cluster *cluster, const struct cluster_options *options)
{
	const struct topology *topology = options->fabric->topology;

	*cluster = (struct cluster){
		.options = *options,
		.topology = topology,
		.fabric = options->fabric,
		.loop = options->loop,
		.direct = options->may_go_direct,
		.hosts = must_calloc(topology->host_count, sizeof(struct host)),
		.nics = must_calloc(topology->nic_count, sizeof(struct nic)),
		.client = { .arrived = relay_arrived, .find_queue = relay_find_queue },
		.observer = { .kinds = EVENT_BIT(EVENT_NIC_STATE) | EVENT_BIT(EVENT_DROPPED) |
				       EVENT_BIT(EVENT_UNSENT) | EVENT_BIT(EVENT_CHANGE) |
				       EVENT_BIT(EVENT_RULES),
			      .on_event = on_fabric_event },
	};
	list_init(&cluster->processes);
	list_init(&cluster->unflushed);
	list_init(&cluster->closing);
	list_init(&cluster->groups);
	for (uint32_t i = 0; i < topology->host_count; i++)
		cluster->hosts[i] = (struct host){ .cluster = cluster,
						   .index = i,
						   .name = topology->nodes[i].name };
	for (uint32_t i = 0; i < topology->nic_count; i++)
		init_nic(cluster, i);
	cluster->fabric->clients[CLIENT_PROGRAMS] = &cluster->client;
	fabric_observe(cluster->fabric, &cluster->observer);
}

void cluster_flush(struct cluster *cluster)
{
	relay_flush(cluster);
	host_qps_retire(cluster);
}

void cluster_end_processes(struct cluster *cluster)
{
	list_for_each(struct process, process, &cluster->processes, node)
		process_end(process);
}

void cluster_close(struct cluster *cluster)
{
	/* The frames that a deadlock still holds in a NIC were never sent. */
	list_for_each(struct host_qp, qp, &cluster->closing, node)
		nic_queue_close(&qp->queue);
	host_qps_retire(cluster);
	accounts_close(cluster);
}

void cluster_free(struct cluster *cluster)
{
	for (uint32_t i = 0; i < cluster->topology->nic_count; i++) {
		free(cluster->nics[i].counters);
		map_free(&cluster->nics[i].qps);
		map_free(&cluster->nics[i].xrc_domains);
		map_free(&cluster->nics[i].xrc_srqs);
		map_free(&cluster->nics[i].connection_counts);
	}
	for (uint32_t i = 0; i < cluster->topology->host_count; i++) {
		free(cluster->hosts[i].verb_rules);
		map_free(&cluster->hosts[i].process_numbers);
	}
	map_free(&cluster->nics_by_gid);
	free(cluster->nics);
	free(cluster->hosts);
}

int cluster_find_nic(const struct cluster *cluster, const struct control_message *hello,
		     struct nic **nic)
{
	if (hello->hello.version != CONTROL_VERSION ||
	    !memchr(hello->hello.host, '\0', sizeof(hello->hello.host)))
		return EPROTO;

	const struct topology_node *node = topology_find_host(cluster->topology, hello->hello.host);
	const struct host *host = node ? &cluster->hosts[node->host] : NULL;

	if (!host || hello->hello.device >= host->nic_count)
		return ENODEV;
	*nic = host->nics[hello->hello.device];
	return 0;
}

struct host *host_of_pid(const struct cluster *cluster, pid_t pid)
{
	struct rlimit mark;

	if (prlimit(pid, RLIMIT_LOCKS, NULL, &mark) != 0)
		return NULL;
	for (uint32_t i = 0; i < cluster->topology->host_count; i++)
		if (host_mark_of(cluster->options.folder, cluster->hosts[i].name) == mark.rlim_cur)
			return &cluster->hosts[i];
	return NULL;
}

uint32_t nic_next_qpn(struct nic *nic)
{
	do
		nic->last_qpn = nic->last_qpn + 1 < FIRST_FLOW_QPN ? nic->last_qpn + 1
								   : LAST_RESERVED_QPN + 1;
	while (map_get(&nic->qps, nic->last_qpn));
	return nic->last_qpn;
}

static uint32_t count_connection(struct nic *nic, uint64_t key)
{
	uintptr_t number = (uintptr_t)map_get(&nic->connection_counts, key) + 1;

	must(map_put(&nic->connection_counts, key, (void *)number));
	return (uint32_t)number;
}

/*
 * The hash comes from the two NICs' names, and from how many such connections came before. The
 * number counts those of the two hosts, which is all that a fault rule can name.
 */
struct connection_name nic_name_connection(struct nic *nic, const struct nic *peer,
					   enum connection_kind kind)
{
	const struct topology *topology = nic->cluster->topology;
	uint64_t of_nics = (uint64_t)kind << 32 | (peer ? peer->index : NO_NIC);
	uint64_t of_hosts = (uint64_t)(kind + 1) << 32 | (peer ? peer->host->index : NO_NIC);
	uint64_t hash = hash_mix(identity_of_node(topology, nic->index), kind);

	if (peer)
		hash = hash_mix(hash, identity_of_node(topology, peer->index));
	return (struct connection_name){ hash_mix(hash, count_connection(nic, of_nics)),
					 count_connection(nic->host->nics[0], of_hosts) };
}
