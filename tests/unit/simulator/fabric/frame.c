#include "simulator/fabric/frame.h"

#include <criterion/criterion.h>
#include <string.h>

#include "wire/packet/packet.h"

TestSuite(frame, .timeout = 60);

Test(frame, a_frame_of_any_size_and_its_copy_keep_their_bytes_and_start_clean)
{
	static uint8_t bytes[MAX_FRAME_BYTES];
	struct frame_pool pool;

	frame_pool_init(&pool);
	for (uint32_t size = 1; size <= MAX_FRAME_BYTES; size++) {
		struct frame *frame = frame_new(&pool, memset(bytes, (int)size, size), size);

		cr_assert_eq(frame->flow, 0);
		frame->flow = size;

		struct frame *copy = frame_copy(&pool, frame);

		frame_free(&pool, frame);
		cr_assert(copy->flow == size && copy->size == size);
		cr_assert(memcmp(copy->bytes, bytes, size) == 0);
		frame_free(&pool, copy);
	}
	frame_pool_free(&pool);
}
