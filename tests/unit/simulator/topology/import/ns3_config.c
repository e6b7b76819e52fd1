#include "tests/unit/simulator/topology/fixture.h"

TestSuite(ns3_config, .timeout = 60);

#define NETWORK "TOPOLOGY_FILE tests/imports/topology.txt\n"

Test(ns3_config, hpccs_names_its_files_and_sets_all_that_is_modelled)
{
	struct topology *topology = load_file("tests/imports/config.txt");
	const struct host_settings *host = &node(topology, "h0")->settings;
	const struct switch_settings *s4 = &node(topology, "s4")->switching;

	cr_expect(topology->flow_count == 3 && topology->flows[0].mtu == 1024 &&
		  topology->until_ps == 2002 * PS_PER_MS);
	cr_expect(host->congestion_control == CONGESTION_HPCC && host->hpcc.target == 0.9 &&
		  host->hpcc.additive_increase_bps == 20000000 &&
		  host->hpcc.min_rate_bps == 200000000);
	cr_expect(host->dcqcn.form == DCQCN_NIC && host->dcqcn.rate_timer_ps == 250 * PS_PER_US &&
		  host->dcqcn.cut_interval_ps == 5 * PS_PER_US);
	cr_expect(s4->buffer_bytes == 12 * MIB && s4->ecn.min_bytes == 50000 &&
		  s4->ecn.max_bytes == 300000 && s4->ecn.per_bps == 25000000000 &&
		  s4->ecn.probability == 0.1);
	cr_expect(topology->event_count == 1 && topology->events[0].at_ps == 2001500 * PS_PER_US);
	cr_assert_eq(topology->notice_count, 1);
	cr_expect(strstr(topology->notices[0],
			 "config.txt:16: rocefab does not model L2_BACK_TO_ZERO"));
	topology_free(topology);
}

Test(ns3_config, conweaves_and_ns3_rdmas_have_keys_of_their_own)
{
	struct topology *conweave =
		load(NETWORK "LB_MODE 6 {LetFlow}\r\nENABLE_PFC 0\r\nRANDOM_SEED 9\r\n"
			     "ERROR_RATE_PER_LINK 0.01\nKMIN_MAP 2 1 100 25000000000 100\n"
			     "KMAX_MAP 2 1 400 25000000000 400\nPMAX_MAP 2 1 0 25000000000 0.20\n");
	struct topology *paper =
		load(NETWORK "BYTE_COUNTER 300000 // 300 KB\nCNP_INTERVAL 40\nKMIN 40\n"
			     "KMAX 1000\nPMAX 1.0\nPACKET_PAYLOAD_SIZE 9000\n");
	const struct switch_settings *s4 = &node(conweave, "s4")->switching;

	cr_expect(s4->balance == BALANCE_FLOWLET && !s4->pfc.priorities && conweave->seed == 9);
	cr_expect(s4->ecn.max_bytes == 400000 && !s4->ecn.per_bps && s4->ecn.probability == 0.2);
	cr_expect(conweave->links[0].from[1].loss == 0.01 &&
		  conweave->links[1].from[1].loss == 1e-6);
	cr_expect(paper->nodes->settings.dcqcn.form == DCQCN_PAPER &&
		  paper->nodes->settings.dcqcn.byte_counter == 300000 &&
		  paper->nodes->settings.dcqcn.min_rate_bps == 100000000 &&
		  node(paper, "s4")->switching.ecn.max_bytes == 1000000);
	cr_expect(!conweave->notice_count && paper->notice_count == 1 &&
		  paper->flow_defaults.mtu == 4096);
	topology_free(conweave);
	topology_free(paper);
}

Test(ns3_config, thresholds_that_do_not_scale_with_the_rate_draw_a_notice)
{
	struct topology *topology = load(NETWORK "KMIN_MAP 2 25000000000 100 100000000000 150\n"
						 "KMAX_MAP 1 25000000000 400\n"
						 "PMAX_MAP 1 25000000000 0.2\n");

	cr_expect(topology->notice_count == 1 && strstr(topology->notices[0], "for 25 Gb/s"));
	topology_free(topology);
}

Test(ns3_config, mistakes)
{
	expect_error(NETWORK "CC_MODE 8\n", 2, "'DCTCP'");
	expect_error(NETWORK "LB_MODE 9\n", 2, "'ConWeave'");
	expect_error(NETWORK "RP_TIMER soon\n", 2, "bad rate_timer");
	expect_error(NETWORK "BUFFER_SIZE\n", 2, "BUFFER_SIZE has no value");
	expect_error(NETWORK "BUFFER_SIZE 512 KB\n", 2, "the unit 'KB' would be ignored");
	expect_error(NETWORK "RP_TIMER 1 ms\n", 2, "the unit 'ms' would be ignored");
	expect_error(NETWORK "RATE_AI 20 Mb/s\n", 2, "a rate as one word");
	expect_error(NETWORK "LINK_DOWN 5 0 5\n", 2, "no link");
	expect_error(NETWORK "KMIN_MAP 2 1 1\nKMAX_MAP 1 1 1\nPMAX_MAP 1 1 1\n", 2, "pairs");
	expect_error(NETWORK "FLOW_FILE nowhere.txt\n", 2, "cannot open 'nowhere.txt'");
	expect_error("TOPOLOGY_FILE /dev/null\n", 1, "not a regular file");
}
