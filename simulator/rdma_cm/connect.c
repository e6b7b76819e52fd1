/*
 * Connecting by IP address, as annex 11 of the specification has it: the service's identifier is
 * the port space and the port, and a request's private data begins with both addresses.
 */
#include <string.h>

#include "simulator/rdma_cm/internal.h"

/* An IPv4 address is in the last four bytes of its field, after zeros. */
struct ip_header {
	uint8_t version;
	uint8_t ip_version; /* in the high four bits */
	uint16_t source_port;
	struct in6_addr source;
	struct in6_addr destination;
};

enum {
	MAX_RETRY_COUNT = 7,
};

static bool is_datagram(const struct id *id)
{
	return id->qp_type == IBV_QPT_UD;
}

static enum cm_transport transport_of(const struct id *id)
{
	return id->qp_type == IBV_QPT_UC ? CM_TRANSPORT_UC : CM_TRANSPORT_RC;
}

static bool offers(const struct id *listener, const struct cm_message *request)
{
	if (is_datagram(listener))
		return request->type == CM_SIDR_REQ;
	return request->type == CM_REQ && request->transport == transport_of(listener);
}

static struct in6_addr to_header(struct in6_addr gid)
{
	if (ip_is_ipv4(&gid))
		gid.s6_addr32[2] = 0;
	return gid;
}

static struct address from_header(const struct ip_header *header, const struct in6_addr *field,
				  uint16_t port)
{
	if (header->ip_version >> 4 != 4)
		return (struct address){ AF_INET6, *field, port };
	return (struct address){ AF_INET, ip_from_ipv4((struct in_addr){ field->s6_addr32[3] }),
				 port };
}

static size_t private_offset(enum cm_type type)
{
	return type == CM_REQ || type == CM_SIDR_REQ ? sizeof(struct ip_header) : 0;
}

/* From a program's parameters to a message. */

static bool put_private_data(struct cm_message *message, const uint8_t *bytes, size_t size)
{
	size_t offset = private_offset(message->type);

	if (size > mad_private_bytes(message->type) - offset)
		return false;
	memcpy(message->private_data + offset, bytes, size);
	return true;
}

static bool build_message(struct cm_message *message, enum cm_type type, const struct id *id,
			  const struct rdma_ucm_conn_param *parameters)
{
	*message = (struct cm_message){
		.type = type,
		.qkey = is_datagram(id) ? UDP_QKEY : 0,
		.qpn = parameters->qp_num & QPN_MASK,
		.psn = id->psn,
		.responder_resources = parameters->responder_resources,
		.initiator_depth = parameters->initiator_depth,
		.flow_control = parameters->flow_control != 0,
		.retry_count = MIN(parameters->retry_count, MAX_RETRY_COUNT),
		.rnr_retry_count = MIN(parameters->rnr_retry_count, MAX_RETRY_COUNT),
		.srq = parameters->srq != 0,
	};
	return put_private_data(message, parameters->private_data, parameters->private_data_len);
}

int serve_connect(const struct call *call)
{
	const struct rdma_ucm_conn_param *parameters = &call->command->connect.conn_param;
	struct id *id = call->id;
	struct cm_message request;

	if (id->state != ID_ROUTE_RESOLVED || !parameters->valid ||
	    !build_message(&request, is_datagram(id) ? CM_SIDR_REQ : CM_REQ, id, parameters))
		return EINVAL;

	const struct nic *target = nic_by_gid(id->service->cluster, &id->route.remote);
	struct ip_header header = {
		.ip_version = ip_is_ipv4(&id->route.remote) ? 0x40 : 0x60,
		.source_port = htons(id->source.port),
		.source = to_header(id->route.local),
		.destination = to_header(id->route.remote),
	};

	memcpy(request.private_data, &header, sizeof(header));
	request.service_id = (uint64_t)id->port_space << 16 | id->destination.port;
	request.transport = transport_of(id);
	request.mtu = route_mtu(id);
	request.hop_limit = HOP_LIMIT;
	request.ack_timeout = id->route_ack_timeout;
	id->state = ID_CONNECTING;
	if (call->later_error) {
		event_post(id, RDMA_CM_EVENT_UNREACHABLE, -call->later_error);
		return 0;
	}
	id->lost_before = id->nic->lost_cm.count;
	id->connection = cm_connect(manager_agent(id->service, id->nic), &id->route, &request, id,
				    nic_name_connection(id->nic, target, CONNECTION_OF_CM).hash);
	must(id->connection != NULL);
	return 0;
}

