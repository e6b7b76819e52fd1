/*
 * Two programs, `a` and `b`, each with an engine on a fake platform. The test plays rocefab: it
 * holds the far end of each program's channel, and it alone moves the clock.
 */
#pragma once

#include <errno.h>
#include <sys/mman.h>

#include "provider/engine/platform.h"
#include "tests/unit/wire/channel/inbox.h"

enum {
	MTU = 1024,
	FULL_FRAME_BYTES = ETHERNET_BYTES + IPV4_BYTES + UDP_BYTES + BTH_BYTES + MTU + ICRC_BYTES,
	MEMORY_BYTES = 1 << 20,
	MAX_QPS = 4,
	QKEY = 0x1234,
	TIMEOUT = 10,
	WIDE_WINDOW_BYTES = 1 << 30,
};

#define TIMEOUT_PS ack_timeout_ps(TIMEOUT)
#define GRACE_PS   (100 * PS_PER_MS)

struct test_qp {
	struct endpoint endpoint;
	struct program *program;
	struct recv_queue rq;
	bool is_open;
	uint32_t completed; /* requests that have succeeded */
	uint32_t received;
	uint32_t errors; /* completions of either kind that have not */
	enum ibv_wc_status first_error;
	uint32_t last_received_bytes;
	enum failure_cause failure;
};

struct program {
	struct platform platform;
	struct engine engine;
	uint32_t process;
	struct shared_page *shared;
	uint8_t memory[MEMORY_BYTES];
	struct region region;
	struct test_qp qps[MAX_QPS];
	uint32_t qp_count;

	/* What the engine has asked of its platform and its owner. */
	uint64_t alarm_ps;
	uint32_t requests[CONTROL_TYPE_COUNT];
	uint32_t sent_before_request; /* the records that rocefab had when the last request came */
	uint32_t forgotten_peers;
	bool disconnected;
	uint32_t fatal_events;

	/* rocefab's side, and the script for its replies. */
	struct channel *rocefab;
	struct inbox inbox;
	int refusal;
	uint32_t window_bytes;
	uint32_t route; /* the process whose channel a new connection is to use */
};

static struct program a, b;
static struct test_qp *requester, *responder; /* of `a` and `b` */
static uint64_t now_ps = PS_PER_MS;

/* The platform. */

static inline struct program *program_of(struct platform *platform)
{
	return container_of(platform, struct program, platform);
}

static inline uint64_t fake_now_ps(struct platform *platform)
{
	(void)platform;
	return now_ps;
}

static inline void fake_set_alarm(struct platform *platform, uint64_t time_ps)
{
	program_of(platform)->alarm_ps = time_ps;
}

static inline int fake_call(struct platform *platform, struct control_packet *packet)
{
	struct program *program = program_of(platform);
	struct control_message *message = &packet->message;

	inbox_read(&program->inbox, program->rocefab);
	program->sent_before_request = program->inbox.count;
	program->requests[message->type]++;
	if (program->refusal)
		return program->refusal;
	if (message->type == CONTROL_CREATE_QP) {
		message->qp.slot = program->qp_count;
		message->qp.qpn = 100 * program->process + program->qp_count;
		message->qp.window_bytes = program->window_bytes;
	} else if (message->type == CONTROL_CONNECT_QP || message->type == CONTROL_RESOLVE) {
		message->route.process = program->route;
		message->route.mac[MAC_BYTES - 1] = message->route.gid.s6_addr[15];
	}
	return 0;
}

static inline void fake_notify(struct platform *platform, const struct control_packet *notice)
{
	program_of(platform)->requests[notice->message.type]++;
}

static inline void fake_read_notices(struct platform *platform)
{
	(void)platform;
}

static inline void fake_forget_peer(struct platform *platform, const struct peer *peer)
{
	(void)peer;
	program_of(platform)->forgotten_peers++;
}

