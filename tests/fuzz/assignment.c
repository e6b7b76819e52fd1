/* Any lines of PATH=VALUE as --set, on a file in YAML and on an imported one. */
#include "simulator/topology/assignments.h"
#include "tests/fuzz/model.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const networks[] = {
		"3 1 2\n0\n0 1 1Gbps 1us 0\n0 2 1Gbps 1us 0\n",
		"generate: {star: {hosts: 4}}\nhosts: [h1, {name: h2}, {h3: {drain: 1G}}]\n"
		"flows: [&flow {from: h1, to: h2, size: 1KB}, *flow]\n",
	};
	char *text = strndup((const char *)data, size), *rest = text;
	struct assignments list = { 0 };
	struct topology_error error;

	CHECK(text != NULL);
	for (char *value; (value = strsep(&rest, "\n"));) {
		const char *path = strsep(&value, "=");

		if (value)
			assignments_add(&list, (struct place){ "net", 0 }, path, "%s", value);
	}
	for (size_t i = 0; i < ARRAY_SIZE(networks); i++) {
		struct topology *topology = topology_parse(
			"net", networks[i], &(struct overrides){ .assignments = &list }, &error);

		if (topology)
			check_model(topology);
		else
			check_error(&error, "net");
		topology_free(topology);
	}
	assignments_free(&list);
	free(text);
	return 0;
}
