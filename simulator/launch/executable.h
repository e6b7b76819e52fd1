/*
 * Checks whether the shim can be preloaded into a program. It only reads the file, and runs
 * nothing.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

struct diagnosis {
	bool healthy;
	char text[2 * PATH_MAX]; /* one sentence, without a full stop */
};

/*
 * Looks `name` up in PATH, as `rocefab run` would, and fills in the diagnosis of that file. For a
 * script, it checks the interpreter.
 */
void executable_diagnose(const char *name, struct diagnosis *diagnosis);

/*
 * Prints a line if the program is sure to make its system calls without the shim. This reads only
 * the file's headers, so it is quick.
 */
void executable_warn_if_off_fabric(const char *name);

/* Fills in a diagnosis, and returns `healthy`. */
__attribute__((format(printf, 3, 4))) bool diagnose(struct diagnosis *diagnosis, bool healthy,
						    const char *format, ...);
