#include "tests/unit/simulator/topology/fixture.h"

TestSuite(lost_route, .timeout = 60);

/* From `top`, the shortest paths to the hosts part: first by `left`, and then by `right`. */
#define DIAMOND                                                                                    \
	"hosts: [h1, h2, h3]\nswitches: [bottom, left, right, top, spur]\n"                        \
	"links: [endpoints: [h1, top], endpoints: [h2, bottom], endpoints: [h3, bottom],"          \
	" endpoints: [top, left], endpoints: [top, right], endpoints: [left, bottom],"             \
	" endpoints: [right, bottom], endpoints: [spur, top], endpoints: [spur, left],"            \
	" endpoints: [left, h2]]\nroutes:\n"

Test(lost_route, a_loop_with_a_way_out_is_accepted)
{
	topology_free(
		load(DIAMOND "- {at: spur, to: h3, via: top}\n- {at: left, to: h3, via: spur}"));
	expect_error(DIAMOND "- {at: spur, to: h3, via: top}\n- {at: left, to: h3, via: spur}\n"
			     "- {at: right, to: h3, via: top}",
		     5, "at 'spur' to 'h3' never arrives");
}

Test(lost_route, a_dead_end_is_not_excused_by_a_route_that_gets_past_it)
{
	expect_error(DIAMOND "- {at: spur, to: h3, via: top}\n- {at: left, to: h3, via: h2}", 6,
		     "at 'left' to 'h3' never arrives");
}

Test(lost_route, each_nic_of_a_host_must_be_reached)
{
	topology_free(load(DIAMOND "- {at: top, to: h2, via: right}"));
	expect_error(DIAMOND "- {at: left, to: h2, via: h2}", 5, "never arrives");
	expect_error(DIAMOND "- {at: bottom, to: h2, via: h2}", 5, "never arrives");
}

Test(lost_route, hosts_on_one_switch_have_their_own_routes)
{
	topology_free(
		load(DIAMOND "- {at: right, to: h2, via: top}\n- {at: top, to: h3, via: right}"));
}

/* The switch of h1 is searched after that of h3. */
Test(lost_route, the_first_host_is_the_one_reported)
{
	expect_error(DIAMOND "- {at: bottom, to: h3, via: right}\n- {at: top, to: h1, via: spur}",
		     6, "to 'h1' never arrives");
}

/* The first NIC of h2 is on `bottom`, and its second on `left`. */
Test(lost_route, the_first_nic_is_the_one_reported)
{
	expect_error(DIAMOND "- {at: bottom, to: h2, via: h2}\n- {at: left, to: h2, via: h2}", 6,
		     "at 'left' to 'h2' never arrives");
}
