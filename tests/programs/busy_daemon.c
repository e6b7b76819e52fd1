/*
 * busy_daemon FREE: starts as a busy daemon might. It clears its environment, and then opens an
 * rdma_cm channel and the device with only FREE descriptors to spare. If that fails it says why,
 * makes room and tries again, which must work.
 */
#include <err.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
	LIMIT = 100
};

static bool start(void)
{
	struct ibv_device **devices =
		rdma_create_event_channel() ? ibv_get_device_list(NULL) : NULL;

	return devices && devices[0] && ibv_open_device(devices[0]);
}

/* Those that are closed are its own, whatever the libraries have kept from a first try. */
static void free_descriptors(long count)
{
	static int highest = LIMIT - 1;

	while (count--)
		close(highest--);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: busy_daemon FREE");
	if (clearenv() != 0 || setrlimit(RLIMIT_NOFILE, &(struct rlimit){ LIMIT, LIMIT }) != 0)
		err(EXIT_FAILURE, "cannot prepare");
	while (dup(STDERR_FILENO) >= 0)
		continue;
	free_descriptors(strtol(argv[1], NULL, 10));
	if (start())
		return EXIT_SUCCESS;
	warn("the first try failed");
	free_descriptors(LIMIT / 2);
	if (!start())
		err(EXIT_FAILURE, "the second try failed");
	return EXIT_SUCCESS;
}
