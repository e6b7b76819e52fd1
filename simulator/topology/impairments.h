/* The keys that describe one direction of a link, for files, options and summaries alike. */
#pragma once

#include "simulator/topology/error.h"
#include "simulator/topology/units.h"

struct impairment_key {
	const char *name;
	const struct impairment_type *type;
	size_t offset; /* in struct impairments */
};

/* Ends with a row of zeros. */
extern const struct impairment_key impairment_keys[];

const struct impairment_key *impairment_find(const char *name); /* or NULL */

/* Changes nothing if it fails. */
bool impairment_set(const struct impairment_key *key, struct impairments *impairments,
		    const char *text, struct place place, struct topology_error *error);
bool impairment_is_set(const struct impairment_key *key, const struct impairments *impairments);
struct quantity impairment_format(const struct impairment_key *key,
				  const struct impairments *impairments);

bool impairments_equal(const struct impairments *a, const struct impairments *b);
