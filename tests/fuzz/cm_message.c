/* Any bytes as a management datagram. What is accepted must survive being encoded again. */
#include "tests/fuzz/fuzz.h"
#include "wire/packet/mad.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint8_t first[MAD_BYTES];
	uint8_t second[MAD_BYTES];
	struct cm_message message;
	struct cm_message again;

	if (!mad_decode(&message, data, size))
		return 0;
	CHECK(mad_private_bytes(message.type) <= MAD_MAX_PRIVATE_BYTES);
	mad_encode(&message, first);
	CHECK(mad_decode(&again, first, sizeof(first)));
	CHECK(again.type == message.type && again.transaction == message.transaction &&
	      again.local_id == message.local_id && again.remote_id == message.remote_id);
	CHECK(memcmp(again.private_data, message.private_data, sizeof(again.private_data)) == 0);
	mad_encode(&again, second);
	CHECK(memcmp(first, second, MAD_BYTES) == 0);
	return 0;
}
