#include "tests/programs/cm_peer/link.h"

#include <poll.h>
#include <rdma/rdma_verbs.h>
#include <stdio.h>
#include <string.h>

#define PORT "7471"

enum {
	RESOLVE_MS = 2000,
	ACK_TIMEOUT = 10, /* 4 ms */
};

static struct rdma_event_channel *new_channel(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	if (!channel)
		err(EXIT_FAILURE, "rdma_create_event_channel");
	return channel;
}

static struct rdma_cm_id *new_id(void)
{
	struct rdma_cm_id *id;

	MUST(rdma_create_id(new_channel(), &id, NULL,
			    settings.datagram ? RDMA_PS_UDP : RDMA_PS_TCP));
	return id;
}

static struct link *new_link(void)
{
	struct link *link = calloc(1, sizeof(*link));

	REQUIRE(link, "out of memory");
	return link;
}

static void take_event(struct link *link, struct rdma_event_channel *channel)
{
	struct rdma_cm_event *event;

	MUST(rdma_get_cm_event(channel, &event));
	link->id = event->id;
	link->event = event->event;
	link->status = event->status;
	memset(link->text, 0, sizeof(link->text));
	if (event->param.conn.private_data_len)
		memcpy(link->text, event->param.conn.private_data,
		       event->param.conn.private_data_len);
	MUST(rdma_ack_cm_event(event));
}

void link_next_event(struct link *link)
{
	take_event(link, link->id->channel);
}

static void post_receive(struct link *link)
{
	MUST(rdma_post_recv(link->id, NULL, link->incoming, MESSAGE_BYTES, link->mr));
}

static void add_qp(struct link *link)
{
	struct ibv_qp_init_attr init = { .cap = { LINK_DEPTH, LINK_DEPTH, 1, 1, 0 },
					 .qp_type = link->id->qp_type };

	if (!settings.datagram)
		MUST(rdma_set_option(link->id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT,
				     &(uint8_t){ ACK_TIMEOUT }, 1));
	MUST(rdma_create_qp(link->id, NULL, &init));
	link->mr = rdma_reg_msgs(link->id, link, sizeof(*link));
	MUST(!link->mr);
	for (int i = 0; i < LINK_DEPTH; i++)
		post_receive(link);
}

static struct rdma_conn_param parameters(void)
{
	return (struct rdma_conn_param){ .private_data = settings.text,
					 .private_data_len = (uint8_t)strlen(settings.text),
					 .retry_count = 7,
					 .rnr_retry_count = 7 };
}

struct rdma_cm_id *link_listen(void)
{
	struct rdma_addrinfo *address,
		hints = { .ai_flags = RAI_PASSIVE, .ai_port_space = RDMA_PS_TCP };
	struct rdma_cm_id *listener = new_id();

	MUST(rdma_getaddrinfo("::", PORT, &hints, &address));
	MUST(rdma_bind_addr(listener, address->ai_src_addr));
	MUST(rdma_listen(listener, 0));
	rdma_freeaddrinfo(address);
	return listener;
}

struct link *link_take_request(struct rdma_cm_id *listener)
{
	struct link *link = new_link();

	take_event(link, listener->channel);
	link_expect(link, RDMA_CM_EVENT_CONNECT_REQUEST);
	MUST(rdma_migrate_id(link->id, new_channel()));
	return link;
}

void link_accept(struct link *link)
{
	struct rdma_conn_param reply = parameters();

	add_qp(link);
	MUST(rdma_accept(link->id, &reply));
	if (!settings.datagram)
		link_next_event(link);
}

struct link *link_dial(const char *host)
{
	struct rdma_conn_param request = parameters();
	struct link *link = new_link();
	struct rdma_addrinfo *address;

	link->id = new_id();
	MUST(rdma_set_option(link->id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &settings.tos, 1));
	MUST(rdma_getaddrinfo(host, PORT, NULL, &address));
	MUST(rdma_resolve_addr(link->id, NULL, address->ai_dst_addr, RESOLVE_MS));
	rdma_freeaddrinfo(address);
	link_next_event(link);
	if (link->event != RDMA_CM_EVENT_ADDR_RESOLVED)
		return link;
	MUST(rdma_resolve_route(link->id, RESOLVE_MS));
	link_next_event(link);
	link_expect(link, RDMA_CM_EVENT_ROUTE_RESOLVED);
	add_qp(link);
	MUST(rdma_connect(link->id, &request));
	if (settings.verbose)
		puts("connecting");
	link_next_event(link);
	return link;
}

void link_expect(const struct link *link, enum rdma_cm_event_type event)
{
	REQUIRE(link->event == event && !link->status, "%s (%d) came, not %s",
		rdma_event_str(link->event), link->status, rdma_event_str(event));
}

void link_print(const struct link *link)
{
	printf("%s %d%s%s\n", rdma_event_str(link->event) + strlen("RDMA_CM_EVENT_"), link->status,
	       *link->text ? " " : "", link->text);
}

void link_close(struct link *link)
{
	struct rdma_event_channel *channel = link->id->channel;

	if (link->mr) {
		rdma_destroy_qp(link->id);
		MUST(rdma_dereg_mr(link->mr));
	}
	MUST(rdma_destroy_id(link->id));
	rdma_destroy_event_channel(channel);
	free(link);
}

void link_send(struct link *link, uint32_t bytes)
{
	struct ibv_wc done[LINK_DEPTH];

	MUST(ibv_poll_cq(link->id->send_cq, LINK_DEPTH, done) < 0);
	MUST(rdma_post_send(link->id, NULL, link->outgoing, bytes, link->mr, IBV_SEND_SIGNALED));
}

bool link_receive(struct link *link)
{
	struct pollfd fds[] = { { link->id->recv_cq_channel->fd, POLLIN, 0 },
				{ link->id->channel->fd, POLLIN, 0 } };
	struct ibv_cq *cq = link->id->recv_cq;
	struct ibv_wc wc = { .status = IBV_WC_GENERAL_ERR };
	void *context;

	MUST(ibv_req_notify_cq(cq, 0));
	while (ibv_poll_cq(cq, 1, &wc) == 0 && !fds[1].revents) {
		MUST(poll(fds, 2, -1) < 0);
		if (fds[0].revents) {
			MUST(ibv_get_cq_event(link->id->recv_cq_channel, &cq, &context));
			ibv_ack_cq_events(cq, 1);
			MUST(ibv_req_notify_cq(cq, 0));
		}
	}
	if (wc.status == IBV_WC_SUCCESS)
		post_receive(link);
	else
		link_next_event(link);
	return wc.status == IBV_WC_SUCCESS;
}
