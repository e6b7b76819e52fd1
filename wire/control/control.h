/*
 * What a process and rocefab say to each other besides frames: the calls that a real provider would
 * make to the kernel. They travel over a Unix sequenced-packet socket in the run's private folder.
 * When that socket closes, each side knows that the other has died.
 *
 * A process makes one request at a time, and the reply has the request's type. Notices from rocefab
 * may come before the reply.
 *
 *     control.c     the socket, and the passing of descriptors over it
 *     cm_command.h  librdmacm's commands and their responses
 *     host_table.h  the file that lists a run's hosts
 *     host_mark.h   how a process is known to be on a host
 *     ports.c       the table that gives each host its own TCP and UDP ports
 *     sysfs.h       what the shim knows of the files that rocefab makes for a host
 *     xrc.h, xrc_records.h  XRC domains, and the targets that several processes serve
 *     turns.h       what the scheduler of virtual time shares with processes
 *     kernel_tcp.h  the options of every TCP socket under virtual time
 *     written.h     the table of the files that the runs of a sweep write
 *     names.h       the names of environment variables, and of the entries of a run's folder
 */
#pragma once

#include "wire/base/text.h"
#include "wire/channel/channel.h"
#include "wire/control/cm_command.h"
#include "wire/control/ports.h"
#include "wire/control/xrc.h"
#include "wire/device/device.h"
#include "wire/packet/packet.h"
#include "wire/transport/counters.h"
#include "wire/transport/failure.h"
#include "wire/transport/receipts.h"
#include "wire/transport/recovery_settings.h"

enum {
	CONTROL_VERSION = 1,
	CONTROL_MAX_FDS = 1 + CHANNEL_FDS,
	HOST_NAME_BYTES = 256,
	MAX_QPS_PER_PROCESS = 1 << 16,

	/* A channel is named by the process at its other end, and rocefab is process 0. */
	FABRIC_PROCESS = 0,
};

enum control_type {
	/* Requests. */
	CONTROL_HELLO,	    /* hello -> welcome, the shared page and the channel to the fabric */
	CONTROL_CREATE_QP,  /* qp.service -> qp.qpn, qp.slot, qp.window_bytes */
	CONTROL_CONNECT_QP, /* route.qpn, route.gid, route.dest_qpn -> route.mac, route.process */
	CONTROL_DESTROY_QP, /* qp.qpn */
	CONTROL_RESOLVE,    /* route.gid -> route.mac */
	CONTROL_JOIN,	    /* route.gid */
	CONTROL_LEAVE,	    /* route.gid */
	CONTROL_XRC,	    /* xrc -> xrc; see xrc.h */
	CONTROL_END_DIRECT, /* the process could not open a direct channel that it was given */
	CONTROL_FAULT_COMMAND, /* fault, whose command rocefab gives before it replies */

	/* Requests on a socket that has not said hello. */
	CONTROL_CM_OPEN,     /* hello -> an event channel's descriptor */
	CONTROL_CM_COMMAND,  /* cm_command -> cm_response */
	CONTROL_HOST_VERB,   /* hello -> the error with which a fault rule fails that call, or 0 */
	CONTROL_PORT_STATUS, /* hello -> port */
	CONTROL_MAKE_SYSFS,  /* hello; see sysfs.h */
	CONTROL_SOCKET_REQUEST, /* socket -> socket; see ports.h */
	CONTROL_LIVE,		/* hello.version, and words -> text; see simulator/run/live.h */
	CONTROL_JUDGE_ABI,	/* abi.version, and the library's file -> abi.cause, if it fails */

	/* Notices, which get no reply. */
	CONTROL_QP_FAILED,	/* from a process: failure */
	CONTROL_DIAGNOSTIC,	/* from a process: diagnostic */
	CONTROL_FAULT_ACTED,	/* from a process: fault */
	CONTROL_CHANNEL_OPENED, /* to a process: route.process, and its end of a direct channel */
	CONTROL_CHANNEL_CLOSED, /* to a process: route.process */
	CONTROL_PORT_DOWN,	/* to a process */
	CONTROL_PORT_UP,
	CONTROL_GID_CHANGE,
	CONTROL_TYPE_COUNT,
};

/* What the run's clock tells a process's engine. */
struct engine_timing {
	uint64_t slowdown;	   /* the transport's timers run this many times slower */
	uint64_t receive_grace_ps; /* how long an unreliable message may wait for a late receive */
	bool is_virtual;
};

/* What sysfs shows of one device. */
struct port_status {
	bool down;
	uint64_t times_down;
	uint64_t paused_us;
	struct counters counters;
};

enum diagnostic_kind {
	DIAGNOSTIC_EXPLANATION,
	DIAGNOSTIC_WARNING, /* of --strict */
	DIAGNOSTIC_ERROR,   /* of --strict */
	DIAGNOSTIC_KIND_COUNT,
};

/* The attributes of a queue pair that can explain its failure, or its peer's. */
struct qp_view {
	enum ibv_qp_state state; /* as the program last set it */
	struct failure failure;
	struct in6_addr source;
	struct in6_addr destination;
	uint32_t mtu;
	uint32_t sq_psn;
	uint32_t rq_psn;
	uint8_t timeout;
	uint8_t retry_count;
	uint8_t rnr_retry;
	uint8_t roce_version;
	uint8_t max_dest_rd_atomic;
	uint8_t most_reads; /* and atomics that have been outstanding at once; only under --strict
			     */
};

