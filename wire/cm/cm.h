/*
 * The connection manager of one port: the InfiniBand protocol that sets up and takes down
 * connections, and finds datagram services (SIDR). It does no I/O and reads no clock.
 *
 *     active                          passive
 *     cm_connect      -- REQ  -->     ops->request
 *     CM_REPLIED      <-- REP  --     cm_accept
 *     cm_confirm      -- RTU  -->     CM_ESTABLISHED
 *     cm_disconnect   -- DREQ -->     CM_DISCONNECTED
 *     CM_DISCONNECTED <-- DREP --     cm_disconnect
 *
 * A message that needs an answer is repeated until it has one. A repeated message is answered as
 * before, or with an MRA ("be patient") while the owner has yet to decide. A connection outlives
 * its owner for as long as the peer may need it.
 *
 *     connection.c  what an owner does, and the timers
 *     arrival.c     what each message does
 */
#pragma once

#include "wire/base/list.h"
#include "wire/base/map.h"
#include "wire/base/timers.h"
#include "wire/packet/mad.h"

enum cm_state {
	CM_REQ_SENT,
	CM_REQ_RECEIVED,
	CM_REP_SENT,
	CM_REP_RECEIVED,
	CM_CONNECTED,
	CM_DREQ_SENT,
	CM_DREQ_RECEIVED,
	CM_TIME_WAIT, /* until the connection's last frames have left the network */
	CM_SIDR_SENT,
	CM_SIDR_RECEIVED,
	CM_ANSWERED, /* with a REJ or a SIDR_REP, which the peer may ask for again */
	CM_CLOSED,
};

enum cm_event {
	CM_REPLIED,	/* by a REP or a SIDR_REP */
	CM_ESTABLISHED, /* on the passive side */
	CM_REJECTED,
	CM_UNREACHABLE,
	CM_DISCONNECTED, /* with no message, if the DREQ was never answered */
	CM_TIME_WAIT_OVER,
};

enum cm_verdict {
	CM_TAKEN, /* and the connection has an owner */
	CM_NO_SERVICE,
	CM_BUSY, /* the peer's next try may find room */
};

struct cm_route {
	struct in6_addr local;
	struct in6_addr remote;
	uint8_t traffic_class;
};

struct cm_connection {
	struct cm_agent *agent;
	void *owner; /* NULL once released */
	enum cm_state state;
	struct cm_route route;
	uint64_t name; /* the agent's owner's, for telling connections apart */
	bool active;
	uint32_t local_id;
	uint32_t remote_id;
	uint32_t local_qpn;
	uint32_t remote_qpn;

	struct cm_message request;
	struct cm_message reply;
	struct cm_message last_sent;
	uint32_t repeats; /* of last_sent, for any reason */
	uint32_t retries; /* by the timer, in this state */
	uint32_t mras_sent;
	uint64_t dreq_transaction;

	struct timer timer;
	struct list node;
};

/* None may call back into the agent. */
struct cm_ops {
	/* `connection` is NULL for an answer to a stranger. `repeat` is 0 only the first time. */
	void (*send)(struct cm_agent *agent, const struct cm_connection *connection,
		     const struct cm_route *route, const struct cm_message *message,
		     uint32_t repeat);
	enum cm_verdict (*request)(struct cm_connection *connection);
	void (*event)(struct cm_connection *connection, enum cm_event event,
		      const struct cm_message *message);
};

struct cm_agent {
	/* Set by the owner, before cm_agent_init. */
	const struct cm_ops *ops;
	struct timers *timers;
	const uint64_t *now_ps;
	uint64_t guid;
	uint32_t last_id;	 /* should differ between lives of one port */
	uint8_t packet_lifetime; /* exponents, as in the messages */
	uint8_t response_timeout;
	uint8_t retries;

	struct list connections;
	struct map by_local_id;
	struct map by_remote_id;
	struct map by_remote_qpn;
};

void cm_agent_init(struct cm_agent *agent);

/* Frees every connection, and sends nothing. */
void cm_agent_free(struct cm_agent *agent);

/* `route` is in the receiver's terms. */
void cm_receive(struct cm_agent *agent, const struct cm_route *route,
		const struct cm_message *message);

/*
 * The agent fills in the identifiers, and all that it knows itself. cm_connect takes a REQ or a
 * SIDR_REQ, and returns NULL for lack of memory. The others return false in a state that does not
 * allow them. cm_accept and cm_reject serve both kinds of request.
 */
struct cm_connection *cm_connect(struct cm_agent *agent, const struct cm_route *route,
				 const struct cm_message *request, void *owner, uint64_t name);
bool cm_accept(struct cm_connection *connection, const struct cm_message *reply);
bool cm_reject(struct cm_connection *connection, const struct cm_message *rejection);
bool cm_confirm(struct cm_connection *connection);
bool cm_disconnect(struct cm_connection *connection);

/* Traffic has arrived, which says as much as the RTU would have. */
bool cm_notify_established(struct cm_connection *connection);

/* The owner has gone. The peer is rejected or disconnected, as the state requires. */
void cm_release(struct cm_connection *connection);
