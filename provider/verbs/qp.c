/* Creates and destroys queue pairs, and passes the transport's completions and events to them. */
#include <stdlib.h>
#include <string.h>

#include "provider/verbs/internal.h"

/* The transport's callbacks. */

static void on_complete(struct qp *transport, const struct completion *completion)
{
	struct queue_pair *qp = owner_of(transport);
	struct recv_queue *rq = completion->recv_queue;
	struct cq *cq = rq ? qp->recv_cq : qp->send_cq;

	if (rq && qp->domain)
		cq = container_of(rq, struct srq, queue)->cq;
	if (rq)
		endpoint_note_receive(&qp->endpoint);
	if (!cq_push(cq, completion, rq ? NULL : &transport->sq))
		endpoint_fail_soon(&qp->endpoint, FAILURE_CQ_OVERRUN);
}

void qp_raise_event(struct queue_pair *qp, enum ibv_event_type type)
{
	list_for_each(struct qp_handle, handle, &qp->handles, node)
		event_queue_push(
			&handle->object.context->events,
			(struct event){ (uintptr_t)&handle->abi.ibv, type, &handle->async_events });
}

static void on_event(struct qp *transport, enum ibv_event_type type)
{
	struct queue_pair *qp = owner_of(transport);

	qp_raise_event(qp, type);
	if (qp->domain)
		target_note_event(qp, type);
}

static void on_failed(struct qp *transport, struct failure failure)
{
	if (owner_of(transport)->domain)
		target_note_failure(owner_of(transport));
	diagnosis_report(owner_of(transport), failure);
	if (failure.cause == FAILURE_CQ_OVERRUN || failure.cause == FAILURE_INJECTED_FATAL)
		on_event(transport, IBV_EVENT_QP_FATAL);
}

static struct recv_queue *find_srq(struct qp *transport, uint32_t srqn)
{
	const struct xrc_domain *domain = owner_of(transport)->domain;
	struct srq *srq = domain ? map_get(&domain->srqs, srqn) : NULL;

	return srq ? &srq->queue : NULL;
}

static void on_sending(struct qp *transport)
{
	struct queue_pair *qp = owner_of(transport);

	if (transport->counters->rnr_nak_retry_err != qp->rnr_wait.naks)
		diagnosis_note_rnr(qp);
}

static void on_sending_strictly(struct qp *transport)
{
	strict_sending(transport);
	on_sending(transport);
}

static void on_complete_strictly(struct qp *transport, const struct completion *completion)
{
	if (!completion->recv_queue && completion->wc.status == IBV_WC_SUCCESS)
		strict_completed(owner_of(transport), completion->release - 1);
	else if (completion->recv_queue)
		strict_check_receives(owner_of(transport));
	on_complete(transport, completion);
}

static void on_long_datagram(struct qp *transport)
{
	diagnosis_note_long_datagram(owner_of(transport));
}

static const struct qp_ops transport_ops = {
	.complete = on_complete,
	.event = on_event,
	.failed = on_failed,
	.find_srq = find_srq,
	.sending = on_sending,
	.dropped_long_datagram = on_long_datagram,
};

static const struct qp_ops strict_ops = {
	.complete = on_complete_strictly,
	.event = on_event,
	.failed = on_failed,
	.find_srq = find_srq,
	.sending = on_sending_strictly,
	.dropped_long_datagram = on_long_datagram,
	.takes_write = relaxed_take_write,
	.executing = relaxed_place,
};

/* Destroying. */

void qp_forget_completions(struct queue_pair *qp)
{
	if (qp->send_cq)
		cq_forget_qp(qp->send_cq, qp_number(&qp->endpoint.qp));
	if (qp->recv_cq)
		cq_forget_qp(qp->recv_cq, qp_number(&qp->endpoint.qp));
}

static void free_qp(struct queue_pair *qp)
{
	qp_free(&qp->endpoint.qp);
	recv_queue_free(&qp->own_receives);
	pthread_mutex_destroy(&qp->post_lock);
	free(qp->watch);
	free(qp->late_write);
	free(qp);
}

/* Releases all that the queue pair holds, but for its endpoint and its memory. */
static void wind_up(struct queue_pair *qp)
{
	source_gid_release(&qp->source_gid, qp->endpoint.engine);
	relaxed_place(&qp->endpoint.qp);
	if (qp->watch)
		strict_closed(qp);
}

void qp_free_replica(struct queue_pair *qp)
{
	wind_up(qp);
	endpoint_detach(&qp->endpoint);
	free_qp(qp);
}

