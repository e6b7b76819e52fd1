/* Loads a topology from text. */
#pragma once

#include <criterion/criterion.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "simulator/topology/topology.h"
#include "simulator/topology/yaml/yaml.h"

#define CABLE	   "hosts: [h1, h2]\nlinks:\n  - endpoints: [h1, h2]\n"
#define FOUR_HOSTS "generate: {star: {hosts: 4, host_links: {rate: 10Gbps}}}\n"

struct memory_file {
	char path[32];
};

/* A file that lives in memory, as long as the test does. */
static inline struct memory_file memory_file(const char *text)
{
	int descriptor = memfd_create("topology", 0);
	struct memory_file file;

	cr_assert_eq(write(descriptor, text, strlen(text)), (ssize_t)strlen(text));
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", descriptor);
	return file;
}

/* An error's text starts at the line number: the file's name is checked and cut. */
static inline struct topology *try_load(const char *text, struct topology_error *error)
{
	struct topology *topology =
		topology_parse("net.yaml", text, &(struct overrides){ 0 }, error);
	size_t length = strlen("net.yaml:");

	if (!topology) {
		cr_assert(strncmp(error->text, "net.yaml:", length) == 0, "%s", error->text);
		memmove(error->text, error->text + length, strlen(error->text) - length + 1);
	}
	return topology;
}

static inline const struct topology_node *node(const struct topology *topology, const char *name)
{
	const struct topology_node *found = topology_find_node(topology, name);

	cr_assert_not_null(found, "no node is named %s", name);
	return found;
}

static inline struct topology *load(const char *text)
{
	struct topology_error error;
	struct topology *topology = try_load(text, &error);

	cr_assert_not_null(topology, "%s", error.text);
	return topology;
}

static inline struct topology *load_file(const char *path)
{
	struct topology_error error;
	struct topology *topology = topology_load(path, &(struct overrides){ 0 }, &error);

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
