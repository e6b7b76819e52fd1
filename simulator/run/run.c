#include <err.h>
#include <errno.h>
#include <sys/random.h>
#include <unistd.h>

#include "simulator/clock/paced/paced.h"
#include "simulator/clock/virtual/virtual.h"
#include "simulator/external/external.h"
#include "simulator/flows/flows.h"
#include "simulator/host/folder.h"
#include "simulator/rdma_cm/rdma_cm.h"
#include "simulator/run/internal.h"
#include "simulator/sockets/sockets.h"

static void on_connection(struct ev_loop *loop, ev_io *watcher, int events)
{
	struct run *run = container_of(watcher, struct run, listener);
	int fd = accept4(watcher->fd, NULL, NULL, SOCK_CLOEXEC);

	(void)events;
	if (fd >= 0) {
		process_accept(&run->cluster, fd);
	} else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
		/* Closing the socket refuses the programs that wait, which would otherwise hang. */
		warn("no more programs can open the device");
		run->cluster.failed = true;
		ev_io_stop(loop, watcher);
		close(watcher->fd);
	}
}

/* Returns false with errno set. */
static bool start_clock(struct run *run)
{
	const struct run_options *options = &run->options;

	if (!options->topology->virtual_time)
		return paced_clock_start(&run->cluster, NULL);
	run->virtual = virtual_clock_start(
		&run->cluster,
		&(struct virtual_options){ .sockets = run->sockets,
					   .stop_at_ps = options->stop_at_ps ? options->stop_at_ps
									     : NEVER,
					   .limit = &run->until,
					   .inherited = options->inherited,
					   .inherited_count = options->inherited_count });
	return run->virtual;
}

static bool start_serving(struct run *run)
{
	struct cluster *cluster = &run->cluster;
	int fd = control_listen(run->options.folder);

	if (fd < 0 || getrandom(&cluster->options.secret, sizeof(cluster->options.secret), 0) < 0 ||
	    !start_clock(run)) {
		warn("cannot start the fabric in %s", run->options.folder);
		if (fd >= 0)
			close(fd);
		return false;
	}
	ev_io_init(&run->listener, on_connection, fd, EV_READ);
	ev_io_start(cluster->loop, &run->listener);
	return true;
}

static void on_qp_retired(const struct host_qp *qp)
{
	struct run *run = run_of(qp->nic->cluster);

	explain_excess_reads(&run->diagnostics, qp);
	collector_note_qp(&run->collector, qp);
}

static void on_nic_changed(struct nic *nic, enum nic_change change)
{
	struct run *run = run_of(nic->cluster);
	bool is_plugged = change == NIC_REMOVED || change == NIC_ADDED;

	if (!sysfs_update(run->sysfs, nic, change) ||
	    (is_plugged && !folder_set_presence(run->options.folder, run->options.topology,
						nic->model, nic->presence)))
		run->cluster.failed = true;
	rdma_cm_nic_changed(run->rdma_cm, nic, change);
}

static void on_change(struct observer *observer, const struct fabric_event *event)
{
	if (change_is_of_processes(event->change))
		victims_strike(container_of(observer, struct run, observer), event->change);
}

/* The clock may advance just before the loop sleeps, so the loop is told not to. */
static void on_overdue(struct timer *timer)
{
	struct cluster *cluster = &container_of(timer, struct run, until)->cluster;

	ev_break(cluster->loop, EVBREAK_ONE);
	clock_stir(cluster->clock);
}

/* Builds the parts that cannot fail. */
static struct run *run_new(struct ev_loop *loop, const struct run_options *options)
{
	static const struct cluster_ops ops = { dispatch_message, on_qp_retired, on_nic_changed };
	struct run *run = must_calloc(1, sizeof(*run));

