/* Links and hosts that go down, come up or change: on a live command, or when the script says. */
#include "simulator/base/array.h"
#include "simulator/fabric/internal.h"

/* The script is the topology's `events`, and a cue is the timer of one of them. */
struct cue {
	struct timer timer;
	struct fabric *fabric;
	const struct change *change;
};

struct script {
	uint32_t count;
	struct cue cues[];
};

static void publish_nic_state(const struct port *port)
{
	if (port->node->is_nic)
		publish(EVENT_NIC_STATE, port, NULL);
}

/* Frames on the cable are lost with it, and so are those that a switch had queued for it. */
static void set_link_state(struct port *near, bool down)
{
	struct port *ends[] = { near, near->far };

	if (near->down == down)
		return;
	routes_forget(near->fabric);
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		ends[i]->down = down;
		ends[i]->link_life++;
		fate_configure(ends[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		if (down && !ends[i]->node->is_nic)
			switch_flush(ends[i], ALL_PRIORITIES, DROP_LINK_DOWN);
		pause_reset(ends[i]);
		publish_nic_state(ends[i]);
	}
}

static void change_link(struct port *from_a, const struct change *change)
{
	if (change->kind == CHANGE_LINK_SETTINGS) {
		change_apply(change, 0, &from_a->impairments);
		change_apply(change, 1, &from_a->far->impairments);
		fate_configure(from_a);
		fate_configure(from_a->far);
	} else {
		set_link_state(from_a, change->kind == CHANGE_LINK_DOWN);
	}
}

/* A host that is powered off is only silent, so the far end of its NIC's link stays up. */
static void change_nic(struct node *nic, const struct change *change)
{
	struct port *port = nic->ports[0];
	bool down = change->kind == CHANGE_HOST_DOWN;

	if (change->kind == CHANGE_PAUSE) {
		pause_force(port, change->duration_ps);
	} else if (nic->down != down) {
		nic->down = down;
		fate_configure(port);
		pause_reset(port);
		publish_nic_state(port);
	}
}

/* Each of these returns the first port that the change names. */
static const struct port *change_links(struct fabric *fabric, const struct change *change)
{
	const struct topology *topology = fabric->topology;
	const struct port *first = NULL;

	for (const struct topology_link *link =
		     topology_link_between(topology, change->a, change->b);
	     link; link = link->next_parallel) {
		struct port *from_a = &fabric->ports[2 * (link - topology->links) +
						     topology_side_of(topology, link, change->a)];

		change_link(from_a, change);
		first = first ? first : from_a;
	}
	return first;
}

static const struct port *change_host(struct fabric *fabric, const struct change *change)
{
	if (change_is_of_device(change))
		return fabric->nodes[change->b].ports[0];
	if (change_is_of_processes(change))
		return fabric->nodes[change->a].ports[0];
	for_each_nic(nic, fabric->topology, change->a)
		change_nic(&fabric->nodes[nic - fabric->topology->nodes], change);
	return fabric->nodes[change->a].ports[0];
}

bool is_partitioned(const struct fabric *fabric, uint32_t source, uint32_t destination)
{
	uint32_t from = fabric->nodes[source].model->host,
		 to = fabric->nodes[destination].model->host;

	for (uint32_t i = 0; i < fabric->partition_count; i++) {
		const struct partition *partition = &fabric->partitions[i];
		const struct host_set *const *sides = partition->sides;

		if ((host_set_has(sides[0], from) && host_set_has(sides[1], to)) ||
		    (!partition->is_one_way && host_set_has(sides[1], from) &&
		     host_set_has(sides[0], to)))
			return true;
	}
	return false;
}

void fabric_change(struct fabric *fabric, const struct change *change)
{
	const struct port *first = NULL;

	fabric->moved_ps = fabric->now_ps;
	if (change->kind <= CHANGE_LINK_SETTINGS)
		first = change_links(fabric, change);
	else if (change->kind == CHANGE_PARTITION)
		APPEND(fabric->partitions, fabric->partition_count, change->partition);
	else if (change->kind == CHANGE_HEAL)
		fabric->partition_count = 0;
	else if (change->kind == CHANGE_FAULT_ADD)
		rules_add(fabric, change);
	else if (change->kind == CHANGE_FAULT_CLEAR)
		rules_clear(fabric);
	else
		first = change_host(fabric, change);
	publish_event(fabric, (struct fabric_event){
				      .kind = EVENT_CHANGE, .port = first, .change = change });
}

static void on_cue(struct timer *timer)
{
	struct cue *cue = container_of(timer, struct cue, timer);

	cue->fabric->pending_events--;
	cue->fabric->events_done++;
	fabric_change(cue->fabric, cue->change);
}

/* An event at time 0 happens at once, before the first frame leaves. */
void script_start(struct fabric *fabric)
{
	const struct topology *topology = fabric->topology;

	fabric->script =
		must_calloc(1, sizeof(struct script) + topology->event_count * sizeof(struct cue));
	fabric->script->count = topology->event_count;
	for (uint32_t i = 0; i < topology->event_count; i++) {
		const struct scripted_event *event = &topology->events[i];
		struct cue *cue = &fabric->script->cues[i];

		*cue = (struct cue){ .timer.fire = on_cue,
				     .fabric = fabric,
				     .change = &event->change };
		fabric->pending_events++;
		if (event->at_ps)
			timers_set(&fabric->timers, &cue->timer, fabric->start_ps + event->at_ps);
		else
			on_cue(&cue->timer);
	}
}

void script_stop(struct fabric *fabric)
{
	for (uint32_t i = 0; fabric->script && i < fabric->script->count; i++) {
		struct timer *timer = &fabric->script->cues[i].timer;

		fabric->pending_events -= timer_is_set(timer);
		timers_cancel(&fabric->timers, timer);
	}
	free(fabric->script);
	fabric->script = NULL;
}
