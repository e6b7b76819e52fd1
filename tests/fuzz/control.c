/*
 * A whole run, in this process, and clients that send it anything: control messages, rdma_cm and
 * live commands, requests about sockets, and records. It may refuse them or drop a client, and must
 * leak nothing.
 */
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>

#include "simulator/run/run.h"
#include "simulator/topology/yaml/yaml.h"
#include "tests/fuzz/fuzz.h"
#include "wire/control/control.h"
#include "wire/control/xrc_records.h"

#define STAR "generate: {star: {hosts: 2}}\n"
#define VERB_FAULTS                                                                                \
	"faults: [{match: {verb: create_qp}, do: link h1 s1 down},"                                \
	" {match: {verb: rdma_connect, nth: 2}, do: {fail_later: ETIMEDOUT}}]"

enum {
	CLIENTS = 3,
	HOSTS = 2,
};

struct client {
	int control;
	struct channel *channel; /* after a hello */
	uint32_t qpn;		 /* the latest */
	struct xrc_request xrc;	 /* the latest reply */
	int cm_fd;		 /* an rdma_cm event channel, or -1 */
	uint64_t cm_inode;
	int sockets[PROTOCOL_COUNT];
};

static struct topology *topology;
static struct client clients[CLIENTS];
static char folder[PATH_MAX];

static struct in6_addr take_gid(struct input *input)
{
	struct in_addr host = topology->nodes[choose(input, HOSTS)].ipv4;

	if (choose(input, 4) == 3)
		host.s_addr = htonl(0xe0000100 + choose(input, 2));
	return ip_from_ipv4((struct in_addr){ usually(input, host.s_addr) });
}

static void take_address(struct input *input, struct sockaddr_in6 *to)
{
	struct sockaddr_in address = { .sin_family = (sa_family_t)usually(input, AF_INET) };

	address.sin_port = htons((uint16_t)(7000 * choose(input, 2)));
	address.sin_addr.s_addr = choose(input, 4) == 3 ? 0 : take_gid(input).s6_addr32[3];
	memcpy(to, &address, sizeof(address));
}

/* Fills in what would else be refused at once. Handles are small numbers. */
static void shape_cm_command(struct input *input, struct cm_command *command)
{
	uint32_t handle = 1 + choose(input, 4);

	command->number = choose(input, CM_CMD_WRITE_EVENT + 2);
	switch (command->number) {
	case RDMA_USER_CM_CMD_CREATE_ID:
		command->create_id.ps =
			(uint16_t)usually(input, handle % 2 ? RDMA_PS_TCP : RDMA_PS_UDP);
		break;
	case RDMA_USER_CM_CMD_BIND_IP:
		command->bind.id = handle;
		take_address(input, &command->bind.addr);
		break;
	case RDMA_USER_CM_CMD_RESOLVE_IP:
		command->resolve.id = handle;
		take_address(input, &command->resolve.dst_addr);
		break;
	case RDMA_USER_CM_CMD_JOIN_IP_MCAST:
		command->join.id = handle;
		take_address(input, &command->join.addr);
		break;
	case RDMA_USER_CM_CMD_CONNECT:
		command->connect.id = handle;
		command->connect.conn_param.valid = true;
		break;
	case RDMA_USER_CM_CMD_ACCEPT:
		command->accept.id = handle;
		command->accept.conn_param.valid = take8(input) % 2;
		break;
	case RDMA_USER_CM_CMD_DESTROY_ID:
	case RDMA_USER_CM_CMD_QUERY_ROUTE:
	case RDMA_USER_CM_CMD_INIT_QP_ATTR:
	case RDMA_USER_CM_CMD_LEAVE_MCAST:
	case RDMA_USER_CM_CMD_MIGRATE_ID:
		command->destroy_id.id = handle; /* each has it behind the response's address */
		break;
	case RDMA_USER_CM_CMD_SET_OPTION:
		command->set_option.id = handle;
		break;
	default:
		command->plain.id = handle;
	}
}

static int take_live_command(struct input *input)
{
	static const char *const words[] = {
		"link",
		"host",
		"pause",
		"stats",
		"h1",
		"h2",
		"s1",
		"down",
		"up",
		"loss=50%",
		"from=h1",
		"rate=1Mbps",
		"delay=1us",
		"1us",
		"partition",
		"heal",
		"--one-way",
		"device",
		"remove",
		"add",
		"failover",
		"fault",
		"list",
		"clear",
		"listens",
		"0",
		"{match: {nth: 2}, do: drop}",
		"{match: {}, do: host h2 down}",
	};
	char text[256];
	char *end = text;

	for (unsigned int count = choose(input, 6); count; count--)
		end = stpcpy(end, words[choose(input, ARRAY_SIZE(words))]) + 1;
	if (end > text)
		((uint8_t *)text)[choose(input, (size_t)(end - text))] ^=
			(uint8_t)usually(input, 0);
	return memory_file(text, (size_t)(end - text)).fd;
}

