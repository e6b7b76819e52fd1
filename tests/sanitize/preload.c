/*
 * Linked into rocefab by `make sanitize-e2e` and `make sanitize-e2e-threads`.
 *
 * A stock program can load an instrumented library only if the sanitizer's runtime comes before
 * libc. So rocefab hands SANITIZER_PRELOAD on to whatever it starts, behind the shim, and the
 * tests' other tools go without.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((constructor)) static void hand_on_runtime(void)
{
	const char *runtime = getenv("SANITIZER_PRELOAD");
	const char *preload = getenv("LD_PRELOAD");
	char *joined;

	if (!runtime)
		errx(EXIT_FAILURE, "this build is for tests/sanitize/run.sh");
	if (preload && strstr(preload, runtime))
		return;
	if (asprintf(&joined, "%s:%s", runtime, preload ? preload : "") < 0 ||
	    setenv("LD_PRELOAD", joined, 1) != 0)
		err(EXIT_FAILURE, "cannot set LD_PRELOAD");
	free(joined);
}
