/* What a kernel driver would learn by pinning pages, from a process that cannot pin. */
#pragma once

#include "wire/transport/keys.h"

/* Whether the whole range is mapped for reading, and for writing if asked. */
bool pages_are_mapped(uintptr_t start, size_t length, bool writable);

/* Faults the range in. */
bool pages_populate(uintptr_t start, size_t length, bool writable);

/* For on-demand regions, whose pages may come and go. */
extern const struct memory_guard pages_guard;
