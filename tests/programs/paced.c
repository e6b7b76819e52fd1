/*
 * paced ADDRESS BYTES COUNT INTERVAL_MS [HOLD]
 *
 * Sends COUNT messages of BYTES on a UC queue pair to an IPv4 address, where nobody need listen,
 * and sleeps after each. Prints the number of each message that it has posted, and exits when the
 * last has been sent. Given HOLD, it creates that file after the first message, and goes on when
 * the file has been removed.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/verbs/fixture.h"

enum {
	IPV4_OFFSET_IN_GID = 12,
	UNUSED_QPN = 0xbeef,
};

void give_up(const char *message)
{
	errx(3, "%s", message);
}

static void hold(const char *path)
{
	must(fclose(made(fopen(path, "we"))));
	while (access(path, F_OK) == 0)
		sleep_ms(1);
}

int main(int argc, char **argv)
{
	if (argc != 5 && argc != 6)
		errx(2, "usage: paced ADDRESS BYTES COUNT INTERVAL_MS [HOLD]");

	uint32_t bytes = (uint32_t)strtoul(argv[2], NULL, 10);
	uint32_t count = (uint32_t)strtoul(argv[3], NULL, 10);
	unsigned int interval_ms = (unsigned int)strtoul(argv[4], NULL, 10);

	open_device();
	create(&a, WITH(.type = IBV_QPT_UC, .cap = { .max_send_wr = count, .max_send_sge = 1 }));
	expect_equal(inet_pton(AF_INET, argv[1], &a.attr.ah_attr.grh.dgid.raw[IPV4_OFFSET_IN_GID]),
		     1);
	a.attr.dest_qp_num = UNUSED_QPN;
	bring_up(&a, IBV_QPS_RTS);

	struct ibv_sge message = range(new_mr(new_pages(bytes), bytes, 0), 0, bytes);

	setlinebuf(stdout);
	for (uint32_t i = 1; i <= count; i++) {
		post(&a, IBV_WR_SEND, .local = message);
		printf("%u\n", i);
		if (i == 1 && argc == 6)
			hold(argv[5]);
		sleep_ms(interval_ms);
	}
	for (uint32_t i = 0; i < count; i++)
		expect_success(a.cq, 0);
	close_device();
}
