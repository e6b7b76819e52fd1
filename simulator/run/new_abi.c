/*
 * Judges a libibverbs whose private ABI the provider does not know. A process that has loaded one
 * sends its file here, and rocefab runs provider/self_test with that library on another fabric. The
 * process only waits for a reply, so it has no child, and its virtual time is the same whether or
 * not the test runs.
 *
 * A run remembers each verdict. The user's cache folder also remembers a pass, as an empty file
 * that is named after the library and this build of rocefab. A failure is not kept there, since its
 * cause may be the machine's.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "simulator/run/internal.h"
#include "wire/base/decimal.h"
#include "wire/control/names.h"
#include "wire/os/private.h"

#define LINE_PREFIX "rocefab: "

/* Its arguments are the self-test, the library and the ABI's version. */
static const char script[] =
	"LD_LIBRARY_PATH=${1%/*}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} " PRIVATE_ABI_VARIABLE
	"=$2 exec \"$0\" \"$1\"";

struct trial {
	uint32_t version;
	uint64_t key; /* changes with the library, and with any file that takes part in the test */
	char library[PATH_MAX];
	char rocefab[PATH_MAX];
	char self_test[PATH_MAX + sizeof(SELF_TEST_FILE)];
};

static bool add_to_key(struct trial *trial, const char *path, struct text *cause)
{
	struct stat file;

	if (stat(path, &file) != 0) {
		text_add(cause, "%s: %s", path, strerror(errno));
		return false;
	}
	trial->key = hash_mix(hash_mix(trial->key, file.st_ino), (uint64_t)file.st_size);
	trial->key = hash_mix(hash_mix(trial->key, (uint64_t)file.st_ctim.tv_sec),
			      (uint64_t)file.st_ctim.tv_nsec);
	return true;
}

static bool find_files(struct trial *trial, int library_fd, struct text *cause)
{
	char path[PATH_MAX];
	char plugin[PATH_MAX + sizeof(PLUGIN_FILE)];
	char shim[PATH_MAX + sizeof(SHIM_FILE)];
	char copy[PATH_MAX];

	snprintf(path, sizeof(path), OWN_DESCRIPTORS "%d", library_fd);
	if (!realpath(path, trial->library) || !realpath("/proc/self/exe", trial->rocefab)) {
		text_add(cause, "the library or rocefab has no path: %s", strerror(errno));
		return false;
	}

	const char *folder = dirname(memcpy(copy, trial->rocefab, sizeof(copy)));

	snprintf(plugin, sizeof(plugin), "%s/" PLUGIN_FILE, folder);
	snprintf(shim, sizeof(shim), "%s/" SHIM_FILE, folder);
	snprintf(trial->self_test, sizeof(trial->self_test), "%s/" SELF_TEST_FILE, folder);
	return add_to_key(trial, trial->library, cause) &&
	       add_to_key(trial, trial->rocefab, cause) && add_to_key(trial, plugin, cause) &&
	       add_to_key(trial, shim, cause) && add_to_key(trial, trial->self_test, cause);
}

/* The record of passes. */

/* Returns false if the user has no cache folder. */
static bool name_record(const struct trial *trial, char path[static PATH_MAX])
{
	const char *cache = getenv("XDG_CACHE_HOME");
	bool has_cache = cache && cache[0] == '/';
	const char *folder = has_cache ? cache : getenv("HOME");

	return folder && folder[0] == '/' &&
	       snprintf(path, PATH_MAX, "%s%s/rocefab/abi-%u-%016jx", folder,
			has_cache ? "" : "/.cache", trial->version,
			(uintmax_t)trial->key) < PATH_MAX;
}

static bool has_passed_before(const struct trial *trial)
{
	char path[PATH_MAX];

	return name_record(trial, path) && access(path, F_OK) == 0;
}

