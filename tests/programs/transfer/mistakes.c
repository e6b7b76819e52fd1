/* Requests that the responder must refuse, with the specified statuses and no harm to memory. */
#include <string.h>

#include "tests/programs/transfer/channel.h"
#include "tests/programs/transfer/scenarios.h"

enum {
	LENGTH = 64
};

/* The request after a failed one is flushed. */
static void fail_with(struct endpoint *endpoint, enum ibv_wr_opcode opcode,
		      enum ibv_wc_status status)
{
	memset(endpoint->memory, 0xff, LENGTH);
	endpoint_post(endpoint, opcode, LENGTH);
	endpoint_post(endpoint, opcode, LENGTH);
	endpoint_complete(endpoint, status);
	endpoint_complete(endpoint, IBV_WC_WR_FLUSH_ERR);
}

static void require_untouched(const struct endpoint *endpoint, size_t offset)
{
	REQUIRE(endpoint->is_client || endpoint->memory[offset] == 0, "byte %zu was written",
		offset);
}

static void write_refused(const struct settings *settings, uint32_t key_error, size_t offset)
{
	struct endpoint endpoint;

	endpoint_open(&endpoint, settings);
	endpoint.peer.rkey ^= key_error;
	endpoint.peer.address += offset;
	if (endpoint.is_client)
		fail_with(&endpoint, IBV_WR_RDMA_WRITE, IBV_WC_REM_ACCESS_ERR);
	channel_meet(endpoint.channel);
	require_untouched(&endpoint, offset);
	endpoint_close(&endpoint);
}

void scenario_bad_key(const struct settings *settings)
{
	write_refused(settings, 1, 0);
}

void scenario_bad_range(const struct settings *settings)
{
	write_refused(settings, 0, MEMORY_BYTES - LENGTH + 1);
}

void scenario_short_receive(const struct settings *settings)
{
	struct endpoint endpoint;

	endpoint_open(&endpoint, settings);
	if (endpoint.is_client) {
		fail_with(&endpoint, IBV_WR_SEND, IBV_WC_REM_INV_REQ_ERR);
	} else {
		endpoint_post_receive(&endpoint, LENGTH - 1);
		endpoint_complete(&endpoint, IBV_WC_LOC_LEN_ERR);
	}
	require_untouched(&endpoint, LENGTH - 1);
	endpoint_close(&endpoint);
}
