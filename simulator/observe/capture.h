/* A classic pcap file with nanosecond times. Failures are reported on standard error. */
#pragma once

#include "simulator/fabric/fabric.h"

struct capture;

/* Simulated time 0 is the wall-clock time of this call. */
struct capture *capture_open(const char *path, struct fabric *fabric);

/* Returns whether everything was written. */
bool capture_close(struct capture *capture);
