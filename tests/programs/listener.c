/*
 * listener PORT          accepts one TCP connection on this host, and says where it came from
 * listener PORT SERVER   makes that connection
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/programs/transfer/channel.h"

int main(int argc, char **argv)
{
	struct sockaddr_in peer = { 0 };
	socklen_t size = sizeof(peer);

	if (argc < 2 || argc > 3)
		errx(2, "usage: listener PORT [SERVER]");

	const char *server = argv[2];
	int channel = channel_open(server, argv[1]);

	if (getpeername(channel, (struct sockaddr *)&peer, &size) != 0)
		err(EXIT_FAILURE, "getpeername");
	if (!server)
		printf("from %s\n", inet_ntoa(peer.sin_addr));
	channel_meet(channel);
	return EXIT_SUCCESS;
}
