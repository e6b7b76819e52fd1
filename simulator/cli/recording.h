/* The options that say what is recorded, which `run`, `pair`, `up` and `sim` share. */
#pragma once

#include "simulator/cli/options.h"
#include "simulator/observe/outputs.h"

/* A mistake is explained on standard error. */
bool recording_from_options(struct output_options *options, const struct arguments *arguments);
