/* Parent domains, which stand for a protection domain, and thread domains. */
#include <stdlib.h>

#include "tests/verbs/fixture.h"

SUITE(domains);

static struct ibv_td *new_td(void)
{
	return made(ibv_alloc_td(context, &(struct ibv_td_init_attr){ 0 }));
}

static struct ibv_pd *parent_of(struct ibv_pd *domain, struct ibv_td *td)
{
	struct ibv_parent_domain_init_attr attr = { .pd = domain, .td = td };

	return ibv_alloc_parent_domain(context, &attr);
}

Test(domains, a_parent_shares_keys_with_its_protection_domain)
{
	for_each(struct ibv_td *, td, NULL, new_td())
		for_each_service(type) {
			create_pair(WITH(.type = type, .pd = made(parent_of(pd, td))),
				    WITH(.type = type));
			connect_ends(&a, &b);
			a.mr = new_mr(a.bytes, BUFFER_BYTES, FULL_ACCESS);
			b.mr = made(ibv_reg_mr(a.qp->pd, b.bytes, BUFFER_BYTES, FULL_ACCESS));
			exchange(&a, &b, 100);
			exchange(&b, &a, 100);
		}
}

Test(domains, a_parent_of_another_domain_does_not)
{
	connect_pair(WITH(.pd = made(parent_of(made(ibv_alloc_pd(context)), NULL))));
	perform(&a, IBV_WC_LOC_PROT_ERR, IBV_WR_SEND, .local = range(new_mr(a.bytes, 8, 0), 0, 8));
}

Test(domains, are_freed_from_the_inside_out)
{
	struct ibv_td *td = new_td();
	struct ibv_pd *parent = made(parent_of(pd, td));
	struct ibv_mr *mr = made(ibv_reg_mr(parent, new_pages(MTU), MTU, 0));

	refused(ibv_dealloc_pd(parent), EBUSY);
	must(ibv_dereg_mr(mr));
	refused(ibv_dealloc_td(td), EBUSY);
	refused(ibv_dealloc_pd(pd), EBUSY);
	must(ibv_dealloc_pd(parent));
	must(ibv_dealloc_td(td));
	must(ibv_dealloc_pd(pd));
}

Test(domains, a_cq_may_have_a_parent)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = DEPTH,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_PD,
		.parent_domain = made(parent_of(pd, new_td())),
	};

	create_pair(WITH(0), WITH(.cq = ibv_cq_ex_to_cq(made(ibv_create_cq_ex(context, &attr)))));
	connect_ends(&a, &b);
	exchange(&a, &b, 100);
	refused(ibv_dealloc_pd(attr.parent_domain), EBUSY);

	attr.parent_domain = pd;
	not_made(ibv_create_cq_ex(context, &attr), EINVAL);
}

struct arena {
	int allocated;
	int freed;
	bool exhausted;
};

static void *arena_allocate(struct ibv_pd *parent, void *pd_context, size_t size, size_t alignment,
			    uint64_t kind)
{
	struct arena *arena = pd_context;
	void *memory = NULL;

	(void)parent, (void)kind;
	if (arena->exhausted)
		return NULL;
	must(posix_memalign(&memory, alignment, size));
	arena->allocated++;
	return memset(memory, 0xff, size);
}

static void arena_free(struct ibv_pd *parent, void *pd_context, void *memory, uint64_t kind)
{
	(void)parent, (void)kind;
	((struct arena *)pd_context)->freed++;
	free(memory);
}

Test(domains, a_parent_may_bring_an_allocator)
{
	struct arena arena = { 0 };
	struct ibv_parent_domain_init_attr attr = {
		.pd = pd,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = arena_allocate,
		.free = arena_free,
		.pd_context = &arena,
	};
	struct ibv_pd *parent = made(ibv_alloc_parent_domain(context, &attr));

	connect_pair(WITH(.pd = parent));
	exchange(&a, &b, 100);
	must(ibv_destroy_qp(a.qp));
	must(ibv_destroy_qp(b.qp));
	cr_assert_gt(arena.allocated, 0);
	expect_equal(arena.freed, arena.allocated);

	arena.exhausted = true;
	not_made(ibv_create_srq(parent, &(struct ibv_srq_init_attr){ .attr = { 1, 1, 0 } }),
		 ENOMEM);
}

Test(domains, refuse_what_they_do_not_know)
{
	struct ibv_parent_domain_init_attr unknown = { .pd = pd, .comp_mask = 1U << 20 };

	not_made(parent_of(NULL, NULL), EINVAL);
	not_made(ibv_alloc_parent_domain(context, &unknown), EINVAL);
	not_made(ibv_alloc_td(context, &(struct ibv_td_init_attr){ .comp_mask = 1 }), EINVAL);
}
