/* Any bytes as a program or a script for `rocefab doctor`, which reads it and runs nothing. */
#include "simulator/launch/executable.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory_file file = memory_file(data, size);
	struct diagnosis diagnosis = { 0 };

	executable_diagnose(file.path, &diagnosis);
	CHECK(diagnosis.text[0]);
	executable_warn_if_off_fabric(file.path);
	close(file.fd);
	return 0;
}
