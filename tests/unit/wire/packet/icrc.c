#include "wire/packet/icrc.h"

#include "tests/unit/wire/packet/captures.h"

TestSuite(icrc, .timeout = 60);

/* Flips each bit in turn. `variant` has the bits that may change, from the IP header on. */
static void expect_coverage(struct captured frame, const uint8_t *variant, size_t variant_bytes)
{
	for (size_t i = 0; i < frame.size; i++) {
		size_t at = i - ETHERNET_BYTES;
		uint8_t free_bits = i < ETHERNET_BYTES ? 0xff : 0;

		if (i >= ETHERNET_BYTES && at < variant_bytes)
			free_bits = variant[at];
		/* Another IP version would not be a well-formed frame. */
		for (int bit = 0; bit < (at == 0 ? 4 : 8); bit++) {
			frame.bytes[i] ^= (uint8_t)(1 << bit);
			cr_expect_eq(icrc_check(frame.bytes, frame.size), free_bits >> bit & 1,
				     "byte %zu, bit %d", i, bit);
			frame.bytes[i] ^= (uint8_t)(1 << bit);
		}
	}
}

Test(icrc, covers_every_bit_of_ipv4_but_those_that_routers_change)
{
	static const uint8_t variant[] = {
		[1] = 0xff,  [8] = 0xff,  [10] = 0xff, [11] = 0xff,
		[26] = 0xff, [27] = 0xff, [32] = 0xff,
	};

	expect_coverage(captured_frame(CAPTURE("ud-send"), 1), variant, sizeof(variant));
}

Test(icrc, covers_every_bit_of_ipv6_but_those_that_routers_change)
{
	static const uint8_t variant[] = {
		0x0f, 0xff, 0xff, 0xff, [7] = 0xff, [46] = 0xff, [47] = 0xff, [52] = 0xff,
	};

	expect_coverage(captured_frame(CAPTURE("ipv6-ud-send"), 1), variant, sizeof(variant));
}
