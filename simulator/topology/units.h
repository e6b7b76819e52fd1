/*
 * Quantities as people type them. Each parser returns NULL on success, or else a static phrase
 * that says what is wrong and names the units that would do.
 */
#pragma once

#include <stdint.h>

const char *parse_rate(const char *text, uint64_t *rate_bps);
const char *parse_time(const char *text, uint64_t *time_ps);
const char *parse_size(const char *text, uint64_t *bytes);
const char *parse_probability(const char *text, double *probability);
const char *parse_count(const char *text, uint64_t *count);
