/* Finds the private functions of the libibverbs that the process has loaded. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "provider/abi/private.h"
#include "provider/common/plugin.h"
#include "provider/common/say.h"
#include "wire/base/base.h"
#include "wire/base/decimal.h"
#include "wire/control/control.h"
#include "wire/control/names.h"

/*
 * The private ABI versions whose source has been read. Layout detection finds a struct that has
 * changed, but not a function's signature, so any other version must pass the self-test.
 */
static const int known_versions[] = { 34, 57, 59, 64, 65 };

struct library library;

/*
 * Returns the private ABI's version, which ends the name of the function that registers a driver;
 * or 0 if the library has no such function.
 */
static int find_version(void *handle)
{
	char name[sizeof("verbs_register_driver_255")];

	for (uint8_t version = UINT8_MAX; version > 0; version--) {
		snprintf(name, sizeof(name), "verbs_register_driver_%d", version);
		library.register_driver = dlsym(handle, name);
		if (library.register_driver)
			return version;
	}
	return 0;
}

static bool is_trusted(int version)
{
	const char *override = getenv(PRIVATE_ABI_VARIABLE);

	for (size_t i = 0; i < ARRAY_SIZE(known_versions); i++)
		if (version == known_versions[i])
			return true;
	return override && strtol(override, NULL, 10) == version;
}

/* Asks rocefab for the verdict of provider/self_test, and prints the cause of a refusal. */
static bool passes_self_test(void *handle, int version)
{
	struct control_packet packet = control_packet(CONTROL_JUDGE_ABI);
	const char *cause = packet.message.abi.cause.bytes;
	const struct link_map *loaded;
	char digits[DECIMAL_BYTES];

	dlinfo(handle, RTLD_DI_LINKMAP, &loaded);
	packet.message.abi.version = (uint32_t)version;
	packet.fds[0] = open(loaded->l_name, O_PATH | O_CLOEXEC);

	int error = packet.fds[0] < 0 ? errno : control_call_once(own_place.folder(), &packet);
	const char *number = decimal(digits, (uint64_t)version);

	control_close_fds(&packet);
	if (error)
		SAY("there is no device, since this libibverbs has the unknown private ABI "
		    "IBVERBS_PRIVATE_",
		    number, " and does not pass the self-test: ", *cause ? cause : strerror(error),
		    "; use a newer rocefab, or set " PRIVATE_ABI_VARIABLE "=", number,
		    " to try it anyway");
	return !error;
}

static void *find(void *handle, const char *name)
{
	void *function = dlsym(handle, name);

	if (!function)
		SAY("this libibverbs has no ", name, ", so there is no device");
	return function;
}

bool library_bind(void *handle)
{
	int version = find_version(handle);

	if (version == 0) {
		SAY("this libibverbs takes no providers, so there is no device");
		return false;
	}
	if (!is_trusted(version) && !passes_self_test(handle, version))
		return false;
	library.reg_mr_ex = dlsym(handle, "ibv_reg_mr_ex");
	library.query_port_speed = dlsym(handle, "ibv_query_port_speed");
	dlerror(); /* older releases lack these two; clear the error for the program */
	return (library.alloc_context = find(handle, "_verbs_init_and_alloc_context")) &&
	       (library.set_ops = find(handle, "verbs_set_ops")) &&
	       (library.uninit_context = find(handle, "verbs_uninit_context")) &&
	       (library.open_device = find(handle, "ibv_open_device")) &&
	       (library.close_device = find(handle, "ibv_close_device")) &&
	       (library.qp_to_qp_ex = find(handle, "ibv_qp_to_qp_ex"));
}
