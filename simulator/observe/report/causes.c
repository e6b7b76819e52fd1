/*
 * Findings that counters alone do not give: settings that work against each other, each with what
 * it cost, and links that stood idle while flows were late.
 */
#include "simulator/observe/report/page.h"

/* Links were wasted if the busiest was in use less than this, for that share of the run. */
#define FULL_USE      0.7
#define NOTABLE_SHARE 0.25

static const char bad[] = "li class='drops'";

/* Continues a finding with what recovery cost, and ends the list item. */
static void end_with_cost(const struct page *page)
{
	const json_t *slowdown = section(page, "overall_slowdown");
	double resent = total(page, "retransmitted_packets");
	double timeouts = host_total(page, "local_ack_timeout_err");

	if (resent > 0)
		say(page, " In this run %s of all frames were sent again, with %s.",
		    round_share(resent / total(page, "frames")).text,
		    counted(timeouts, "ACK timeout").text);
	if (figure(slowdown, "flows") > 0)
		say(page, " The median flow took %s times its ideal time, and the worst %s times.",
		    round_ratio(figure(slowdown, "p50")).text,
		    round_ratio(figure(slowdown, "max")).text);
	fputs("</li>\n", page->file);
}

static bool find_unprotected_priority(const struct page *page)
{
	const struct overflow *overflow = &page->history->unprotected;
	const char *separator = " ";

	if (!overflow->frames)
		return false;

	uint8_t lossless = overflow->node->pfc.priorities;
	int first = __builtin_ctz(lossless);

	fprintf(page->file, "<%s>", bad);
	say(page,
	    "Traffic on priority %u missed PFC, and lost %s to full buffers: %s pauses only %s",
	    overflow->priority, counted((double)overflow->frames, "frame").text,
	    overflow->node->model->name, lossless & (lossless - 1) ? "priorities" : "priority");
	for (int priority = first; priority < PRIORITIES; priority++) {
		if (lossless >> priority & 1) {
			say(page, "%s%d", separator, priority);
			separator = ", ";
		}
	}
	say(page,
	    ". To be lossless, a flow needs priority: %d, and a program the traffic class %d.",
	    first, first << PRIORITY_SHIFT);
	end_with_cost(page);
	return true;
}

static bool find_short_headroom(const struct page *page)
{
	const struct overflow *overflow = &page->history->protected;

	if (!overflow->frames)
		return false;
	fprintf(page->file, "<%s>", bad);
	say(page,
	    "PFC did not save %s: at %s, priority %u, the headroom was full before the sender "
	    "had paused.",
	    counted((double)overflow->frames, "frame").text, overflow->node->model->name,
	    overflow->priority);
	end_with_cost(page);
	return true;
}

/* Returns the name of a way of balancing that some switch has, and that can reorder; or NULL. */
static const char *reordering_balance(const struct topology *topology)
{
	static const char *const names[] = { [BALANCE_FLOWLET] = "Balancing by flowlets",
					     [BALANCE_SPRAY] = "Spraying",
					     [BALANCE_ADAPTIVE] = "Adaptive routing" };

	for (uint32_t i = topology->nic_count; i < topology->node_count; i++)
		if (topology->nodes[i].switching.balance != BALANCE_ECMP)
			return names[topology->nodes[i].switching.balance];
	return NULL;
}

/* A drop draws at most one NAK, so any more NAKs than drops come from frames that were passed. */
static bool find_reordering(const struct page *page)
{
	const struct topology *topology = page->fabric->topology;
	const char *balance = reordering_balance(topology);
	double naks = 0;

	for (uint32_t i = 0; balance && i < topology->host_count; i++)
		if (topology->nodes[i].settings.recovery == RECOVERY_GO_BACK_N)
			naks += figure(
				json_object_get(section(page, "hosts"), topology->nodes[i].name),
				"packet_seq_err");
	if (naks <= total(page, "drops"))
		return false;
	fprintf(page->file, "<%s>", bad);
	say(page,
	    "%s put frames out of order, which go-back-N takes for loss: senders went back %s, "
	    "with %s dropped. It needs hosts with recovery: selective.",
	    balance, counted(naks, "time").text,
	    total(page, "drops") > 0 ? counted(total(page, "drops"), "frame").text : "no frame");
	end_with_cost(page);
	return true;
}

static bool find_silent_dcqcn(const struct page *page)
{
	double pauses = total(page, "pause_frames"),
	       drops = figure(section(page, "drops"), "buffer");
	const char *cause = "no queue that filled was marked with ECN";

	if (!topology_has_congestion_control(page->fabric->topology, CONGESTION_DCQCN) ||
	    total(page, "cnps") > 0 || !page->by_queue.count || pauses + drops == 0)
		return false;
	if (!page->fabric->marks)
		cause = "no switch has ecn";
	else if (total(page, "ecn_marks") > 0)
		cause = "the receivers of marked frames do not run it, and so sent no CNP";
	element(page, "li class='pauses'",
		"DCQCN never acted, because %s. Congestion cost %s and %s.", cause,
		counted(pauses, "pause frame").text, counted(drops, "drop").text);
	return true;
}

