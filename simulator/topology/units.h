/*
 * Quantities as people type them. Each parser returns NULL on success, or else a static phrase
 * that says what is wrong and names the units that would do.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

const char *parse_rate(const char *text, uint64_t *rate_bps); /* "unlimited" is 0 */
const char *parse_time(const char *text, uint64_t *time_ps);
const char *parse_size(const char *text, uint64_t *bytes);
const char *parse_probability(const char *text, double *probability);
const char *parse_count(const char *text, uint64_t *count);
const char *parse_flag(const char *text, bool *flag);

/* Returned by value, so that format_time(delay_ps).text can be an argument of printf. */
struct quantity {
	char text[32];
};

struct quantity format_rate(uint64_t rate_bps);		/* "2.5 Gb/s", exactly */
struct quantity format_time(uint64_t time_ps);		/* "200 us", exactly */
struct quantity format_probability(double probability); /* "0.1%", to six digits */
