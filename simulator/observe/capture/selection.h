/* Which frames a capture takes: at which ports, and through which filter. */
#pragma once

#include <pcap/pcap.h>

#include "simulator/observe/capture/capture.h"

struct selection {
	bool *ports;	/* the capture points */
	bool at_source; /* they are the NICs, and pause frames are taken at any port */
	struct bpf_program filter;
};

/* A mistake is explained on standard error. The selection is to be freed either way. */
bool selection_init(struct selection *selection, const struct capture_options *options,
		    const struct topology *topology, pcap_t *format);
void selection_free(struct selection *selection);

/* The bytes of a frame that this port has sent, made in `space` if need be; NULL if unwanted. */
const uint8_t *selection_take(const struct selection *selection, size_t port,
			      const struct frame *frame, uint8_t space[MAX_FRAME_BYTES]);