/* Returns the socket that goes with the request. Only the run's own proxies are ever dialled. */
static int shape_socket_request(struct client *client, struct input *input,
				struct socket_request *request)
{
	bool is_tcp = choose(input, 2);
	int *fd = &client->sockets[is_tcp ? PROTOCOL_TCP : PROTOCOL_UDP];

	*request = (struct socket_request){
		.version = CONTROL_VERSION,
		.operation = choose(input, SOCKET_CHECK_WIRE + 2),
		.host = usually(input, choose(input, HOSTS)),
		.protocol = is_tcp ? PROTOCOL_TCP : PROTOCOL_UDP,
	};
	request->ipv6_only = usually(input, false);
	request->shown.ip = take_gid(input);
	request->shown.port = (uint16_t)usually(input, 7000);
	request->real.ip = ip_localhost(true);
	request->remote.nic = usually(input, choose(input, HOSTS));
	request->remote.port = (uint16_t)usually(input, 7000);
	request->remote.kind = (uint16_t)usually(input, ADDRESS_IPV4);
	if (*fd < 0 || choose(input, 2)) {
		close(*fd);
		*fd = socket(AF_INET, is_tcp ? SOCK_STREAM : SOCK_DGRAM, 0);
	}
	return choose(input, 8) == 7 ? -1 : dup(*fd);
}

static void send_socket_request(struct client *client, struct input *input)
{
	struct control_packet packet = control_packet(CONTROL_SOCKET_REQUEST);

	packet.fds[0] = shape_socket_request(client, input, &packet.message.socket);
	control_send(client->control, &packet, MSG_DONTWAIT);
	control_close_fds(&packet);
}

/* Returns the domain's file, if the request needs one. Members and SRQs have small numbers. */
static int shape_xrc_request(const struct client *client, struct input *input,
			     struct xrc_request *request)
{
	*request = client->xrc;
	request->operation = choose(input, XRC_MODIFY_TARGET + 2);
	request->open_flags = (int32_t)usually(input, O_CREAT);
	request->number = usually(input, clients[choose(input, CLIENTS)].qpn);
	request->settings.state = choose(input, IBV_QPS_ERR + 1);
	return request->operation == XRC_JOIN_DOMAIN ? open(folder, O_RDONLY) : -1;
}

static void send_message(struct client *client, struct input *input)
{
	struct control_packet packet = control_packet(choose(input, CONTROL_TYPE_COUNT + 8));
	struct control_message *message = &packet.message;

	if (message->type > CONTROL_TYPE_COUNT)
		message->type = CONTROL_CM_COMMAND;
	switch (message->type) {
	case CONTROL_HELLO:
	case CONTROL_CM_OPEN:
	case CONTROL_PORT_STATUS:
	case CONTROL_HOST_VERB:
	case CONTROL_LIVE:
		message->hello.version = CONTROL_VERSION;
		snprintf(message->hello.host, HOST_NAME_BYTES, "h%u", 1 + choose(input, HOSTS));
		message->hello.verb = choose(input, VERB_COUNT + 1);
		packet.fds[0] = message->type == CONTROL_LIVE ? take_live_command(input) : -1;
		break;
	case CONTROL_CM_COMMAND:
		message->cm_command.channel = clients[choose(input, CLIENTS)].cm_inode;
		shape_cm_command(input, &message->cm_command);
		break;
	case CONTROL_XRC:
		packet.fds[0] = shape_xrc_request(client, input, &message->xrc);
		break;
	case CONTROL_FAULT_COMMAND:
	case CONTROL_FAULT_ACTED:
		message->fault.serial = usually(input, choose(input, 3));
		message->fault.call = take8(input);
		break;
	case CONTROL_DIAGNOSTIC:
		message->diagnostic.kind = choose(input, DIAGNOSTIC_KIND_COUNT + 1);
		message->diagnostic.qpn = client->qpn;
		memset(message->diagnostic.text.bytes, take8(input), sizeof(struct text));
		break;
	case CONTROL_CREATE_QP:
	case CONTROL_DESTROY_QP:
		message->qp.service = 0x20 * choose(input, 8);
		message->qp.qpn = client->qpn;
		break;
	default:
		message->route.qpn = client->qpn;
		message->route.dest_qpn = clients[choose(input, CLIENTS)].qpn;
		message->route.gid = take_gid(input);
	}
	for (unsigned int count = choose(input, 4); count; count--)
		((uint8_t *)message)[take16(input) % sizeof(*message)] ^= take8(input);
	control_send(client->control, &packet, MSG_DONTWAIT);
	control_close_fds(&packet);
}