void connect_fail_accept(struct id *id)
{
	if (id->connection)
		cm_reject(id->connection, &(struct cm_message){ .status = CM_REJECT_CONSUMER });
}

/* The active side accepts too, with no parameters, once its queue pair is ready. */
static bool try_accept(struct id *id, const struct rdma_ucm_accept *accept)
{
	struct cm_message reply;

	if (!accept->conn_param.valid)
		return cm_confirm(id->connection);
	if (!build_message(&reply, is_datagram(id) ? CM_SIDR_REP : CM_REP, id,
			   &accept->conn_param) ||
	    !cm_accept(id->connection, &reply))
		return false;
	id->uid = accept->uid;
	return true;
}

int serve_accept(const struct call *call)
{
	if (call->id->connection && try_accept(call->id, &call->command->accept))
		return 0;
	connect_fail_accept(call->id);
	return EINVAL;
}

int serve_reject(const struct call *call)
{
	const struct rdma_ucm_reject *reject = &call->command->reject;
	struct id *id = call->id;
	struct cm_message rejection = {
		.type = is_datagram(id) ? CM_SIDR_REP : CM_REJ,
		.status = reject->reason ? reject->reason : CM_REJECT_CONSUMER,
	};
	bool valid = id->connection &&
		     (rejection.status == CM_REJECT_CONSUMER ||
		      rejection.status == CM_REJECT_VENDOR_OPTION) &&
		     put_private_data(&rejection, reject->private_data, reject->private_data_len);

	return valid && cm_reject(id->connection, &rejection) ? 0 : EINVAL;
}

/* As in the kernel, it is no error to disconnect twice. */
int serve_disconnect(const struct call *call)
{
	if (!call->id->connection)
		return EINVAL;
	host_drain_processes(call->id->host);
	cm_disconnect(call->id->connection);
	return 0;
}

int serve_notify(const struct call *call)
{
	struct cm_connection *connection = call->id->connection;

	if (!connection || call->command->notify.event != IBV_EVENT_COMM_EST)
		return EINVAL;
	if (cm_notify_established(connection))
		return 0;
	return connection->state == CM_CONNECTED ? EISCONN : EINVAL;
}

/* From a message to a program's event. Private data has the full length of its field. */

static void describe(struct event *event, const struct id *id, const struct cm_message *message)
{
	size_t offset = private_offset(message->type);
	uint8_t size = (uint8_t)(mad_private_bytes(message->type) - offset);
	struct rdma_ucm_conn_param *connected = &event->body.param.conn;
	struct rdma_ucm_ud_param *datagram = &event->body.param.ud;

	if (is_datagram(id)) {
		if (message->type == CM_SIDR_REP && message->status == CM_SIDR_OK) {
			datagram->qp_num = message->qpn;
			datagram->qkey = message->qkey;
			datagram->ah_attr = route_address(id->nic, &id->route);
		}
		datagram->private_data_len = size;
		memcpy(datagram->private_data, message->private_data + offset, size);
		return;
	}
	/* The depths are swapped: the peer's initiator_depth is this side's responder_resources. */
	*connected = (struct rdma_ucm_conn_param){
		.qp_num = message->qpn,
		.private_data_len = size,
		.srq = (uint8_t)message->srq,
		.responder_resources = (uint8_t)message->initiator_depth,
		.initiator_depth = (uint8_t)message->responder_resources,
		.flow_control = (uint8_t)message->flow_control,
		.retry_count = (uint8_t)message->retry_count,
		.rnr_retry_count = (uint8_t)message->rnr_retry_count,
	};
	memcpy(connected->private_data, message->private_data + offset, size);
}

static uint16_t port_space_of(const struct cm_message *request)
{
	return (uint16_t)(request->service_id >> 16);
}