bool find_bad_settings(const struct page *page)
{
	bool found = find_unprotected_priority(page);

	found |= find_short_headroom(page);
	found |= find_reordering(page);
	found |= find_silent_dcqcn(page);
	return found;
}

/* Idle links. */

/*
 * Marks the bins throughout which some flow was overdue, which is to say still running after its
 * ideal time. Returns how many there are. A flow that is overdue for less than a bin does not
 * count, because an average over the bin says nothing about the links while that flow waited.
 */
static size_t mark_overdue_bins(const struct page *page, bool overdue[static MAX_BINS])
{
	const struct history *history = page->history;
	size_t ends[MAX_BINS] = { 0 }; /* by its first bin, the end of the longest stretch */
	size_t i, count = 0;
	const json_t *flow;

	json_array_foreach(section(page, "flows"), i, flow) {
		double start_s = figure(flow, "start_s");
		uint64_t due_ps = history_time_ps(history, start_s + figure(flow, "ideal_s"));
		uint64_t end_ps = history_time_ps(history, start_s + figure(flow, "duration_s"));
		size_t first = howmany(due_ps, history->bin_ps);

		if (first < MAX_BINS)
			ends[first] =
				MAX(ends[first], MIN(end_ps, history->span_ps) / history->bin_ps);
	}
	for (size_t bin = 0, end = 0; bin < history_bins(history); bin++) {
		end = MAX(end, ends[bin]);
		overdue[bin] = bin < end;
		count += overdue[bin];
	}
	return count;
}

/* Returns the share of a bin for which the port that was then busiest was sending. */
static double peak_use(const struct page *page, size_t bin)
{
	const struct history *history = page->history;
	double peak = 0;

	for (size_t i = 0; i < history->port_count; i++) {
		const double *bytes = history->ports[i].series[METRIC_BYTES];
		double rate_bps = (double)page->fabric->ports[i].impairments.rate_bps;

		if (bytes && rate_bps > 0)
			peak = MAX(peak, 8 * bytes[bin] / rate_bps / to_seconds(history->bin_ps));
	}
	return MIN(peak, 1);
}

static const char *blame_for_idling(const struct page *page)
{
	const struct topology *topology = page->fabric->topology;

	if (host_total(page, "local_ack_timeout_err") > 0)
		return " Senders waited for ACK timeouts.";
	if (page->by_pauses.count && page->by_pauses.items->value > NOTABLE_SHARE)
		return " Senders were paused.";
	if (host_total(page, "rp_cnp_handled") > 0)
		return " DCQCN cut the senders' rates, and was slow to raise them.";
	if (topology_has_congestion_control(topology, CONGESTION_HPCC))
		return " HPCC held the senders back.";
	return topology_has_congestion_control(topology, CONGESTION_TIMELY)
		       ? " TIMELY held the senders back."
		       : "";
}

/* Nothing tells when a program had more to send, so for programs this is only a warning. */
static bool find_idle_programs(const struct page *page, size_t port, double use)
{
	double cnps = host_total(page, "rp_cnp_handled");

	if (cnps == 0 || use > FULL_USE)
		return false;
	element(page, "li class='pauses'",
		"DCQCN slowed senders with %s, yet the busiest link, %s, was in use only %s of the "
		"time.",
		counted(cnps, "CNP").text, port_name(page, port).text, round_share(use).text);
	return true;
}

bool find_idle_links(const struct page *page)
{
	const struct history *history = page->history;
	bool overdue[MAX_BINS] = { false };
	size_t busiest = 0, bins = mark_overdue_bins(page, overdue);
	double sum = 0;

	for (size_t i = 0; i < history->port_count; i++)
		if (history->ports[i].busy_ps > history->ports[busiest].busy_ps)
			busiest = i;

	double use = (double)history->ports[busiest].busy_ps / (double)history->span_ps;

	if (use == 0 || page->fabric->deadlock_count)
		return false;
	if (total(page, "flows") == 0)
		return find_idle_programs(page, busiest, use);
	for (size_t bin = 0; bin < history_bins(history); bin++)
		sum += overdue[bin] ? peak_use(page, bin) : 0;
	if ((double)bins < NOTABLE_SHARE * (double)history_bins(history) ||
	    sum >= FULL_USE * (double)bins)
		return false;
	element(page, bad,
		"Links stood idle while flows were late: the busiest, %s, was in use only %s of "
		"the time, and for %s some flow was past its ideal time.%s",
		port_name(page, busiest).text, round_share(use).text,
		round_seconds(to_seconds(bins * history->bin_ps)).text, blame_for_idling(page));
	return true;
}
