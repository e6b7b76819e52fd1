/* XRC: one connection reaches every SRQ of a domain. */
#include <fcntl.h>
#include <stdio.h>

#include "tests/verbs/fixture.h"

SUITE(xrc);

static struct ibv_xrcd *connect_xrc(void)
{
	struct ibv_xrcd *xrcd = new_xrcd();

	create_pair(WITH(.type = IBV_QPT_XRC_SEND), WITH(.type = IBV_QPT_XRC_RECV, .xrcd = xrcd));
	connect_ends(&a, &b);
	return xrcd;
}

/*
 * Another SRQ behind b's queue pair, with a domain, CQ and buffer of its own. `a` is aimed at it.
 */
static struct end another_srq(struct ibv_xrcd *xrcd)
{
	struct ibv_pd *domain = made(ibv_alloc_pd(context));
	struct end end = { .qp = b.qp, .cq = new_cq(DEPTH), .bytes = new_pages(BUFFER_BYTES) };

	end.mr = made(ibv_reg_mr(domain, end.bytes, BUFFER_BYTES, FULL_ACCESS));
	end.srq = new_xrc_srq(xrcd, domain, end.cq);
	must(ibv_get_srq_num(end.srq, &a.remote_srqn));
	return end;
}

static struct ibv_xrcd *open_by_file(FILE *file, int flags)
{
	struct ibv_xrcd_init_attr init = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = fileno(file),
		.oflags = flags,
	};

	return ibv_open_xrcd(context, &init);
}

static struct ibv_qp *open_target(struct ibv_xrcd *xrcd, uint32_t qpn)
{
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = qpn,
		.xrcd = xrcd,
		.qp_type = IBV_QPT_XRC_RECV,
	};

	return ibv_open_qp(context, &attr);
}

Test(xrc, carries_every_operation)
{
	connect_xrc();
	for_each(uint32_t, length, 0, MTU - 1, MTU, MTU + 1)
		expect_equal(exchange(&a, &b, length).qp_num, b.qp->qp_num);
	perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_WRITE, .local = part(&a, 0, 10000),
		.remote = part(&b, 20000, 0));
	perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_READ, .local = part(&a, 30000, 10000),
		.remote = part(&b, 20000, 0));
	expect_same(a.bytes + 30000, a.bytes, 10000);
	perform(&a, IBV_WC_SUCCESS, IBV_WR_ATOMIC_FETCH_AND_ADD, .local = part(&a, 0, 8),
		.remote = part(&b, 40000, 0), .compare_add = 7);
	expect_same(b.bytes + 40000, &(uint64_t){ 7 }, 8);
}

Test(xrc, each_request_chooses_its_srq)
{
	struct end second = another_srq(connect_xrc());

	exchange(&a, &second, 2 * MTU);
	expect_no_completion(b.cq);
	introduce(&a, &b);
	exchange(&a, &b, 2 * MTU);
	expect_no_completion(second.cq);
}

Test(xrc, the_domain_of_the_srq_governs_remote_access)
{
	struct end second = another_srq(connect_xrc());

	perform(&a, IBV_WC_SUCCESS, IBV_WR_RDMA_WRITE, .local = part(&a, 0, 100),
		.remote = part(&second, 0, 0));
	perform(&a, IBV_WC_REM_ACCESS_ERR, IBV_WR_RDMA_WRITE, .local = part(&a, 0, 100),
		.remote = part(&b, 0, 0));
}

Test(xrc, an_srq_of_another_xrc_domain_is_out_of_reach)
{
	connect_xrc();

	struct end other_domain = another_srq(new_xrcd());

	post_receive(&other_domain, 1);
	perform(&a, IBV_WC_REM_INV_REQ_ERR, IBV_WR_SEND);
	expect_no_completion(other_domain.cq);
}

Test(xrc, a_send_waits_for_a_receive)
{
	connect_xrc();
	post_send(&a, 1, 100);
	expect_no_completion(a.cq);
	post_receive(&b, 2);
	expect_success(a.cq, 1);
	expect_success(b.cq, 2);
}

Test(xrc, the_initiator_only_sends_and_the_target_only_receives)
{
	connect_xrc();
	refused(try_receive(&a, 1, part(&a, 0, 100)), EINVAL);
	refused(try_post(&b, IBV_WR_SEND), EINVAL);
	b.srq = NULL;
	refused(try_receive(&b, 1, part(&b, 0, 100)), EINVAL);
}

Test(xrc, a_file_names_a_domain)
{
	FILE *file = made(tmpfile());

	cr_assert_null(open_by_file(file, 0));

	struct ibv_xrcd *first = made(open_by_file(file, O_CREAT | O_EXCL));

	cr_assert_null(open_by_file(file, O_CREAT | O_EXCL));
	create_pair(WITH(.type = IBV_QPT_XRC_SEND), WITH(.type = IBV_QPT_XRC_RECV, .xrcd = first));
	connect_ends(&a, &b);

	struct end second = another_srq(made(open_by_file(file, 0)));

	exchange(&a, &second, 100);
	fclose(file);
}

Test(xrc, a_target_lives_until_its_last_handle_is_destroyed)
{
	struct ibv_xrcd *xrcd = connect_xrc();
	uint32_t qpn = b.qp->qp_num;
	struct ibv_qp *handle = made(open_target(xrcd, qpn));

	not_made(open_target(new_xrcd(), qpn), EINVAL);
	not_made(open_target(xrcd, a.qp->qp_num), EINVAL);
	expect_equal(handle->qp_num, qpn);
	must(ibv_destroy_qp(b.qp));
	b.qp = handle;
	expect_equal(state_of(&b), IBV_QPS_RTS);
	exchange(&a, &b, 100);
	must(ibv_destroy_qp(handle));
	not_made(open_target(xrcd, qpn), EINVAL);
}

Test(xrc, what_an_srq_or_a_target_uses_is_busy)
{
	struct ibv_xrcd *xrcd = connect_xrc();

	refused(ibv_destroy_cq(b.cq), EBUSY);
	must(ibv_destroy_srq(b.srq));
	must(ibv_destroy_cq(b.cq));
	refused(ibv_close_xrcd(xrcd), EBUSY);
	must(ibv_destroy_qp(b.qp));

	struct end second = another_srq(xrcd);

	refused(ibv_close_xrcd(xrcd), EBUSY);
	must(ibv_destroy_srq(second.srq));
	must(ibv_close_xrcd(xrcd));
}
