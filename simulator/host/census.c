/* The statistics as they stand, with what living processes and queue pairs have counted so far. */
#include <string.h>

#include "simulator/host/internal.h"
#include "simulator/must.h"

/* A process's own figures for a queue pair's port are those of the direct path. */
void census_count_direct(struct host_qp *qp)
{
	const struct counters *shared = &qp->process->shared->qps[qp->slot];
	struct traffic sent = { shared->tx_packets, shared->tx_bytes };
	struct traffic fresh = { sent.frames - qp->counted.frames, sent.bytes - qp->counted.bytes };

	qp->counted = sent;
	if (!fresh.frames || qp->report.peer_host == NO_HOST)
		return;
	fabric_count_direct(&qp->run->fabric, qp->report.host, qp->report.peer_host, fresh.frames,
			    fresh.bytes);
	qp->run->hosts[qp->report.peer_host].unread.frames += fresh.frames;
	qp->run->hosts[qp->report.peer_host].unread.bytes += fresh.bytes;
}

void census_add_shared(struct host *host, struct counters *sum, const struct counters *shared)
{
	counters_add(sum, shared);
	host->unread.frames -= shared->rx_packets;
	host->unread.bytes -= shared->rx_bytes;
}

/* Direct frames that their process never read had reached its host, and found nobody there. */
void census_close(struct run *run)
{
	for (uint32_t i = 0; i < run->options.topology->nic_count; i++) {
		const struct host *host = &run->hosts[i];

		if ((int64_t)host->unread.frames <= 0)
			continue;
		host->counters->rx_packets += host->unread.frames;
		host->counters->rx_bytes += host->unread.bytes;
		host->counters->unknown_qp += host->unread.frames;
	}
}

static void add_qp(struct counters *hosts, struct host_qp *qp)
{
	struct qp_report report = qp->report;

	if (qp->process) {
		census_count_direct(qp);
		counters_add(&report.counters, &qp->process->shared->qps[qp->slot]);
	}
	counters_add(&hosts[qp->host->first->index], &report.counters);
	if (qp->report_index < MAX_QP_REPORTS)
		qp->run->statistics.qps[qp->report_index] = report;
}

struct counters *census_hosts(struct run *run)
{
	size_t count = run->options.topology->host_count;
	struct counters *hosts = must_calloc(count, sizeof(*hosts));

	memcpy(hosts, run->fabric.hosts, count * sizeof(*hosts));
	list_for_each(struct process, process, &run->processes, node) {
		if (process->host)
			counters_add(&hosts[process->host->first->index],
				     &process->shared->process);
		list_for_each(struct host_qp, qp, &process->qps, node)
			add_qp(hosts, qp);
	}
	list_for_each(struct host_qp, qp, &run->closing, node)
		add_qp(hosts, qp);
	return hosts;
}

json_t *census_statistics(struct run *run)
{
	struct counters *hosts = census_hosts(run);
	struct statistics statistics = run->statistics;

	list_for_each(struct process, process, &run->processes, node)
		if (process->host)
			setup_count_faults(process);
	statistics.hosts = hosts;
	statistics.paced = true;
	statistics.max_lag_ps = run->pacer.max_lag_ps;
	statistics.slip_ps = run->pacer.slip_ps;
	if (!statistics.duration_ps)
		statistics.duration_ps = run->fabric.now_ps;

	json_t *json = statistics_build(&statistics, &run->fabric);

	free(hosts);
	return json;
}
