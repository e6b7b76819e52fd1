#include "simulator/topology/patterns.h"

#include <math.h>

#include "simulator/must.h"
#include "wire/base/map.h"

#define SPLITMIX_STEP UINT64_C(0x9e3779b97f4a7c15)

/* From 0 up to 1. The generator is not libc's, so that a seed means the same anywhere. */
static double draw(struct traffic *traffic)
{
	uint64_t bits = hash_mix(0, traffic->random);

	traffic->random += SPLITMIX_STEP;
	return hash_to_unit(bits);
}

static uint32_t draw_below(struct traffic *traffic, uint32_t count)
{
	return (uint32_t)(draw(traffic) * count);
}

/* With several receivers, each sender is one of them. */
double count_pairs(const struct topology *topology, const struct traffic *traffic)
{
	(void)topology;
	return (double)traffic->from.count * MAX(traffic->to.count - 1, 1);
}

bool expand_pairs(struct flow_writer *writer, struct traffic *traffic)
{
	const struct host_list *from = &traffic->from, *to = &traffic->to;
	bool ok = true;

	for (uint32_t i = 0; ok && i < from->count; i++)
		for (uint32_t j = 0; ok && j < to->count; j++)
			ok = from->hosts[i] == to->hosts[j] ||
			     flow_writer_add(writer, traffic->flow, from->hosts[i], to->hosts[j]);
	return ok;
}

double count_permutation(const struct topology *topology, const struct traffic *traffic)
{
	(void)topology;
	return traffic->from.count;
}

/* Sattolo's shuffle leaves no host in its own place. */
bool expand_permutation(struct flow_writer *writer, struct traffic *traffic)
{
	uint32_t *to = traffic->to.hosts;
	bool ok = true;

	for (uint32_t i = traffic->to.count - 1; i > 0; i--) {
		uint32_t j = draw_below(traffic, i), host = to[j];

		to[j] = to[i];
		to[i] = host;
	}
	for (uint32_t i = 0; ok && i < traffic->from.count; i++)
		ok = flow_writer_add(writer, traffic->flow, traffic->from.hosts[i], to[i]);
	return ok;
}

double count_ring_all_reduce(const struct topology *topology, const struct traffic *traffic)
{
	(void)topology;
	return 2.0 * (traffic->from.count - 1) * traffic->from.count;
}

/* N - 1 steps reduce and N - 1 gather. In each, a host passes on the Nth that it just received. */
bool expand_ring_all_reduce(struct flow_writer *writer, struct traffic *traffic)
{
	const uint32_t *hosts = traffic->from.hosts;
	uint32_t count = traffic->from.count, steps = 2 * (count - 1);
	uint32_t first = writer->topology->flow_count;
	struct flow_spec flow = traffic->flow;
	bool ok = true;

	flow.bytes = howmany(flow.bytes, count);
	for (uint32_t step = 0; ok && step < steps; step++) {
		for (uint32_t i = 0; ok && i < count; i++) {
			if (step)
				flow.after = first + (step - 1) * count + (i + count - 1) % count;
			ok = flow_writer_add(writer, flow, hosts[i], hosts[(i + 1) % count]);
		}
	}
	return ok;
}

static double mean_bytes(const struct traffic *traffic)
{
	const struct size_point *points = traffic->sizes.points;

	if (!points)
		return (double)traffic->flow.bytes;

	double mean = (double)points[0].bytes * points[0].share;

	for (uint32_t i = 1; i < traffic->sizes.count; i++)
		mean += (double)(points[i - 1].bytes + points[i].bytes) / 2 *
			(points[i].share - points[i - 1].share);
	return MAX(mean, 1);
}

static uint64_t draw_bytes(struct traffic *traffic)
{
	const struct size_point *point = traffic->sizes.points;

	if (!point)
		return traffic->flow.bytes;

	double share = draw(traffic);

	if (share < point->share)
		return MAX(point->bytes, 1);
	while (point[1].share <= share)
		point++;

	double along = (share - point->share) / (point[1].share - point->share);
	uint64_t bytes =
		point->bytes + (uint64_t)llround(along * (double)(point[1].bytes - point->bytes));

	return MAX(bytes, 1);
}

/* The flows a second that a host starts, or 0 if a load was given and it has no rate. */
static double arrival_rate(const struct topology *topology, const struct traffic *traffic,
			   uint32_t host, double mean)
{
	double rate_bps = 0;

	if (traffic->per_second > 0)
		return traffic->per_second / traffic->from.count;
	for_each_nic(nic, topology, host) {
		uint64_t nic_bps = topology_nic_rate(topology, nic);

		if (!nic_bps)
			return 0;
		rate_bps += (double)nic_bps;
	}
	return traffic->load * rate_bps / (8 * mean);
}

double count_poisson(const struct topology *topology, const struct traffic *traffic)
{
	if (traffic->count)
		return traffic->count;

	double mean = mean_bytes(traffic), per_second = 0;

	for (uint32_t i = 0; i < traffic->from.count; i++)
		per_second += arrival_rate(topology, traffic, traffic->from.hosts[i], mean);
	return per_second * (double)traffic->duration_ps / (double)PS_PER_S;
}

/* `sums` are of the senders' arrival rates, each with all before it. */
static uint32_t draw_sender(struct traffic *traffic, const double *sums)
{
	uint32_t low = 0, high = traffic->from.count - 1;
	double wanted = draw(traffic) * sums[high];

	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (sums[middle] > wanted)
			high = middle;
		else
			low = middle + 1;
	}
	return traffic->from.hosts[low];
}

static bool add_arrivals(struct flow_writer *writer, struct traffic *traffic, const double *sums)
{
	double mean_gap_ps = (double)PS_PER_S / sums[traffic->from.count - 1], elapsed_ps = 0;
	double duration_ps = (double)traffic->duration_ps;
	struct flow_spec flow = traffic->flow;

	for (uint32_t i = 0; !traffic->count || i < traffic->count; i++) {
		elapsed_ps -= log1p(-draw(traffic)) * mean_gap_ps;
		if (!traffic->count && elapsed_ps >= duration_ps)
			break;
		if (elapsed_ps > (double)MAX_START_PS)
			return error_at(writer->error, writer->place,
					"these flows would go on arriving past the limit of a day");

		uint32_t from = draw_sender(traffic, sums), to;

		do
			to = traffic->to.hosts[draw_below(traffic, traffic->to.count)];
		while (to == from);
		flow.start_ps = traffic->flow.start_ps + (uint64_t)elapsed_ps;
		flow.bytes = draw_bytes(traffic);
		if (!flow_writer_add(writer, flow, from, to))
			return false;
	}
	return true;
}

bool expand_poisson(struct flow_writer *writer, struct traffic *traffic)
{
	double *sums = must_calloc(traffic->from.count, sizeof(*sums));
	double mean = mean_bytes(traffic), sum = 0;
	bool ok = true;

	for (uint32_t i = 0; ok && i < traffic->from.count; i++) {
		uint32_t host = traffic->from.hosts[i];
		double rate = arrival_rate(writer->topology, traffic, host, mean);

		sums[i] = sum += rate;
		ok = rate > 0 ||
		     error_at(writer->error, writer->place,
			      "'load' is a share of a link's rate, and that of '%s' has none",
			      writer->topology->nodes[host].name);
	}
	ok = ok && add_arrivals(writer, traffic, sums);
	free(sums);
	return ok;
}
