/* Every verb from many threads at once. `make sanitize-threads` runs this suite under TSan. */
#include <pthread.h>
#include <stdatomic.h>

#include "tests/verbs/fixture.h"

SUITE(threads);

enum {
	THREADS = 6,
	ROUNDS = 300,
	TOTAL = THREADS * ROUNDS,
};

struct worker {
	pthread_t thread;
	uint64_t index;
	void (*work)(struct worker *worker);
	struct end from, to;
};

static struct worker workers[THREADS];
static pthread_barrier_t start_line;

/* How often each request, numbered across all workers, was seen to complete. */
static atomic_int completions[TOTAL];
static atomic_int completed;

static void *run_worker(void *argument)
{
	struct worker *worker = argument;

	pthread_barrier_wait(&start_line);
	worker->work(worker);
	return NULL;
}

static void run(void (*work)(struct worker *worker))
{
	must(pthread_barrier_init(&start_line, NULL, THREADS));
	for (uint64_t i = 0; i < THREADS; i++) {
		workers[i].index = i;
		workers[i].work = work;
		must(pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]));
	}
	for (int i = 0; i < THREADS; i++)
		must(pthread_join(workers[i].thread, NULL));
	must(pthread_barrier_destroy(&start_line));
}

static void connect_worker(struct worker *worker, struct options from, struct options to)
{
	create(&worker->from, from);
	create(&worker->to, to);
	connect_ends(&worker->from, &worker->to);
}

static void count(uint64_t id, enum ibv_wc_status status)
{
	expect_equal(status, IBV_WC_SUCCESS);
	expect_equal(id < TOTAL, true);
	completions[id]++;
	completed++;
}

static void reap(struct ibv_cq *cq)
{
	struct ibv_wc wc[4];
	int polled = ibv_poll_cq(cq, 4, wc);

	expect_equal(polled >= 0, true);
	for (int i = 0; i < polled; i++)
		count(wc[i].wr_id, wc[i].status);
}

static void expect_each_completed_once(void)
{
	for (int id = 0; id < TOTAL; id++)
		expect_equal(completions[id], 1);
}

static void talk_privately(struct worker *worker)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };
	struct options options = { .type = types[worker->index % 3] };

	connect_worker(worker, options, options);
	for (uint32_t round = 0; round < ROUNDS; round++)
		exchange(&worker->from, &worker->to, round * 13);
}

Test(threads, with_separate_cqs)
{
	run(talk_privately);
}

/* Adds 1 to b's first word ROUNDS times, while polling a CQ that the others poll too. */
static void add_to_counter(struct worker *worker)
{
	const struct end *end = &worker->from;

	for (uint64_t round = 0; round < ROUNDS || completed < TOTAL; reap(end->cq)) {
		if (round == ROUNDS)
			continue;

		uint64_t id = worker->index * ROUNDS + round;
		int error = try_post(end, IBV_WR_ATOMIC_FETCH_AND_ADD, .id = id,
				     .local = part(&a, 8 * id, 8), .remote = part(&b, 0, 0),
				     .compare_add = 1);

		if (error != ENOMEM)
			must(error);
		round += !error;
	}
}

static void expect_each_value_fetched_once(void)
{
	bool seen[TOTAL] = { false };

	expect_each_completed_once();
	for (size_t id = 0; id < TOTAL; id++) {
		uint64_t value;

		memcpy(&value, a.bytes + 8 * id, 8);
		expect_equal(value < TOTAL && !seen[value], true);
		seen[value] = true;
	}
}

Test(threads, with_a_shared_cq)
{
	connect_pair(WITH(.cq = new_cq(THREADS * DEPTH)));
	for (int i = 0; i < THREADS; i++)
		connect_worker(&workers[i], WITH(.cq = a.cq), WITH(0));
	run(add_to_counter);
	expect_each_value_fetched_once();
}

Test(threads, with_a_shared_queue_pair)
{
	connect_pair(WITH(0));
	for (int i = 0; i < THREADS; i++)
		workers[i].from = a;
	run(add_to_counter);
	expect_each_value_fetched_once();
}

static struct ibv_cq_ex *extended_cq;

static void reap_extended(void)
{
	if (ibv_start_poll(extended_cq, &(struct ibv_poll_cq_attr){ 0 }) != 0)
		return;
	do
		count(extended_cq->wr_id, extended_cq->status);
	while (ibv_next_poll(extended_cq) == 0);
	ibv_end_poll(extended_cq);
}

