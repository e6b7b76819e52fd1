/*
 * Traffic that may be lost, but never spoilt or repeated. A message's immediate is its serial
 * number, from which its length and its bytes follow, so the server checks whichever come.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/transfer/channel.h"
#include "tests/programs/transfer/scenarios.h"

enum {
	SLOT_BYTES = 4 * 4096,
	REMEMBERED = 1024, /* messages, for telling a repeat */
	REST_US = 2000,
	PATIENCE_S = 60,
};

struct tally {
	uint32_t seen[REMEMBERED]; /* the latest serial numbers, by their remainders */
	uint32_t last;
	size_t count;
	time_t heard;
};

static bool is_datagram(const struct endpoint *endpoint)
{
	return endpoint->settings->service == IBV_QPT_UD;
}

static uint32_t length_of(const struct endpoint *endpoint, uint32_t serial)
{
	uint32_t packets = is_datagram(endpoint) ? 1 : 4;

	return serial * 1021 % (packets * endpoint->settings->mtu + 1);
}

static uint8_t byte_of(uint32_t serial, uint32_t offset)
{
	return (uint8_t)((serial * 40503 + offset) * 2654435761U >> 24);
}

static uint8_t *slot_at(const struct endpoint *endpoint, uint64_t slot)
{
	return endpoint->memory + slot * SLOT_BYTES;
}

static void send_message(struct endpoint *endpoint, struct ibv_ah *ah, uint32_t serial)
{
	uint8_t *bytes = slot_at(endpoint, serial % endpoint->settings->depth);
	struct ibv_sge piece = { (uintptr_t)bytes, length_of(endpoint, serial),
				 endpoint->mr->lkey };
	struct ibv_send_wr request = {
		.sg_list = &piece,
		.num_sge = 1,
		.opcode = IBV_WR_SEND_WITH_IMM,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = htonl(serial),
		.wr.ud = { ah, endpoint->peer.qpns[0], QKEY },
	};
	struct ibv_send_wr *refused;

	for (uint32_t i = 0; i < piece.length; i++)
		bytes[i] = byte_of(serial, i);
	REQUIRE(ibv_post_send(endpoint->qps[0], &request, &refused) == 0, "a send was refused");
}

static void send_rounds(struct endpoint *endpoint)
{
	struct ibv_ah_attr path = endpoint_path(endpoint);
	struct ibv_ah *ah = ibv_create_ah(endpoint->pd, &path);
	uint32_t serial = 0;

	REQUIRE(ah, "there is no address handle");
	for (uint32_t round = 0; round < endpoint->settings->rounds; round++) {
		channel_meet(endpoint->channel);
		for (uint32_t i = 0; i < endpoint->settings->depth; i++)
			send_message(endpoint, ah, ++serial);
		for (uint32_t i = 0; i < endpoint->settings->depth; i++)
			endpoint_complete(endpoint, IBV_WC_SUCCESS);
		usleep(REST_US);
	}
	channel_meet(endpoint->channel);
	REQUIRE(ibv_destroy_ah(ah) == 0, "the address handle stays");
}

static void offer_slot(struct endpoint *endpoint, uint64_t slot)
{
	struct ibv_sge piece = { (uintptr_t)slot_at(endpoint, slot), SLOT_BYTES,
				 endpoint->mr->lkey };
	struct ibv_recv_wr receive = { .wr_id = slot, .sg_list = &piece, .num_sge = 1 };
	struct ibv_recv_wr *refused;

	REQUIRE(ibv_post_recv(endpoint->qps[0], &receive, &refused) == 0, "a receive was refused");
}

static void check_message(const struct endpoint *endpoint, const struct ibv_wc *completion,
			  struct tally *tally)
{
	uint32_t header = is_datagram(endpoint) ? sizeof(struct ibv_grh) : 0;
	const uint8_t *bytes = slot_at(endpoint, completion->wr_id) + header;
	uint32_t serial = ntohl(completion->imm_data);
	uint32_t length = length_of(endpoint, serial);

	REQUIRE(completion->status == IBV_WC_SUCCESS, "a receive says '%s'",
		ibv_wc_status_str(completion->status));
	REQUIRE(completion->byte_len == header + length, "message %u of %u bytes arrived as %u",
		serial, length, completion->byte_len - header);
	for (uint32_t i = 0; i < length; i++)
		REQUIRE(bytes[i] == byte_of(serial, i), "byte %u of message %u is wrong", i,
			serial);
	REQUIRE(tally->seen[serial % REMEMBERED] != serial, "message %u came twice", serial);
	REQUIRE(is_datagram(endpoint) || endpoint->settings->any_order || serial > tally->last,
		"message %u came after %u", serial, tally->last);
	tally->seen[serial % REMEMBERED] = tally->last = serial;
	tally->count++;
	tally->heard = time(NULL);
}

static void check_arrivals(struct endpoint *endpoint, struct tally *tally)
{
	struct ibv_wc completion;

	while (ibv_poll_cq(endpoint->cq, 1, &completion) == 1) {
		check_message(endpoint, &completion, tally);
		offer_slot(endpoint, completion.wr_id);
	}
	REQUIRE(time(NULL) - tally->heard < PATIENCE_S, "no message has come for a minute");
}

static void receive_rounds(struct endpoint *endpoint)
{
	struct tally tally = { .heard = time(NULL) };

	for (uint32_t slot = 0; slot < endpoint->settings->depth; slot++)
		offer_slot(endpoint, slot);
	for (uint32_t round = 0; round < endpoint->settings->rounds; round++) {
		check_arrivals(endpoint, &tally);
		channel_meet(endpoint->channel);
	}
	channel_meet(endpoint->channel); /* the last round has been sent */
	do
		check_arrivals(endpoint, &tally);
	while (!tally.count);
	printf("server: %zu messages came, and their bytes are right\n", tally.count);
}

static void run_unreliable(struct settings settings, enum ibv_qp_type service)
{
	struct endpoint endpoint;

	settings.service = service;
	endpoint_open(&endpoint, &settings);
	endpoint_hold(&endpoint);
	(endpoint.is_client ? send_rounds : receive_rounds)(&endpoint);
	endpoint_close(&endpoint);
}

void scenario_uc(const struct settings *settings)
{
	run_unreliable(*settings, IBV_QPT_UC);
}

void scenario_ud(const struct settings *settings)
{
	run_unreliable(*settings, IBV_QPT_UD);
}
