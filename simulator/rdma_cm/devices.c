/* Which devices an id can use, and what becomes of it when its device is removed or fails over. */
#include "simulator/rdma_cm/internal.h"
#include "wire/device/model.h"

/* As in Linux's ucma.c, an id that has not accepted its request has no uid, and gets no event. */
static void notify(struct id *id, enum rdma_cm_event_type type)
{
	if (id->uid)
		event_post(id, type, 0);
}

/* The id stays until its program destroys it, but it gives up its port and its connection. */
static void detach(struct id *id)
{
	notify(id, RDMA_CM_EVENT_DEVICE_REMOVAL);
	port_release(id);
	if (id->connection)
		cm_release(id->connection);
	id->connection = NULL;
	id->state = ID_IDLE;
	id->lost_device = true;
}

/* A listener on a wildcard address belongs to no device, so it outlasts them all. */
void rdma_cm_nic_changed(struct rdma_cm *service, const struct nic *nic, enum nic_change change)
{
	if (change != NIC_REMOVED && change != NIC_FAILED_OVER)
		return;
	list_for_each(struct event_channel, channel, &service->channel_list, node) {
		if (change == NIC_REMOVED)
			events_purge_requests(channel, nic);
		list_for_each(struct id, id, &channel->ids, node) {
			if (id->nic != nic || id->lost_device)
				continue;
			if (change == NIC_REMOVED)
				detach(id);
			else
				notify(id, RDMA_CM_EVENT_ADDR_CHANGE);
		}
	}
}

int device_find_gid(const struct nic *nic, const struct in6_addr *ip)
{
	uint8_t kind = ip_is_ipv4(ip) ? GID_IPV4 : GID_IPV6;
	int index = gid_table_find(&nic->gids, kind);

	if (nic->presence.removed)
		return -1;
	if (nic_profile(nic)->protocol != PROTOCOL_ROCE)
		return 0;

	/* The default model has its IPv4 address three times. Linux has it at index 1. */
	if (index == 0 && nic->gids.entries[1] == kind)
		return 1;
	return index >= 0 ? index : gid_table_find(&nic->gids, kind | GID_V1);
}

int device_choose_gid(const struct nic *nic, const struct in6_addr *remote)
{
	const struct nic *peer = nic_by_gid(nic->cluster, remote);
	uint8_t kind = ip_is_ipv4(remote) ? GID_IPV4 : GID_IPV6;
	int v1 = gid_table_find(&nic->gids, kind | GID_V1);

	if (v1 >= 0 && !nic->presence.removed && peer &&
	    gid_table_find(&nic_profile(peer)->gids, kind) < 0)
		return v1;
	return device_find_gid(nic, remote);
}

/*
 * Tells whether the device is set up with a GID of that family, even if the GID has left for now.
 */
static bool has_family(const struct nic *nic, const struct in6_addr *ip)
{
	const struct device_profile *profile = nic_profile(nic);
	uint8_t kind = ip_is_ipv4(ip) ? GID_IPV4 : GID_IPV6;

	return profile->protocol != PROTOCOL_ROCE || gid_table_find(&profile->gids, kind) >= 0 ||
	       gid_table_find(&profile->gids, kind | GID_V1) >= 0;
}

bool devices_can_connect(const struct id *id, const struct nic *source, const struct nic *target,
			 const struct in6_addr *ip)
{
	const struct device_profile *own = nic_profile(source);
	struct text text = { "rdma_cm address error: " };

	if (source->presence.removed)
		text_add(&text, "the device has been removed");
	else if (device_find_gid(source, ip) < 0)
		text_add(&text, "the device has no IPv%d GID", ip_is_ipv4(ip) ? 4 : 6);
	else if (own->protocol != PROTOCOL_ROCE && is_external(source, ip))
		text_add(&text, "the model %s cannot reach guests or other machines",
			 model_names[own->model]);
	else if (target && nic_profile(target)->protocol != own->protocol)
		text_add(&text, "this device is of the model %s, and %s's is of the model %s",
			 model_names[own->model], target->host->name,
			 model_names[nic_profile(target)->model]);
	else if (target && !has_family(target, ip))
		text_add(&text, "%s's device has no IPv%d GID", target->host->name,
			 ip_is_ipv4(ip) ? 4 : 6);
	else
		return true;
	diagnostics_print(id->service->diagnostics, DIAGNOSTIC_EXPLANATION, source, 0, &text);
	return false;
}
