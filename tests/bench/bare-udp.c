/*
 * bare-udp latency|bandwidth
 *
 * What two processes get from UDP sockets on loopback, with nothing else to do: the median one-way
 * latency in microseconds, or the bandwidth of 62 KB datagrams in Gb/s. Both sides poll, and yield
 * when idle only if they share a processor.
 */
#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "wire/link/clock.h"

enum {
	ROUND_TRIPS = 20000,
	DATAGRAMS = 30000,
	DATAGRAM_BYTES = 62000,
	BUFFER_BYTES = 1 << 20,
};

static bool one_processor;
static char payload[DATAGRAM_BYTES];

static void open_pair(int ends[2])
{
	const int buffer_bytes = BUFFER_BYTES;
	struct sockaddr_in addresses[2];

	for (int i = 0; i < 2; i++) {
		struct sockaddr *address = (struct sockaddr *)&addresses[i];
		socklen_t size = sizeof(addresses[i]);

		addresses[i] =
			(struct sockaddr_in){ AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
		ends[i] = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
		if (setsockopt(ends[i], SOL_SOCKET, SO_RCVBUF, &buffer_bytes, sizeof(int)) ||
		    bind(ends[i], address, size) || getsockname(ends[i], address, &size))
			err(EXIT_FAILURE, "cannot make a socket");
	}
	for (int i = 0; i < 2; i++)
		if (connect(ends[i], (struct sockaddr *)&addresses[1 - i], sizeof(addresses[0])))
			err(EXIT_FAILURE, "connect");
}

static void put(int end, size_t size)
{
	if (send(end, payload, size, 0) < 0)
		err(EXIT_FAILURE, "send");
}

static void take(int end)
{
	while (recv(end, payload, sizeof(payload), MSG_DONTWAIT) < 0) {
		if (errno != EAGAIN)
			err(EXIT_FAILURE, "recv");
		if (one_processor)
			sched_yield();
	}
}

/* Starts a process that answers every `group` datagrams with a byte, and dies with this one. */
static void start_peer(int end, int group)
{
	pid_t peer = fork();

	if (peer < 0)
		err(EXIT_FAILURE, "fork");
	if (peer > 0)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;) {
		for (int i = 0; i < group; i++)
			take(end);
		put(end, 1);
	}
}

static int compare_times(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left;
	uint64_t b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static double latency_us(const int ends[2])
{
	static uint64_t times_ps[ROUND_TRIPS];
	struct timespec start;

	start_peer(ends[1], 1);
	for (int i = 0; i < ROUND_TRIPS; i++) {
		clock_gettime(CLOCK_MONOTONIC, &start);
		put(ends[0], 1);
		take(ends[0]);
		times_ps[i] = clock_since(&start);
	}
	qsort(times_ps, ROUND_TRIPS, sizeof(times_ps[0]), compare_times);

	uint64_t median_ps = times_ps[ROUND_TRIPS / 2];

	return (double)median_ps / 2 / (double)PS_PER_US;
}

/* Two groups are under way at a time, which fill half the buffer that the kernel granted. */
static double bandwidth_gbps(const int ends[2])
{
	int buffer_bytes = 0;
	socklen_t size = sizeof(buffer_bytes);
	struct timespec start;

	getsockopt(ends[1], SOL_SOCKET, SO_RCVBUF, &buffer_bytes, &size);

	int group = MAX(1, buffer_bytes / 4 / DATAGRAM_BYTES);
	int groups = DATAGRAMS / group;

	start_peer(ends[1], group);
	clock_gettime(CLOCK_MONOTONIC, &start);
	for (int sent = 0; sent < groups; sent++) {
		for (int i = 0; i < group; i++)
			put(ends[0], DATAGRAM_BYTES);
		if (sent > 0)
			take(ends[0]);
	}
	take(ends[0]);
	return 8.0 * DATAGRAM_BYTES * group * groups * PS_PER_NS / (double)clock_since(&start);
}

int main(int argc, char **argv)
{
	bool latency = argc == 2 && strcmp(argv[1], "latency") == 0;
	cpu_set_t processors;
	int ends[2];

	if (!latency && (argc != 2 || strcmp(argv[1], "bandwidth") != 0))
		errx(2, "usage: bare-udp latency|bandwidth");
	if (sched_getaffinity(0, sizeof(processors), &processors) != 0)
		err(EXIT_FAILURE, "sched_getaffinity");
	one_processor = CPU_COUNT(&processors) == 1;
	open_pair(ends);
	printf("%.3f\n", latency ? latency_us(ends) : bandwidth_gbps(ends));
	return EXIT_SUCCESS;
}
