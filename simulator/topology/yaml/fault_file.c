/* Reads the file of --faults, which has a topology's `faults` and `events` and little else. */
#include <string.h>

#include "simulator/base/must.h"
#include "simulator/topology/yaml/sections.h"
#include "simulator/topology/yaml/yaml.h"

struct fault_file {
	const char *path;
	struct document document;
	const char *const *rules;

	uint64_t seed;
	bool is_recorded;
	bool virtual_time;
};

static const struct key heading_keys[] = {
	{ "seed", KEY_COUNT, FIELD(fault_file, seed) },
	{ "time", FIELD(fault_file, virtual_time), .read = read_time_key },
	{ "recorded", KEY_FLAG, FIELD(fault_file, is_recorded) },
	{ 0 },
};
static const struct key list_keys[] = {
	{ "faults", .section = &fault_section, .read = read_faults },
	{ "events", .section = &event_section, .read = read_events },
	{ 0 },
};
static const struct section file_section = { "a file of faults", "{faults: [...], events: [...]}",
					     heading_keys, list_keys };

/* A file whose lines have all been deleted or commented out means no faults. */
static bool is_blank(const struct source *source)
{
	const char *rest = source->bytes;

	while (*(rest += strspn(rest, " \t\r\n")) == '#')
		rest += strcspn(rest, "\r\n");
	return rest == source->bytes + source->size;
}

static bool read_document(struct fault_file *file, struct topology_error *error)
{
	struct source source = { 0 };
	bool ok = !file->path || source_read(&source, file->path, error);

	if (ok && (!file->path || is_blank(&source)))
		ok = document_parse(&file->document, file->path, "{}", error);
	else if (ok)
		ok = document_read(&file->document, &source, error);
	free(source.bytes);
	return ok;
}

/* A file may be nothing but the list of rules. */
static bool is_bare_list(const struct fault_file *file)
{
	return file->document.root->kind == VALUE_LIST;
}

struct fault_file *fault_file_open(const char *path, const char *const *rules,
				   struct topology_error *error)
{
	struct fault_file *file = must_calloc(1, sizeof(*file));
	struct loader loader = { .path = path, .error = error };

	*file = (struct fault_file){ .path = path, .rules = rules };
	if (!read_document(file, error)) {
		free(file);
		return NULL;
	}
	if (is_bare_list(file) || (check_section(&loader, &file_section, file->document.root) &&
				   read_keys(&loader, heading_keys, file->document.root, file)))
		return file;
	fault_file_free(file);
	return NULL;
}

void fault_file_lend_seed(const struct fault_file *file, struct overrides *overrides)
{
	if (overrides->has_seed || !value_member(file->document.root, "seed"))
		return;
	overrides->has_seed = true;
	overrides->seed = file->seed;
}

static bool add_rule(struct topology *topology, const char *text, struct topology_error *error)
{
	struct loader loader = { .path = "--fault", .error = error, .topology = topology };
	struct document document;

	if (!document_parse(&document, loader.path, text, error))
		return false;

	struct value list = { .kind = VALUE_LIST,
			      .key = "--fault",
			      .first = (struct value *)document.root };
	bool ok = read_faults(&loader, &list, topology);

	document_free(&document);
	return ok;
}

static bool replace_faults(const struct fault_file *file, struct topology *topology,
			   struct topology_error *error)
{
	struct loader loader = { .path = file->path, .error = error, .topology = topology };
	struct value root = *file->document.root;

	free(topology->faults);
	free(topology->events);
	topology->faults = NULL;
	topology->events = NULL;
	topology->fault_count = topology->event_count = 0;
	topology->is_replay = true;
	topology->is_recorded = file->is_recorded;
	if (value_member(&root, "time"))
		topology->virtual_time = file->virtual_time;
	root.key = "faults";
	return is_bare_list(file) ? read_faults(&loader, &root, topology)
				  : read_keys(&loader, list_keys, &root, topology);
}

bool fault_file_apply(const struct fault_file *file, struct topology *topology,
		      struct topology_error *error)
{
	bool ok = !file->path || replace_faults(file, topology, error);

	for (const char *const *rule = file->rules; ok && *rule; rule++)
		ok = add_rule(topology, *rule, error);
	return ok;
}

void fault_file_free(struct fault_file *file)
{
	if (file)
		document_free(&file->document);
	free(file);
}
