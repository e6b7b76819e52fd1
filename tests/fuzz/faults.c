/*
 * Any bytes as the file of --faults. Each rule that is read must be read again from its written
 * form.
 */
#include "simulator/topology/yaml/write.h"
#include "tests/fuzz/model.h"

static void check_written(const struct topology *topology, const struct fault *fault)
{
	struct topology_error error;
	struct change change;
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	write_fault(stream, topology, fault);
	fclose(stream);
	CHECK(change_parse(topology, (char *[]){ (char[]){ "fault" }, (char[]){ "add" }, text }, 3,
			   &change, &error) ||
	      strstr(error.text, "from the start"));
	free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory_file input = memory_file(data, size);
	struct topology_error error;
	struct topology *topology = topology_parse(NULL, "generate: {star: {hosts: 4}}",
						   &(struct overrides){ 0 }, &error);
	struct fault_file *file = fault_file_open(input.path, (const char *[]){ NULL }, &error);

	if (!file || !fault_file_apply(file, topology, &error))
		check_error(&error, input.path);
	for (uint32_t i = 0; i < topology->fault_count; i++)
		check_written(topology, &topology->faults[i]);
	fault_file_free(file);
	topology_free(topology);
	close(input.fd);
	return 0;
}
