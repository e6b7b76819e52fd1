/* Usage, inside a run: rocefab-self-test LIBRARY. LIBRARY is the libibverbs that it must load. */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "provider/common/say.h"
#include "provider/self_test/self_test.h"

enum {
	TIME_LIMIT_S = 20,
	MAX_GIDS = 16,
	DEFAULT_PKEY = 0xffff,
};

static char verb[64] = "the self-test";

void begin_call(const char *call)
{
	size_t length = MIN(strcspn(call, "("), sizeof(verb) - 1);

	memcpy(verb, call, length);
	verb[length] = '\0';
	errno = 0;
}

void require(bool holds, const char *fault)
{
	if (holds)
		return;
	SAY(verb, " ", fault);
	_exit(EXIT_FAILURE);
}

void require_success(int result)
{
	if (result == 0)
		return;
	SAY(verb, " fails: ", strerror(result > 0 ? result : errno));
	_exit(EXIT_FAILURE);
}

void *require_object(void *object)
{
	require_success(object ? 0 : -1);
	return object;
}

static void on_signal(int number)
{
	require(false, number == SIGALRM ? "does not finish" : "crashes");
}

static void catch_signals(void)
{
	static const int numbers[] = { SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaction(numbers[i], &(struct sigaction){ .sa_handler = on_signal }, NULL);
	alarm(TIME_LIMIT_S);
}

static bool is_loaded(const char *library)
{
	void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);

	return handle && handle == dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD);
}

static struct ibv_context *open_device(void)
{
	struct ibv_device **devices = CREATE(ibv_get_device_list(NULL));

	require(devices[0], "finds no device");

	struct ibv_context *context = CREATE(ibv_open_device(devices[0]));

	EXPECT(context->device == devices[0]);
	ibv_free_device_list(devices);
	return context;
}

static void test_queries(struct ibv_context *context)
{
	int (*ibv_query_port_speed)(struct ibv_context *, uint32_t, uint64_t *) =
		dlsym(RTLD_DEFAULT, "ibv_query_port_speed");
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };
	struct ibv_device_attr_ex extended = { 0 };
	struct ibv_device_attr device = { 0 };
	struct ibv_port_attr port = { 0 };
	uint64_t speed = 0;

	CALL(ibv_query_device(context, &device));
	EXPECT(device.phys_port_cnt == 1 &&
	       device.node_guid == ibv_get_device_guid(context->device));
	CALL(ibv_query_device_ex(context, NULL, &extended));
	EXPECT(extended.orig_attr.max_qp == device.max_qp && extended.max_dm_size > 0);
	CALL(ibv_query_port(context, PORT, &port));
	EXPECT(port.state == IBV_PORT_ACTIVE && port.link_layer == IBV_LINK_LAYER_ETHERNET);
	CALL(ibv_query_rt_values_ex(context, &values));
	EXPECT(values.raw_clock.tv_nsec > 0);
	if (ibv_query_port_speed) {
		CALL(ibv_query_port_speed(context, PORT, &speed));
		EXPECT(speed > 0);
	}
}

/* The library answers these by itself, from what the shim shows it in the kernel's place. */
static void test_port_tables(struct ibv_context *context, struct ibv_global_route *route)
{
	struct ibv_gid_entry table[MAX_GIDS];
	struct ibv_gid_entry entry;
	__be16 pkey = 0;

	CALL(ibv_query_gid(context, PORT, route->sgid_index, &route->dgid));
	CALL(ibv_query_gid_ex(context, PORT, route->sgid_index, &entry, 0));
	EXPECT(entry.gid_type == IBV_GID_TYPE_ROCE_V2 && entry.ndev_ifindex != 0);
	EXPECT(memcmp(&entry.gid, &route->dgid, sizeof(entry.gid)) == 0);
	begin_call("ibv_query_gid_table");
	EXPECT(ibv_query_gid_table(context, table, MAX_GIDS, 0) > route->sgid_index);
	EXPECT(memcmp(&table[route->sgid_index], &entry, sizeof(entry)) == 0);
	CALL(ibv_query_pkey(context, PORT, 0, &pkey));
	EXPECT(pkey == DEFAULT_PKEY);
}

int main(int argc, char **argv)
{
	struct rig rig = { .route = { .is_global = true,
				      .port_num = PORT,
				      .grh = { .sgid_index = 1, .hop_limit = UINT8_MAX } } };

	require(argc == 2 && is_loaded(argv[1]), "has not loaded the library in question");
	catch_signals();
	rig.context = open_device();
	test_queries(rig.context);
	test_port_tables(rig.context, &rig.route.grh);
	rig.pd = CREATE(ibv_alloc_pd(rig.context));
	loop_open(&rig);
	test_memory(&rig);
	test_queues(&rig);
	loop_close(&rig);
	CALL(ibv_dealloc_pd(rig.pd));

	int async_fd = rig.context->async_fd;

	/* The library calls the provider's free_context, which has the descriptor closed. */
	CALL(ibv_close_device(rig.context));
	EXPECT(fcntl(async_fd, F_GETFD) < 0);
	return EXIT_SUCCESS;
}
