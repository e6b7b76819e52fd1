/* Completion queues: their size, polling in both styles, and timestamps. */
#include <endian.h>

#include "tests/verbs/fixture.h"

SUITE(cq);

/* Makes `a` a queue pair in error, whose every request becomes a completion at once. */
static void create_source(struct ibv_cq *cq)
{
	connect_pair(WITH(.cq = cq, .cap = { 256, 256, 1, 1, 0 }));
	move(&a, IBV_QPS_ERR, 0);
}

static void add_completions(uint64_t first, uint64_t count)
{
	for (uint64_t id = first; id < first + count; id++)
		post_receive(&a, id);
}

static struct ibv_cq_ex *create_ex(uint64_t wc_flags)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 2 * DEPTH, .wc_flags = wc_flags };

	return ibv_create_cq_ex(context, &attr);
}

static void await_start(struct ibv_cq_ex *cq)
{
	uint64_t deadline_ms = now_ms() + PATIENCE_MS;
	int error;

	do
		error = ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 });
	while (error == ENOENT && now_ms() < deadline_ms);
	must(error);
}

Test(cq, its_size_is_one_less_than_a_power_of_two)
{
	expect_equal(new_cq(1)->cqe, 1);
	expect_equal(new_cq(2)->cqe, 3);
	expect_equal(new_cq(127)->cqe, 127);
	expect_equal(new_cq(128)->cqe, 255);
}

Test(cq, holds_as_many_as_it_says)
{
	create_source(new_cq(100));
	for (int lap = 0; lap < 3; lap++) {
		add_completions(0, (uint64_t)a.cq->cqe);
		for (int id = 0; id < a.cq->cqe; id++)
			expect_flushed(a.cq, (uint64_t)id);
	}
	expect_no_event();
}

Test(cq, a_poll_takes_no_more_than_it_is_asked_for)
{
	struct ibv_wc wc[8];

	create_source(new_cq(DEPTH));
	expect_equal(ibv_poll_cq(a.cq, 8, wc), 0);
	add_completions(0, 5);
	expect_equal(ibv_poll_cq(a.cq, 0, wc), 0);
	expect_equal(ibv_poll_cq(a.cq, 2, wc), 2);
	expect_equal(ibv_poll_cq(a.cq, 8, wc), 3);
	expect_equal(wc[2].wr_id, 4);
}

Test(cq, sends_and_receives_may_complete_apart)
{
	struct ibv_qp_init_attr init = {
		.send_cq = new_cq(DEPTH),
		.recv_cq = new_cq(DEPTH),
		.cap = { 1, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
	};

	create(&a, WITH(0));
	a.qp = made(ibv_create_qp(pd, &init));
	connect_ends(&a, &a);
	post_receive(&a, 1);
	post_send(&a, 2, 100);
	expect_success(init.send_cq, 2);
	expect_success(init.recv_cq, 1);
}

Test(cq, resizing_keeps_the_completions_in_order)
{
	create_source(new_cq(7));
	add_completions(0, 6);
	for (uint64_t id = 0; id < 4; id++)
		expect_flushed(a.cq, id);
	add_completions(6, 5);

	must(ibv_resize_cq(a.cq, 100));
	expect_equal(a.cq->cqe, 127);
	add_completions(11, 120);
	for (uint64_t id = 4; id < 128; id++)
		expect_flushed(a.cq, id);

	must(ibv_resize_cq(a.cq, 3));
	expect_equal(a.cq->cqe, 3);
	for (uint64_t id = 128; id < 131; id++)
		expect_flushed(a.cq, id);
	expect_no_event();
}

Test(cq, a_refused_resize_changes_nothing)
{
	create_source(new_cq(15));
	add_completions(0, 8);
	for_each(int, size, -1, 0, 7, device.max_cqe + 1)
		refused(ibv_resize_cq(a.cq, size), EINVAL);
	expect_equal(a.cq->cqe, 15);
	expect_flushed(a.cq, 0);
}

Test(cq, the_extended_poll_reads_every_field)
{
	struct ibv_cq_ex *cq = made(create_ex(IBV_WC_STANDARD_FLAGS));

	create_pair(WITH(.type = IBV_QPT_UD), WITH(.type = IBV_QPT_UD, .cq = ibv_cq_ex_to_cq(cq)));
	connect_ends(&a, &b);
	post_receive(&b, 5);
	post(&a, IBV_WR_SEND_WITH_IMM, .local = part(&a, 0, 100), .immediate = htobe32(42));
	await_start(cq);
	expect_equal(cq->wr_id, 5);
	expect_equal(cq->status, IBV_WC_SUCCESS);
	expect_equal(ibv_wc_read_opcode(cq), IBV_WC_RECV);
	expect_equal(ibv_wc_read_vendor_err(cq), 0);
	expect_equal(ibv_wc_read_byte_len(cq), GRH_BYTES + 100);
	expect_equal(ibv_wc_read_imm_data(cq), htobe32(42));
	expect_equal(ibv_wc_read_qp_num(cq), b.qp->qp_num);
	expect_equal(ibv_wc_read_src_qp(cq), a.qp->qp_num);
	expect_equal(ibv_wc_read_wc_flags(cq), IBV_WC_GRH | IBV_WC_WITH_IMM);
	expect_equal(ibv_wc_read_slid(cq), 0);
	expect_equal(ibv_wc_read_sl(cq), 2);
	expect_equal(ibv_wc_read_dlid_path_bits(cq), 0);
	ibv_end_poll(cq);
}

Test(cq, the_extended_poll_consumes_what_it_shows)
{
	struct ibv_cq_ex *cq = made(create_ex(0));

	create_source(ibv_cq_ex_to_cq(cq));
	refused(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }), ENOENT);
	refused(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ .comp_mask = 1 }), EINVAL);
	add_completions(0, 4);
	await_start(cq);
	must(ibv_next_poll(cq));
	expect_equal(cq->wr_id, 1);
	expect_equal(cq->status, IBV_WC_WR_FLUSH_ERR);
	ibv_end_poll(cq);
	expect_flushed(a.cq, 2);

	await_start(cq);
	expect_equal(cq->wr_id, 3);
	refused(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
}

