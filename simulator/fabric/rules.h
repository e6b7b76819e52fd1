/* The fault rules of a running fabric: the topology's, and then those that were added later. */
#pragma once

#include "simulator/topology/script.h"
#include "wire/base/list.h"
#include "wire/base/map.h"
#include "wire/base/timers.h"

struct fabric;

struct rule {
	const struct fault *fault;
	struct fabric *fabric;
	uint32_t index;
	bool is_commands_own; /* the run's command added the rule, and would again in a replay */
	bool is_active;	      /* its window is open */
	bool is_cleared;
	struct schedule_state state; /* for a verb, the sums over all processes */

	struct timer edge; /* at which the window next opens or closes */
	uint64_t start_ps; /* from which its window counts */
	struct rule *next; /* that frames of the same kind must be shown to */
};

struct rules {
	struct rule **items;
	uint32_t count;
	uint32_t frame_rule_count; /* which have not been cleared */

	/*
	 * A record has thousands of exact rules, so a frame looks those up by its sender and PSN.
	 */
	struct rule *general;
	struct map exact;

	struct list commands; /* that rules have given, and that are about to happen */
};

/* Gives the command of a rule that has acted, as soon as the fabric's present event is over. */
void rule_give_command_soon(const struct rule *rule);

/* Gives it at once. Call this between the fabric's events. */
void rule_give_command(const struct rule *rule);
