#include "tests/programs/transfer/channel.h"

#include <err.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

static const int on = 1;

static int accept_one(int listener, const struct addrinfo *address)
{
	if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
	    bind(listener, address->ai_addr, address->ai_addrlen) != 0 || listen(listener, 1) != 0)
		err(EXIT_FAILURE, "cannot listen");

	int channel = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

	if (channel < 0)
		err(EXIT_FAILURE, "cannot accept");
	close(listener);
	return channel;
}

int channel_open(const char *server, const char *port)
{
	const struct addrinfo hints = { .ai_family = AF_INET, .ai_socktype = SOCK_STREAM };
	struct addrinfo *address;
	int error = getaddrinfo(server ? server : getenv("ROCEFAB_ADDR"), port, &hints, &address);

	if (error)
		errx(EXIT_FAILURE, "no address for the server: %s", gai_strerror(error));

	int channel = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (channel < 0)
		err(EXIT_FAILURE, "socket");
	if (!server)
		channel = accept_one(channel, address);
	else if (connect(channel, address->ai_addr, address->ai_addrlen) != 0)
		err(EXIT_FAILURE, "cannot connect to %s", server);
	setsockopt(channel, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	freeaddrinfo(address);
	return channel;
}

void channel_swap(int channel, void *data, size_t size)
{
	if (send(channel, data, size, MSG_NOSIGNAL) != (ssize_t)size ||
	    recv(channel, data, size, MSG_WAITALL) != (ssize_t)size)
		errx(EXIT_FAILURE, "the peer has gone");
}

void channel_meet(int channel)
{
	char token = 0;

	channel_swap(channel, &token, sizeof(token));
}
