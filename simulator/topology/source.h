/* The bytes of a YAML file, and what they tell of a syntax error. */
#pragma once

#include <yaml.h>

#include "simulator/topology/error.h"

#define SOURCE_MAX_MEBIBYTES 8u

struct source {
	const char *path;
	char *bytes; /* end with a NUL; the caller frees them, also after a failure */
	size_t size;
};

bool source_read(struct source *source, const char *path, struct topology_error *error);
bool source_copy(struct source *source, const char *name, const char *text,
		 struct topology_error *error);

/* Refuses what libyaml should not be given. */
bool source_check(const struct source *source, struct topology_error *error);

/* Says why `parser` failed on this source, and returns false. */
bool source_explain(const struct source *source, const yaml_parser_t *parser,
		    struct topology_error *error);
