/*
 * --count connections in turn. The client disconnects the moment that it has posted its messages,
 * and the server the moment that it hears of that. It must still have received them all.
 *
 * With --hold, each prints its count and stops, after a quarter of them and after all.
 */
#include <signal.h>
#include <stdio.h>

#include "tests/programs/cm_peer/link.h"

enum {
	MESSAGES = 4,
};

static void pause_for_measurement(unsigned int done)
{
	if (settings.hold && (done == settings.count / 4 || done == settings.count)) {
		printf("%u\n", done);
		raise(SIGSTOP);
	}
}

void churn_server(void)
{
	struct rdma_cm_id *listener = link_listen();

	for (unsigned int done = 1; done <= settings.count; done++) {
		struct link *link = link_take_request(listener);
		struct ibv_wc wc;

		link_accept(link);
		link_expect(link, RDMA_CM_EVENT_ESTABLISHED);
		link_next_event(link);
		link_expect(link, RDMA_CM_EVENT_DISCONNECTED);
		MUST(rdma_disconnect(link->id));
		for (int i = 0; i < MESSAGES; i++)
			REQUIRE(ibv_poll_cq(link->id->recv_cq, 1, &wc) == 1 &&
					wc.status == IBV_WC_SUCCESS,
				"connection %u ended before its message %d", done, i);
		link_close(link);
		pause_for_measurement(done);
	}
}

void churn_client(void)
{
	for (unsigned int done = 1; done <= settings.count; done++) {
		struct link *link = link_dial(settings.host);

		link_expect(link, RDMA_CM_EVENT_ESTABLISHED);
		for (int i = 0; i < MESSAGES; i++)
			link_send(link, 64);
		MUST(rdma_disconnect(link->id));
		link_next_event(link);
		link_expect(link, RDMA_CM_EVENT_DISCONNECTED);
		link_close(link);
		pause_for_measurement(done);
	}
}
