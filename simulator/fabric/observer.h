/* The events that the fabric publishes to captures, reports, the trace and the hosts. */
#pragma once

#include "simulator/fabric/node.h"
#include "simulator/fabric/rules.h"

enum drop_reason {
	DROP_LOSS,
	DROP_BUFFER,
	DROP_FAULT,
	DROP_LINK_DOWN,
	DROP_NO_ROUTE,
	DROP_HOST_DOWN,
	DROP_BIT_ERROR,
	DROP_MTU,
	DROP_WATCHDOG,
	DROP_ROUTING_LOOP,
	DROP_PARTITION,
	DROP_REASON_COUNT,
};

/* Each reason as a key of the statistics, and as words for people. */
extern const char *const drop_reason_names[DROP_REASON_COUNT];
extern const char *const drop_reason_texts[DROP_REASON_COUNT];

enum fabric_event_kind {
	/* These come with a port and a frame. */
	EVENT_SENT, /* by any port. A frame with no hops is leaving its NIC, or is a pause frame. */
	EVENT_DELIVERED,
	EVENT_DROPPED,
	EVENT_UNSENT, /* the frame's host is powered off, so the frame never reaches the network */
	EVENT_MARKED,
	EVENT_CORRUPTED,
	EVENT_DUPLICATED,
	EVENT_CROSSING, /* the fault rules are about to see the frame on that port's cable */
	EVENT_FAULT,	/* a rule or a link's chance has just acted on that frame */

	/* These come with a port alone. */
	EVENT_PAUSED,  /* the port had no paused priority before */
	EVENT_RESUMED, /* the port has no paused priority left */
	EVENT_WATCHDOG,
	EVENT_DEADLOCK,	 /* the last of fabric->deadlocks has just been found */
	EVENT_CHANGE,	 /* once for each change; the port is the first that it names, or NULL */
	EVENT_NIC_STATE, /* nic_is_up may have changed for the port's NIC */
	EVENT_TRACE,	 /* a line for the trace, about the port's NIC unless the port is NULL */

	/* These come with no port. */
	EVENT_RULES, /* a fault rule has been added, or has begun or ended */
	EVENT_CALL,  /* a rule has acted on a call, or a process's calls are being summed up */
};

/* A process's latest call of one verb. */
struct verb_call {
	uint32_t host;
	uint32_t process; /* its number within the host, or 0 if it has none yet */
	enum verb verb;
	uint64_t number; /* from 1 */
};

struct fabric_event {
	enum fabric_event_kind kind;
	const struct port *port;
	const struct frame *frame;    /* which an observer may not keep */
	enum drop_reason reason;      /* of EVENT_DROPPED and EVENT_UNSENT */
	const struct change *change;  /* of EVENT_CHANGE */
	const struct verb_call *call; /* of EVENT_CALL */

	/*
	 * Of EVENT_FAULT, and of EVENT_CALL unless that is a sum. A link's chance has a rule made
	 * up for the occasion, with only its action.
	 */
	const struct rule *rule;

	/* Of EVENT_TRACE. */
	uint32_t qpn; /* or 0, if the line is about no queue pair */
	const char *text;
};

#define EVENT_BIT(kind) (1U << (kind))

/* An observer must not change the fabric. */
struct observer {
	struct observer *next;
	unsigned int kinds; /* an EVENT_BIT for each kind that the observer wants */
	void (*on_event)(struct observer *observer, const struct fabric_event *event);
};
