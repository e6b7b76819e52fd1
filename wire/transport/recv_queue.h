/* The ring of posted receives, for one queue pair or shared by many. */
#pragma once

#include "wire/base/base.h"
#include "wire/transport/verbs.h"

/* A receive that has been taken from its queue. */
struct receive {
	uint64_t wr_id;
	uint64_t length;
	struct ibv_sge sges[MAX_SGE]; /* in the ring, only as many as the queue allows */
};

struct recv_queue {
	const void *domain;
	bool shared;

	/* A shared queue calls this once, when fewer than `limit` receives are left. */
	uint32_t limit;
	void (*below_limit)(struct recv_queue *queue);

	uint8_t *slots;
	uint32_t max_receives;
	uint32_t max_sge;
	uint32_t head;
	uint32_t count;
};

bool recv_queue_init(struct recv_queue *queue, uint32_t max_receives, uint32_t max_sge);
void recv_queue_free(struct recv_queue *queue);

/* Returns 0, EINVAL for too many entries, or ENOMEM if the queue is full. */
int recv_queue_post(struct recv_queue *queue, const struct ibv_recv_wr *wr);
bool recv_queue_take(struct recv_queue *queue, struct receive *receive);
void recv_queue_peek(const struct recv_queue *queue, uint32_t ahead, struct receive *receive);

/*
 * Resizes by trading rings with `spare`, an empty queue of the same max_sge that has room for
 * every receive. The caller can thus allocate and free outside its lock.
 */
void recv_queue_move_into(struct recv_queue *queue, struct recv_queue *spare);
