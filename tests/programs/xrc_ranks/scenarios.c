#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "tests/programs/xrc_ranks/xrc_ranks.h"

enum {
	FIRST = 1 << 0,
	SECOND = 1 << 1,
	THIRD = 1 << 2,
	ALL = FIRST | SECOND | THIRD,
};

static void make_ready(uint32_t rank)
{
	enrol(rank);
	ask(rank, POST_RECEIVES, 0);
}

/* Rank 0 creates the target, and rank 1 opens and connects it. Rank 2 has only an SRQ. */
static uint32_t connect_all(void)
{
	for (uint32_t rank = 0; rank < RANKS; rank++)
		make_ready(rank);

	uint32_t qpn = (uint32_t)ask(0, CREATE_TARGET, 0);

	expect_equal(ask(1, OPEN_TARGET, qpn), 0);
	connect_to(1, qpn);
	return qpn;
}

static uint32_t connect_first_alone(void)
{
	make_ready(0);

	uint32_t qpn = (uint32_t)ask(0, CREATE_TARGET, 0);

	connect_to(0, qpn);
	run_batches(FIRST, 4);
	return qpn;
}

static void expect_all_executed(uint32_t rank)
{
	expect_equal(ask(rank, QUERY_PSN, 0), attributes_of(a.qp).sq_psn);
}

static void names(void)
{
	expect_equal(ask(0, JOIN, 0), EAGAIN);
	expect_equal(ask(0, JOIN, O_CREAT | O_EXCL), 0);
	expect_equal(ask(1, JOIN, O_CREAT | O_EXCL), EINVAL);
	expect_equal(ask(1, JOIN, O_EXCL), EINVAL);
	expect_equal(ask(1, JOIN, 0), 0);
	expect_equal(ask(0, ADD_SRQ, 0) == ask(1, ADD_SRQ, 0), false);

	trying("the same file on another host");
	not_made(open_domain(0), EAGAIN);

	/*
	 * A file system such as ext4 would give the new file the old one's inode, were that free.
	 */
	trying("a new file of the same name");
	must(unlink("domain"));
	expect_equal(ask(2, JOIN, O_CREAT | O_EXCL), 0);
	expect_equal(ask(2, OPEN_TARGET, ask(0, CREATE_TARGET, 0)), EINVAL);

	trying("a domain that has outlived its creator");
	ask(1, LEAVE, 0);
	expect_equal(ask(1, JOIN, 0), 0);
	ask(2, LEAVE, 0);
	expect_equal(ask(2, JOIN, O_CREAT | O_EXCL), EINVAL);
	ask(1, LEAVE, 0);
	expect_equal(ask(2, JOIN, 0), EAGAIN);
}

static void alone(void)
{
	connect_first_alone();
	expect_all_executed(0);
}

static void traffic(void)
{
	connect_all();
	expect_equal(ask(0, QUERY_STATE, 0), IBV_QPS_RTR);
	run_batches(ALL, 25);
	expect_all_executed(0);
	expect_all_executed(1);
}

/* Each read fills the target's window, which must pass from process to process. */
static void bulk(void)
{
	connect_all();
	for (uint32_t rank = 0; rank < RANKS; rank++)
		post_bulk(IBV_WR_RDMA_WRITE, rank, rank);
	for (uint32_t rank = 0; rank < RANKS; rank++)
		expect_success(a.cq, 0);
	for (uint32_t rank = 0; rank < RANKS; rank++) {
		post_bulk(IBV_WR_RDMA_READ, rank, rank);
		expect_success(a.cq, 0);
		check_bulk();
	}
}

static void late(void)
{
	uint32_t qpn = connect_first_alone();

	post_batch(FIRST);
	make_ready(1);
	check_batch();
	run_batches(SECOND, 1);
	enrol(2);
	post_batch(THIRD);
	sleep_ms(5); /* for a few RNR NAKs */
	ask(2, POST_RECEIVES, 0);
	check_batch();
	run_batches(ALL, 6);
	expect_equal(ask(2, OPEN_TARGET, qpn), 0);
	expect_all_executed(2);
}

