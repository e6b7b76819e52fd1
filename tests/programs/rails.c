/*
 * rails PORT listen COUNT
 * rails PORT ADDRESS...
 *
 * One process with an rdma_cm connection to each address. The nth carries n times MESSAGES sends,
 * all posted before any is awaited. Each side prints the device of each connection.
 */
#include <err.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : err(EXIT_FAILURE, "%s", #condition))

enum {
	MAX_RAILS = 8,
	MESSAGES = 100,
	DEPTH = MAX_RAILS * MESSAGES,
	MESSAGE_BYTES = 1000,
};

static struct rail {
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	char messages[DEPTH][MESSAGE_BYTES];
} rails[MAX_RAILS];

static int message_count(int rail)
{
	return (rail + 1) * MESSAGES;
}

static struct rdma_cm_id *create_endpoint(const char *address, const char *port)
{
	struct rdma_addrinfo hints = { .ai_flags = address ? 0 : RAI_PASSIVE,
				       .ai_family = AF_INET,
				       .ai_port_space = RDMA_PS_TCP };
	struct ibv_qp_init_attr attr = { .cap = { DEPTH, DEPTH, 1, 1, 0 }, .sq_sig_all = 1 };
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;

	CHECK(rdma_getaddrinfo(address, port, &hints, &info) == 0);
	CHECK(rdma_create_ep(&id, info, NULL, &attr) == 0);
	rdma_freeaddrinfo(info);
	return id;
}

static void prepare(struct rail *rail, const char *side)
{
	rail->mr = rdma_reg_msgs(rail->id, rail->messages, sizeof(rail->messages));
	CHECK(rail->mr);
	printf("%s %s\n", side, ibv_get_device_name(rail->id->verbs->device));
}

static void serve(const char *port, int count)
{
	struct rdma_cm_id *listener = create_endpoint(NULL, port);
	struct ibv_wc wc;

	CHECK(count <= MAX_RAILS && rdma_listen(listener, count) == 0);
	for (int i = 0; i < count; i++) {
		struct rail *rail = &rails[i];

		CHECK(rdma_get_request(listener, &rail->id) == 0);
		prepare(rail, "server");
		for (int n = 0; n < message_count(i); n++)
			CHECK(rdma_post_recv(rail->id, NULL, rail->messages[n], MESSAGE_BYTES,
					     rail->mr) == 0);
		CHECK(rdma_accept(rail->id, NULL) == 0);
	}
	for (int i = 0; i < count; i++) {
		for (int n = 0; n < message_count(i); n++) {
			CHECK(rdma_get_recv_comp(rails[i].id, &wc) == 1 && !wc.status);
			CHECK(rails[i].messages[n][MESSAGE_BYTES - 1] == 'a' + i);
		}
	}
}

static void send_to(const char *port, char **addresses, int count)
{
	struct ibv_wc wc;

	CHECK(count <= MAX_RAILS);
	for (int i = 0; i < count; i++) {
		rails[i].id = create_endpoint(addresses[i], port);
		memset(rails[i].messages, 'a' + i, sizeof(rails[i].messages));
		prepare(&rails[i], "client");
		CHECK(rdma_connect(rails[i].id, NULL) == 0);
	}
	for (int n = 0; n < DEPTH; n++)
		for (int i = n / MESSAGES; i < count; i++)
			CHECK(rdma_post_send(rails[i].id, NULL, rails[i].messages[n], MESSAGE_BYTES,
					     rails[i].mr, 0) == 0);
	for (int i = 0; i < count; i++)
		for (int n = 0; n < message_count(i); n++)
			CHECK(rdma_get_send_comp(rails[i].id, &wc) == 1 && !wc.status);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: rails PORT listen COUNT, or rails PORT ADDRESS...");
	if (argc == 4 && strcmp(argv[2], "listen") == 0)
		serve(argv[1], (int)strtol(argv[3], NULL, 10));
	else
		send_to(argv[1], argv + 2, argc - 2);
	return EXIT_SUCCESS;
}
