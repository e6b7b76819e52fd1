#include "wire/transport/gap.h"

enum {
	SLACK_PACKETS = 16
};

bool gap_observe(struct gap *gap, uint64_t sequence)
{
	if (!gap->open || sequence <= gap->lowest) {
		*gap = (struct gap){
			.open = true, .lowest = sequence, .packets = 1, .usual = gap->usual
		};
		return true;
	}
	gap->packets++;
	if (gap->repeated || !gap->usual || gap->packets < 2 * gap->usual + SLACK_PACKETS)
		return false;
	gap->repeated = true;
	return true;
}

void gap_close(struct gap *gap)
{
	if (!gap->open)
		return;
	gap->open = false;
	/* Rise at once and sink slowly: too low a figure costs needless retransmissions. */
	gap->usual = MAX(gap->packets, gap->usual - gap->usual / 8 - (gap->usual > 1));
}
