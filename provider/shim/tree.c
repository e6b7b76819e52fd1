#include "provider/shim/hook.h"

#include "provider/shim/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <net/if_arp.h>
#include <paths.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "provider/abi/plugin.h"
#include "provider/shim/hosts.h"
#include "provider/shim/interface.h"

#define DEVICE	   "sys/class/infiniband/rocefab0/"
#define PORT	   DEVICE "ports/1/"
#define VERBS	   "sys/class/infiniband_verbs/"
#define RDMA_CM	   "sys/class/misc/rdma_cm/"
#define INTERFACES "sys/class/net/"
#define INTERFACE  INTERFACES INTERFACE_NAME "/"

/* Both device files are links to the null device. */
#define NULL_DEVICE_NUMBER "1:3"

enum {
	GID_COUNT = 8,
	GIDS_IN_USE = 4,
	NAME_BYTES = 128,
};

struct entry {
	const char *path;
	const char *text;
};

static const struct entry files[] = {
	{ DEVICE "fw_ver", "1.0.0" },
	{ DEVICE "node_type", "1: CA" },
	{ DEVICE "uevent", "NAME=rocefab0" },
	{ DEVICE "device/device", "0x0001" },
	{ DEVICE "device/modalias", DEVICE_MODALIAS },
	{ DEVICE "device/numa_node", "-1" },
	{ DEVICE "device/vendor", "0x52fa" },
	{ PORT "cap_mask", "0x04010000" },
	{ PORT "lid", "0x0" },
	{ PORT "lid_mask_count", "0" },
	{ PORT "link_layer", "Ethernet" },
	{ PORT "phys_state", "5: LinkUp" },
	{ PORT "pkeys/0", "0xffff" },
	{ PORT "sm_lid", "0x0" },
	{ PORT "sm_sl", "0" },
	{ PORT "state", "4: ACTIVE" },
	{ VERBS "abi_version", "6" },
	{ VERBS "uverbs0/abi_version", "1" },
	{ VERBS "uverbs0/dev", NULL_DEVICE_NUMBER },
	{ VERBS "uverbs0/ibdev", "rocefab0" },
	{ RDMA_CM "abi_version", "4" },
	{ RDMA_CM "dev", NULL_DEVICE_NUMBER },
	{ INTERFACE "addr_len", "6" },
	{ INTERFACE "broadcast", "ff:ff:ff:ff:ff:ff" },
	{ INTERFACE "carrier", "1" },
	{ INTERFACE "dev_id", "0x0" },
	{ INTERFACE "dev_port", "0" },
	{ INTERFACE "duplex", "full" },
	{ INTERFACE "operstate", "up" },
};

static const struct entry links[] = {
	{ "dev/infiniband/rdma_cm", _PATH_DEVNULL },
	{ "dev/infiniband/uverbs0", _PATH_DEVNULL },
	{ VERBS "uverbs0/device", "../../infiniband/rocefab0/device" },
	{ INTERFACE "device", "../../infiniband/rocefab0/device" },
	{ DEVICE "device/infiniband/rocefab0", "../../../rocefab0" },
	{ DEVICE "device/net/" INTERFACE_NAME, "../../../../net/" INTERFACE_NAME },
};

/* A tree in the making. Its first error sticks. */
struct tree {
	int root;
	int error;
};

static void check(struct tree *tree, bool succeeded)
{
	if (!succeeded && !tree->error)
		tree->error = errno;
}

/* Modes are set apart from creation, here and below, so that the program's umask has no say. */
static void make_parents(struct tree *tree, const char *path)
{
	char parent[NAME_BYTES];

	for (const char *end = strchr(path, '/'); end; end = strchr(end + 1, '/')) {
		snprintf(parent, sizeof(parent), "%.*s", (int)(end - path), path);
		if (mkdirat(tree->root, parent, 0) == 0)
			check(tree, fchmodat(tree->root, parent, 0755, 0) == 0);
	}
}

__attribute__((format(printf, 3, 4))) static void add_file(struct tree *tree, const char *path,
							   const char *format, ...)
{
	va_list arguments;

	make_parents(tree, path);

	int fd = openat(tree->root, path, O_WRONLY | O_CREAT | O_CLOEXEC, 0);

	check(tree, fd >= 0);
	if (fd < 0)
		return;
	va_start(arguments, format);
	check(tree, vdprintf(fd, format, arguments) >= 0 && fchmod(fd, 0444) == 0);
	va_end(arguments);
	close(fd);
}

static void add_link(struct tree *tree, const char *path, const char *target)
{
	make_parents(tree, path);
	check(tree, symlinkat(target, tree->root, path) == 0);
}

static void add_guid(struct tree *tree, const char *path, uint64_t guid)
{
	add_file(tree, path, "%04x:%04x:%04x:%04x\n", (uint16_t)(guid >> 48),
		 (uint16_t)(guid >> 32), (uint16_t)(guid >> 16), (uint16_t)guid);
}

