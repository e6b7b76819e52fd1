/* Any bytes as a topology file. */
#include "tests/fuzz/model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	try_topology(data, size);
	return 0;
}
