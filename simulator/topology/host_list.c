#include "simulator/topology/host_list.h"

#include <string.h>

#include "simulator/must.h"
#include "simulator/topology/builder.h"
#include "simulator/topology/references.h"

void host_list_add(struct host_list *list, uint32_t first, uint32_t last)
{
	for (uint32_t host = first; host <= last; host++)
		APPEND(list->hosts, list->count, host);
}

void host_list_remove(struct host_list *list, uint32_t host)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < list->count; i++)
		if (list->hosts[i] != host)
			list->hosts[kept++] = list->hosts[i];
	list->count = kept;
}

struct gathering {
	struct host_list *list;
	uint8_t seen[TOPOLOGY_MAX_HOSTS / NBBY];
};

/* A range is of the hosts' order, not of the numbers in their names. */
static bool read_range(struct loader *loader, const struct value *value, void *target)
{
	struct gathering *gathering = target;
	struct value names[2] = { *value, *value };
	const char *dots = strstr(value->text, "..");
	char before[DOCUMENT_MAX_TEXT_BYTES + 1];
	uint32_t first, last;

	if (dots) {
		snprintf(before, sizeof(before), "%.*s", (int)strcspn(value->text, ". "),
			 value->text);
		names[0].text = before;
		names[1].text = dots + strspn(dots, ". ");
	}
	if (!read_host_name(loader, &names[0], &first) || !read_host_name(loader, &names[1], &last))
		return false;
	if (first > last)
		return refuse(loader, value, "the range '%s' runs backwards", value->text);
	for (uint32_t host = first; host <= last; host++) {
		if (isset(gathering->seen, host))
			return refuse(loader, value, "this names '%s' twice",
				      loader->topology->nodes[host].name);
		gathering->seen[host / NBBY] |= (uint8_t)(1u << host % NBBY);
	}
	host_list_add(gathering->list, first, last);
	return true;
}

bool read_host_list(struct loader *loader, const struct value *value, void *target)
{
	struct gathering gathering = { .list = target };

	return read_one_or_each(loader, value, read_range, &gathering) &&
	       (gathering.list->count || refuse(loader, value, "'%s' names no host", value->key));
}
