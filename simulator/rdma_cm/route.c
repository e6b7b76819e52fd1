/* librdmacm moves a queue pair through its states itself, with attributes from here. */
#include <endian.h>
#include <string.h>

#include "simulator/rdma_cm/internal.h"
#include "wire/device/device.h"

enum {
	SELECTOR_EXACTLY = 2,
	FLOW_LABEL_MASK = 0xfffff,
};

/* Returns the GID that IP over InfiniBand gives a multicast address, as in RFC 4391. */
static struct in6_addr infiniband_group(const struct in6_addr *group)
{
	struct in6_addr gid = *group;
	bool ipv4 = ip_is_ipv4(group);

	gid.s6_addr16[0] = htons(0xff12);
	gid.s6_addr16[1] = htons(ipv4 ? 0x401b : 0x601b);
	gid.s6_addr16[2] = htons(DEFAULT_PKEY);
	if (ipv4) {
		gid.s6_addr32[2] = 0;
		gid.s6_addr[12] &= 0x0f;
	}
	return gid;
}

/* A group needs a GRH. Any other address needs only its LID. */
static void address_on_infiniband(const struct nic *nic, const struct cm_route *route,
				  struct ib_uverbs_ah_attr *address)
{
	const struct nic *peer = nic_by_gid(nic->cluster, &route->remote);
	struct in6_addr gid = peer ? gid_of_entry(&peer->identity, GID_LINK_LOCAL)
				   : infiniband_group(&route->remote);

	address->is_global = !peer;
	address->dlid = peer ? peer->identity.lid : FIRST_MULTICAST_LID;
	address->sl = route->traffic_class >> PRIORITY_SHIFT;
	memcpy(address->grh.dgid, &gid, sizeof(address->grh.dgid));
}

struct ib_uverbs_ah_attr route_address(const struct nic *nic, const struct cm_route *route)
{
	/*
	 * With no GID, the index is past the end of the table, and the verb that is given it fails.
	 */
	struct ib_uverbs_ah_attr address = {
		.grh = { .sgid_index = (uint8_t)device_choose_gid(nic, &route->remote),
			 .flow_label = route->flow_label,
			 .hop_limit = HOP_LIMIT,
			 .traffic_class = route->traffic_class },
		.is_global = 1,
		.port_num = PORT_NUMBER,
	};

	memcpy(address.grh.dgid, &route->remote, sizeof(address.grh.dgid));
	if (nic_profile(nic)->protocol == PROTOCOL_INFINIBAND)
		address_on_infiniband(nic, route, &address);
	else if (nic_profile(nic)->protocol == PROTOCOL_IWARP)
		address.dlid =
			PERMISSIVE_LID; /* tells the provider that rdma_cm made the address */
	return address;
}

/* Returns the ACK timeout that a path has unless an option says otherwise. */
static uint8_t default_ack_timeout(const struct id *id)
{
	return (uint8_t)MIN(id->service->cluster->topology->cm.packet_lifetime + 1, 31);
}

/* The flow label is that of cma_get_roce_udp_flow_label in Linux's cma.c. */
void route_resolve(struct id *id)
{
	id->route.traffic_class = id->type_of_service;
	if (nic_profile(id->nic)->protocol == PROTOCOL_ROCE)
		id->route.flow_label =
			(31U * id->source.port + id->destination.port) & FLOW_LABEL_MASK;
	id->route_ack_timeout = id->has_ack_timeout && id->ack_timeout
					? cm_ack_timeout(id->ack_timeout - 1)
					: default_ack_timeout(id);
}

static uint8_t own_ack_timeout(const struct id *id)
{
	return id->has_ack_timeout ? id->ack_timeout : id->route_ack_timeout;
}

enum ibv_mtu route_mtu(const struct id *id)
{
	uint32_t bytes = id->nic->model->settings.device.mtu;

	if (id->connection && id->connection->request.type == CM_REQ)
		return id->connection->request.mtu;
	return (enum ibv_mtu)(__builtin_ctz(bytes) - 7);
}

static void describe_path(const struct id *id, struct ib_user_path_rec *path)
{
	path->reversible = 1;
	path->numb_path = 1;
	path->mtu = route_mtu(id);
	path->hop_limit = HOP_LIMIT;
	path->flow_label = htobe32(id->route.flow_label);
	path->traffic_class = id->route.traffic_class;
	path->packet_life_time = (uint8_t)(MAX(own_ack_timeout(id), 1) - 1);
	path->mtu_selector = path->packet_life_time_selector = SELECTOR_EXACTLY;
}

static void describe_infiniband(const struct id *id, struct ib_user_path_rec *path)
{
	struct ib_uverbs_ah_attr address = route_address(id->nic, &id->route);
	struct in6_addr gid = gid_of_entry(&id->nic->identity, GID_LINK_LOCAL);

	memcpy(path->sgid, &gid, sizeof(gid));
	if (id->state < ID_ADDRESS_RESOLVED)
		return;
	memcpy(path->dgid, address.grh.dgid, sizeof(path->dgid));
	path->slid = htobe16(id->nic->identity.lid);
	path->dlid = htobe16(address.dlid);
	path->sl = address.sl;
	path->hop_limit = 0; /* the path stays within the subnet */
}

