/*
 * A libibverbs from the future: a real one, which this library depends on, behind the private ABI
 * 99. make.sh defines REAL_REGISTER, and at most one of the changes below.
 */
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <rdma/ib_user_verbs.h>
#include <unistd.h>

#ifndef REAL_REGISTER
#define REAL_REGISTER verbs_register_driver_34
#endif

void REAL_REGISTER(void *ops);
void verbs_register_driver_99(void *ops);

void verbs_register_driver_99(void *ops)
{
	REAL_REGISTER(ops);
}

#if defined(new_slots) || defined(lost_slots)
void verbs_set_ops(void *context, void **ops);

/* Three new verbs come first in the table; or the table is somewhere that cannot be probed. */
void verbs_set_ops(void *context, void **ops)
{
	void (*real)(void *, void **) = dlsym(RTLD_NEXT, "verbs_set_ops");

#ifdef new_slots
	real(context, ops + 3);
#else
	(void)ops;
	real(context, (void *[256]){ 0 });
#endif
}
#endif

#ifdef new_argument
/* A provider's resize_cq takes flags before the size. Every call still succeeds. */
int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	int (*resize)(struct ibv_cq *, unsigned int, int) =
		(void *)cq->context->ops._compat_resize_cq;

	return resize(cq, 1, cqe);
}
#endif

#ifdef swapped_arguments
int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	int (*query)(struct ibv_srq_attr *, struct ibv_srq *) =
		(void *)srq->context->ops._compat_query_srq;

	return query(attr, srq);
}
#endif

#if defined(silent_cq_event) || defined(silent_async_event)
/* Takes an event, and does not tell the provider. No second event comes, so that wait is short. */
static int take_event(int fd, void *record, size_t size)
{
	static int taken;

	if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, taken++ ? 10 : -1) != 1)
		return ETIMEDOUT;
	return read(fd, record, size) < 0 ? errno : 0;
}
#endif

#ifdef silent_cq_event
int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	*cq_context = NULL;
	return take_event(channel->fd, cq, sizeof(*cq));
}
#endif

#ifdef silent_async_event
int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	struct ib_uverbs_async_event_desc record = { 0 };
	int error = take_event(context->async_fd, &record, sizeof(record));

	event->event_type = record.event_type;
	event->element.srq = (struct ibv_srq *)record.element;
	return error;
}
#endif