/* Removes a handle, and closes the queue pair unless it is still needed. Returns whether it did. */
static bool remove_handle(struct qp_handle *handle)
{
	struct queue_pair *qp = handle->qp;

	list_remove(&handle->node);

	bool last = list_empty(&qp->handles) && (!qp->domain || target_close(qp));

	if (last) {
		wind_up(qp);
		endpoint_leave_all(&qp->endpoint);
		endpoint_close(&qp->endpoint);
		qp_forget_completions(qp);
	}
	event_queue_purge(&handle->object.context->events, &handle->async_events);
	object_remove(&handle->object);
	return last;
}

static int destroy(struct object *object)
{
	struct qp_handle *handle = container_of(object, struct qp_handle, object);
	struct context *context = object->context;
	struct ibv_qp *ibv = &handle->abi.ibv;

	engine_lock(context->engine);

	bool busy = !context->closing && endpoint_is_member(&handle->qp->endpoint);
	bool last = !busy && remove_handle(handle);

	engine_unlock(context->engine);
	if (busy)
		return EBUSY;
	if (last)
		free_qp(handle->qp);
	object_await_acks(object, &ibv->mutex, &ibv->cond, &ibv->events_completed,
			  handle->async_events);
	pd_release(handle, handle->allocation);
	return 0;
}

int verb_destroy_qp(struct ibv_qp *qp)
{
	return destroy_for_program(&handle_of(qp)->object, VERB_destroy_qp);
}

/* Creating. */

static enum service service_of(enum ibv_qp_type type)
{
	switch (type) {
	case IBV_QPT_RC:
		return SERVICE_RC;
	case IBV_QPT_UC:
		return SERVICE_UC;
	case IBV_QPT_UD:
		return SERVICE_UD;
	default:
		return SERVICE_XRC;
	}
}

static bool has_type(struct device *device, enum ibv_qp_type type)
{
	if (type == IBV_QPT_UC || type == IBV_QPT_UD)
		return profile_has(device, FEATURE_UNRELIABLE);
	return (type != IBV_QPT_XRC_SEND && type != IBV_QPT_XRC_RECV) ||
	       profile_has(device, FEATURE_XRC);
}

/*
 * Validates `init`, clears the members that its type does not use, and sets `cap` to the capacities
 * that are granted. Returns 0 or an errno.
 */
static int check_init(struct ibv_qp_init_attr_ex *init, struct device *device)
{
	struct ibv_qp_cap *cap = &init->cap;

	if (!has_type(device, init->qp_type))
		return EOPNOTSUPP;
	switch (init->qp_type) {
	case IBV_QPT_XRC_RECV:
		*init = (struct ibv_qp_init_attr_ex){ .qp_context = init->qp_context,
						      .qp_type = init->qp_type,
						      .xrcd = init->xrcd };
		return init->xrcd ? 0 : EINVAL;
	case IBV_QPT_XRC_SEND:
		init->recv_cq = NULL;
		init->srq = NULL;
		break;
	case IBV_QPT_RC:
	case IBV_QPT_UC:
	case IBV_QPT_UD:
		if (!init->recv_cq || (init->srq && srq_of(init->srq)->domain))
			return EINVAL;
		break;
	default:
		return EOPNOTSUPP;
	}
	init->xrcd = NULL;
	cap->max_send_sge = MAX(cap->max_send_sge, 1);
	cap->max_recv_sge = MAX(cap->max_recv_sge, 1);
	if (init->srq || !init->recv_cq)
		cap->max_recv_wr = cap->max_recv_sge = 0;
	if (!init->pd || !init->send_cq ||
	    !profile_allows(device, PROFILE_MAX_INLINE, cap->max_inline_data) ||
	    !profile_allows(device, PROFILE_MAX_QUEUE_DEPTH,
			    MAX(cap->max_send_wr, cap->max_recv_wr)) ||
	    !profile_allows(device, PROFILE_MAX_SGE, MAX(cap->max_send_sge, cap->max_recv_sge)))
		return EINVAL;
	if (device->profile.follows_mlx5)
		return mlx5_grant(init, device);

	/*
	 * Inline data is stored in the space of the SGEs, so at least that much is granted. Real
	 * devices do the same, and programs rely on it.
	 */
	uint32_t sge_bytes = cap->max_send_sge * (uint32_t)sizeof(struct ibv_sge);

	cap->max_inline_data =
		MAX(cap->max_inline_data, MIN(sge_bytes, device->profile.max_inline));
	return 0;
}

static struct queue_pair *new_qp(const struct ibv_qp_init_attr_ex *init, bool strict)
{
	struct queue_pair *qp = calloc(1, sizeof(*qp));

	if (!qp)
		return NULL;

