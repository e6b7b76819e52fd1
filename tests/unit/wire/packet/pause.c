#include "wire/packet/pause.h"

#include <criterion/criterion.h>

TestSuite(pause_frame, .timeout = 60);

static const uint8_t source[MAC_BYTES] = { 2, 0, 0, 0, 0, 9 };

static void expect_both_ways(const struct pause *pause, const char wanted[PAUSE_FRAME_BYTES])
{
	uint8_t frame[PAUSE_FRAME_BYTES];
	struct pause read;

	pause_encode(pause, source, frame);
	cr_expect_arr_eq(frame, wanted, sizeof(frame));
	cr_assert(pause_decode(&read, frame, sizeof(frame)));
	cr_expect(read.global == pause->global && read.priorities == pause->priorities);
	cr_expect_arr_eq(read.quanta, pause->quanta, sizeof(read.quanta));
}

#define HEADER "\x01\x80\xc2\0\0\x01\x02\0\0\0\0\x09\x88\x08"

Test(pause_frame, the_bytes_of_802_1qbb)
{
	static const char wanted[PAUSE_FRAME_BYTES] =
		HEADER "\x01\x01\0\x89\x12\x34\0\0\0\0\xff\xff\0\0\0\0\0\0\0\x07";

	expect_both_ways(&(struct pause){ .priorities = 0x89,
					  .quanta = { [0] = 0x1234, [3] = 0xffff, [7] = 7 } },
			 wanted);
}

Test(pause_frame, the_bytes_of_802_3x)
{
	static const char wanted[PAUSE_FRAME_BYTES] = HEADER "\0\x01\x01\x02";

	expect_both_ways(&(struct pause){ true, 0xff, { 258, 258, 258, 258, 258, 258, 258, 258 } },
			 wanted);
}

Test(pause_frame, other_frames_are_refused)
{
	uint8_t frame[PAUSE_FRAME_BYTES] = HEADER "\0\x01";
	struct pause pause;

	cr_expect_not(pause_decode(&pause, frame, sizeof(frame) - 1));
	frame[15] = 2;
	cr_expect_not(pause_decode(&pause, frame, sizeof(frame)));
	frame[15] = 1;
	frame[13] = 0;
	cr_expect_not(pause_decode(&pause, frame, sizeof(frame)));
}