/* Where nothing can be written, the next run only repeats the test. */
static void record_pass(const struct trial *trial)
{
	char path[PATH_MAX];

	if (!name_record(trial, path))
		return;
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, S_IRWXU);
		*slash = '/';
	}
	mknod(path, S_IFREG | S_IRUSR, 0);
}

/* The test. */

/* Starts the test's run, with its output in `output`. Returns 0 or an errno. */
static int start_test(const struct trial *trial, int output, pid_t *pid)
{
	char digits[DECIMAL_BYTES];
	const char *words[] = { "rocefab",
				"run",
				"--quiet",
				"--until=30s",
				"--",
				"/bin/sh",
				"-c",
				script,
				trial->self_test,
				trial->library,
				decimal(digits, trial->version),
				NULL };
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none;

	sigemptyset(&none);
	must(posix_spawnattr_init(&attributes) == 0 &&
	     posix_spawnattr_setsigmask(&attributes, &none) == 0 &&
	     posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK) == 0 &&
	     posix_spawn_file_actions_init(&files) == 0 &&
	     posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO) == 0 &&
	     posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO) == 0);

	int error = posix_spawn(pid, trial->rocefab, &files, &attributes, (char **)words, environ);

	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return error;
}

static void add_first_line(struct text *cause, int output)
{
	struct text start = { 0 };
	char *line = start.bytes;

	if (pread(output, start.bytes, sizeof(start.bytes) - 1, 0) > 0 &&
	    strncmp(line, LINE_PREFIX, strlen(LINE_PREFIX)) == 0)
		line += strlen(LINE_PREFIX);
	*strchrnul(line, '\n') = '\0';
	text_add(cause, "%s", *line ? line : "it ends without a word");
}

/* The fabric stands still meanwhile, as it does whenever rocefab is off the processor. */
static bool passes_test(const struct trial *trial, struct text *cause)
{
	int output = memfd_create("rocefab-self-test", MFD_CLOEXEC);
	int how = -1;
	pid_t pid = 0;
	int error = output < 0 ? errno : start_test(trial, output, &pid);

	if (error)
		text_add(cause, "it cannot be started: %s", strerror(error));
	else if (TEMP_FAILURE_RETRY(waitpid(pid, &how, 0)) != pid || how != 0)
		add_first_line(cause, output);
	if (output >= 0)
		close(output);
	return how == 0;
}

/* The test runs the library's code as rocefab's user, which a process that gave up root may not. */
static bool is_of_own_user(const struct process *process)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return getsockopt(process->control.fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       peer.uid == geteuid();
}

static const struct text *judge(struct run *run, const struct trial *trial)
{
	struct text *cause = must_calloc(1, sizeof(*cause));

	must(map_put(&run->abi_verdicts, trial->key, cause));
	if (!passes_test(trial, cause))
		return cause;
	record_pass(trial);
	if (!run->options.quiet)
		warnx("%s has the unknown private ABI %u, and has passed the self-test",
		      trial->library, trial->version);
	return cause;
}

int new_abi_serve(const struct process *asker, const struct control_packet *request,
		  struct control_packet *reply)
{
	struct run *run = run_of(asker->cluster);
	struct trial trial = { .version = request->message.abi.version };
	struct text *cause = &reply->message.abi.cause;

	if (!find_files(&trial, request->fds[0], cause))
		return ENOTSUP;

	const struct text *verdict = map_get(&run->abi_verdicts, trial.key);

	if (verdict)
		*cause = *verdict;
	else if (has_passed_before(&trial))
		return 0;
	else if (is_of_own_user(asker))
		*cause = *judge(run, &trial);
	else
		text_add(cause, "it is not run for another user; run 'rocefab doctor' once first");
	return cause->bytes[0] ? ENOTSUP : 0;
}

void new_abi_free(struct run *run)
{
	struct map_entry entry;

	for (size_t position = 0; map_next(&run->abi_verdicts, &position, &entry);)
		free(entry.value);
	map_free(&run->abi_verdicts);
}
