/*
 * Criterion cannot start under TSan, because its sandbox maps memory where TSan keeps its own. This
 * stands in for as much of it as threads.c and the fixture use. Each test runs as its constructor
 * is called, in a process of its own, and the first failure ends the program.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define cr_assert_fail(format, ...) fprintf(stderr, format "\n", __VA_ARGS__)

struct suite {
	void (*init)(void);
	void (*fini)(void);
	unsigned int timeout;
};

static inline void run_test(const struct suite *suite, const char *name, void (*test)(void))
{
	int status = -1;
	pid_t child = fork();

	if (child == 0) {
		alarm(suite->timeout);
		suite->init();
		test();
		suite->fini();
		exit(EXIT_SUCCESS);
	}
	waitpid(child, &status, 0);
	fprintf(stderr, "%s %s\n", status ? "FAILED" : "ok", name);
	if (status)
		exit(EXIT_FAILURE);
}

#define TestSuite(name, ...)                                                                       \
	int main(void)                                                                             \
	{                                                                                          \
		return EXIT_SUCCESS;                                                               \
	}                                                                                          \
	static const struct suite name = { __VA_ARGS__ }

#define Test(suite, name)                                                                          \
	static void name(void);                                                                    \
	__attribute__((constructor)) static void run_##name(void)                                  \
	{                                                                                          \
		run_test(&(suite), #name, name);                                                   \
	}                                                                                          \
	static void name(void)
