/*
 * The lives of fault rules: their windows of time, their commands, and their adding and clearing.
 */
#include "simulator/base/array.h"
#include "simulator/fabric/internal.h"

struct pending_command {
	struct timer timer;
	struct list node;
	const struct rule *rule;
};

static void announce(struct fabric *fabric)
{
	publish_event(fabric, (struct fabric_event){ .kind = EVENT_RULES });
}

static void follow_window(struct rule *rule)
{
	const struct fault *fault = rule->fault;
	uint64_t age_ps = rule->fabric->now_ps - rule->start_ps;
	uint64_t edge_ps = age_ps < fault->after_ps ? fault->after_ps : fault->before_ps;

	rule->is_active =
		age_ps >= fault->after_ps && (!fault->before_ps || age_ps < fault->before_ps);
	if (edge_ps > age_ps)
		timers_set(&rule->fabric->timers, &rule->edge, rule->start_ps + edge_ps);
}

static void on_edge(struct timer *timer)
{
	struct rule *rule = container_of(timer, struct rule, edge);

	follow_window(rule);
	announce(rule->fabric);
}

static void index_rule(struct rules *rules, struct rule *rule)
{
	const struct frame_match *match = &rule->fault->frame.match;
	uint64_t key = exact_rule_key(match->sender, match->psn);
	struct rule *first =
		frame_match_is_exact(match) ? map_get(&rules->exact, key) : rules->general;

	rules->frame_rule_count++;
	if (first) {
		while (first->next)
			first = first->next;
		first->next = rule;
	} else if (frame_match_is_exact(match)) {
		must(map_put(&rules->exact, key, rule));
	} else {
		rules->general = rule;
	}
}

static struct rule *new_rule(struct fabric *fabric, const struct fault *fault)
{
	struct rules *rules = &fabric->rules;
	struct rule *rule = must_calloc(1, sizeof(*rule));

	*rule = (struct rule){ .fault = fault,
			       .fabric = fabric,
			       .index = rules->count,
			       .is_active = !fault->after_ps,
			       .edge.fire = on_edge };
	APPEND(rules->items, rules->count, rule);
	if (!fault->on_verb)
		index_rule(rules, rule);
	return rule;
}

void rules_init(struct fabric *fabric)
{
	list_init(&fabric->rules.commands);
	for (uint32_t i = 0; i < fabric->topology->fault_count; i++)
		new_rule(fabric, &fabric->topology->faults[i]);
}

void rules_start(struct fabric *fabric)
{
	for (uint32_t i = 0; i < fabric->topology->fault_count; i++) {
		struct rule *rule = fabric->rules.items[i];

		rule->start_ps = fabric->start_ps;
		if (!rule->is_cleared)
			follow_window(rule);
	}
}

void rules_add(struct fabric *fabric, const struct change *change)
{
	struct rule *rule = new_rule(fabric, change->fault);

	rule->is_commands_own = change->source == FROM_COMMAND;
	rule->start_ps = fabric->now_ps;
	follow_window(rule);
	fate_configure_all(fabric);
	announce(fabric);
}

/* A record's rules stay, since they stand for what the links did by chance. */
void rules_clear(struct fabric *fabric)
{
	struct rules *rules = &fabric->rules;
	uint32_t kept = fabric->topology->is_recorded ? fabric->topology->fault_count : 0;

	map_free(&rules->exact);
	*rules = (struct rules){ .items = rules->items,
				 .count = rules->count,
				 .commands = rules->commands };
	for (uint32_t i = 0; i < rules->count; i++) {
		struct rule *rule = rules->items[i];

		rule->next = NULL;
		if (i >= kept) {
			rule->is_cleared = true;
			rule->is_active = false;
			timers_cancel(&fabric->timers, &rule->edge);
		} else if (!rule->fault->on_verb) {
			index_rule(rules, rule);
		}
	}
	fate_configure_all(fabric);
	announce(fabric);
}

/* Commands. */

void rule_give_command(const struct rule *rule)
{
	struct change command = *rule->fault->command;

	if (rule->is_commands_own)
		command.source = FROM_COMMAND;
	fabric_change(rule->fabric, &command);
}

static void forget_command(struct fabric *fabric, struct pending_command *command)
{
	timers_cancel(&fabric->timers, &command->timer);
	fabric->pending_events--;
	list_remove(&command->node);
	free(command);
}

static void on_command_due(struct timer *timer)
{
	struct pending_command *command = container_of(timer, struct pending_command, timer);
	const struct rule *rule = command->rule;

	forget_command(rule->fabric, command);
	rule_give_command(rule);
}

void rule_give_command_soon(const struct rule *rule)
{
	struct fabric *fabric = rule->fabric;
	struct pending_command *command = must_calloc(1, sizeof(*command));

	*command = (struct pending_command){ .timer.fire = on_command_due, .rule = rule };
	list_append(&fabric->rules.commands, &command->node);
	fabric->pending_events++;
	timers_set(&fabric->timers, &command->timer, fabric->now_ps);
}

void rules_stop(struct fabric *fabric)
{
	for (uint32_t i = 0; i < fabric->rules.count; i++)
		timers_cancel(&fabric->timers, &fabric->rules.items[i]->edge);
	list_for_each(struct pending_command, command, &fabric->rules.commands, node)
		forget_command(fabric, command);
}

void rules_free(struct fabric *fabric)
{
	rules_stop(fabric);
	for (uint32_t i = 0; i < fabric->rules.count; i++)
		free(fabric->rules.items[i]);
	free(fabric->rules.items);
	map_free(&fabric->rules.exact);
}
