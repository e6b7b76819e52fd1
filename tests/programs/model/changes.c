/*
 * The first of `commands` takes something away, and the second brings it back. The kernel's removal
 * of a device may wait until programs have let go of the device, so the first runs in the
 * background.
 */
#include <arpa/inet.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "tests/programs/model/model.h"

enum {
	FIRST_EVENT_MS = 20000,
	QUIET_MS = 300,
};

static FILE *begin(const char *command)
{
	FILE *child = popen(command, "re"); /* NOLINT(cert-env33-c): the test gives the command */

	NEED(child);
	return child;
}

static void finish(FILE *child)
{
	NEED(pclose(child) == 0);
}

/*
 * Prints each kind of event that comes before a quiet spell, once, in the order of their numbers.
 */
static void print_async_events(struct ibv_context *context)
{
	struct pollfd input = { .fd = context->async_fd, .events = POLLIN };
	struct ibv_async_event event;
	uint32_t seen = 0;

	while (poll(&input, 1, seen ? QUIET_MS : FIRST_EVENT_MS) == 1 &&
	       ibv_get_async_event(context, &event) == 0) {
		seen |= UINT32_C(1) << event.event_type;
		ibv_ack_async_event(&event);
	}
	for (enum ibv_event_type type = 0; seen >> type; type++)
		if (seen >> type & 1)
			printf("  event: %s\n", ibv_event_type_str(type));
}

static void print_cm_event(const char *name, const struct rdma_cm_id *id, int wait_ms)
{
	struct rdma_cm_event event = next_event_within(id, wait_ms);

	printf("  %s: %s\n", name, event.id ? rdma_event_str(event.event) : "no event");
}

static void print_presence(const char *path)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	int count = 0;

	ibv_free_device_list(ibv_get_device_list(&count));
	printf("  devices: %d\n", count);
	printf("  sysfs: %s\n", outcome(access(path, F_OK) ? errno : 0));
	printf("  binding its address: %s\n",
	       outcome(rdma_bind_addr(id, (struct sockaddr *)&own_address) ? errno : 0));
	close_id(id);
}

static void print_write(const char *name, struct link *link)
{
	struct ibv_wc wc;

	NEED(link_post(link, (struct ibv_send_wr){ .opcode = IBV_WR_RDMA_WRITE }) == 0);
	printf("  a write on %s: %s\n", name, next_completion(link->client.cq, &wc));
}

void ask_removal(void)
{
	static struct link link;
	struct rdma_cm_id *wildcard = new_id(RDMA_PS_TCP);
	struct ibv_device_attr attr;
	char path[PATH_MAX];

	link_connect(&link);
	NEED(rdma_listen(wildcard, 1) == 0);

	struct ibv_context *context = ibv_open_device(link.listener->verbs->device);

	NEED(context);
	snprintf(path, sizeof(path), "%s", context->device->ibdev_path);

	int index = ibv_get_device_index(context->device);
	FILE *removal = begin(commands[0]);

	printf("removed\n");
	print_cm_event("the listener", link.listener, FIRST_EVENT_MS);
	print_cm_event("the client", link.client.id, FIRST_EVENT_MS);
	print_cm_event("a listener on any address", wildcard, 0);
	print_async_events(context);
	printf("  ibv_query_device: %s\n", outcome(ibv_query_device(context, &attr)));
	printf("  ibv_alloc_pd: %s\n", creation(ibv_alloc_pd(context)));
	printf("  rdma_listen: %s\n", outcome(rdma_listen(link.listener, 1) ? errno : 0));
	link_close(&link);
	ibv_close_device(context);
	finish(removal);
	print_presence(path);

	finish(begin(commands[1]));
	printf("added\n");
	print_presence(path);
	link_connect(&link);
	printf("  its index: %s\n",
	       ibv_get_device_index(link.listener->verbs->device) == index ? "the same" : "new");
	print_write("a new connection", &link);
	link_close(&link);
}

static void print_own_gid(struct ibv_context *context)
{
	struct ibv_gid_entry entry;
	int found = -1;

	for (int i = 0; i < 8; i++)
		if (ibv_query_gid_ex(context, 1, (uint32_t)i, &entry, 0) == 0 &&
		    entry.gid_type == IBV_GID_TYPE_ROCE_V2 &&
		    memcmp(&entry.gid.raw[12], &own_address.sin_addr, 4) == 0)
			found = i;
	if (found < 0)
		printf("  the address has no GID\n");
	else
		printf("  the address is GID %d\n", found);
}

/* A connection holds its GID's entry throughout, as a job's do. */
void ask_flap(void)
{
	static struct link old, new;

	link_connect(&old);

	struct ibv_context *context = old.listener->verbs;

	printf("at first\n");
	print_own_gid(context);
	for (int i = 0; i < 2; i++) {
		finish(begin(commands[i]));
		printf("%s\n", i ? "back" : "gone");
		print_async_events(context);
		print_cm_event("the client", old.client.id, 0);
		print_own_gid(context);
	}
	link_connect(&new);
	print_write("a new connection", &new);
	print_write("the old connection", &old);
	link_close(&new);
	link_close(&old);
}
