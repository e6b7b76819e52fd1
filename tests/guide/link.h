/* What the guide's programs share: one rdma_cm connection, and a registered array of numbers. */
#pragma once

#include <err.h>
#include <rdma/rdma_verbs.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define CHECK(succeeded) ((succeeded) ? (void)0 : err(1, "%s", #succeeded))

enum {
	COUNT = 100,
	TIME_LIMIT_S = 60, /* rdma_cm takes 5 s to repeat a lost message */
};

struct link {
	struct rdma_cm_id *listener;
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	int numbers[COUNT];
};

static inline void give_up(int signal)
{
	static const char words[] = "the time limit has passed\n";

	(void)signal;
	(void)!write(STDERR_FILENO, words, sizeof(words) - 1);
	_exit(1);
}

/* A side that only waits is never told that its peer is cut off, so each program needs a limit. */
static inline void limit_time(void)
{
	signal(SIGALRM, give_up);
	alarm(TIME_LIMIT_S);
}

/* With no `server`, it waits for a client's request. */
static inline void link_open_as(struct link *link, const char *server, enum ibv_qp_type type)
{
	setlinebuf(stderr); /* or rocefab's explanation may land in the middle of a line */

	struct rdma_addrinfo hints = { .ai_flags = server ? 0 : RAI_PASSIVE,
				       .ai_qp_type = (int)type,
				       .ai_port_space =
					       type == IBV_QPT_RC ? RDMA_PS_TCP : RDMA_PS_IB };
	struct ibv_qp_init_attr init = { .cap = { COUNT, COUNT, 1, 1, 0 }, .sq_sig_all = 1 };
	struct rdma_addrinfo *address;

	*link = (struct link){ 0 };
	CHECK(rdma_getaddrinfo(server, "7471", &hints, &address) == 0);
	CHECK(rdma_create_ep(server ? &link->id : &link->listener, address, NULL, &init) == 0);
	rdma_freeaddrinfo(address);
	if (!server) {
		CHECK(rdma_listen(link->listener, 1) == 0);
		CHECK(rdma_get_request(link->listener, &link->id) == 0);
	}
	link->mr = rdma_reg_msgs(link->id, link->numbers, sizeof(link->numbers));
	CHECK(link->mr != NULL);
}

static inline void link_open(struct link *link, const char *server)
{
	link_open_as(link, server, IBV_QPT_RC);
}

static inline void link_post_send(struct link *link, int *number)
{
	CHECK(rdma_post_send(link->id, NULL, number, sizeof(*number), link->mr, 0) == 0);
}

static inline void link_await(struct link *link, bool sends, int count)
{
	for (struct ibv_wc wc; count > 0; count--) {
		CHECK((sends ? rdma_get_send_comp : rdma_get_recv_comp)(link->id, &wc) == 1);
		if (wc.status != IBV_WC_SUCCESS)
			errx(1, "%s", ibv_wc_status_str(wc.status));
	}
}

/* The server accepts, and expects the numbers from 1 to `count`. */
static inline void link_serve(struct link *link, int count)
{
	for (int i = 0; i < count; i++)
		CHECK(rdma_post_recv(link->id, NULL, &link->numbers[i], sizeof(int), link->mr) ==
		      0);
	CHECK(rdma_accept(link->id, NULL) == 0);
	link_await(link, false, count);
	for (int i = 0; i < count; i++)
		if (link->numbers[i] != i + 1)
			errx(1, "message %d holds %d", i + 1, link->numbers[i]);
}

static inline void link_await_disconnect(struct link *link)
{
	/*
	 * If the client's RTU was lost, the event that ended rdma_accept may be the disconnection.
	 */
	enum rdma_cm_event_type type = link->id->event->event;

	while (type != RDMA_CM_EVENT_DISCONNECTED) {
		struct rdma_cm_event *event;

		CHECK(rdma_get_cm_event(link->id->channel, &event) == 0);
		type = event->event;
		CHECK(rdma_ack_cm_event(event) == 0);
	}
}

/* Destroying the id disconnects, or answers the peer's disconnection. */
static inline void link_close(struct link *link)
{
	rdma_destroy_qp(link->id);
	CHECK(rdma_dereg_mr(link->mr) == 0);
	rdma_destroy_ep(link->id);
	if (link->listener)
		rdma_destroy_ep(link->listener);
}
