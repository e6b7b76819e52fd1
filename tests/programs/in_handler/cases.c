#undef _FORTIFY_SOURCE /* so that each call is to the function that it names */

#include "tests/programs/in_handler/cases.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <rdma/rdma_netlink.h>
#include <signal.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "wire/base/base.h"

/* What programs call that are fortified, or built for an older glibc. */
int __open_2(const char *, int);
int __open64_2(const char *, int);
int __openat_2(int, const char *, int);
int __openat64_2(int, const char *, int);
ssize_t __readlink_chk(const char *, char *, size_t, size_t);
ssize_t __readlinkat_chk(int, const char *, char *, size_t, size_t);
ssize_t __read_chk(int, void *, size_t, size_t);
ssize_t __recv_chk(int, void *, size_t, size_t, int);
ssize_t __recvfrom_chk(int, void *, size_t, size_t, int, struct sockaddr *, socklen_t *);
int __gethostname_chk(char *, size_t, size_t);
int __xstat(int, const char *, struct stat *);
int __xstat64(int, const char *, struct stat *);
int __lxstat(int, const char *, struct stat *);
int __lxstat64(int, const char *, struct stat *);
int __fxstat(int, int, struct stat *);
int __fxstat64(int, int, struct stat *);
int __fxstatat(int, int, const char *, struct stat *, int);
int __fxstatat64(int, int, const char *, struct stat *, int);

/* Everything is static, so that the stack that is measured is the hook's. */
static const char *file, *folder, *link_path;
static int protocol, netlink, asked, stream, server, listener, connected;
static int watcher;
static struct statfs file_system;
static void *page;
static size_t page_size;
static char bytes[1 << 15];
static struct ifreq interface;
static struct utsname names;
static struct stat status;
static struct stat64 status64;
static struct statx extended;
static union {
	struct sockaddr any;
	struct sockaddr_in ipv4;
} any_port, listening, address;
static socklen_t length = sizeof(address);

static struct {
	struct nlmsghdr header;
	union {
		struct ifinfomsg link;
		struct {
			struct nlattr attribute;
			uint32_t index;
		} device;
	};
} request;
static size_t size;
static struct iovec out = { &request, 0 }, in = { bytes, sizeof(bytes) };
static struct mmsghdr sent = { .msg_hdr = { .msg_iov = &out, .msg_iovlen = 1 } };
static struct mmsghdr received = { .msg_hdr = { .msg_name = &address,
						.msg_namelen = sizeof(address),
						.msg_iov = &in,
						.msg_iovlen = 1 } };

static int need(int result, const char *what)
{
	if (result < 0)
		err(2, "%s", what);
	return result;
}

static void prepare_netlink(void)
{
	if (protocol == NETLINK_RDMA) {
		request.header.nlmsg_type =
			RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_PORT_GET);
		request.header.nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
		request.device.attribute =
			(struct nlattr){ sizeof(request.device), RDMA_NLDEV_ATTR_DEV_INDEX };
		size = sizeof(request.header) + sizeof(request.device);
	} else {
		request.header.nlmsg_type = RTM_GETLINK;
		request.header.nlmsg_flags = NLM_F_REQUEST;
		request.link.ifi_index = (int)if_nametoindex(interface.ifr_name);
		size = sizeof(request);
	}
	out.iov_len = request.header.nlmsg_len = (uint32_t)size;
	netlink = need(socket(AF_NETLINK, SOCK_RAW, protocol), "socket");
	asked = need(socket(AF_NETLINK, SOCK_RAW, protocol), "socket");
	need((int)send(asked, &request, size, 0), "send");
}

