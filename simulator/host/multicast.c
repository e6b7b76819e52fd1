/* The fabric knows every group's members at once, as if its switches snooped without delay. */
#include "simulator/base/array.h"
#include "simulator/host/internal.h"

struct group *multicast_find(const struct cluster *cluster, const struct in6_addr *gid)
{
	list_for_each(struct group, group, &cluster->groups, node)
		if (IN6_ARE_ADDR_EQUAL(&group->gid, gid))
			return group;
	return NULL;
}

void multicast_join(struct process *process, const struct in6_addr *gid)
{
	struct group *group = multicast_find(process->cluster, gid);

	if (!group) {
		group = must_calloc(1, sizeof(*group));
		group->gid = *gid;
		list_append(&process->cluster->groups, &group->node);
	}
	for (uint32_t i = 0; i < group->member_count; i++)
		if (group->members[i] == process)
			return;
	APPEND(group->members, group->member_count, process);
}

void multicast_leave(struct process *process, struct group *group)
{
	for (uint32_t i = 0; i < group->member_count; i++)
		if (group->members[i] == process)
			group->members[i] = group->members[--group->member_count];
	if (group->member_count)
		return;
	list_remove(&group->node);
	free(group->members);
	free(group);
}

void multicast_address(const struct group *group, struct frame *frame)
{
	if (!group)
		return;
	frame->members = must_calloc(group->member_count, sizeof(*frame->members));
	for (uint32_t i = 0; i < group->member_count; i++) {
		uint32_t nic = group->members[i]->nic->index;
		uint32_t known = 0;

		while (known < frame->member_count && frame->members[known] != nic)
			known++;
		if (known == frame->member_count)
			frame->members[frame->member_count++] = nic;
	}
}