struct id *connect_find_listener(const struct rdma_cm *service, const struct nic *nic,
				 const struct cm_message *request)
{
	struct ip_header header;

	memcpy(&header, request->private_data, sizeof(header));
	if (header.version || request->service_id >> 32)
		return NULL;

	struct address local =
		from_header(&header, &header.destination, (uint16_t)request->service_id);

	return listener_find(service, nic, port_space_of(request), &local);
}

/* As in Linux, only a port with no listener at all gives the status "no such service". */
static enum cm_verdict judge(const struct cm_connection *connection, const struct id *listener)
{
	const struct cm_message *request = &connection->request;

	if (listener && offers(listener, request) && listener->backlog)
		return CM_TAKEN;
	if (listener)
		return offers(listener, request) && request->type == CM_REQ ? CM_BUSY : CM_REFUSED;
	if (early_keep(connection))
		return CM_BUSY;
	return !(request->service_id >> 32) && port_has_listener(manager_service(connection->agent),
								 manager_nic(connection->agent),
								 port_space_of(request),
								 (uint16_t)request->service_id)
		       ? CM_REFUSED
		       : CM_NO_SERVICE;
}

enum cm_verdict connect_on_request(struct cm_connection *connection)
{
	const struct cm_message *request = &connection->request;
	struct nic *nic = manager_nic(connection->agent);
	struct rdma_cm *service = manager_service(connection->agent);
	struct id *listener = connect_find_listener(service, nic, request);
	enum cm_verdict verdict = judge(connection, listener);
	struct ip_header header;

	if (verdict != CM_TAKEN)
		return verdict;
	listener->backlog--;

	struct id *id = id_new(service, listener->host, listener->port_space, listener->qp_type);
	struct event *event = event_post(listener, RDMA_CM_EVENT_CONNECT_REQUEST, 0);

	memcpy(&header, request->private_data, sizeof(header));
	id->state = ID_CONNECTING;
	id->nic = nic;
	id->lost_before = nic->lost_cm.count;
	id->source = from_header(&header, &header.destination, (uint16_t)request->service_id);
	id->destination = from_header(&header, &header.source, ntohs(header.source_port));
	id->route = connection->route;
	id->route_ack_timeout = (uint8_t)request->ack_timeout;
	id->connection = connection;
	connection->owner = id;
	/* Each try of a request is named apart, or a lost answer would be lost on every try. */
	connection->name = service->arriving.identity;
	event->child = id;
	event->body.id = id->handle;
	describe(event, id, request);
	return CM_TAKEN;
}

static struct event *post_reply(struct id *id, const struct cm_message *reply)
{
	if (!is_datagram(id))
		return event_post(id, RDMA_CM_EVENT_CONNECT_RESPONSE, 0);
	if (reply->status)
		explain_rejected(id, reply);
	return event_post(id, reply->status ? RDMA_CM_EVENT_UNREACHABLE : RDMA_CM_EVENT_ESTABLISHED,
			  (int)reply->status);
}

void connect_on_event(struct cm_connection *connection, enum cm_event event,
		      const struct cm_message *message)
{
	struct id *id = connection->owner;
	bool iwarp = nic_profile(id->nic)->protocol == PROTOCOL_IWARP;

	/*
	 * An id gets no event before it has accepted, since it has no uid. The accept fails
	 * instead.
	 */
	if (!id->uid)
		return;
	switch (event) {
	case CM_REPLIED:
		describe(post_reply(id, message), id, message);
		break;
	case CM_ESTABLISHED:
		event_post(id, RDMA_CM_EVENT_ESTABLISHED, 0);
		break;
	case CM_REJECTED:
		explain_rejected(id, message);
		describe(event_post(id, RDMA_CM_EVENT_REJECTED,
				    iwarp ? iwarp_rejection_status(message) : (int)message->status),
			 id, message);
		break;
	case CM_UNREACHABLE:
		explain_unreachable(id);
		event_post(id, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
		break;
	case CM_DISCONNECTED:
		event_post(id, RDMA_CM_EVENT_DISCONNECTED, message ? 0 : -ETIMEDOUT);
		break;
	case CM_TIME_WAIT_OVER:
		if (!iwarp)
			event_post(id, RDMA_CM_EVENT_TIMEWAIT_EXIT, 0);
		break;
	}
}
