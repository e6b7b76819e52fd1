/*
 * late_receive [SERVER]
 *
 * The client sends before the server has a receive, and the message must arrive all the same.
 */
#include <string.h>
#include <unistd.h>

#include "tests/programs/transfer/channel.h"
#include "tests/programs/transfer/endpoint.h"

enum {
	LATENESS_US = 300000
};

int main(int argc, char **argv)
{
	static const char message[] = "worth the wait";
	const struct settings settings = { .server = argc > 1 ? argv[1] : NULL,
					   .port = "18515",
					   .service = IBV_QPT_RC,
					   .depth = 1,
					   .qps = 1,
					   .mtu = 1024,
					   .ack_timeout = 17 };
	struct endpoint endpoint;

	endpoint_open(&endpoint, &settings);
	if (endpoint.is_client) {
		memcpy(endpoint.memory, message, sizeof(message));
		endpoint_post(&endpoint, IBV_WR_SEND, sizeof(message));
	}
	channel_meet(endpoint.channel);
	if (!endpoint.is_client) {
		usleep(LATENESS_US);
		endpoint_post_receive(&endpoint, sizeof(message));
	}
	endpoint_complete(&endpoint, IBV_WC_SUCCESS);
	REQUIRE(memcmp(endpoint.memory, message, sizeof(message)) == 0, "the message is wrong");
	endpoint_close(&endpoint);
	return EXIT_SUCCESS;
}
