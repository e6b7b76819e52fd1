/* How the flows fared, for people. */
#pragma once

#include <jansson.h>
#include <stdio.h>

void flow_summary_print(const json_t *statistics, FILE *stream);
