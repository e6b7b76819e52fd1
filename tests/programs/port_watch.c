/*
 * port_watch COUNT
 *
 * Prints the port's state, and then that many asynchronous events, each with the state after it.
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>

static void print_state(struct ibv_context *context, const char *occasion)
{
	struct ibv_port_attr port;

	if (ibv_query_port(context, 1, &port) != 0)
		errx(EXIT_FAILURE, "ibv_query_port failed");
	printf("%s: %s\n", occasion, ibv_port_state_str(port.state));
	fflush(stdout);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(EXIT_FAILURE, "usage: port_watch COUNT");

	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = devices && devices[0] ? ibv_open_device(devices[0]) : NULL;

	if (!context)
		errx(EXIT_FAILURE, "there is no device");
	ibv_free_device_list(devices);
	print_state(context, "opened");
	for (unsigned long left = strtoul(argv[1], NULL, 10); left; left--) {
		struct ibv_async_event event;

		if (ibv_get_async_event(context, &event) != 0)
			err(EXIT_FAILURE, "ibv_get_async_event");
		print_state(context, ibv_event_type_str(event.event_type));
		ibv_ack_async_event(&event);
	}
	return ibv_close_device(context);
}
