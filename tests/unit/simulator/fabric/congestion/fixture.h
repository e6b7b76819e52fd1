/*
 * One algorithm with the test in the NIC's place, and the incast on which algorithms are compared.
 */
#pragma once

#include "simulator/fabric/congestion/congestion.h"
#include "simulator/topology/builder.h"
#include "tests/unit/simulator/fabric/network.h"

static struct host_settings settings;
static const struct congestion_algorithm *algorithm;
static union {
	struct congestion congestion;
	uint8_t bytes[1024];
} state;

static inline void begin(const struct congestion_algorithm *chosen, uint64_t line_gbps)
{
	cr_assert_leq(chosen->state_bytes, sizeof(state));
	algorithm = chosen;
	settings = default_host_settings();
	memset(&state, 0, sizeof(state));
	state.congestion.settings = &settings;
	state.congestion.line_bps = GBPS(line_gbps);
}

static inline double gbps_now(void)
{
	return (double)state.congestion.rate_bps / 1e9;
}

static inline void cnp_at(double us)
{
	state.congestion.now_ps = US(us);
	algorithm->notified(&state.congestion);
}

/* Sends a frame, and returns the rate from then on. */
static inline double gbps_at(double us, uint32_t bytes)
{
	state.congestion.now_ps = US(us);
	algorithm->sent(&state.congestion, bytes);
	return gbps_now();
}

/* Eight flows of 10 MB to h1. */
static inline void build_incast(const char *host, unsigned int gbps, unsigned int mtu)
{
	build("generate: {star: {hosts: 9}}\n"
	      "defaults:\n  link: {rate: %uGbps, delay: 1us}\n  host: {%s}\n"
	      "  switch: {pfc: true, ecn: true}\n"
	      "flows: [{pattern: incast, from: h2..h9, to: h1, size: 10MB, mtu: %u}]\n",
	      gbps, host, mtu);
}

/* Runs the flows, and returns when the last one finished. */
static inline double last_finish_ms(void)
{
	uint64_t last_ps = 0;

	run_flows();
	for (uint32_t i = 0; i < topology->flow_count; i++)
		last_ps = MAX(last_ps, flow_ps(i));
	return (double)last_ps / PS_PER_MS;
}
