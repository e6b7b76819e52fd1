/*
 * The rules for an address, of an address handle or of a connected queue pair, under each protocol.
 * wire/packet/lid.h says how frames carry InfiniBand's addresses.
 */
#include <arpa/inet.h>
#include <string.h>

#include "provider/verbs/internal.h"

enum {
	FLOW_LABEL_MASK = 0xfffff,
	SERVICE_LEVEL_MASK = 0xf,
};

static int check_source(struct engine *engine, uint8_t index, struct text *why)
{
	uint8_t length = device_of(engine)->profile.gids.length;

	if (index >= length) {
		text_add(why, "sgid_index is %u, but the GID table has %u entries", index, length);
		return EINVAL;
	}
	if (engine->shared->gids[index] != GID_EMPTY)
		return 0;
	text_add(why, "sgid_index is %u, and that entry of the GID table is empty", index);
	return ENODATA;
}

static int route_roce(struct path *path, struct engine *engine, const struct ibv_ah_attr *address,
		      struct text *why)
{
	uint8_t index = address->grh.sgid_index;
	bool ipv4 = ip_is_ipv4(&path->destination);

	if (!address->is_global) {
		text_add(why, "RoCE has no LIDs, so ah_attr needs is_global and the peer's GID");
		return EINVAL;
	}

	int error = check_source(engine, index, why);

	if (error)
		return error;
	path->source = gid_of_entry(&engine->nic, engine->shared->gids[index]);
	if (index == 0 && ip_is_ipv4(&path->source))
		leniency_report(device_of(engine), LENIENCY_GID_ZERO);
	if (IN6_IS_ADDR_UNSPECIFIED(&path->destination)) {
		text_add(why, "the dgid is all zeros");
		return EINVAL;
	}
	if (ip_is_ipv4(&path->source) == ipv4)
		return 0;
	if (!ip_is_multicast(&path->destination)) {
		text_add(why, "the dgid is IPv%d, but the GID at sgid_index %u is not",
			 ipv4 ? 4 : 6, index);
		return EINVAL;
	}

	/* A group gets the source address of its own IP version, whichever GID was named. */
	path->source = ipv4 ? engine->nic.ipv4 : engine->nic.ipv6;
	return 0;
}

/* A subnet routes by LID, so an address whose dlid is not set leads nowhere, whatever its GID. */
static int route_infiniband(struct path *path, struct engine *engine,
			    const struct ibv_ah_attr *address, bool connected, struct text *why)
{
	const struct nic_identity *nic = &engine->nic;
	int error = address->is_global ? check_source(engine, address->grh.sgid_index, why) : 0;
	bool has_grh = address->is_global && !connected && address->dlid &&
		       !ip_is_ipv4(&path->destination);

	path->traffic_class = traffic_class_of_level(address->sl & SERVICE_LEVEL_MASK);
	if (has_grh) {
		path->source = lid_global_source(gid_of_entry(nic, GID_LINK_LOCAL), nic->lid,
						 address->grh.traffic_class);
	} else {
		path->source = lid_address(nic->lid);
		path->destination = lid_address(address->dlid);
	}
	return error;
}

int path_from_address(struct path *path, struct engine *engine, const struct ibv_ah_attr *address,
		      bool connected, struct text *why)
{
	if (engine->failed)
		return EIO;
	if (address->port_num != PORT_NUMBER) {
		text_add(why, "ah_attr needs port_num %d", PORT_NUMBER);
		return EINVAL;
	}
	*path = (struct path){
		.flow_label = address->is_global ? address->grh.flow_label & FLOW_LABEL_MASK : 0,
		.traffic_class = address->grh.traffic_class,
		.hop_limit = HOP_LIMIT,
	};
	memcpy(&path->destination, &address->grh.dgid, sizeof(path->destination));
	memcpy(path->source_mac, engine->nic.mac, MAC_BYTES);

	switch (device_of(engine)->profile.protocol) {
	case PROTOCOL_INFINIBAND:
		return route_infiniband(path, engine, address, connected, why);
	case PROTOCOL_IWARP:
		path->source = ip_is_ipv4(&path->destination) ? engine->nic.ipv4 : engine->nic.ipv6;
		return 0;
	default:
		return route_roce(path, engine, address, why);
	}
}

bool address_is_roce_v1(struct engine *engine, const struct ibv_ah_attr *address)
{
	return device_of(engine)->profile.protocol == PROTOCOL_ROCE &&
	       engine->shared->gids[address->grh.sgid_index] & GID_V1;
}

void path_explain_unreachable(const struct path *path, struct text *text)
{
	const struct in6_addr *gid = &path->destination;
	char address[INET6_ADDRSTRLEN];

	if (ip_is_ipv4(gid))
		inet_ntop(AF_INET, &gid->s6_addr32[3], address, sizeof(address));
	else
		inet_ntop(AF_INET6, gid, address, sizeof(address));
	text_add(text, "no host that this device can reach has the GID %s", address);
}

void path_choose_port(struct path *path, uint32_t qpn, uint32_t dest_qpn)
{
	/*
	 * The product is symmetric, so both directions get the same label, as they do in the
	 * kernel.
	 */
	uint32_t label = (uint32_t)hash_mix(0, (uint64_t)qpn * dest_qpn) & FLOW_LABEL_MASK;

	path->source_port =
		ibv_flow_label_to_udp_sport(path->flow_label ? path->flow_label : label);
}

/* Source GIDs. A forked child has no shared page, and holds nothing. */

void source_gid_release(struct source_gid *gid, struct engine *engine)
{
	if (gid->held && engine->shared)
		engine->shared->gid_users[gid->index]--;
	gid->held = false;
}

void source_gid_hold(struct source_gid *gid, struct engine *engine,
		     const struct ibv_ah_attr *address)
{
	source_gid_release(gid, engine);
	if (device_of(engine)->profile.protocol != PROTOCOL_ROCE)
		return;
	*gid = (struct source_gid){ address->grh.sgid_index, true };
	engine->shared->gid_users[gid->index]++;
}

bool path_cut_if_stale(struct path *path, struct source_gid gid, const struct engine *engine)
{
	struct in6_addr nowhere =
		ip_is_ipv4(&path->destination) ? ip_from_ipv4((struct in_addr){ 0 }) : in6addr_any;

	if (!gid.held || !engine->shared || engine->shared->gids[gid.index] != GID_EMPTY ||
	    IN6_ARE_ADDR_EQUAL(&path->destination, &nowhere))
		return false;
	path->destination = nowhere;
	return true;
}

void paths_follow_gids(struct engine *engine)
{
	list_for_each(struct endpoint, endpoint, &engine->endpoints, node) {
		struct queue_pair *qp = container_of(endpoint, struct queue_pair, endpoint);
		struct text text = { 0 };

		if (!path_cut_if_stale(&endpoint->qp.attributes.path, qp->source_gid, engine))
			continue;
		text_add(&text,
			 "its source GID has left entry %u of the GID table, so it can no longer "
			 "reach its peer",
			 qp->source_gid.index);
		send_diagnostic(engine, DIAGNOSTIC_EXPLANATION, qp_number(&endpoint->qp), &text);
	}
}
