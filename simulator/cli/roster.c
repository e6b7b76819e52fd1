/* Reads the table of hosts that the run wrote for the shim. */
#include "simulator/cli/roster.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "simulator/cli/environment.h"
#include "simulator/cli/network.h"

static FILE *open_table(const char *folder)
{
	char path[PATH_MAX];

	if (!folder) {
		warnx("this works only inside a run, such as that of 'rocefab run -- sh'");
		return NULL;
	}
	snprintf(path, sizeof(path), "%s/" HOST_TABLE_FILE, folder);

	FILE *table = fopen(path, "re");

	if (!table && errno == ENOENT)
		warnx("the run has ended: %s is gone", folder);
	else if (!table)
		warn("%s", path);
	return table;
}

static bool answers_to(const struct host_record *record, const char *typed)
{
	struct in_addr address;

	if (inet_pton(AF_INET, typed, &address) == 1)
		return address.s_addr == record->ipv4.s_addr;
	return strcasecmp(typed, record->name) == 0;
}

bool roster_find(struct roster_entry *entry, const char *typed)
{
	struct suggestion suggestion = { .typed = typed };
	struct host_record nearest;
	bool found = false;

	entry->folder = getenv(FOLDER_VARIABLE);

	FILE *table = open_table(entry->folder);

	if (!table)
		return false;
	while (!found && fread(&entry->host, sizeof(entry->host), 1, table) == 1) {
		found = answers_to(&entry->host, typed);
		suggest(&suggestion, entry->host.name);
		if (suggestion.nearest == entry->host.name) {
			nearest = entry->host;
			suggestion.nearest = nearest.name;
		}
	}
	fclose(table);
	if (!found)
		network_refuse_host(&suggestion);
	return found;
}