static inline void fake_disconnect(struct platform *platform)
{
	program_of(platform)->disconnected = true;
}

static inline void on_device_event(struct engine *engine, enum ibv_event_type event)
{
	container_of(engine, struct program, engine)->fatal_events +=
		event == IBV_EVENT_DEVICE_FATAL;
}

/* Programs. */

struct engine_options {
	enum service service;
	bool direct;
	bool traced;
	uint32_t window_bytes; /* 0 is wide enough never to close */
	bool is_limited;       /* the process has only the allowance that it starts with */
	uint64_t slowdown;     /* 0 means 1 */
};

static inline void make_channel(struct channel *ends[2])
{
	struct channel_end fds[2];

	cr_assert(channel_create(&(struct channel_options){ .kind = CHANNEL_SHM }, false, fds));
	for (int i = 0; i < 2; i++) {
		ends[i] = channel_open(fds[i], 0);
		cr_assert_not_null(ends[i]);
	}
}

static inline void start_program(struct program *program, uint32_t process,
				 const struct engine_options *options)
{
	static const struct platform_ops ops = {
		.now_ps = fake_now_ps,
		.set_alarm = fake_set_alarm,
		.call = fake_call,
		.notify = fake_notify,
		.read_notices = fake_read_notices,
		.forget_peer = fake_forget_peer,
		.disconnect = fake_disconnect,
	};
	struct control_message welcome = {
		.welcome = { .process = process,
			     .timing = { .slowdown = MAX(options->slowdown, 1),
					 .receive_grace_ps = GRACE_PS } },
	};
	struct channel *ends[2];

	program->platform.ops = &ops;
	program->process = process;
	program->alarm_ps = NEVER;
	program->window_bytes = options->window_bytes ? options->window_bytes : WIDE_WINDOW_BYTES;
	program->shared = mmap(NULL, sizeof(*program->shared), PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	cr_assert_neq(program->shared, MAP_FAILED);
	program->shared->traced = options->traced;
	program->engine.on_event = on_device_event;
	make_channel(ends);
	program->rocefab = ends[0];
	cr_assert(engine_init(&program->engine, &program->platform) &&
		  peer_add(&program->engine, FABRIC_PROCESS, ends[1]) &&
		  engine_accept_welcome(&program->engine, &welcome, program->shared));
	if (!options->is_limited)
		program->engine.frame_limit = INT32_MAX;
	program->region = (struct region){
		.access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
		.length = MEMORY_BYTES,
		.base = (uintptr_t)program->memory,
	};
	keys_add(&program->engine.keys, &program->region);
}

static inline struct in6_addr gid_of(const struct program *program)
{
	return ip_from_ipv4((struct in_addr){ htonl(0xc0000200 + program->process) });
}

/* Lets the engine act on all that has arrived, and send what is due. */
static inline void work(struct program *program)
{
	engine_lock(&program->engine);
	engine_drain(&program->engine);
	engine_unlock(&program->engine);
}

/* Moves the clock on, and rings each alarm at its own time. */
static inline void pass(uint64_t time_ps)
{
	uint64_t until_ps = now_ps + time_ps;

	for (;;) {
		struct program *next = a.alarm_ps <= b.alarm_ps ? &a : &b;

		if (next->alarm_ps > until_ps)
			break;
		now_ps = MAX(now_ps, next->alarm_ps);
		next->alarm_ps = NEVER;
		engine_lock(&next->engine);
		engine_on_alarm(&next->engine);
		engine_unlock(&next->engine);
	}
	now_ps = until_ps;
}

/* Queue pairs. */

static inline struct test_qp *test_qp_of(struct qp *qp)
{
	return container_of(qp, struct test_qp, endpoint.qp);
}

static inline void on_completion(struct qp *transport, const struct completion *completion)
{
	struct test_qp *qp = test_qp_of(transport);

	if (completion->wc.status != IBV_WC_SUCCESS) {
		if (!qp->errors++)
			qp->first_error = completion->wc.status;
	} else if (completion->recv_queue) {
		qp->received++;
		qp->last_received_bytes = completion->wc.byte_len;
		endpoint_note_receive(&qp->endpoint);
	} else {
		qp->completed++;
		transport->sq.released = completion->release;
	}
}

static inline void on_qp_event(struct qp *transport, enum ibv_event_type event)
{
	(void)transport;
	(void)event;
}

static inline void on_qp_failed(struct qp *transport, struct failure failure)
{
	test_qp_of(transport)->failure = failure.cause;
}

static inline struct test_qp *open_qp(struct program *program, enum service service)
{
	static const struct qp_ops ops = { .complete = on_completion,
					   .event = on_qp_event,
					   .failed = on_qp_failed };
	struct test_qp *qp = &program->qps[program->qp_count];

	*qp = (struct test_qp){
		.endpoint.qp = { .ops = &ops,
				 .service = service,
				 .rq = &qp->rq,
				 .signal_all = true },
		.program = program,
		.is_open = true,
	};
	cr_assert(send_queue_init(&qp->endpoint.qp.sq,
				  &(struct ibv_qp_cap){ .max_send_wr = 64, .max_send_sge = 1 }) &&
		  recv_queue_init(&qp->rq, 64, 1));
	cr_assert_eq(endpoint_open(&qp->endpoint, &program->engine), 0);
	program->qp_count++;
	return qp;
}

static inline void close_qp(struct test_qp *qp)
{
	endpoint_leave_all(&qp->endpoint);
	endpoint_close(&qp->endpoint);
	qp_free(&qp->endpoint.qp);
	recv_queue_free(&qp->rq);
	qp->is_open = false;
}

static inline uint32_t qpn_of(const struct test_qp *qp)
{
	return qp->endpoint.qp.memory.qpn;
}

static inline const struct counters *counters_of(const struct test_qp *qp)
{
	return qp->endpoint.qp.counters;
}

static inline void connect_qp(struct test_qp *qp, const struct test_qp *peer)
{
	struct qp_attributes *attributes = &qp->endpoint.qp.attributes;

	*attributes = (struct qp_attributes){
		.path = { .source = gid_of(qp->program), .destination = gid_of(peer->program) },
		.dest_qpn = qpn_of(peer),
		.qkey = QKEY,
		.mtu = MTU,
		.access = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
		.timeout = TIMEOUT,
		.retry_count = 2,
		.rnr_retry = 7,
		.min_rnr_timer = 1,
		.max_rd_atomic = MAX_RD_ATOMIC,
		.max_dest_rd_atomic = MAX_RD_ATOMIC,
	};
	endpoint_set_state(&qp->endpoint, IBV_QPS_INIT);
	if (qp->endpoint.qp.service != SERVICE_UD)
		cr_assert_eq(endpoint_connect(&qp->endpoint, &attributes->path, qpn_of(peer)), 0);
	endpoint_set_state(&qp->endpoint, IBV_QPS_RTR);
	endpoint_set_state(&qp->endpoint, IBV_QPS_RTS);
}

/* Returns a new queue pair of a's, which is connected to a new one of b's. */
static inline struct test_qp *open_connection(enum service service)
{
	struct test_qp *near = open_qp(&a, service);
	struct test_qp *far = open_qp(&b, service);

	connect_qp(near, far);
	connect_qp(far, near);
	return near;
}

/*
 * Posts a request for the start of each program's memory. As in a verb that still has the lock,
 * nothing is sent yet. A datagram goes where the queue pair's attributes point.
 */
static inline void stage(struct test_qp *qp, enum ibv_wr_opcode opcode, uint32_t bytes)
{
	struct qp *transport = &qp->endpoint.qp;
	struct send_request *request = send_queue_stage(&transport->sq, 0);
	struct ibv_sge sge = { .length = bytes, .lkey = qp->program->region.key };

	cr_assert(request && send_request_set_sges(&transport->sq, request, &sge, 1));
	request->opcode = opcode;
	if (transport->service == SERVICE_UD) {
		request->datagram.path = transport->attributes.path;
		request->datagram.qpn = transport->attributes.dest_qpn;
		request->datagram.qkey = QKEY;
	} else {
		request->remote.rkey = (qp->program == &a ? &b : &a)->region.key;
	}
	qp_post(transport, 1);
	endpoint_posted(&qp->endpoint);
}

static inline void post(struct test_qp *qp, enum ibv_wr_opcode opcode, uint32_t bytes)
{
	engine_lock(&qp->program->engine);
	stage(qp, opcode, bytes);
	engine_unlock(&qp->program->engine);
}

static inline void post_receive(struct test_qp *qp)
{
	struct ibv_sge sge = { .length = MEMORY_BYTES, .lkey = qp->program->region.key };

	engine_lock(&qp->program->engine);
	cr_assert_eq(
		recv_queue_post(&qp->rq, &(struct ibv_recv_wr){ .sg_list = &sge, .num_sge = 1 }),
		0);
	engine_posted_receives(&qp->program->engine);
	engine_unlock(&qp->program->engine);
}

/* rocefab's part. */

/* Returns what the program has sent to rocefab since the last call. */
static inline const struct inbox *sent_by(struct program *program)
{
	inbox_clear(&program->inbox);
	inbox_read(&program->inbox, program->rocefab);
	return &program->inbox;
}

static inline void tell(struct program *program, const struct record *record)
{
	send_copy(program->rocefab, record);
	work(program);
}

/* Hands the other program all the frames that `from` has sent. Returns how many there were. */
static inline uint32_t forward(struct program *from)
{
	struct program *to = from == &a ? &b : &a;
	const struct inbox *sent = sent_by(from);

	for (uint32_t i = 0; i < sent->count; i++)
		if (sent->records[i]->type == RECORD_FRAME)
			send_copy(to->rocefab, sent->records[i]);
	work(to);
	return inbox_count(sent, RECORD_FRAME);
}

/* Answers the newest probe among the records that sent_by last returned. */
static inline void answer_probe(struct program *program, uint8_t withdrawals)
{
	struct record answer = *inbox_last(&program->inbox, RECORD_PROBE);

	answer.type = RECORD_ANSWER;
	answer.withdrawals = withdrawals;
	tell(program, &answer);
}

/* Tells a queue pair that this many full frames have left its NIC in all. */
static inline void grant(struct test_qp *qp, uint32_t frames)
{
	tell(qp->program,
	     &(struct record){ .type = RECORD_GRANT,
			       .qpn = qpn_of(qp),
			       .grant = { .bytes = frames * FULL_FRAME_BYTES,
					  .frames = frames,
					  .window_bytes = qp->program->window_bytes,
					  .process_limit = qp->program->engine.frame_limit } });
}

/* Starts both programs, and connects `requester` to `responder`. */
static inline void start(struct engine_options options)
{
	struct channel *ends[2];

	start_program(&a, 1, &options);
	start_program(&b, 2, &options);
	if (options.direct) {
		make_channel(ends);
		cr_assert(peer_add(&a.engine, b.process, ends[0]) &&
			  peer_add(&b.engine, a.process, ends[1]));
		a.route = b.process;
		b.route = a.process;
	}
	requester = open_connection(options.service);
	responder = &b.qps[0];
}

static inline void stop_program(struct program *program)
{
	for (uint32_t i = 0; i < program->qp_count; i++)
		if (program->qps[i].is_open)
			close_qp(&program->qps[i]);
	engine_free(&program->engine);
	channel_close(program->rocefab);
	inbox_clear(&program->inbox);
	munmap(program->shared, sizeof(*program->shared));
}

static inline void stop(void)
{
	stop_program(&a);
	stop_program(&b);
}
