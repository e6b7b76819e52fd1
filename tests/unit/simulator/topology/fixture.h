/* Loads a topology from text, through a file that lives in memory. */
#pragma once

#include <criterion/criterion.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "simulator/topology/topology.h"

#define CABLE "hosts: [h1, h2]\nlinks:\n  - endpoints: [h1, h2]\n"

/* An error's text starts at the line number: the path is checked and cut. */
static inline struct topology *try_load(const char *text, struct topology_error *error)
{
	int file = memfd_create("topology", 0);
	char path[32];
	size_t length = (size_t)snprintf(path, sizeof(path), "/proc/self/fd/%d", file);

	cr_assert_eq(write(file, text, strlen(text)), (ssize_t)strlen(text));

	struct topology *topology = topology_load(path, error);

	close(file);
	if (!topology) {
		cr_assert(strncmp(error->text, path, length) == 0 && error->text[length] == ':');
		memmove(error->text, error->text + length + 1, strlen(error->text) - length);
	}
	return topology;
}

static inline struct topology *load(const char *text)
{
	struct topology_error error;
	struct topology *topology = try_load(text, &error);

	cr_assert_not_null(topology, "%s", error.text);
	return topology;
}

static inline void expect_error(const char *text, unsigned line, const char *cause)
{
	struct topology_error error;
	char place[16];

	snprintf(place, sizeof(place), "%u: ", line);
	cr_assert_null(try_load(text, &error), "accepted, but expected: %s", cause);
	cr_expect(strstr(error.text, place) == error.text && strstr(error.text, cause),
		  "got \"%s\", expected %s%s", error.text, place, cause);
}

/* `head`, then `count` numbered copies of `before`N`after`. The caller frees it. */
static inline char *repeat(const char *head, const char *before, const char *after, unsigned count)
{
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	fputs(head, stream);
	for (unsigned i = 1; i <= count; i++)
		fprintf(stream, "%s%u%s", before, i, after);
	fclose(stream);
	return text;
}

/* Frees `text`. */
static inline void expect_limit(char *text, unsigned line, const char *cause)
{
	expect_error(text, line, cause);
	free(text);
}
