/* The control socket. rocefab never waits for a process, so a process may wait for rocefab. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "provider/engine/internal.h"
#include "wire/link/raw.h"

static int map_shared_page(struct engine *engine, int fd)
{
	void *memory =
		mmap(NULL, sizeof(*engine->shared), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return errno;
	engine->shared = memory;
	return 0;
}

static int accept_welcome(struct engine *engine, struct control_packet *welcome)
{
	uint32_t first_key = (uint32_t)hash_mix(0, welcome->message.welcome.process);

	engine->secret = welcome->message.welcome.secret;
	engine->slowdown = welcome->message.welcome.slowdown;
	engine->host = welcome->message.welcome.host;

	int error = peer_open(engine, FABRIC_PROCESS, control_take_link(welcome, 1));

	if (error)
		return error;
	engine->fabric = map_get(&engine->peers_by_process, FABRIC_PROCESS);
	if (!keys_init(&engine->keys, MAX_KEYS, first_key % MAX_KEYS))
		return ENOMEM;
	return map_shared_page(engine, welcome->fds[0]);
}

int session_open(struct engine *engine, const char *folder, const char *host, uint32_t device)
{
	struct control_packet packet = control_packet(CONTROL_HELLO);

	packet.message.hello.version = CONTROL_VERSION;
	packet.message.hello.device = device;
	snprintf(packet.message.hello.host, sizeof(packet.message.hello.host), "%s", host);
	engine->control = raw_set_aside(control_connect(folder));
	if (!engine_watch(engine, engine->control, SOURCE_CONTROL))
		return errno;

	int error = control_send(engine->control, &packet, 0);

	if (!error)
		error = control_receive(engine->control, &packet, 0);
	if (!error)
		error = packet.message.error;
	if (!error)
		error = accept_welcome(engine, &packet);
	control_close_fds(&packet);
	return error;
}

void session_close(struct engine *engine)
{
	engine_unwatch(engine, engine->control);
	raw_close(engine->control);
	engine->control = -1;
}

static int accept_notice(struct engine *engine, struct control_packet *notice)
{
	uint32_t process = notice->message.route.process;
	struct peer *peer = map_get(&engine->peers_by_process, process);

	if (notice->message.type == CONTROL_PORT_DOWN || notice->message.type == CONTROL_PORT_UP) {
		engine->on_event(engine, notice->message.type == CONTROL_PORT_UP
						 ? IBV_EVENT_PORT_ACTIVE
						 : IBV_EVENT_PORT_ERR);
		return 0;
	}
	if (notice->message.type == CONTROL_LINK_OPENED && !peer)
		return peer_open(engine, process, control_take_link(notice, 0));
	if (notice->message.type != CONTROL_LINK_CLOSED || !peer)
		return EPROTO;
	peer_retire(peer);
	return 0;
}

void session_read_notices(struct engine *engine)
{
	struct control_packet notice;

	while (!engine->failed) {
		int error = control_receive(engine->control, &notice, MSG_DONTWAIT);

		if (error == EAGAIN)
			return;
		if (error || (error = accept_notice(engine, &notice)))
			engine_fail(engine, error);
	}
}

int session_call(struct engine *engine, struct control_packet *packet)
{
	uint32_t type = packet->message.type;

	/* Frames that came before the request must reach rocefab before it. */
	engine_flush(engine);
	if (engine->failed)
		return EIO;

	int error = control_send(engine->control, packet, 0);

	while (!error && !(error = control_receive(engine->control, packet, 0))) {
		if (packet->message.type == type)
			return packet->message.error;
		error = accept_notice(engine, packet);
	}
	engine_fail(engine, error);
	return EIO;
}

void engine_notify(struct engine *engine, const struct control_packet *notice)
{
	if (!engine->failed)
		control_send(engine->control, notice, 0);
}

int engine_resolve(struct engine *engine, const struct in6_addr *gid, uint8_t mac[MAC_BYTES])
{
	struct control_packet packet = control_packet(CONTROL_RESOLVE);

	packet.message.route.gid = *gid;

	int error = session_call(engine, &packet);

	memcpy(mac, packet.message.route.mac, MAC_BYTES);
	return error;
}