int serve_query_route(const struct call *call)
{
	struct rdma_ucm_query_route_resp *route = &call->response->route;
	const struct id *id = call->id;

	route->src_addr = address_to_socket(&id->source);
	route->dst_addr = address_to_socket(&id->destination);
	route->ibdev_index = id->nic ? id->nic->presence.index : UINT32_MAX;
	if (!id->nic)
		return 0;
	route->node_guid = htobe64(id->nic->identity.guid);
	route->port_num = PORT_NUMBER;
	route->ib_route[0].pkey = htobe16(DEFAULT_PKEY);
	memcpy(route->ib_route[0].sgid, &id->route.local, sizeof(id->route.local));
	memcpy(route->ib_route[0].dgid, &id->route.remote, sizeof(id->route.remote));
	route->num_paths = id->state >= ID_ROUTE_RESOLVED;
	if (route->num_paths)
		describe_path(id, &route->ib_route[0]);
	if (nic_profile(id->nic)->protocol == PROTOCOL_INFINIBAND)
		describe_infiniband(id, &route->ib_route[0]);
	return 0;
}

/* Returns the peer's REQ or REP, or NULL if it has not come. */
static const struct cm_message *peer_terms(const struct id *id)
{
	const struct cm_connection *connection = id->connection;

	if (!connection || id->qp_type == IBV_QPT_UD || !connection->remote_id)
		return NULL;
	return connection->active ? &connection->reply : &connection->request;
}

/*
 * Returns how many reads this side may have in flight, as their initiator or as their responder.
 * The figures are the REP's, or the REQ's until there is a REP.
 */
static uint8_t depth(const struct cm_connection *connection, bool as_initiator)
{
	const struct cm_message *terms =
		connection->reply.type ? &connection->reply : &connection->request;
	bool in_own_terms = (bool)connection->reply.type != connection->active;

	return (uint8_t)(as_initiator == in_own_terms ? terms->initiator_depth
						      : terms->responder_resources);
}

static void describe_init(const struct id *id, struct ib_uverbs_qp_attr *attr)
{
	attr->qp_attr_mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			      (id->qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	if (!id->connection || id->qp_type == IBV_QPT_UD)
		return;
	attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	if (depth(id->connection, false))
		attr->qp_access_flags |=
			IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC | ACCESS_FLUSH_GLOBAL;
}

static void describe_connected(const struct id *id, const struct cm_message *peer,
			       struct ib_uverbs_qp_attr *attr)
{
	bool reliable = id->connection->request.transport != CM_TRANSPORT_UC;

	if (attr->qp_state == IBV_QPS_RTR)
		attr->qp_attr_mask |=
			IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
			(reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
	else
		attr->qp_attr_mask |= IBV_QP_SQ_PSN |
				      (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
							  IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC
						: 0);
	attr->ah_attr = route_address(id->nic, &id->route);
	attr->path_mtu = route_mtu(id);
	attr->dest_qp_num = peer->qpn;
	attr->rq_psn = id->psn;
	attr->sq_psn = peer->psn;
	attr->max_dest_rd_atomic = depth(id->connection, false);
	attr->max_rd_atomic = depth(id->connection, true);
	attr->timeout = own_ack_timeout(id);
	attr->retry_cnt = (uint8_t)id->connection->request.retry_count;
	attr->rnr_retry = (uint8_t)peer->rnr_retry_count;
}

static bool has_ended(const struct cm_connection *connection)
{
	enum cm_state state = connection->state;

	return state == CM_DREQ_SENT || state == CM_DREQ_RECEIVED || state == CM_TIME_WAIT ||
	       state == CM_CLOSED;
}

/*
 * As in Linux, an id with no connection gives the attributes of INIT, whichever state is asked for.
 */
int serve_init_qp_attr(const struct call *call)
{
	struct ib_uverbs_qp_attr *attr = &call->response->qp_attr;
	uint32_t state = call->command->init_qp_attr.qp_state;
	const struct id *id = call->id;
	const struct cm_message *peer = peer_terms(id);
	bool connects = id->connection && id->qp_type != IBV_QPT_UD;

	if (!id->nic || state > IBV_QPS_ERR ||
	    (connects &&
	     (has_ended(id->connection) || state < IBV_QPS_INIT || state > IBV_QPS_RTS)))
		return EINVAL;
	attr->qp_attr_mask = IBV_QP_STATE;
	attr->qp_state = state;
	attr->port_num = PORT_NUMBER;
	attr->qkey = id->qp_type == IBV_QPT_UD ? UDP_QKEY : 0;
	if (state == IBV_QPS_INIT || !connects)
		describe_init(id, attr);
	else if (peer)
		describe_connected(id, peer, attr);
	else
		return EINVAL;
	return 0;
}
