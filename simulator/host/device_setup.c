/*
 * Gives a process its device's profile and its host's verb faults, and collects its counts of those
 * faults. Each rule has one slot in all the host's processes. A cleared rule gives its slot up.
 */
#include <err.h>

#include "simulator/base/array.h"
#include "simulator/host/internal.h"
#include "simulator/topology/identity.h"

static bool is_recorded(const struct cluster *cluster)
{
	return cluster->fabric->observed & EVENT_BIT(EVENT_CALL);
}

static void give_slot(struct host *host, struct rule *rule)
{
	uint32_t slot = 0;

	while (slot < host->verb_rule_count && !host->verb_rules[slot]->is_cleared)
		slot++;
	if (slot == MAX_VERB_FAULTS) {
		warnx("%s: past the limit of %d verb faults on %s", rule->fault->origin,
		      MAX_VERB_FAULTS, host->name);
		host->cluster->failed = true;
		return;
	}
	if (slot == host->verb_rule_count)
		APPEND(host->verb_rules, host->verb_rule_count, rule);
	else
		host->verb_rules[slot] = rule;
}

static void take_new_rules(struct host *host)
{
	const struct rules *rules = &host->cluster->fabric->rules;

	while (host->rules_seen < rules->count) {
		struct rule *rule = rules->items[host->rules_seen++];

		if (rule->fault->on_verb && !rule->is_cleared &&
		    host_set_has(rule->fault->hosts, host->index))
			give_slot(host, rule);
	}
}

/* A host numbers its processes in the order in which they first open a device or rdma_cm. */
static void number_process(struct process *process, struct host *host, bool is_opening)
{
	uintptr_t number = (uintptr_t)map_get(&host->process_numbers, (uint64_t)process->pid);

	if (!number && is_opening) {
		number = host->process_numbers.count + 1;
		must(map_put(&host->process_numbers, (uint64_t)process->pid, (void *)number));
	}
	process->host = host;
	process->number = (uint32_t)number;
}

static struct verb_fault fault_for(const struct process *process, const struct rule *rule)
{
	const struct topology *topology = process->cluster->topology;
	struct verb_fault fault = rule->fault->verb;

	fault.serial = rule->index + 1;
	fault.is_active = rule->is_active && (!fault.process || fault.process == process->number);
	fault.seed =
		hash_mix(hash_mix(topology->seed, identity_of_node(topology, process->host->index)),
			 rule->fault->identity);
	return fault;
}

static void publish_call(const struct process *process, enum verb verb, uint64_t number,
			 const struct rule *rule)
{
	fabric_publish_call(
		process->cluster->fabric,
		&(struct verb_call){ process->host->index, process->number, verb, number }, rule);
}

/* Verbs of a device, whose rules the provider applies. */

static void share_rules(struct process *process)
{
	struct device_setup *setup = &process->shared->setup;
	struct host *host = process->host;
	bool is_named[VERB_COUNT] = { false };

	take_new_rules(host);
	for (uint32_t i = 0; i < host->verb_rule_count; i++) {
		setup->faults[i] = fault_for(process, host->verb_rules[i]);
		is_named[setup->faults[i].verb] |= setup->faults[i].is_active;
	}
	setup->fault_count = host->verb_rule_count;
	for (size_t verb = 0; verb < VERB_COUNT; verb++)
		setup->watched_verbs[verb] = is_named[verb] || setup->reports_faults;
}

void device_setup_describe(struct process *process)
{
	struct device_setup *setup = &process->shared->setup;

	setup->profile = process->nic->model->settings.device;
	setup->strict = process->cluster->options.strict;
	setup->reports_faults = is_recorded(process->cluster);
	number_process(process, process->nic->host, true);
	share_rules(process);
}

void device_setup_count_faults(struct process *process)
{
	for (uint32_t i = 0;
	     i < process->shared->setup.fault_count && i < process->host->verb_rule_count; i++) {
		struct schedule_state *sum = &process->host->verb_rules[i]->state;
		struct schedule_state *counted = &process->faults[i].counts;
		struct schedule_state now = process->shared->faults[i];

		sum->matches += now.matches - counted->matches;
		sum->actions += now.actions - counted->actions;
		*counted = now;
	}
}

void device_setup_review(struct cluster *cluster)
{
	list_for_each(struct process, process, &cluster->processes, node)
		if (process->nic)
			device_setup_count_faults(process);
	list_for_each(struct process, process, &cluster->processes, node)
		if (process->nic)
			share_rules(process);
}

void process_note_fault(struct process *process, const struct control_message *report)
{
	const struct rules *rules = &process->cluster->fabric->rules;
	uint32_t index = report->fault.serial - 1;

	if (!process->nic || index >= rules->count || !rules->items[index]->fault->on_verb)
		return;

	const struct rule *rule = rules->items[index];

	publish_call(process, rule->fault->verb.verb, report->fault.call, rule);
	if (rule->fault->command)
		rule_give_command(rule);
}

/* Verbs that take no device, whose rules are applied here. */

const struct verb_fault *process_meet_fault(struct process *process, const struct host *caller,
					    enum verb verb, bool *is_first)
{
	struct host *host = &process->cluster->hosts[caller->index];
	const struct verb_fault *acting = NULL;
	uint64_t number = ++process->calls[verb];

	number_process(process, host, verb == VERB_rdma_create_event_channel);
	take_new_rules(host);
	for (uint32_t i = 0; i < host->verb_rule_count; i++) {
		struct rule *rule = host->verb_rules[i];
		struct verb_fault own = fault_for(process, rule);

		if (own.verb != verb || !own.is_active)
			continue;
		rule->state.matches++;
		if (!verb_fault_acts(&own, &process->faults[i]))
			continue;
		rule->state.actions++;
		publish_call(process, verb, number, rule);
		if (rule->fault->command) {
			rule_give_command_soon(rule);
		} else if (!acting) {
			acting = &rule->fault->verb;
			*is_first = process->faults[i].counts.actions == 1;
		}
	}
	return acting;
}

void device_setup_sum_up_calls(const struct process *process)
{
	const uint64_t *calls = process->shared ? process->shared->calls : process->calls;

	for (size_t verb = 0; verb < VERB_COUNT && is_recorded(process->cluster); verb++)
		if (calls[verb])
			publish_call(process, (enum verb)verb, calls[verb], NULL);
}