static void send_record(const struct client *client, struct input *input)
{
	struct packet packet = { .pkey = DEFAULT_PKEY, .path.hop_limit = 64 };
	struct record *record = channel_reserve(client->channel, MAX_FRAME_BYTES);

	take(input, record, sizeof(*record));
	record->type %= RECORD_TRACE + 2;
	record->qpn = usually(input, client->qpn);
	packet.opcode = take8(input);
	packet.syndrome = take8(input);
	packet.srqn = choose(input, 4);
	packet.payload_bytes = packet_has(&packet, HAS_PAYLOAD) ? 16U * take8(input) : 0;
	packet.dest_qpn = usually(input, clients[choose(input, CLIENTS)].qpn) & QPN_MASK;
	packet.path.source = take_gid(input);
	packet.path.destination = take_gid(input);
	record->frame_bytes = (uint16_t)packet_encode(&packet, record->frame);
	channel_commit(client->channel);
	channel_flush(client->channel);
}

static void send_xrc_report(const struct client *client, struct input *input)
{
	struct xrc_report_head head = { .member = client->xrc.member };
	struct record *record = channel_reserve(client->channel, sizeof(head));

	head.kind = choose(input, XRC_DROPPED + 2);
	head.serial = choose(input, 8);
	head.epoch = choose(input, 4);
	head.events = take8(input);
	*record = (struct record){ RECORD_XRC, .frame_bytes = sizeof(head),
				   .qpn = clients[choose(input, CLIENTS)].qpn };
	memcpy(record->frame, &head, sizeof(head));
	channel_commit(client->channel);
	channel_flush(client->channel);
}

static void read_replies(struct client *client)
{
	struct control_packet reply;
	struct stat status;

	for (; !control_receive(client->control, &reply, MSG_DONTWAIT); control_close_fds(&reply)) {
		if (reply.message.error)
			continue;
		if (reply.message.type == CONTROL_HELLO) {
			CHECK(!client->channel);
			client->channel = channel_open(control_take_channel(&reply, 1), 0);
		} else if (reply.message.type == CONTROL_CREATE_QP) {
			client->qpn = reply.message.qp.qpn;
		} else if (reply.message.type == CONTROL_XRC) {
			client->xrc = reply.message.xrc;
		} else if (reply.message.type == CONTROL_CM_OPEN && client->cm_fd < 0) {
			client->cm_fd = dup(reply.fds[0]);
			CHECK(fstat(client->cm_fd, &status) == 0);
			client->cm_inode = status.st_ino;
		}
	}
}

static void connect_client(struct client *client)
{
	*client = (struct client){ .control = control_connect(folder),
				   .cm_fd = -1,
				   .sockets = { -1, -1 } };
	CHECK(client->control >= 0);
}

static void end_client(const struct client *client)
{
	close(client->control);
	close(client->cm_fd);
	close(client->sockets[PROTOCOL_TCP]);
	close(client->sockets[PROTOCOL_UDP]);
	if (client->channel)
		channel_close(client->channel);
}

static int remove_file(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

static void play(struct ev_loop *loop, struct input *input)
{
	for (size_t i = 0; i < CLIENTS; i++)
		connect_client(&clients[i]);
	while (input->size) {
		struct client *client = &clients[choose(input, CLIENTS)];
		unsigned int step = choose(input, 32);

		if (step == 31) {
			end_client(client);
			connect_client(client);
		} else if (step >= 27) {
			send_socket_request(client, input);
		} else if (step == 26 && client->channel) {
			send_xrc_report(client, input);
		} else if (step >= 16 && client->channel) {
			send_record(client, input);
		} else {
			send_message(client, input);
		}
		ev_run(loop, EVRUN_NOWAIT);
		read_replies(client);
	}
	for (size_t i = 0; i < CLIENTS; i++)
		end_client(&clients[i]);
}

static size_t open_descriptors(void)
{
	size_t count = 0;

	for (int fd = 0; fd < 64; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = { data, size };
	size_t descriptors = open_descriptors();
	struct ev_loop *loop = ev_loop_new(EVFLAG_AUTO);
	struct topology_error error;
	json_t *statistics;

	signal(SIGPIPE, SIG_IGN);
	snprintf(folder, sizeof(folder), "%s/run.XXXXXX", getenv("TMPDIR") ?: P_tmpdir);
	topology = topology_parse(NULL, size % 2 ? STAR : STAR VERB_FAULTS,
				  &(struct overrides){ 0 }, &error);
	CHECK(topology && mkdtemp(folder));

	struct run *run = run_start(
		loop, &(struct run_options){ .topology = topology,
					     .folder = folder,
					     .frame_memory_bytes = DEFAULT_FRAME_MEMORY_BYTES });

	CHECK(run != NULL);
	play(loop, &input);
	run_finish(run, &statistics);
	CHECK(statistics != NULL);
	json_decref(statistics);
	ev_loop_destroy(loop);
	topology_free(topology);
	CHECK(nftw(folder, remove_file, 8, FTW_DEPTH | FTW_PHYS) == 0);
	CHECK(open_descriptors() == descriptors);
	return 0;
}
