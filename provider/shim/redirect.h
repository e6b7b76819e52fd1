/* Which paths lead into the host's own tree. The machine's RDMA devices are hidden by it. */
#pragma once

#include <limits.h>
#include <stdbool.h>

bool is_redirected(const char *path);

/* The path to give the kernel: `path` itself, which may be NULL, or one made in `room`. */
const char *redirect(const char *path, char room[static PATH_MAX]);

/* Turns a canonical path inside the tree back into the one that it stands for. */
void redirect_undo(char *canonical);

/* Comparisons to which repeated slashes make no difference. */
bool path_starts(const char *path, const char *prefix);
bool path_is(const char *path, const char *wanted);