static void events(void)
{
	uint32_t qpn = connect_all();

	run_batches(THIRD, 1);
	ask(0, EXPECT_EVENT, IBV_EVENT_COMM_EST);
	ask(1, EXPECT_EVENT, IBV_EVENT_COMM_EST);

	trying("one rank's memory, under another's SRQ");
	post_bulk(IBV_WR_RDMA_WRITE, 2, 0);
	expect_completion(a.cq, 0, IBV_WC_REM_ACCESS_ERR);
	for (uint32_t rank = 0; rank < 2; rank++) {
		expect_equal(ask(rank, QUERY_STATE, 0), IBV_QPS_ERR);
		ask(rank, EXPECT_EVENT, IBV_EVENT_QP_ACCESS_ERR);
	}

	trying("a target that one rank has reset, and another has connected again");
	ask(1, MOVE, IBV_QPS_RESET);
	move(&a, IBV_QPS_RESET, 0);
	connect_to(0, qpn);
	run_batches(ALL, 2);
	ask(0, EXPECT_EVENT, IBV_EVENT_COMM_EST);
	ask(1, EXPECT_EVENT, IBV_EVENT_COMM_EST);

	trying("an SRQ that has gone");
	ask(2, EXPECT_QUIET, 0);
	ask(2, LEAVE, 0);
	post_bulk(IBV_WR_RDMA_READ, 2, 2);
	expect_completion(a.cq, 0, IBV_WC_REM_INV_REQ_ERR);
	for (uint32_t rank = 0; rank < 2; rank++) {
		ask(rank, EXPECT_EVENT, IBV_EVENT_QP_REQ_ERR);
		ask(rank, EXPECT_QUIET, 0);
	}
}

static void lifetime(void)
{
	uint32_t qpn = connect_all();

	run_batches(FIRST, 1);
	ask(0, CLOSE_TARGET, 0);
	run_batches(FIRST, 1);
	ask(0, LEAVE, 0);
	run_batches(SECOND | THIRD, 2);
	expect_equal(ask(2, OPEN_TARGET, qpn), 0);
	run_batches(SECOND, 1);
	ask(1, SIGNAL, SIGKILL);
	run_batches(THIRD, 2);
	expect_all_executed(2);
	ask(2, CLOSE_TARGET, 0);
	expect_equal(ask(2, OPEN_TARGET, qpn), EINVAL);
	post_bulk(IBV_WR_RDMA_READ, 2, 2);
	expect_completion(a.cq, 0, IBV_WC_RETRY_EXC_ERR);
}

/* The creator dies without ever hearing that its domain has a second process. */
static void orphan(void)
{
	uint32_t qpn = connect_first_alone();

	post_bulk(IBV_WR_RDMA_READ, 0, 0);
	expect_success(a.cq, 0);
	ask(0, SIGNAL, SIGSTOP);
	make_ready(1);
	expect_equal(ask(1, OPEN_TARGET, qpn), 0);
	ask(0, SIGNAL, SIGKILL);
	run_batches(SECOND, 2);
	expect_all_executed(1);
}

static void stopped(void)
{
	a.attr.timeout = 8;
	connect_all();
	run_batches(FIRST, 1);
	ask(0, QUERY_STATE, 0);
	ask(0, SIGNAL, SIGSTOP);
	run_batches(SECOND | THIRD, 2);

	trying("requests behind one for a stopped rank");
	post_bulk(IBV_WR_RDMA_READ, 0, 0);
	for (int i = 0; i < 3; i++)
		post_bulk(IBV_WR_RDMA_WRITE, 1, 1);
	sleep_ms(100); /* far longer than all the retries would take */
	expect_equal(ibv_poll_cq(a.cq, 1, &(struct ibv_wc){ 0 }), 0);
	ask(0, SIGNAL, SIGCONT);
	for (int i = 0; i < 4; i++)
		expect_success(a.cq, 0);
	post_bulk(IBV_WR_RDMA_READ, 1, 1);
	expect_success(a.cq, 0);
	check_bulk();
}

void run_scenario(const char *name)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		{ "names", names },	  { "alone", alone },	{ "traffic", traffic },
		{ "bulk", bulk },	  { "late", late },	{ "events", events },
		{ "lifetime", lifetime }, { "orphan", orphan }, { "stopped", stopped },
	};

	for (size_t i = 0; i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (!strcmp(scenarios[i].name, name)) {
			scenarios[i].run();
			return;
		}
	}
	give_up("there is no such scenario");
}
