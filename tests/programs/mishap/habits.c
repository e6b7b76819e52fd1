/* What daemons and servers do to their threads and descriptors, with the device open. */
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/mishap/mishap.h"

/* The main thread ends first. */

static pthread_t main_thread;

static void say_goodbye(void)
{
	puts("exit ran its handlers");
}

static void *outlive_main(void *reopens)
{
	const size_t large = 8 << 20;

	must(pthread_join(main_thread, NULL));
	if (reopens)
		open_device();
	new_mr(new_pages(large), large, FULL_ACCESS);
	connect_pair(WITH(0));
	exchange(&a, &b, MTU);
	return NULL;
}

static _Noreturn void end_main_thread(void *reopens)
{
	pthread_t worker;

	atexit(say_goodbye);
	main_thread = pthread_self();
	must(pthread_create(&worker, NULL, outlive_main, reopens));
	pthread_exit(NULL);
}

static void main_ends(void)
{
	end_main_thread(NULL);
}

static void main_ends_before_open(void)
{
	close_device();
	end_main_thread(&main_thread);
}

/* The program closes every descriptor, and opens others that take all the same numbers. */

enum {
	NEW_SOCKET_PAIRS = 300
};

static int new_sockets[NEW_SOCKET_PAIRS][2];

static void open_new_sockets(void)
{
	for (size_t i = 0; i < NEW_SOCKET_PAIRS; i++) {
		must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, new_sockets[i]));
		for_each(int, fd, new_sockets[i][0], new_sockets[i][1])
			expect_equal(write(fd, "its own", 8), 8);
	}
}

/* Each is still open, and holds what the program wrote, no more and no less. */
static _Noreturn void check_new_sockets(void)
{
	char bytes[64];

	close_device();
	for (size_t i = 0; i < NEW_SOCKET_PAIRS; i++)
		for_each(int, fd, new_sockets[i][0], new_sockets[i][1])
			expect_equal(read(fd, bytes, sizeof(bytes)), 8);
	exit(EXIT_SUCCESS);
}

/* The channel is never destroyed, since the program closes its descriptor. */
static struct ibv_comp_channel *volatile channel;

/* The CQ has a channel, so that the device has an event to write. */
static void connect_with_channel(void)
{
	channel = made(ibv_create_comp_channel(context));

	struct ibv_cq *cq = made(ibv_create_cq(context, DEPTH, NULL, channel, 0));

	create_pair(WITH(.cq = cq), WITH(0));
	connect_ends(&a, &b);
	exchange(&a, &b, MTU);
	must(ibv_req_notify_cq(cq, 0));
}

static void closes_all(void)
{
	connect_with_channel();
	closefrom(3);
	must(close_range(3, ~0U, 0));
	for (int fd = 3; fd < 1024; fd++)
		close(fd);
	open_new_sockets();
	exchange(&a, &b, MTU);
	connect_pair(WITH(0));
	exchange(&a, &b, MTU);
	check_new_sockets();
}

static void await_other_threads_asleep(void)
{
	DIR *threads = made(opendir("/proc/self/task"));

	for (const struct dirent *entry; (entry = readdir(threads));) {
		pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);

		while (thread && thread != gettid() && !is_asleep(thread))
			sleep_ms(1);
	}
	closedir(threads);
}

static void closes_all_without_libc(void)
{
	connect_with_channel();
	await_other_threads_asleep();
	must((int)syscall(SYS_close_range, 3, ~0U, 0));
	open_new_sockets();
	post_receive(&b, 1);
	post_send(&a, 2, MTU);
	next_completion(a.cq);

	struct ibv_qp_init_attr wish = { .send_cq = a.cq, .recv_cq = a.cq, .qp_type = IBV_QPT_RC };

	not_made(ibv_create_qp(pd, &wish), EIO);
	check_new_sockets();
}

/* Clients connect to a server that has few descriptors. */

enum {
	CLIENTS = 24,
	SERVER_DESCRIPTORS = 64,
};

struct crowd {
	uint32_t server_qpns[CLIENTS];
	uint32_t client_qpns[CLIENTS];
	_Atomic int connected;
	_Atomic bool server_is_ready;
};

static _Noreturn void be_client(struct crowd *crowd, int index, pid_t server)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	open_device();
	create(&a, WITH(0));
	crowd->client_qpns[index] = a.qp->qp_num;
	a.attr.dest_qp_num = crowd->server_qpns[index];
	bring_up(&a, IBV_QPS_RTS);
	if (++crowd->connected == CLIENTS)
		kill(server, SIGCONT);
	while (!crowd->server_is_ready)
		sleep_ms(1);
	perform(&a, IBV_WC_SUCCESS, IBV_WR_SEND, 1, part(&a, 0, 64));
	_exit(EXIT_SUCCESS);
}

static _Noreturn void be_server(struct crowd *crowd, bool uses_every_descriptor)
{
	static struct end ends[CLIENTS];

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ SERVER_DESCRIPTORS, SERVER_DESCRIPTORS }));
	open_device();
	for (int i = 0; i < CLIENTS; i++) {
		create(&ends[i], WITH(0));
		crowd->server_qpns[i] = ends[i].qp->qp_num;
	}
	raise(SIGSTOP);
	for (int i = 0; i < CLIENTS; i++) {
		ends[i].attr.dest_qp_num = crowd->client_qpns[i];
		bring_up(&ends[i], IBV_QPS_RTS);
		post_receive(&ends[i], 1);
	}
	crowd->server_is_ready = true;
	for (int i = 0; i < CLIENTS; i++)
		expect_success(ends[i].cq, 1);
	/* The device has left the program descriptors of its own. */
	for (int i = 0; i < SERVER_DESCRIPTORS / 4 && !uses_every_descriptor; i++)
		expect_equal(dup(STDERR_FILENO) >= 0, true);
	_exit(EXIT_SUCCESS);
}

/* The limit can fall after rocefab has looked at it, and before the server reads its notices. */
static void connect_to_stopped_server(bool limit_falls)
{
	struct crowd *crowd = mmap(NULL, sizeof(*crowd), PROT_READ | PROT_WRITE,
				   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t server = fork();
	int status;

	if (server == 0)
		be_server(crowd, limit_falls);
	expect_equal(waitpid(server, &status, WUNTRACED), server);
	for (int i = 0; i < CLIENTS; i++) {
		if (limit_falls && i == CLIENTS - 1)
			must(prlimit(server, RLIMIT_NOFILE, &(struct rlimit){ 3, 3 }, NULL));
		if (fork() == 0)
			be_client(crowd, i, server);
		while (crowd->connected <= i)
			sleep_ms(1);
	}
	while (wait(&status) > 0)
		expect_equal(status, 0);
}

static void stopped_server(void)
{
	connect_to_stopped_server(false);
}

static void starved_server(void)
{
	connect_to_stopped_server(true);
}

const struct scene habit_scenes[] = {
	{ "main-ends", main_ends },
	{ "main-ends-before-open", main_ends_before_open },
	{ "closes-all", closes_all },
	{ "closes-all-without-libc", closes_all_without_libc },
	{ "stopped-server", stopped_server },
	{ "starved-server", starved_server },
	{ 0 },
};
