#include "wire/transport/dma.h"

#include <criterion/criterion.h>
#include <string.h>

TestSuite(dma, .timeout = 60);

static const struct dma_mark no_mark;
static const uint8_t source[] = "abcdefghijklmnopqrstuvwxyz";

Test(dma, a_write_of_any_size_and_alignment_touches_exactly_its_bytes)
{
	for (size_t offset = 0; offset < 8; offset++) {
		for (size_t size = 0; size < sizeof(source); size++) {
			_Alignas(8) uint8_t memory[40] = { 0 };
			uint8_t expected[40] = { 0 };

			memcpy(expected + offset, source, size);
			cr_assert_eq(dma_write(&(struct span){ .bytes = memory + offset }, source,
					       size, no_mark),
				     MEMORY_OK);
			cr_assert_arr_eq(memory, expected, sizeof(memory));
		}
	}
}

Test(dma, the_last_aligned_word_is_written_last_and_whole)
{
	static const size_t word_bytes[] = { [16] = 8, [17] = 1, [18] = 2, [19] = 1, [20] = 4 };

	/*
	 * The mark is stored between the body and the last word. Here it overwrites their source.
	 */
	for (size_t size = 16; size <= 20; size++) {
		_Alignas(8) uint8_t memory[24] = { 0 };
		_Alignas(8) uint8_t from[24];
		uint8_t *start = from + sizeof(from) - size;
		size_t written_late = 0;

		memset(from, 'a', sizeof(from));
		cr_assert_eq(dma_write(&(struct span){ .bytes = memory }, start, size,
				       (struct dma_mark){ (_Atomic uint64_t *)(void *)(from + 16),
							  UINT64_MAX }),
			     MEMORY_OK);
		for (size_t i = 0; i < size; i++)
			written_late += memory[i] == 0xff;
		cr_expect_eq(written_late, word_bytes[size]);
		cr_expect_eq(memory[size - 1], 0xff);
	}
}

/* Pages that lie in two places, with the break after this many bytes of any access. */
enum {
	FIRST_PIECE_BYTES = 10
};

static uint8_t second_piece[sizeof(source)];

static bool access_in_two_pieces(const struct span *span, struct dma_task *task)
{
	task->run(task, span->bytes, 0, FIRST_PIECE_BYTES);
	task->run(task, second_piece, FIRST_PIECE_BYTES, task->size - FIRST_PIECE_BYTES);
	return true;
}

Test(dma, bytes_that_lie_in_pieces_are_written_read_and_encoded_as_if_they_were_whole)
{
	uint8_t first_piece[FIRST_PIECE_BYTES];
	struct pages pages = { access_in_two_pieces };
	const struct span span = { first_piece, &pages, 0 };
	struct packet packet = { .opcode = OP_SEND_ONLY, .payload = source, .payload_bytes = 24 };
	uint8_t expected[MAX_FRAME_BYTES];
	uint8_t found[MAX_FRAME_BYTES];
	size_t frame_bytes = packet_encode(&packet, expected);

	cr_assert_eq(dma_write(&span, source, 24, no_mark), MEMORY_OK);
	cr_expect_arr_eq(second_piece, source + FIRST_PIECE_BYTES, 24 - FIRST_PIECE_BYTES);
	cr_assert_eq(dma_read(&span, found, 24), MEMORY_OK);
	cr_expect_arr_eq(found, source, 24);
	cr_assert_eq(dma_encode(&span, &packet, found), MEMORY_OK);
	cr_expect_arr_eq(found, expected, frame_bytes);
}
