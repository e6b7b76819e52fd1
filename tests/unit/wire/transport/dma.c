#include "wire/transport/dma.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(dma, .timeout = 60);

static const uint8_t source[] = "abcdefghijklmnopqrstuvwxyz";

Test(dma, a_write_of_any_size_and_alignment_touches_exactly_its_bytes)
{
	for (size_t offset = 0; offset < 8; offset++) {
		for (size_t size = 0; size < sizeof(source); size++) {
			_Alignas(8) uint8_t memory[40] = { 0 };
			uint8_t expected[40] = { 0 };

			memcpy(expected + offset, source, size);
			cr_assert_eq(
				dma_write(&(struct span){ .bytes = memory + offset }, source, size),
				MEMORY_OK);
			cr_assert_arr_eq(memory, expected, sizeof(memory));
		}
	}
}

static size_t last_write_bytes;

static bool note_write(void *memory, const void *from, size_t size)
{
	last_write_bytes = size;
	memcpy(memory, from, size);
	return true;
}

Test(dma, the_last_aligned_word_is_written_last_and_whole)
{
	static const struct memory_guard guard = { .write = note_write };
	static const size_t word_bytes[] = { [16] = 8, [17] = 1, [18] = 2, [19] = 1, [20] = 4 };

	for (size_t size = 16; size <= 20; size++) {
		_Alignas(8) uint8_t memory[24] = { 0 };

		cr_assert_eq(dma_write(&(struct span){ memory, &guard }, source, size), MEMORY_OK);
		cr_expect_arr_eq(memory, source, size);
		cr_expect_eq(last_write_bytes, word_bytes[size]);
	}
}
