#include "wire/transport/gap.h"

#include <criterion/criterion.h>

TestSuite(gap, .timeout = 60);

/* How many complaints a run of packets beyond the gap draws. */
static unsigned int complaints(struct gap *gap, uint64_t first, unsigned int packets)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < packets; i++)
		count += gap_observe(gap, first + i);
	return count;
}

Test(gap, each_pass_that_lacks_the_packet_draws_one_complaint)
{
	struct gap gap = { 0 };

	cr_expect_eq(complaints(&gap, 1, 1000), 1);
	cr_expect_eq(complaints(&gap, 1, 1000), 1);
	gap_close(&gap);
	cr_expect_eq(complaints(&gap, 2000, 1000), 1);
}

Test(gap, a_repair_that_takes_twice_as_long_as_usual_draws_one_more)
{
	struct gap gap = { 0 };

	complaints(&gap, 1, 10);
	gap_close(&gap);
	cr_expect_eq(complaints(&gap, 100, 35), 1);
	cr_expect_eq(complaints(&gap, 135, 1), 1);
	cr_expect_eq(complaints(&gap, 136, 1000), 0);
}
