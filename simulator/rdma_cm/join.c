/* Joining a group only tells a program its address. Frames come once a queue pair is attached. */
#include "simulator/rdma_cm/internal.h"

/* An errno that is meant for the kernel's own use, and that cma.c lets out. */
enum {
	KERNEL_ENOTSUPP = 524
};

struct join {
	struct list node;
	struct id *id;
	uint32_t handle;
	uint32_t events_reported;
};

int serve_join(const struct call *call)
{
	struct id *id = call->id;
	struct address group;

	if (!id->nic || id->qp_type != IBV_QPT_UD ||
	    (id->state != ID_BOUND && id->state != ID_ADDRESS_RESOLVED) ||
	    !address_from_socket(&group, &call->command->join.addr) || !ip_is_multicast(&group.ip))
		return EINVAL;
	if (group.family == AF_INET6 && nic_profile(id->nic)->protocol == PROTOCOL_ROCE &&
	    !leniency_allows(id->service, id->nic, LENIENCY_IPV6_GROUP))
		return KERNEL_ENOTSUPP;

	struct join *join = must_calloc(1, sizeof(*join));
	struct event *event = event_post(id,
					 call->later_error ? RDMA_CM_EVENT_MULTICAST_ERROR
							   : RDMA_CM_EVENT_MULTICAST_JOIN,
					 -call->later_error);

	join->id = id;
	join->handle = call->response->handle = new_handle(id->service);
	list_append(&id->joins, &join->node);
	must(map_put(&id->service->joins, join->handle, join));

	event->reported = &join->events_reported;
	event->body.uid = call->command->join.uid;
	event->body.id = join->handle;
	event->body.param.ud.qp_num = MULTICAST_QPN;
	event->body.param.ud.qkey = UDP_QKEY;
	event->body.param.ud.ah_attr =
		route_address(id->nic, &(struct cm_route){ .remote = group.ip });
	return 0;
}

static void leave(struct join *join)
{
	events_purge(join->id->channel, &join->events_reported);
	free_handle(join->id->service, join->handle);
	list_remove(&join->node);
	free(join);
}

int serve_leave(const struct call *call)
{
	struct join *join = map_get(&call->channel->service->joins, call->command->destroy_id.id);

	if (!join || join->id->channel != call->channel)
		return join ? EINVAL : ENOENT;
	call->response->events_reported = join->events_reported;
	leave(join);
	return 0;
}

void joins_leave_all(struct id *id)
{
	list_for_each(struct join, join, &id->joins, node)
		leave(join);
}