Test(cq, a_program_may_post_in_the_middle_of_an_extended_poll)
{
	struct ibv_cq_ex *cq = made(create_ex(0));

	connect_pair(WITH(.cq = ibv_cq_ex_to_cq(cq)));
	post(&a, IBV_WR_RDMA_WRITE, .id = 0);
	for (uint64_t id = 0; id < 100; id++) {
		await_start(cq);
		expect_equal(cq->wr_id, id);
		post(&a, IBV_WR_RDMA_WRITE, .id = id + 1);
		ibv_end_poll(cq);
	}
}

static uint64_t device_clock(void)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	must(ibv_query_rt_values_ex(context, &values));
	expect_equal(values.comp_mask, IBV_VALUES_MASK_RAW_CLOCK);
	return (uint64_t)values.raw_clock.tv_sec * 1000000000 + (uint64_t)values.raw_clock.tv_nsec;
}

static uint64_t wall_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

Test(cq, timestamps_tell_when_a_request_completed_not_when_it_was_polled)
{
	struct ibv_cq_ex *cq = made(create_ex(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
					      IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK));

	create_source(ibv_cq_ex_to_cq(cq));

	uint64_t before = device_clock();
	uint64_t wall_before_ns = wall_clock_ns();

	sleep_ms(5);
	add_completions(0, 1);
	sleep_ms(5);

	uint64_t after = device_clock();
	uint64_t wall_after_ns = wall_clock_ns();

	sleep_ms(5);
	await_start(cq);
	cr_assert_gt(ibv_wc_read_completion_ts(cq), before);
	cr_assert_lt(ibv_wc_read_completion_ts(cq), after);
	cr_assert_gt(ibv_wc_read_completion_wallclock_ns(cq), wall_before_ns);
	cr_assert_lt(ibv_wc_read_completion_wallclock_ns(cq), wall_after_ns);
	ibv_end_poll(cq);
}

Test(cq, the_clock_runs_at_the_advertised_rate)
{
	struct ibv_device_attr_ex attr;
	uint64_t start_ms = now_ms();
	uint64_t start = device_clock();

	sleep_ms(20);

	uint64_t ticks = device_clock() - start;

	must(ibv_query_device_ex(context, NULL, &attr));
	expect_equal(attr.completion_timestamp_mask, UINT64_MAX);
	cr_assert_geq(ticks / attr.hca_core_clock, 19); /* the rate is in kHz */
	cr_assert_leq(ticks / attr.hca_core_clock, now_ms() - start_ms + 1);
}

Test(cq, fields_that_the_device_lacks_are_refused)
{
	for_each(uint64_t, field, IBV_WC_EX_WITH_CVLAN, IBV_WC_EX_WITH_FLOW_TAG,
		 IBV_WC_EX_WITH_TM_INFO)
		not_made(create_ex(field), EOPNOTSUPP);
}