	struct qp *transport = &qp->endpoint.qp;

	qp->type = init->qp_type;
	qp->cap = init->cap;
	qp->send_cq = init->send_cq ? cq_of(init->send_cq) : NULL;
	qp->recv_cq = init->recv_cq ? cq_of(init->recv_cq) : NULL;
	qp->domain = init->xrcd ? xrcd_of(init->xrcd)->domain : NULL;
	list_init(&qp->handles);
	pthread_mutex_init(&qp->post_lock, NULL);
	if (!send_queue_init(&transport->sq, &qp->cap) ||
	    !recv_queue_init(&qp->own_receives, qp->cap.max_recv_wr, qp->cap.max_recv_sge) ||
	    (strict && !(qp->watch = strict_new_watch(qp)))) {
		free_qp(qp);
		return NULL;
	}
	transport->ops = strict ? &strict_ops : &transport_ops;
	transport->service = service_of(qp->type);
	transport->signal_all = init->sq_sig_all;
	qp->own_receives.domain = transport->memory.domain =
		init->pd ? pd_of(init->pd)->domain : NULL;
	if (qp->recv_cq)
		transport->rq = init->srq ? &srq_of(init->srq)->queue : &qp->own_receives;
	return qp;
}

struct queue_pair *qp_new_replica(struct xrc_domain *domain, uint32_t qpn, uint32_t slot)
{
	struct queue_pair *qp = new_qp(&(struct ibv_qp_init_attr_ex){ .qp_type = IBV_QPT_XRC_RECV },
				       domain->device->strict);

	if (qp) {
		qp->domain = domain;
		endpoint_attach(&qp->endpoint, &domain->device->engine, qpn, slot);
	}
	return qp;
}

static struct qp_handle *new_handle(struct ibv_context *context,
				    const struct ibv_qp_init_attr_ex *init)
{
	struct allocation allocation;
	struct pd *pd = init->pd ? pd_of(init->pd) : NULL;
	struct qp_handle *handle = pd_allocate(pd, sizeof(*handle), &allocation);

	if (!handle)
		return NULL;
	handle->allocation = allocation;
	handle->abi.ibv = (struct ibv_qp){
		.context = context,
		.qp_context = init->qp_context,
		.pd = init->pd,
		.send_cq = init->send_cq,
		.recv_cq = init->recv_cq,
		.srq = init->srq,
		.qp_type = init->qp_type,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.cond = PTHREAD_COND_INITIALIZER,
	};
	handle->object = (struct object){
		.context = context_of(context),
		.kind = OBJECT_QP,
		.destroy = destroy,
		.uses = { pd ? &pd->object : &xrcd_of(init->xrcd)->object,
			  init->send_cq ? &cq_of(init->send_cq)->object : NULL,
			  init->recv_cq ? &cq_of(init->recv_cq)->object : NULL,
			  init->srq ? &srq_of(init->srq)->object : NULL },
	};
	return handle;
}

static void attach_handle(struct qp_handle *handle, struct queue_pair *qp)
{
	handle->qp = qp;
	handle->abi.ibv.qp_num = qp_number(&qp->endpoint.qp);
	handle->abi.ibv.state = qp->endpoint.qp.state;
	list_append(&qp->handles, &handle->node);
}

static int open_endpoint(struct queue_pair *qp, struct device *device)
{
	int error = endpoint_open(&qp->endpoint, &device->engine);

	if (error == ENOMEM && device->profile.max_qp)
		profile_explain(device, PROFILE_MAX_QP, device->profile.max_qp + 1);
	if (!error && qp->domain && (error = target_add(qp)))
		endpoint_close(&qp->endpoint);
	return error;
}

static int add_first_handle(struct qp_handle *handle, struct queue_pair *qp)
{
	int error = object_add(&handle->object);

	if (error)
		return error;
	error = open_endpoint(qp, handle->object.context->device);
	if (error)
		object_remove(&handle->object);
	else
		attach_handle(handle, qp);
	return error;
}

static int add_further_handle(struct qp_handle *handle, struct xrc_domain *domain, uint32_t qpn)
{
	struct queue_pair *qp;
	int error = object_add(&handle->object);

	if (error)
		return error;
	error = target_open(domain, qpn, &qp);
	if (error)
		object_remove(&handle->object);
	else
		attach_handle(handle, qp);
	return error;
}

static struct ibv_qp *create(struct ibv_context *context, struct ibv_qp_init_attr_ex *init)
{
	struct engine *engine = context_of(context)->engine;
	int error =
		verb_fails(context, VERB_create_qp) ? errno : check_init(init, device_of(engine));

	if (error)
		return refuse(error);

