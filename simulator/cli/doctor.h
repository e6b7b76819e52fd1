/* What `doctor` and its probe agree on. */
#pragma once

#define DOCTOR_PROBE "doctor-probe" /* the subcommand */
#define LIBIBVERBS   "libibverbs.so.1"
