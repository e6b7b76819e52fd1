/* A classic pcap file with nanosecond times. Failures are reported on standard error. */
#pragma once

#include "wire/base/base.h"

struct capture;

/* Simulated time 0 is the wall-clock time of this call. */
struct capture *capture_open(const char *path);
void capture_frame(struct capture *capture, uint64_t time_ps, const uint8_t *frame, uint32_t size);

/* Returns whether everything was written. */
bool capture_close(struct capture *capture);
