/*
 * How to write a hook, which is a function of libc that the shim defines in libc's place. The shim
 * is in every process of a run, so a hook's usual path is one cheap test and then a call to the
 * function that it hides.
 *
 * A program may call a hook wherever it may call libc's function: in a signal handler that has
 * interrupted malloc or the same hook, on a small stack, or after vfork. So a hook on a function
 * that is async-signal-safe uses no heap, stdio, lock or loader, keeps its frames small, and leaves
 * errno alone when it succeeds. Each such hook has a case in tests/programs/in_handler.
 *
 *   hook.c          finds the functions that the hooks hide
 *   handler_safe.c  output and locking that are safe in a signal handler
 *   path.c          space for a path, without the heap or a large frame
 *   hosts.c         the run's table of hosts
 *   variables.c     makes the environment true of the process's host
 *   held_folder.c   reaches the run's folder after a change of user
 *   port.c          asks rocefab for a port's state and counters
 *   written.c       tells a sweep which files the program writes
 *   libibverbs.c    finds the libibverbs that the program has loaded
 *
 * Include this header first: with _FORTIFY_SOURCE, libc's headers define some hooked functions
 * inline.
 */
#pragma once

#undef _FORTIFY_SOURCE

/*
 * Some programs pass a null path to see how the kernel fails. libc declares its paths non-null,
 * which would let the compiler remove a hook's check for NULL.
 */
#define __nonnull(parameters)

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "wire/base/base.h"

#define HOOK __attribute__((visibility("default")))

/* Marks a rarely called function, so that its large variables stay out of its caller's frame. */
#define OWN_FRAME __attribute__((noinline))

struct next_function {
	const char *name;
	void *_Atomic address;
};

/* For NEXT: returns the address of the hidden function, which is looked up only once. */
void *next_resolve(struct next_function *function);

/*
 * Gives the definition of `function` that the shim's hook hides. Each use of NEXT has an entry in
 * one linker section. All entries are looked up at start-up, because dlsym is not safe in a signal
 * handler, and clears dlerror.
 */
#define NEXT(function)                                                                             \
	({                                                                                         \
		static struct next_function next __attribute__((                                   \
			section("next_functions"), used, aligned(16))) = { .name = #function };    \
		(__typeof__(&(function)))next_resolve(&next);                                      \
	})

/*
 * Takes NEXT's place for a function of rdma-core, whose library may be loaded after start-up, and
 * as a dependency of a module that keeps its symbols to itself. A program that finds a hook by its
 * name may not have the library at all. Returns NULL, with errno set, if there is no such function.
 */
void *next_in_library(struct next_function *function, const char *library);

/*
 * Returns whether `code`, a hook's return address, is in libibverbs. The result is always false
 * until libibverbs has looked for devices.
 */
bool is_in_libibverbs(const void *code);

/* Sets errno and returns -1. */
static inline int fail_with(int error)
{
	errno = error;
	return -1;
}