struct control_message {
	uint32_t type;
	int32_t error; /* of a reply: 0 or an errno */
	union {
		struct {
			uint32_t version;
			uint32_t device; /* its number within the host */
			char host[HOST_NAME_BYTES];
			struct cm_caller caller; /* of CONTROL_CM_OPEN */
			uint32_t verb;		 /* of CONTROL_HOST_VERB */
		} hello;
		struct {
			uint64_t secret;
			uint32_t process;
			struct nic_identity nic;
			struct engine_timing timing;
		} welcome;
		struct {
			uint32_t service;
			uint32_t qpn;
			uint32_t slot; /* in shared_page.qps */
			uint32_t window_bytes;
		} qp;
		struct {
			uint32_t qpn;
			uint32_t dest_qpn;
			uint32_t process;
			uint32_t max_unacked; /* see qp_attributes */
			uint64_t timer_seed;  /* see struct qp */
			struct recovery_settings recovery;
			struct in6_addr gid;
			uint8_t mac[MAC_BYTES];
		} route;
		struct {
			uint32_t qpn;
			uint32_t carried_nothing; /* its one request was a write of no bytes */
			uint64_t sequence;	  /* the oldest that was not acknowledged */
			struct qp_view view;
			struct text detail;
		} failure;
		struct {
			uint32_t kind; /* enum diagnostic_kind */
			uint32_t qpn;  /* or 0 */
			struct text text;
		} diagnostic;
		struct {
			uint32_t serial; /* as in struct verb_fault */
			uint64_t call;	 /* the number of the call that the rule acted on */
		} fault;
		struct {
			uint32_t version;
			struct text cause;
		} abi;
		struct port_status port;
		struct socket_request socket;
		struct xrc_request xrc;
		struct cm_command cm_command;
		union cm_response cm_response;
	};
};

/* A message with its descriptors. Those not in use are -1. */
struct control_packet {
	struct control_message message;
	int fds[CONTROL_MAX_FDS];
};

/* The posting times of the requests that wait for room in a queue pair's window or channel. */
struct unsent {
	_Atomic uint64_t oldest_ps; /* 0 if none waits */
	_Atomic uint64_t newest_ps;
};

/*
 * Memory that a process shares with rocefab. Figures here outlive a SIGKILL, and a flag here is
 * seen without waiting for a process that may be stopped.
 */
struct shared_page {
	/* rocefab writes these. */
	_Atomic bool switched; /* no frame may go direct from now on */
	_Atomic bool port_down;
	_Atomic bool has_notices; /* under virtual time, the process clears this as it reads them */
	_Atomic bool removed;
	_Atomic uint8_t gids[MAX_GIDS]; /* the entries of the GID table */
	bool traced;			/* the run has a trace, so the process sends RECORD_TRACE */
	struct device_setup setup;	/* also keeps the flags off the busy cache lines below */

	/* The process writes these. */
	struct counters process; /* what belongs to no queue pair */
	uint64_t alarm_ps;	 /* under virtual time: when its engine's next timer is due */
	_Atomic uint32_t channels_heard_of;   /* CONTROL_CHANNEL_OPENED notices read so far */
	_Atomic uint32_t gid_users[MAX_GIDS]; /* queue pairs and address handles, by source GID */
	uint64_t calls[VERB_COUNT];	      /* the number of the last call of each watched verb */
	struct schedule_state faults[MAX_VERB_FAULTS];
	struct counters qps[MAX_QPS_PER_PROCESS];
	struct qp_view views[MAX_QPS_PER_PROCESS];
	struct receipts receipts[MAX_QPS_PER_PROCESS];
	struct unsent unsent[MAX_QPS_PER_PROCESS];
};

/* Returns a cleared packet of that type. */
struct control_packet control_packet(enum control_type type);

/* Gives a channel's end to the packet, as the descriptors from index `first` on. */
void control_put_channel(struct control_packet *packet, size_t first, struct channel_end end);

/* Returns that end, whose descriptors now belong to the caller. */
struct channel_end control_take_channel(struct control_packet *packet, size_t first);
void control_close_fds(struct control_packet *packet);

/* Each returns a descriptor, or -1 with errno set. */
int control_listen(const char *folder);
int control_connect(const char *folder);
int folder_listen(const char *folder, const char *file, int type); /* any Unix socket there */

/* Each returns 0 or an errno: EAGAIN only with MSG_DONTWAIT, and EPIPE if the far end has gone. */
int control_send(int fd, const struct control_packet *packet, int flags);
int control_receive(int fd, struct control_packet *packet, int flags);

/*
 * Sends a request on a socket that gets no notices, and waits for the reply. `packet` becomes the
 * reply, and its own descriptors are closed. Returns 0, the reply's error, or the socket's.
 */
int control_call(int fd, struct control_packet *packet);

/* The same, on a new connection to the run in `folder`. Returns EPIPE if that run has ended. */
int control_call_once(const char *folder, struct control_packet *packet);

/* Fills in a request's `hello`, which names one of a host's devices. */
void control_name_device(struct control_packet *packet, const char *host, uint32_t device);
