/*
 * Detects the layouts that rdma-core changes between releases, often without a new private version.
 *
 * We open a scratch device that has a different marker function in every slot of its table of
 * verbs. libibverbs copies most verbs to public members of the context, so the marker found in a
 * member tells which slot holds that verb. For the other verbs we make the public call, and note
 * which marker runs.
 */
#include <stdlib.h>
#include <string.h>

#include "provider/abi/private.h"
#include "provider/common/say.h"
#include "wire/base/base.h"

enum {
	NO_SLOT = -1
};

static int last_called;

/* A marker ignores its arguments. Its result reads as a NULL object or as success. */
/* clang-format off */
#define SIXTEEN(F, x) F(x##0) F(x##1) F(x##2) F(x##3) F(x##4) F(x##5) F(x##6) F(x##7) \
		      F(x##8) F(x##9) F(x##a) F(x##b) F(x##c) F(x##d) F(x##e) F(x##f)
#define EVERY_SLOT(F) SIXTEEN(F, 0x0) SIXTEEN(F, 0x1) SIXTEEN(F, 0x2) SIXTEEN(F, 0x3) \
		      SIXTEEN(F, 0x4) SIXTEEN(F, 0x5) SIXTEEN(F, 0x6) SIXTEEN(F, 0x7) \
		      SIXTEEN(F, 0x8) SIXTEEN(F, 0x9) SIXTEEN(F, 0xa) SIXTEEN(F, 0xb) \
		      SIXTEEN(F, 0xc) SIXTEEN(F, 0xd) SIXTEEN(F, 0xe) SIXTEEN(F, 0xf)
#define DEFINE_MARKER(slot) static void *marker_##slot(void) { last_called = slot; return NULL; }
#define LIST_MARKER(slot) (any_function)marker_##slot,

EVERY_SLOT(DEFINE_MARKER)
static const any_function markers[MAX_SLOTS] = { EVERY_SLOT(LIST_MARKER) };
/* clang-format on */

/* A verb that libibverbs copies to a public member. */
struct visible_verb {
	const char *name;
	size_t in_driver;  /* its offset in struct abi_ops */
	size_t in_context; /* the public member's offset in our header's verbs_context */
};

#define VERB(verb, member)                                                                         \
	{                                                                                          \
		.name = #verb, .in_driver = offsetof(struct abi_ops, verb),                        \
		.in_context = offsetof(struct verbs_context, member)                               \
	}
#define PUBLIC(verb)   VERB(verb, context.ops.verb)
#define COMPAT(verb)   VERB(verb, context.ops._compat_##verb)
#define EXTENDED(verb) VERB(verb, verb)

static const struct visible_verb visible_verbs[] = {
	EXTENDED(advise_mr),	   EXTENDED(alloc_dm),
	PUBLIC(alloc_mw),	   EXTENDED(alloc_parent_domain),
	COMPAT(alloc_pd),	   EXTENDED(alloc_td),
	COMPAT(async_event),	   COMPAT(attach_mcast),
	PUBLIC(bind_mw),	   EXTENDED(close_xrcd),
	COMPAT(cq_event),	   COMPAT(create_ah),
	COMPAT(create_cq),	   COMPAT(create_qp),
	EXTENDED(create_qp_ex),	   COMPAT(create_srq),
	EXTENDED(create_srq_ex),   PUBLIC(dealloc_mw),
	COMPAT(dealloc_pd),	   EXTENDED(dealloc_td),
	COMPAT(dereg_mr),	   COMPAT(destroy_ah),
	COMPAT(destroy_cq),	   COMPAT(destroy_qp),
	COMPAT(destroy_srq),	   COMPAT(detach_mcast),
	EXTENDED(free_dm),	   EXTENDED(get_srq_num),
	COMPAT(modify_qp),	   COMPAT(modify_srq),
	EXTENDED(open_qp),	   EXTENDED(open_xrcd),
	PUBLIC(poll_cq),	   PUBLIC(post_recv),
	PUBLIC(post_send),	   PUBLIC(post_srq_recv),
	EXTENDED(query_device_ex), COMPAT(query_qp),
	EXTENDED(query_rt_values), COMPAT(query_srq),
	EXTENDED(reg_dm_mr),	   COMPAT(reg_mr),
	PUBLIC(req_notify_cq),	   COMPAT(rereg_mr),
	COMPAT(resize_cq),	   EXTENDED(modify_qp_rate_limit),
};

enum {
	HIDDEN_VERBS = 4 /* create_cq_ex, query_port, query_port_speed and free_context */
};

_Static_assert(ARRAY_SIZE(visible_verbs) + HIDDEN_VERBS ==
		       sizeof(struct abi_ops) / sizeof(any_function),
	       "every verb of struct abi_ops has its slot detected");

static bool not_found(const char *what)
{
	SAY("cannot find where this libibverbs keeps ", what, ", so there is no device");
	return false;
}

static bool place(const char *name, int slot, any_function verb)
{
	if (slot == NO_SLOT)
		return not_found(name);
	library.ops[slot] = verb;
	return true;
}

static any_function function_at(const void *base, size_t offset)
{
	any_function function;

	memcpy(&function, (const char *)base + offset, sizeof(function));
	return function;
}

static int slot_of(any_function marker)
{
	for (int slot = 0; slot < MAX_SLOTS; slot++)
		if (markers[slot] == marker)
			return slot;
	return NO_SLOT;
}

static bool place_visible_verbs(const struct verbs_context *context, const struct abi_ops *ops)
{
	for (size_t i = 0; i < ARRAY_SIZE(visible_verbs); i++) {
		const struct visible_verb *verb = &visible_verbs[i];

		if (!place(verb->name, slot_of(function_at(context, verb->in_context)),
			   function_at(ops, verb->in_driver)))
			return false;
	}
	return true;
}

static int take_last_called(void)
{
	int slot = last_called;

	last_called = NO_SLOT;
	return slot;
}

/* The request is for on-demand paging, so that libibverbs does not touch the address range. */
static bool place_reg_mr_ex(struct ibv_context *context)
{
	struct mr_request request = { .access = IBV_ACCESS_ON_DEMAND, .comp_mask = MR_HAS_ADDRESS };

	if (!library.reg_mr_ex)
		return true;
	library.reg_mr_ex(&(struct ibv_pd){ .context = context }, &request);
	return place("reg_mr_ex", take_last_called(), (any_function)reg_mr_extended);
}

static bool place_query_port_speed(struct ibv_context *context, const struct abi_ops *ops)
{
	uint64_t speed;

	if (!library.query_port_speed)
		return true;
	library.query_port_speed(context, 1, &speed);
	return place("query_port_speed", take_last_called(), (any_function)ops->query_port_speed);
}

static bool place_hidden_verbs(struct verbs_context *context, const struct abi_ops *ops)
{
	struct ibv_cq_init_attr_ex cq_attr = { .cqe = 1 };
	struct ibv_port_attr port_attr;

	last_called = NO_SLOT;
	context->create_cq_ex(&context->context, &cq_attr);
	if (!place("create_cq_ex", take_last_called(), (any_function)ops->create_cq_ex))
		return false;
	context->query_port(&context->context, 1, &port_attr, sizeof(port_attr));
	if (!place("query_port", take_last_called(), (any_function)ops->query_port) ||
	    !place_reg_mr_ex(&context->context) || !place_query_port_speed(&context->context, ops))
		return false;
	library.close_device(&context->context);
	return place("free_context", take_last_called(), (any_function)ops->free_context);
}

/*
 * verbs_context grows at its front, so our header's struct and the library's line up only at their
 * ends. The scratch context has room before it, for members that only our header has, and room
 * after it, in case the library's struct is the larger.
 */
static void *alloc_scratch_context(struct ibv_device *device, int cmd_fd, void *private_data)
{
	size_t size =
		sizeof(struct verbs_context) + MAX_CONTEXT_FRONT_BYTES + sizeof(struct ibv_context);
	char *memory = library.alloc_context(device, cmd_fd, size, sizeof(struct verbs_context),
					     UNKNOWN_DRIVER_ID);

	(void)private_data;
	if (!memory)
		return NULL;
	library.set_ops(memory + sizeof(struct verbs_context), markers);
	return memory + sizeof(struct verbs_context);
}

static bool detect_context_layout(const struct abi_ops *ops)
{
	static const struct verbs_device_ops scratch_ops = {
		.alloc_context = alloc_scratch_context,
	};

	/* The scratch device has no sysfs entry, so ibv_open_device opens no file for it. */
	struct verbs_device scratch = { .ops = &scratch_ops, .refcount = 1 };
	struct ibv_context *opened = library.open_device(&scratch.device);

	if (!opened) {
		SAY("cannot probe libibverbs: ", strerror(errno));
		return false;
	}

	struct verbs_context *context = container_of(opened, struct verbs_context, context);

	library.context_front_bytes = context->sz - sizeof(*opened);

	char *front = (char *)opened - library.context_front_bytes;
	bool placed = place_visible_verbs(context, ops) && place_hidden_verbs(context, ops);

	library.uninit_context(front);
	free(front - sizeof(struct verbs_context));
	return placed;
}

static bool detect_qp_mask_offset(void)
{
	for (size_t offset = 0; offset < sizeof(struct abi_qp); offset += sizeof(uint32_t)) {
		struct abi_qp qp = { .private_tail = { 0 } };

		memcpy((char *)&qp + offset, &(uint32_t){ QP_IS_EXTENDED }, sizeof(uint32_t));
		if (library.qp_to_qp_ex(&qp.ibv)) {
			library.qp_mask_offset = offset;
			return true;
		}
	}
	return not_found("a queue pair's mask");
}

bool library_detect_layouts(const struct abi_driver *driver)
{
	library.driver = driver;
	return detect_context_layout(driver->ops) && detect_qp_mask_offset();
}
