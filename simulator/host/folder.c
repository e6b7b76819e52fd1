#include "simulator/host/folder.h"

#include <assert.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "simulator/must.h"
#include "wire/link/host_table.h"

static_assert(sizeof((struct host_record){ 0 }.name) > TOPOLOGY_MAX_NAME_LENGTH,
	      "a record holds any name");

static struct host_record *make_records(const struct topology *topology)
{
	struct host_record *records = must_calloc(topology->host_count, sizeof(*records));

	for (uint32_t i = 0; i < topology->host_count; i++) {
		const struct topology_node *node = &topology->nodes[i];
		struct host_record *record = &records[i];

		snprintf(record->name, sizeof(record->name), "%s", node->name);
		record->ipv4 = node->ipv4;
		record->ipv6 = node->ipv6;
		record->guid = node->guid;
		memcpy(record->mac, node->mac, sizeof(record->mac));
	}
	for (uint32_t i = 0; i < topology->link_count; i++) {
		const struct topology_link *link = &topology->links[i];

		for (size_t side = 0; side < 2; side++)
			if (link->ends[side] < topology->host_count)
				records[link->ends[side]].rate_bps = link->from[side].rate_bps;
	}
	return records;
}

static bool write_records(const char *path, const struct host_record *records, size_t count)
{
	FILE *file = fopen(path, "we");

	if (!file)
		return false;

	bool written = fwrite(records, sizeof(*records), count, file) == count;

	return fclose(file) == 0 && written;
}

bool folder_populate(const char *folder, const struct topology *topology)
{
	struct host_record *records = make_records(topology);
	char *path;

	must(asprintf(&path, "%s/" HOST_TABLE_FILE, folder) >= 0);

	bool written = write_records(path, records, topology->host_count);

	if (!written)
		warn("cannot write %s", path);
	free(path);
	free(records);
	return written;
}

void folder_mark_listener(const char *folder, const char *host, uint16_t port, bool listening)
{
	char *path;

	must(asprintf(&path, "%s/listeners/%s/%u", folder, host, port) >= 0);
	if (listening) {
		for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/'));) {
			*slash = '\0';
			mkdir(path, S_IRWXU);
			*slash = '/';
		}
		mknod(path, S_IFREG | S_IRUSR, 0);
	} else {
		unlink(path);
	}
	free(path);
}
