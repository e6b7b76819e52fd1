/*
 * listen_late ADDRESS: connects to a port of its own host and only then listens on it, as a client
 * and a slow server would. Then it connects to a port where it never listens. Prints the event that
 * follows each.
 */
#include <arpa/inet.h>
#include <err.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	LATE_PORT = 7000,
	SILENT_PORT = 7001,
	RESOLVE_TIMEOUT_MS = 1000,
};

static struct rdma_event_channel *channel;

static struct rdma_cm_event next_event(void)
{
	struct rdma_cm_event *event;

	if (rdma_get_cm_event(channel, &event))
		err(EXIT_FAILURE, "rdma_get_cm_event");

	struct rdma_cm_event copy = *event;

	rdma_ack_cm_event(event);
	return copy;
}

static void print_next_event(void)
{
	struct rdma_cm_event event = next_event();

	printf("%s %d\n", rdma_event_str(event.event), event.status);
}

/* No data follows, so any queue pair number will do. */
static void start_connecting(struct sockaddr_in address)
{
	struct rdma_cm_id *id;

	if (rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) ||
	    rdma_resolve_addr(id, NULL, (struct sockaddr *)&address, RESOLVE_TIMEOUT_MS) ||
	    next_event().status || rdma_resolve_route(id, RESOLVE_TIMEOUT_MS) ||
	    next_event().status ||
	    rdma_connect(id, &(struct rdma_conn_param){ .qp_num = address.sin_port }))
		err(EXIT_FAILURE, "cannot connect");
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(LATE_PORT) };
	struct rdma_cm_id *listener;

	if (argc != 2 || inet_pton(AF_INET, argv[1], &address.sin_addr) != 1)
		errx(EXIT_FAILURE, "usage: listen_late ADDRESS");
	channel = rdma_create_event_channel();
	if (!channel)
		err(EXIT_FAILURE, "rdma_create_event_channel");

	start_connecting(address);
	if (rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP) ||
	    rdma_bind_addr(listener, (struct sockaddr *)&address) || rdma_listen(listener, 1))
		err(EXIT_FAILURE, "cannot listen");
	print_next_event();

	address.sin_port = htons(SILENT_PORT);
	start_connecting(address);
	print_next_event();
	return EXIT_SUCCESS;
}
