/* Any bytes as a flow file of ns-3 or htsim, for a network of each way to number hosts. */
#include "simulator/topology/import/import.h"
#include "simulator/topology/yaml/yaml.h"
#include "tests/fuzz/model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const networks[] = {
		"3 1 2\n0\n0 1 1Gbps 1us 0\n0 2 1Gbps 1us 0\n",
		"generate: {star: {hosts: 4, host_links: {rate: 10Gbps}}}\n",
	};
	struct memory_file file = memory_file(data, size);
	struct topology_error error;

	for (size_t i = 0; i < ARRAY_SIZE(networks); i++) {
		struct topology *topology =
			topology_parse("network", networks[i], &(struct overrides){ 0 }, &error);

		CHECK(topology != NULL);
		if (topology_add_flow_file(topology, file.path, &error))
			check_model(topology);
		else
			check_error(&error, file.path);
		topology_free(topology);
	}
	close(file.fd);
	return 0;
}