	run->options = *options;
	run->options.outputs.loop = options->topology->virtual_time ? NULL : loop;
	fabric_init(&run->fabric, options->topology);
	flows_attach(&run->fabric);
	run->until.fire = on_overdue;
	timers_set(&run->fabric.timers, &run->until, options->until_ps ? options->until_ps : NEVER);
	cluster_init(&run->cluster,
		     &(struct cluster_options){
			     .ops = &ops,
			     .fabric = &run->fabric,
			     .loop = loop,
			     .folder = options->folder,
			     .channel = options->channel,
			     .frame_memory_bytes = options->frame_memory_bytes,
			     .quiet = options->quiet,
			     .strict = options->strict,
			     .may_go_direct = topology_is_perfect(options->topology) &&
					      !options->topology->virtual_time &&
					      !outputs_watch_frames(&options->outputs),
		     });
	run->observer =
		(struct observer){ .kinds = EVENT_BIT(EVENT_CHANGE), .on_event = on_change };
	fabric_observe(&run->fabric, &run->observer);
	run->diagnostics.quiet = options->quiet;
	collector_init(&run->collector, &run->cluster);
	run->sysfs = sysfs_new(&run->cluster);
	run->rdma_cm = rdma_cm_start(&run->cluster, &run->diagnostics);
	run->sockets = sockets_start(&run->cluster);
	return run;
}

static void run_free(struct run *run)
{
	gateway_free(run->gateway);
	guests_free(run->guests);
	rdma_cm_free(run->rdma_cm);
	sysfs_free(run->sysfs);
	sockets_free(run->sockets);
	new_abi_free(run);
	collector_free(&run->collector);
	cluster_free(&run->cluster);
	flows_free(&run->fabric);
	fabric_free(&run->fabric);
	free(run);
}

struct run *run_start(struct ev_loop *loop, const struct run_options *options)
{
	struct run *run = run_new(loop, options);

	/* Opening the outputs may wait for a FIFO's reader, so it follows the other checks. */
	if (folder_populate(options->folder, options->topology) &&
	    gateway_start(&run->gateway, &run->cluster, &run->collector.statistics.wire) &&
	    guests_start(&run->guests, &run->cluster) &&
	    outputs_open(&run->outputs, &run->options.outputs, &run->fabric) && start_serving(run))
		return run;
	outputs_abandon(&run->outputs);
	run_free(run);
	return NULL;
}

void run_begin_outputs(struct run *run)
{
	outputs_begin(&run->outputs);
}

void run_change(struct run *run, const struct change *change)
{
	direct_end(&run->cluster);
	/* What was sent before the change meets the network as it was. */
	list_for_each(struct process, process, &run->cluster.processes, node)
		process_drain(process);
	fabric_change(&run->fabric, change);
	fabric_audit(&run->fabric);
}

json_t *run_statistics(struct run *run)
{
	run->collector.statistics.strict_errors = run->diagnostics.kinds[DIAGNOSTIC_ERROR].count;
	run->collector.statistics.strict_warnings =
		run->diagnostics.kinds[DIAGNOSTIC_WARNING].count;
	return collector_statistics(&run->collector);
}

bool run_host_listens(struct run *run, uint32_t host, uint16_t port)
{
	return rdma_cm_host_listens(run->rdma_cm, &run->cluster.hosts[host], port) ||
	       sockets_host_listens(run->sockets, &run->cluster.hosts[host], port);
}

bool run_is_dismissed(const struct run *run)
{
	return run->dismissed;
}

bool run_is_overdue(const struct run *run)
{
	return run->options.until_ps && !timer_is_set(&run->until);
}

bool run_finish(struct run *run, json_t **statistics)
{
	struct cluster *cluster = &run->cluster;

	timers_cancel(&run->fabric.timers, &run->until);
	run_cancel_alarm(run);
	cluster->clock->ops->stop(cluster->clock, run->options.quiet);
	run->collector.statistics.duration_ps = run->fabric.now_ps;
	cluster_end_processes(cluster);
	rdma_cm_close_channels(run->rdma_cm);
	sockets_stop(run->sockets);
	fabric_settle(&run->fabric);
	cluster_close(cluster);
	diagnostics_finish(&run->diagnostics);
	if (run->outputs.begun && !run->options.quiet)
		explain_missed_fabric(cluster);
	if (ev_is_active(&run->listener)) {
		ev_io_stop(cluster->loop, &run->listener);
		close(run->listener.fd);
	}
	*statistics = run_statistics(run);
	cluster->clock->ops->free(cluster->clock);

	bool whole = outputs_close(&run->outputs, &run->fabric, *statistics) && !cluster->failed;

	run_free(run);
	return whole;
}
