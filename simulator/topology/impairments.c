/*
 * A new impairment is a field of struct impairments, zero when it does nothing, and a row of
 * impairment_keys. The bounds on rates and delays keep sums of picoseconds inside 64 bits.
 */
#include "simulator/topology/impairments.h"

#include <stddef.h>
#include <string.h>

#define MIN_RATE_BPS 1000
#define MAX_DELAY_PS (3600 * UINT64_C(1000000000000))

struct impairment_type {
	size_t size;
	const char *(*parse)(const char *text, void *field);
	struct quantity (*format)(const void *field);
};

static const struct impairments perfect;

static const char *read_rate(const char *text, void *field)
{
	uint64_t *rate_bps = field;
	const char *problem = parse_rate(text, rate_bps);

	if (!problem && *rate_bps && *rate_bps < MIN_RATE_BPS)
		return "it is below the limit of 1 kb/s";
	return problem;
}

static const char *read_delay(const char *text, void *field)
{
	uint64_t *delay_ps = field;
	const char *problem = parse_time(text, delay_ps);

	if (!problem && *delay_ps > MAX_DELAY_PS)
		return "it is above the limit of one hour";
	return problem;
}

static const char *read_probability(const char *text, void *field)
{
	return parse_probability(text, field);
}

static const char *read_flag(const char *text, void *field)
{
	return parse_flag(text, field);
}

static struct quantity show_rate(const void *field)
{
	return format_rate(*(const uint64_t *)field);
}

static struct quantity show_delay(const void *field)
{
	return format_time(*(const uint64_t *)field);
}

static struct quantity show_probability(const void *field)
{
	return format_probability(*(const double *)field);
}

static struct quantity show_flag(const void *field)
{
	return *(const bool *)field ? (struct quantity){ "true" } : (struct quantity){ "false" };
}

static const struct impairment_type rate = { sizeof(uint64_t), read_rate, show_rate };
static const struct impairment_type delay = { sizeof(uint64_t), read_delay, show_delay };
static const struct impairment_type chance = { sizeof(double), read_probability, show_probability };
static const struct impairment_type flag = { sizeof(bool), read_flag, show_flag };

const struct impairment_key impairment_keys[] = {
	{ "rate", &rate, offsetof(struct impairments, rate_bps) },
	{ "delay", &delay, offsetof(struct impairments, delay_ps) },
	{ "jitter", &delay, offsetof(struct impairments, jitter_ps) },
	{ "loss", &chance, offsetof(struct impairments, loss) },
	{ "spare_acks", &flag, offsetof(struct impairments, spare_acks) },
	{ 0 },
};

const struct impairment_key *impairment_find(const char *name)
{
	for (const struct impairment_key *key = impairment_keys; key->name; key++)
		if (strcmp(key->name, name) == 0)
			return key;
	return NULL;
}

bool impairment_set(const struct impairment_key *key, struct impairments *impairments,
		    const char *text, struct place place, struct topology_error *error)
{
	struct impairments changed = *impairments;
	const char *problem = key->type->parse(text, (char *)&changed + key->offset);

	if (problem)
		return error_at(error, place, "bad %s '%.64s': %s", key->name, text, problem);
	*impairments = changed;
	return true;
}

static bool differ(const struct impairment_key *key, const struct impairments *a,
		   const struct impairments *b)
{
	return memcmp((const char *)a + key->offset, (const char *)b + key->offset,
		      key->type->size);
}

bool impairment_is_set(const struct impairment_key *key, const struct impairments *impairments)
{
	return differ(key, impairments, &perfect);
}

struct quantity impairment_format(const struct impairment_key *key,
				  const struct impairments *impairments)
{
	return key->type->format((const char *)impairments + key->offset);
}

bool impairments_equal(const struct impairments *a, const struct impairments *b)
{
	for (const struct impairment_key *key = impairment_keys; key->name; key++)
		if (differ(key, a, b))
			return false;
	return true;
}
