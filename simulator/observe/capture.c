#include "simulator/observe/capture.h"

#include <errno.h>
#include <pcap/pcap.h>
#include <string.h>
#include <time.h>

#include "simulator/must.h"

enum {
	SNAP_BYTES = 65535
};

struct capture {
	struct observer observer;
	const char *path;
	pcap_t *format;
	pcap_dumper_t *dumper;
	uint64_t epoch_ns;
	int error;
};

static void capture_frame(struct capture *capture, uint64_t time_ps, const uint8_t *frame,
			  uint32_t size)
{
	uint64_t ns = capture->epoch_ns + time_ps / PS_PER_NS;
	struct pcap_pkthdr header = {
		.ts = { (time_t)(ns / NS_PER_S), (suseconds_t)(ns % NS_PER_S) },
		.caplen = size,
		.len = size,
	};

	if (capture->error)
		return;
	pcap_dump((u_char *)capture->dumper, &header, frame);
	if (ferror(pcap_dump_file(capture->dumper)))
		capture->error = errno;
}

/* Each frame once, as its host sent it, and pause frames. */
static void on_sent(struct observer *observer, const struct sighting *sighting)
{
	const struct frame *frame = sighting->frame;
	uint8_t space[MAX_FRAME_BYTES];

	if (frame->hops == 0)
		capture_frame(container_of(observer, struct capture, observer),
			      sighting->port->fabric->now_ps, frame_bytes(frame, space),
			      frame->size);
}

struct capture *capture_open(const char *path, struct fabric *fabric)
{
	FILE *file = fopen(path, "we");
	struct timespec now;

	if (!file) {
		warn("cannot write the capture %s", path);
		return NULL;
	}

	struct capture *capture = must_calloc(1, sizeof(*capture));

	clock_gettime(CLOCK_REALTIME, &now);
	capture->path = path;
	capture->epoch_ns = (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
	capture->format = pcap_open_dead_with_tstamp_precision(DLT_EN10MB, SNAP_BYTES,
							       PCAP_TSTAMP_PRECISION_NANO);
	must(capture->format != NULL);
	capture->dumper = pcap_dump_fopen(capture->format, file);
	if (!capture->dumper) {
		warnx("cannot write the capture %s: %s", path, pcap_geterr(capture->format));
		pcap_close(capture->format);
		free(capture);
		return NULL;
	}
	capture->observer = (struct observer){ .kinds = SEEN(SEEN_SENT), .see = on_sent };
	fabric_observe(fabric, &capture->observer);
	return capture;
}

bool capture_close(struct capture *capture)
{
	int error = capture->error;

	if (pcap_dump_flush(capture->dumper) != 0 && !error)
		error = errno;
	if (error)
		warnx("the capture %s is incomplete: %s", capture->path, strerror(error));
	pcap_dump_close(capture->dumper);
	pcap_close(capture->format);
	free(capture);
	return !error;
}