static void add_gid(struct tree *tree, const struct host_record *host, int index)
{
	const struct in6_addr gids[GID_COUNT] = { host_mapped_ipv4(host), host_mapped_ipv4(host),
						  host->ipv6, host_mapped_ipv4(host) };
	const uint16_t *words = gids[index].s6_addr16;
	char path[NAME_BYTES];

	snprintf(path, sizeof(path), PORT "gids/%d", index);
	add_file(tree, path, "%04x:%04x:%04x:%04x:%04x:%04x:%04x:%04x\n", ntohs(words[0]),
		 ntohs(words[1]), ntohs(words[2]), ntohs(words[3]), ntohs(words[4]),
		 ntohs(words[5]), ntohs(words[6]), ntohs(words[7]));

	/*
	 * The kernel fails a read of an empty entry's attributes, which libibverbs takes for
	 * version 1 and no interface. A file cannot fail so, but it can say the same.
	 */
	snprintf(path, sizeof(path), PORT "gid_attrs/types/%d", index);
	add_file(tree, path, "%s\n", index < GIDS_IN_USE ? "RoCE v2" : "IB/RoCE v1");
	snprintf(path, sizeof(path), PORT "gid_attrs/ndevs/%d", index);
	add_file(tree, path, "%s", index < GIDS_IN_USE ? INTERFACE_NAME "\n" : "");
}

/* Every CPU is near: a mask in groups of 32 bits, the highest first. */
static void add_local_cpus(struct tree *tree)
{
	char mask[CPU_SETSIZE / 32 * sizeof(",ffffffff")];
	unsigned int last = (unsigned int)MIN(sysconf(_SC_NPROCESSORS_CONF), CPU_SETSIZE) - 1;
	char *end = mask + sprintf(mask, "%x", UINT32_MAX >> (31 - last % 32));

	for (unsigned int i = 0; i < last / 32; i++)
		end = stpcpy(end, ",ffffffff");
	add_file(tree, DEVICE "device/local_cpus", "%s\n", mask);
	add_file(tree, DEVICE "device/local_cpulist", "0-%u\n", last);
}

static void add_interface(struct tree *tree, const struct host_record *host)
{
	const uint8_t *mac = host->mac;

	add_file(tree, INTERFACE "address", "%02x:%02x:%02x:%02x:%02x:%02x\n", mac[0], mac[1],
		 mac[2], mac[3], mac[4], mac[5]);
	add_file(tree, INTERFACE "flags", "%#x\n", INTERFACE_SETTINGS);
	add_file(tree, INTERFACE "ifindex", "%d\n", INTERFACE_INDEX);
	add_file(tree, INTERFACE "iflink", "%d\n", INTERFACE_INDEX);
	add_file(tree, INTERFACE "mtu", "%d\n", INTERFACE_MTU);
	add_file(tree, INTERFACE "speed", "%u\n", host_speed_mbps(host));
	add_file(tree, INTERFACE "tx_queue_len", "%d\n", INTERFACE_QUEUE_LENGTH);
	add_file(tree, INTERFACE "type", "%d\n", ARPHRD_ETHER);
}

/* The tree's folder of interfaces is listed in place of the machine's, so it has theirs too. */
static void add_machines_interfaces(struct tree *tree)
{
	DIR *folder = NEXT(opendir)("/" INTERFACES);
	char path[sizeof("/" INTERFACES) + NAME_MAX];
	char target[PATH_MAX];

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		if (entry->d_name[0] == '.' || strcmp(entry->d_name, INTERFACE_NAME) == 0)
			continue;
		snprintf(path, sizeof(path), "/" INTERFACES "%s", entry->d_name);
		if (realpath(path, target))
			add_link(tree, path + 1, target);
	}
	closedir(folder);
}

static void fill(struct tree *tree, const struct host_record *host)
{
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		add_file(tree, files[i].path, "%s\n", files[i].text);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		add_link(tree, links[i].path, links[i].text);
	for (int i = 0; i < GID_COUNT; i++)
		add_gid(tree, host, i);
	add_guid(tree, DEVICE "node_guid", host->guid);
	add_guid(tree, DEVICE "sys_image_guid", host->guid);
	add_file(tree, DEVICE "node_desc", "%s rocefab0\n", host->name);
	add_file(tree, PORT "rate", "%g Gb/sec\n", host_speed_mbps(host) / 1000.0);
	add_local_cpus(tree);
	add_interface(tree, host);
	add_machines_interfaces(tree);
}

/*
 * Processes may race to make a tree. Each builds its own under another name, and the first to
 * finish renames it. The others' go with the run's folder.
 */
static bool make_tree(const struct host_record *host, const char *root)
{
	char draft[PATH_MAX + sizeof(".XXXXXX")];

	snprintf(draft, sizeof(draft), "%s.XXXXXX", root);
	if (!mkdtemp(draft) || chmod(draft, S_IRWXU) != 0)
		return false;

	struct tree tree = { .root = open(draft, O_PATH | O_CLOEXEC) };

	if (tree.root < 0)
		return false;
	fill(&tree, host);
	close(tree.root);
	if (tree.error) {
		errno = tree.error;
		return false;
	}
	return rename(draft, root) == 0 || errno == ENOTEMPTY || errno == EEXIST;
}

bool tree_find(const struct host_record *host, char root[static PATH_MAX])
{
	if (snprintf(root, PATH_MAX, "%s/root-%s", run_folder(), host->name) >= PATH_MAX) {
		errno = ENAMETOOLONG;
		return false;
	}
	return access(root, F_OK) == 0 || make_tree(host, root);
}