static void prepare(const struct subject *chosen)
{
	file = chosen->file;
	folder = chosen->folder;
	link_path = chosen->link;
	protocol = chosen->netlink_protocol;
	memcpy(interface.ifr_name, chosen->interface, strlen(chosen->interface) + 1);
	watcher = inotify_init();
	page_size = (size_t)getpagesize();
	page = mmap(NULL, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	prepare_netlink();

	any_port.ipv4 = (struct sockaddr_in){ AF_INET, .sin_addr.s_addr = inet_addr(chosen->ip) };
	stream = need(socket(AF_INET, SOCK_STREAM, 0), "socket");
	listener = need(socket(AF_INET, SOCK_STREAM, 0), "socket");
	connected = need(socket(AF_INET, SOCK_STREAM, 0), "socket");
	need(bind(listener, &any_port.any, length), "bind");
	need(listen(listener, 2), "listen");
	need(getsockname(listener, &listening.any, &length), "getsockname");
	need(connect(connected, &listening.any, length), "connect");

	/* The shim tells rocefab of every TCP listener, so the ordinary one is a Unix socket. */
	server = stream;
	if (any_port.ipv4.sin_addr.s_addr == htonl(INADDR_LOOPBACK)) {
		server = need(socket(AF_UNIX, SOCK_STREAM, 0), "socket");
		need(bind(server, &(struct sockaddr){ AF_UNIX, "" }, sizeof(sa_family_t)), "bind");
	}
}

/*
 * After a failed call: returns whether it failed with `error`, and puts errno back for the caller.
 */
static bool was(int error)
{
	bool matches = errno == error;

	errno = EDOM;
	return matches;
}

/* After a failed call: returns whether the file was found, and puts errno back for the caller. */
static bool lacks_attribute(void)
{
	bool lacks = errno == ENODATA || errno == ENOTSUP;

	errno = EDOM;
	return lacks;
}

#define ROOM bytes, sizeof(bytes)
#define FROM &address.any, &length

/* Each is a function, its arguments, and a test of its result. */
/* clang-format off */
#define FOR_EACH_CALL(X) \
	X(open, (file, O_RDONLY), >= 0) \
	X(open64, (file, O_RDONLY), >= 0) \
	X(openat, (AT_FDCWD, file, O_RDONLY), >= 0) \
	X(openat64, (AT_FDCWD, file, O_RDONLY), >= 0) \
	X(__open_2, (file, O_RDONLY), >= 0) \
	X(__open64_2, (file, O_RDONLY), >= 0) \
	X(__openat_2, (AT_FDCWD, file, O_RDONLY), >= 0) \
	X(__openat64_2, (AT_FDCWD, file, O_RDONLY), >= 0) \
	X(chdir, (folder), == 0) \
	X(access, (file, R_OK), == 0) \
	X(statfs, (file, &file_system), == 0) \
	X(statfs64, (file, (struct statfs64 *)&file_system), == 0) \
	X(inotify_add_watch, (watcher, file, IN_MODIFY), >= 0) \
	X(eaccess, (file, R_OK), == 0) \
	X(euidaccess, (file, R_OK), == 0) \
	X(faccessat, (AT_FDCWD, file, R_OK, 0), == 0) \
	X(readlink, (link_path, ROOM), > 0) \
	X(readlinkat, (AT_FDCWD, link_path, ROOM), > 0) \
	X(__readlink_chk, (link_path, ROOM, sizeof(bytes)), > 0) \
	X(__readlinkat_chk, (AT_FDCWD, link_path, ROOM, sizeof(bytes)), > 0) \
	X(getxattr, (file, "user.none", ROOM), < 0 && lacks_attribute()) \
	X(lgetxattr, (file, "user.none", ROOM), < 0 && lacks_attribute()) \
	X(listxattr, (file, ROOM), >= 0 || lacks_attribute()) \
	X(llistxattr, (file, ROOM), >= 0 || lacks_attribute()) \
	X(stat, (link_path, &status), == 0) \
	X(stat64, (file, &status64), == 0) \
	X(lstat, (file, &status), == 0) \
	X(lstat64, (file, &status64), == 0) \
	X(fstat, (netlink, &status), == 0) \
	X(fstat64, (netlink, &status64), == 0) \
	X(fstatat, (AT_FDCWD, file, &status, 0), == 0) \
	X(fstatat64, (AT_FDCWD, file, &status64, 0), == 0) \
	X(statx, (AT_FDCWD, file, 0, STATX_MODE, &extended), == 0) \
	X(__xstat, (0, file, &status), == 0) \
	X(__xstat64, (0, file, &status), == 0) \
	X(__lxstat, (0, file, &status), == 0) \
	X(__lxstat64, (0, file, &status), == 0) \
	X(__fxstat, (0, netlink, &status), == 0) \
	X(__fxstat64, (0, netlink, &status), == 0) \
	X(__fxstatat, (0, AT_FDCWD, file, &status, 0), == 0) \
	X(__fxstatat64, (0, AT_FDCWD, file, &status, 0), == 0) \
	X(setuid, (getuid()), == 0) \
	X(seteuid, (getuid()), == 0) \
	X(setreuid, (getuid(), getuid()), == 0) \
	X(setresuid, (getuid(), getuid(), getuid()), == 0) \
	X(setgid, (getgid()), == 0) \
	X(setegid, (getgid()), == 0) \
	X(setregid, (getgid(), getgid()), == 0) \
	X(setresgid, (getgid(), getgid(), getgid()), == 0) \
	X(setfsuid, (protocol == NETLINK_RDMA ? 65534 : getuid()), >= 0) \
	X(gethostid, (), != 0) \
	X(uname, (&names), == 0) \
	X(gethostname, (ROOM), == 0) \
	X(__gethostname_chk, (ROOM, sizeof(bytes)), == 0) \
	X(ioctl, (stream, SIOCGIFFLAGS, &interface), == 0) \
	X(socket, (AF_NETLINK, SOCK_RAW, protocol), >= 0) \
	X(bind, (stream, &any_port.any, length), == 0) \
	X(listen, (server, 1), == 0) \
	X(connect, (stream, &listening.any, length), == 0) \
	X(accept, (listener, FROM), >= 0) \
	X(accept4, (listener, FROM, 0), >= 0) \
	X(setsockopt, (connected, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int)), == 0) \
	X(getsockopt, (connected, SOL_SOCKET, SO_ERROR, &(int){ 0 }, &(socklen_t){ sizeof(int) }), == 0) \
	X(getsockname, (connected, FROM), == 0) \
	X(getpeername, (connected, FROM), == 0) \
	X(write, (netlink, &request, size), > 0) \
	X(writev, (netlink, &out, 1), > 0) \
	X(send, (netlink, &request, size, 0), > 0) \
	X(sendto, (netlink, &request, size, 0, NULL, 0), > 0) \
	X(sendmsg, (netlink, &sent.msg_hdr, 0), > 0) \
	X(sendmmsg, (netlink, &sent, 1, 0), == 1) \
	X(read, (asked, ROOM), > 0) \
	X(readv, (asked, &in, 1), > 0) \
	X(recv, (asked, ROOM, 0), > 0) \
	X(recvfrom, (asked, ROOM, 0, FROM), > 0) \
	X(recvmsg, (asked, &received.msg_hdr, 0), > 0) \
	X(recvmmsg, (asked, &received, 1, 0, NULL), == 1) \
	X(__read_chk, (asked, ROOM, sizeof(bytes)), > 0) \
	X(__recv_chk, (asked, ROOM, sizeof(bytes), 0), > 0) \
	X(__recvfrom_chk, (asked, ROOM, sizeof(bytes), 0, FROM), > 0) \
	X(close, (stream), == 0) \
	X(close_range, ((unsigned int)stream, ~0U, 0), == 0) \
	X(closefrom, (stream), , true) \
	X(dup2, (listener, stream), == stream) \
	X(dup3, (listener, stream, 0), == stream) \
	X(mmap, (page, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), == page) \
	X(mmap64, (page, page_size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), == page) \
	X(mremap, (page, page_size, 2 * page_size, MREMAP_MAYMOVE), != MAP_FAILED) \
	X(mprotect, (page, page_size, PROT_NONE), == 0) \
	X(munmap, (page, page_size), == 0) \
	X(shmat, (-1, NULL, 0), == MAP_FAILED && was(EINVAL)) \
	X(shmdt, (page), == -1 && was(EINVAL)) \
	X(ftruncate, (stream, 0), == -1 && was(EINVAL)) \
	X(ftruncate64, (stream, 0), == -1 && was(EINVAL)) \
	X(truncate, ("/", 0), == -1 && was(EISDIR)) \
	X(truncate64, ("/", 0), == -1 && was(EISDIR)) \
	X(fallocate, (-1, 0, 0, 1), == -1 && was(EBADF)) \
	X(fallocate64, (-1, 0, 0, 1), == -1 && was(EBADF)) \
	X(sigaction, (SIGBUS, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL), == 0) \
	X(signal, (SIGBUS, SIG_DFL), == SIG_DFL) \
	X(sysv_signal, (SIGBUS, SIG_DFL), == SIG_DFL) \
	X(__sysv_signal, (SIGBUS, SIG_DFL), == SIG_DFL) \
	X(sigprocmask, (SIG_BLOCK, NULL, NULL), == 0) \
	X(pthread_sigmask, (SIG_BLOCK, NULL, NULL), == 0) \
	X(madvise, (page, page_size, MADV_DONTFORK), == 0)

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are pieces of an expression */
#define DEFINE(function, arguments, ...) \
	static bool call_##function(void) { return function arguments __VA_ARGS__; }
#define ENTRY(function, ...) { #function, call_##function },
/* NOLINTEND(bugprone-macro-parentheses) */

FOR_EACH_CALL(DEFINE)

static const struct call calls[] = { FOR_EACH_CALL(ENTRY) };
/* clang-format on */

const struct call_set every_hook = { calls, ARRAY_SIZE(calls), prepare };