	struct qp_handle *handle = new_handle(context, init);

	if (!handle)
		return NULL;

	struct queue_pair *qp = new_qp(init, device_of(engine)->strict);

	engine_lock(engine);
	error = qp ? add_first_handle(handle, qp) : ENOMEM;
	if (!error && qp->watch)
		strict_opened(qp);
	engine_unlock(engine);
	if (!error)
		return &handle->abi.ibv;
	if (qp)
		free_qp(qp);
	pd_release(handle, handle->allocation);
	return refuse(error);
}

/* The extended attributes begin with the plain ones. */
static struct ibv_qp_init_attr_ex plain_attributes(const void *attr)
{
	struct ibv_qp_init_attr_ex init = { 0 };

	memcpy(&init, attr, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
	return init;
}

struct ibv_qp *verb_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex init = plain_attributes(attr);

	init.pd = pd;

	struct ibv_qp *qp = create(pd->context, &init);

	if (qp)
		attr->cap = init.cap;
	return qp;
}

struct ibv_qp *verb_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	const uint32_t known = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD |
			       IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	struct ibv_qp_init_attr_ex init = plain_attributes(attr);
	bool extended = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	bool wants_atomics =
		extended && attr->send_ops_flags & (IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
						    IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD);

	if (attr->comp_mask & ~known ||
	    (attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS && attr->create_flags) ||
	    !profile_allows(context_of(context)->device, PROFILE_ATOMICS, wants_atomics) ||
	    (extended && !profile_has(context_of(context)->device, FEATURE_EXTENDED_QUEUES)) ||
	    (extended && !post_ex_supports(profile_of(context), service_of(attr->qp_type),
					   attr->send_ops_flags)))
		return refuse(EOPNOTSUPP);
	init.comp_mask = attr->comp_mask;
	init.send_ops_flags = extended ? attr->send_ops_flags : 0;
	init.pd = attr->comp_mask & IBV_QP_INIT_ATTR_PD ? attr->pd : NULL;
	init.xrcd = attr->comp_mask & IBV_QP_INIT_ATTR_XRCD ? attr->xrcd : NULL;

	struct ibv_qp *qp = create(context, &init);

	if (!qp)
		return NULL;
	attr->cap = init.cap;
	/* An XRC target uses no PD, but librdmacm reads its ID's PD back from this member. */
	if (attr->comp_mask & IBV_QP_INIT_ATTR_PD)
		qp->pd = attr->pd;
	if (extended)
		post_ex_extend(handle_of(qp));
	return qp;
}

struct ibv_qp *verb_open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	const uint32_t needed =
		IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;
	struct engine *engine = context_of(context)->engine;

	if (verb_fails(context, VERB_open_qp))
		return NULL;
	if (attr->comp_mask >= IBV_QP_OPEN_ATTR_RESERVED)
		return refuse(EOPNOTSUPP);
	if ((attr->comp_mask & needed) != needed || !attr->xrcd ||
	    attr->qp_type != IBV_QPT_XRC_RECV)
		return refuse(EINVAL);

	struct ibv_qp_init_attr_ex init = {
		.qp_context = attr->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT ? attr->qp_context : NULL,
		.qp_type = attr->qp_type,
		.xrcd = attr->xrcd,
	};
	struct qp_handle *handle = new_handle(context, &init);

	if (!handle)
		return NULL;
	engine_lock(engine);

	int error = add_further_handle(handle, xrcd_of(attr->xrcd)->domain, attr->qp_num);

	engine_unlock(engine);
	if (error)
		pd_release(handle, handle->allocation);
	return error ? refuse(error) : &handle->abi.ibv;
}

/* Multicast. A group is known by its GID alone, even on InfiniBand. */

static int change_membership(struct ibv_qp *ibv, const union ibv_gid *gid,
			     int (*change)(struct endpoint *, const struct in6_addr *))
{
	struct endpoint *endpoint = &qp_of(ibv)->endpoint;
	struct in6_addr group;

	memcpy(&group, gid, sizeof(group));
	if (ibv->qp_type != IBV_QPT_UD || !ip_is_multicast(&group))
		return with_errno(EINVAL);
	engine_lock(endpoint->engine);

	int error = change(endpoint, &group);

	engine_unlock(endpoint->engine);
	return with_errno(error);
}

int verb_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	(void)lid;
	if (verb_fails(qp->context, VERB_attach_mcast))
		return errno;
	return change_membership(qp, gid, endpoint_join);
}

int verb_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	(void)lid;
	if (verb_fails(qp->context, VERB_detach_mcast))
		return errno;
	return change_membership(qp, gid, endpoint_leave);
}