static void add_to_counter_extended(struct worker *worker)
{
	struct ibv_qp_ex *qp = made(ibv_qp_to_qp_ex(a.qp));

	for (uint64_t round = 0; round < ROUNDS || completed < TOTAL; reap_extended()) {
		if (round == ROUNDS)
			continue;
		ibv_wr_start(qp);
		qp->wr_id = worker->index * ROUNDS + round;
		qp->wr_flags = IBV_SEND_SIGNALED;
		ibv_wr_atomic_fetch_add(qp, b.mr->rkey, (uintptr_t)b.bytes, 1);
		ibv_wr_set_sge(qp, a.mr->lkey, (uintptr_t)a.bytes + 8 * qp->wr_id, 8);

		int error = ibv_wr_complete(qp);

		if (error != ENOMEM)
			must(error);
		round += !error;
	}
}

Test(threads, with_a_shared_extended_queue_pair_and_cq)
{
	extended_cq =
		made(ibv_create_cq_ex(context, &(struct ibv_cq_init_attr_ex){ .cqe = DEPTH }));
	connect_pair(WITH(.cq = ibv_cq_ex_to_cq(extended_cq),
			  .send_ops = IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD));
	run(add_to_counter_extended);
	expect_each_value_fetched_once();
}

static void feed_srq(struct worker *worker)
{
	for (uint64_t round = 0; round < ROUNDS; round++) {
		must(try_receive(&worker->to, worker->index * ROUNDS + round,
				 part(&worker->to, 0, 0)));
		perform(&worker->from, IBV_WC_SUCCESS, IBV_WR_SEND);
		if (round % 50 == 0)
			must(ibv_resize_cq(worker->to.cq, TOTAL << round / 50 % 2));
		reap(worker->to.cq);
	}
	while (completed < TOTAL)
		reap(worker->to.cq);
}

Test(threads, with_a_shared_srq_and_a_cq_that_is_being_resized)
{
	struct options shared = { .srq = new_srq(THREADS), .cq = new_cq(TOTAL) };

	for (int i = 0; i < THREADS; i++)
		connect_worker(&workers[i], WITH(0), shared);
	run(feed_srq);
	expect_each_completed_once();
}

static void sleep_between_requests(struct worker *worker)
{
	struct ibv_comp_channel *channel = made(ibv_create_comp_channel(context));
	struct ibv_cq *cq = made(ibv_create_cq(context, DEPTH, NULL, channel, 0));
	void *cq_context;

	connect_worker(worker, WITH(.cq = cq), WITH(0));
	for (uint64_t round = 0; round < ROUNDS; round++) {
		must(ibv_req_notify_cq(cq, 0));
		post(&worker->from, IBV_WR_RDMA_WRITE, .id = round);
		must(ibv_get_cq_event(channel, &cq, &cq_context));
		ibv_ack_cq_events(cq, 1);
		expect_success(cq, round);
	}
}

Test(threads, that_sleep_on_channels)
{
	run(sleep_between_requests);
}

static void destroy(struct end *end)
{
	must(ibv_destroy_qp(end->qp));
	if (end->ah)
		must(ibv_destroy_ah(end->ah));
	if (end->srq)
		must(ibv_destroy_srq(end->srq));
	must(ibv_destroy_cq(end->cq));
	must(ibv_dereg_mr(end->mr));
}

/* Destroys its objects with traffic in flight and an event unread. */
static void churn(struct worker *worker)
{
	for (int round = 0; round < ROUNDS / 10; round++) {
		enum ibv_qp_type type = round % 2 ? IBV_QPT_RC : IBV_QPT_UD;
		struct ibv_mw *window = made(ibv_alloc_mw(pd, IBV_MW_TYPE_1));

		connect_worker(worker, WITH(.type = type),
			       WITH(.type = type, .srq = new_srq(DEPTH)));
		exchange(&worker->from, &worker->to, MTU);
		post_receive(&worker->to, 1);
		post_send(&worker->from, 1, MTU);
		move(&worker->to, IBV_QPS_ERR, 0);
		destroy(&worker->to);
		destroy(&worker->from);
		must(ibv_dealloc_mw(window));
	}
}

Test(threads, that_create_and_destroy)
{
	run(churn);
	expect_no_event();
	must(ibv_dealloc_pd(pd));
}

static void open_and_close(struct worker *worker)
{
	for (int round = 0; round < 10; round++) {
		struct ibv_context *own = open_context();
		struct options options = { .pd = made(ibv_alloc_pd(own)) };

		connect_worker(worker, options, options);
		exchange(&worker->from, &worker->to, MTU);
		must(ibv_close_device(own));
	}
}

Test(threads, that_open_and_close_the_device)
{
	run(open_and_close);
}
