/*
 * Reads the config.txt of HPCC, ConWeave or ns3-rdma, which has a key and its values on each line.
 * It imports the topology that the file names, and then overrides that topology's settings. Forks
 * add keys freely, so a key that rocefab does not model is named in a notice, and is not refused.
 */
#include <math.h>
#include <unistd.h>

#include "simulator/base/must.h"
#include "simulator/topology/import/formats.h"

enum {
	MAX_ENTRIES = 500,
	MAX_VALUES = 65, /* a count, and 32 pairs */
	MAX_SEARCH_LEVELS = 4,
};

struct entry {
	char *key;
	char *values[MAX_VALUES];
	size_t count;
	struct place place;
	bool is_used;
};

struct config {
	struct import *import;
	struct topology_error *error;
	const char *path;
	struct entry *entries;
	size_t count;
};

/* Reading. */

/* HPCC's config_doc.txt has a comment in braces after the values. */
static bool read_entry(struct config *config, struct tokens *tokens)
{
	if (!tokens_next(tokens, "key"))
		return false;
	if (config->count == MAX_ENTRIES)
		return error_at(config->error, tokens->place, "past the limit of %d keys",
				MAX_ENTRIES);
	APPEND(config->entries, config->count,
	       ((struct entry){ must_strdup(tokens->word), .place = tokens->place }));

	struct entry *entry = &config->entries[config->count - 1];

	while (!tokens_at_end_of_line(tokens) && entry->count < MAX_VALUES) {
		if (!tokens_next(tokens, "value"))
			return false;
		if (*tokens->word == '{')
			break;
		if (entry->count == 1 && !tokens_check_no_unit(tokens))
			return false;
		entry->values[entry->count++] = must_strdup(tokens->word);
	}
	tokens_skip_line(tokens);
	return entry->count ||
	       error_at(config->error, entry->place, "%.64s has no value", entry->key);
}

/* Returns the last entry with that key, or NULL. The key no longer counts as ignored. */
static const struct entry *take(const struct config *config, const char *key)
{
	const struct entry *last = NULL;

	for (struct entry *entry = config->entries; entry < config->entries + config->count;
	     entry++) {
		if (strcmp(entry->key, key) == 0) {
			entry->is_used = true;
			last = entry;
		}
	}
	return last;
}

/* Returns one of an entry's values, or NAN if it has no such number. */
static double number_at(const struct entry *entry, size_t index)
{
	char *end = NULL;
	double number = entry && index < entry->count ? strtod(entry->values[index], &end) : 0;

	return end && !*end ? number : (double)NAN;
}

/* Assigns the key's value, with a unit after it, if the file has the key. */
static void forward(const struct config *config, const char *key, const char *path,
		    const char *unit)
{
	const struct entry *entry = take(config, key);

	if (entry)
		assignments_add(&config->import->settings, entry->place, path, "%s%s",
				entry->values[0], unit);
}

/*
 * Assigns the word at the index that the key's value gives. The word of a mode that rocefab lacks
 * is refused later, at this line, unless --set has chosen another. Returns the word, or `usual`.
 */
static const char *choose(const struct config *config, const char *key, const char *path,
			  const char *const *words, size_t count, const char *usual)
{
	const struct entry *entry = take(config, key);
	uint64_t index;

	if (!entry)
		return usual;

	bool is_known = !parse_count(entry->values[0], &index) && index < count && words[index];
	const char *word = is_known ? words[index] : entry->values[0];

	if (*word)
		assignments_add(&config->import->settings, entry->place, path, "%s", word);
	return is_known ? word : usual;
}

/* An empty word leaves the setting as it is. */
#define CHOOSE(config, key, path, usual, ...)                                                      \
	choose(config, key, path, (const char *const[]){ __VA_ARGS__ },                            \
	       ARRAY_SIZE(((const char *const[]){ __VA_ARGS__ })), usual)

/* The files that it names. */

/*
 * The simulators take a name from the folder in which they run, which is usually above the config's
 * own. A name from another machine, such as C:\mix\flow.txt, is last looked for beside the config.
 * Returns a path for free(3), which is the name itself if no such file exists.
 */
static char *locate(const struct config *config, const char *name)
{
	static const char parents[] = "../../../../";
	int folder = (int)(basename(config->path) - config->path);
	const char *last = strrchr(basename(name), '\\');
	char *path;

	for (int level = 0; level <= MAX_SEARCH_LEVELS + 1 && access(name, F_OK) != 0; level++) {
		bool beside = level > MAX_SEARCH_LEVELS;
		const char *rest = !beside ? name : last ? last + 1 : basename(name);

		must(asprintf(&path, "%.*s%.*s%s", folder, config->path, beside ? 0 : 3 * level,
			      parents, rest) >= 0);
		if (access(path, F_OK) == 0)
			return path;
		free(path);
	}
	return must_strdup(name);
}

static bool import_network(const struct config *config)
{
	const struct entry *entry = take(config, "TOPOLOGY_FILE");
	struct import *import = config->import;

	if (!entry)
		return error_at(config->error, (struct place){ config->path, 0 },
				"this is read as HPCC's config.txt, and has no TOPOLOGY_FILE");
	import->network_path = locate(config, entry->values[0]);

	FILE *stream = open_named_file(import->network_path, entry->place, config->error);

	if (!stream)
		return false;
	import->builder->path = import->network_path;

	struct tokens tokens = tokens_start(stream, import->network_path, config->error);
	bool ok = read_ns3_topology(import, &tokens);

	fclose(stream);
	return ok;
}

static bool find_flows(const struct config *config)
{
	const struct entry *entry = take(config, "FLOW_FILE");

	if (!entry)
		return true;
	config->import->flow_path = locate(config, entry->values[0]);

	FILE *stream = open_named_file(config->import->flow_path, entry->place, config->error);

	return stream && fclose(stream) == 0;
}

/* Hosts. */

#define HOST   "defaults.host."
#define DCQCN  HOST "dcqcn."
#define SWITCH "defaults.switch."

/* ns3-rdma has only the paper's form. In HPCC, CLAMP_TARGET_RATE makes each cut the paper's. */
static void set_dcqcn(const struct config *config)
{
	bool is_paper = number_at(take(config, "CLAMP_TARGET_RATE"), 0) == 1;

	is_paper |= take(config, "BYTE_COUNTER") != NULL;
	assignments_add(&config->import->settings, (struct place){ config->path, 0 }, DCQCN "form",
			"%s", is_paper ? "paper" : "nic");
	/* HPCC's least rate where MIN_RATE gives none. */
	assignments_add(&config->import->settings, (struct place){ config->path, 0 },
			DCQCN "min_rate", "100Mbps");
	forward(config, "RATE_DECREASE_INTERVAL",
		is_paper ? DCQCN "cnp_interval" : DCQCN "cut_interval", "us");
	forward(config, "CNP_INTERVAL", DCQCN "cnp_interval", "us");
	forward(config, "ALPHA_RESUME_INTERVAL", DCQCN "alpha_timer", "us");
	forward(config, "RP_TIMER", DCQCN "rate_timer", "us");
	forward(config, "BYTE_COUNTER", DCQCN "byte_counter", "B");
	forward(config, "FAST_RECOVERY_TIMES", DCQCN "fast_recovery_steps", "");
	forward(config, "DCTCP_GAIN", DCQCN "g", "");
	forward(config, "EWMA_GAIN", DCQCN "g", "");
}

/* The file's steps of rate are for its own algorithm, so the others keep their defaults. */
static void set_rate(const struct config *config, const char *key, const char *algorithm,
		     const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), HOST "%s.%s", algorithm, name);
	forward(config, key, path, "");
}

/* Returns whether the algorithm is HPCC. */
static bool set_hosts(const struct config *config)
{
	const char *algorithm =
		CHOOSE(config, "CC_MODE", HOST "congestion_control", "dcqcn", [1] = "dcqcn",
		       [3] = "hpcc", [7] = "timely", [8] = "DCTCP", [10] = "HPCC-PINT");
	bool is_hpcc = strcmp(algorithm, "hpcc") == 0;

	if (!is_hpcc && strcmp(algorithm, "timely") != 0)
		algorithm = "dcqcn";
	set_dcqcn(config);
	set_rate(config, "RATE_AI", algorithm, "additive_increase");
	set_rate(config, "MIN_RATE", algorithm, "min_rate");
	set_rate(config, "RATE_HAI", is_hpcc ? "dcqcn" : algorithm, "hyper_increase");
	forward(config, "U_TARGET", HOST "hpcc.target", "");
	forward(config, "MI_THRESH", HOST "hpcc.max_stage", "");
	CHOOSE(config, "ENABLE_IRN", HOST "recovery", NULL, "", "selective");
	return is_hpcc;
}

/* Switches. */

/* A map, such as KMIN_MAP, has a count, and then that many pairs of a rate and a value. */
static bool check_map(const struct config *config, const struct entry *map)
{
	bool ok = map->count >= 3 && 2 * number_at(map, 0) + 1 == (double)map->count;

	for (size_t i = 1; ok && i < map->count; i++)
		ok = number_at(map, i) >= 0;
	return ok ||
	       error_at(config->error, map->place,
			"%s is a count of at most 32, and that many pairs of numbers", map->key);
}

/* Returns the index of the map's value for a rate, or 0 if it has none. */
static size_t find_rate(const struct entry *map, uint64_t rate_bps)
{
	for (size_t i = 1; i < map->count; i += 2)
		if (number_at(map, i) == (double)rate_bps)
			return i + 1;
	return 0;
}

static bool is_constant(const struct entry *map)
{
	for (size_t i = 4; i < map->count; i += 2)
		if (number_at(map, i) != number_at(map, 2))
			return false;
	return map->count > 3;
}

/*
 * Assigns the map's value for `base_bps`. A switch's other ports scale that by their rate, or else
 * share it. Returns whether that agrees with the map for the rate of every link.
 */
static bool set_from_map(const struct config *config, const struct entry *map, uint64_t base_bps,
			 bool scales, const char *path, const char *unit)
{
	const struct topology *topology = config->import->builder->topology;
	size_t base = MAX(find_rate(map, base_bps), 2);

	assignments_add(&config->import->settings, map->place, path, "%s%s", map->values[base],
			unit);
	for (uint32_t i = 0; i < topology->link_count; i++) {
		uint64_t rate_bps = topology->links[i].from[0].rate_bps;
		size_t index = find_rate(map, rate_bps);
		double scale = scales ? (double)rate_bps / (double)base_bps : 1;

		if (index && fabs(number_at(map, index) - scale * number_at(map, base)) > 1e-6)
			return false;
	}
	return true;
}

static bool set_ecn_maps(const struct config *config)
{
	const struct entry *min = take(config, "KMIN_MAP"), *max = take(config, "KMAX_MAP");
	const struct entry *chance = take(config, "PMAX_MAP");
	struct topology *topology = config->import->builder->topology;

	if (!min && !max && !chance)
		return true;
	if (!min || !max || !chance)
		return error_at(config->error, (struct place){ config->path, 0 },
				"KMIN_MAP, KMAX_MAP and PMAX_MAP go together, and one is missing");
	if (!check_map(config, min) || !check_map(config, max) || !check_map(config, chance))
		return false;

	uint64_t base_bps = (uint64_t)MIN(number_at(min, 1), 1e18);
	bool scales = !is_constant(min) || !is_constant(max);

	for (uint32_t i = topology->link_count; i--;)
		if (find_rate(min, topology->links[i].from[0].rate_bps))
			base_bps = topology->links[i].from[0].rate_bps;
	if (scales)
		assignments_add(&config->import->settings, min->place, SWITCH "ecn.per", "%jubps",
				(uintmax_t)base_bps);

	bool agrees = set_from_map(config, min, base_bps, scales, SWITCH "ecn.min", "KB");

	agrees &= set_from_map(config, max, base_bps, scales, SWITCH "ecn.max", "KB");
	agrees &= set_from_map(config, chance, base_bps, false, SWITCH "ecn.probability", "");
	if (!agrees)
		topology_add_notice(
			topology, min->place,
			"every port marks as these maps say for %s, in proportion to its "
			"own rate",
			format_rate(base_bps).text);
	return true;
}

static bool set_switches(const struct config *config)
{
	forward(config, "BUFFER_SIZE", SWITCH "buffer", "MiB");
	forward(config, "KMIN", SWITCH "ecn.min", "KB");
	forward(config, "KMAX", SWITCH "ecn.max", "KB");
	forward(config, "PMAX", SWITCH "ecn.probability", "");
	if (!set_ecn_maps(config))
		return false;
	CHOOSE(config, "ENABLE_QCN", SWITCH "ecn", NULL, "false", "");
	CHOOSE(config, "ENABLE_PFC", SWITCH "pfc", NULL, "false", "");
	CHOOSE(config, "PACKET_LEVEL_ECMP", SWITCH "balance", NULL, "", "spray");
	CHOOSE(config, "LB_MODE", SWITCH "balance", NULL,
	       "", [2] = "DRILL", [3] = "CONGA", [6] = "flowlet", [9] = "ConWeave");
	return true;
}

/* Links, flows and times. */

/* A link's own loss, in the topology file, comes first. */
static bool set_loss(const struct config *config)
{
	static const struct key key = { "ERROR_RATE_PER_LINK", KEY_CHANCE, .size = sizeof(double) };
	const struct entry *entry = take(config, key.name);
	struct topology *topology = config->import->builder->topology;
	double loss = 0;

	if (entry && !key_parse(&key, &loss, entry->values[0], entry->place, config->error))
		return false;
	for (uint32_t i = 0; i < topology->link_count; i++)
		if (topology->links[i].from[0].loss == 0)
			topology->links[i].from[0].loss = topology->links[i].from[1].loss = loss;
	return true;
}

static char prefix_of(const struct topology *topology, double id)
{
	char name[32];

	snprintf(name, sizeof(name), "s%.9g", id);
	return topology_find_node(topology, name) ? 's' : 'h';
}

/* The time is in microseconds after 2 s, which is when the simulators' flows start. */
static bool set_link_down(const struct config *config)
{
	const struct entry *entry = take(config, "LINK_DOWN");
	const struct topology *topology = config->import->builder->topology;
	double time_us = number_at(entry, 0), a = number_at(entry, 1), b = number_at(entry, 2);

	if (!entry || time_us == 0)
		return true;
	if (!(time_us > 0 && a >= 0 && b >= 0))
		return error_at(config->error, entry->place, "LINK_DOWN is a time and two nodes");
	assignments_add(&config->import->settings, entry->place, "events",
			"[{at: %.6fus, link: [%c%.9g, %c%.9g], set: down}]", 2e6 + time_us,
			prefix_of(topology, a), a, prefix_of(topology, b), b);
	return true;
}

static void set_simulation(const struct config *config)
{
	const struct entry *payload = take(config, "PACKET_PAYLOAD_SIZE");

	forward(config, "RANDOM_SEED", "seed", "");
	forward(config, "PACKET_PAYLOAD_SIZE", "defaults.flow.mtu", "");
	if (number_at(payload, 0) > MAX_MTU) {
		assignments_add(&config->import->settings, payload->place, "defaults.flow.mtu",
				"%d", MAX_MTU);
		topology_add_notice(config->import->builder->topology, payload->place,
				    "packets have RoCE's largest payload, of %d bytes", MAX_MTU);
	}
	/* SimAI says "never" with a time that is past all limits. */
	if (!(number_at(take(config, "SIMULATOR_STOP_TIME"), 0) > 1e7))
		forward(config, "SIMULATOR_STOP_TIME", "until", "s");
}

/* What is left. */

/* Returns whether a key only concerns the simulator's outputs, or a mode that cannot be chosen. */
static bool is_irrelevant(const char *key)
{
	static const char *const parts[] = {
		"_OUTPUT_FILE", "_INPUT_FILE",	 "MON_",      "MONITORING", "TRACE",
		"FLOWGEN_",	"APP_",		 "CONWEAVE_", "PINT_",	    "DCTCP_",
		"INT_MULTI",	"L2_CHUNK_SIZE", "L2_ACK_",   "PAUSE_TIME", "FLOW_LEVEL_ECMP",
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		if (strstr(key, parts[i]))
			return true;
	return strcmp(key, "LOAD") == 0;
}

/* Returns whether an entry asks for what rocefab does anyway. */
static bool is_as_modelled(const struct entry *entry, bool is_hpcc)
{
	const struct {
		const char *key;
		double value;
		bool only_hpcc;
	} fixed[] = {
		{ "USE_DYNAMIC_PFC_THRESHOLD", 1, false },
		{ "L2_BACK_TO_ZERO", 0, false },
		{ "RATE_BOUND", 1, false },
		{ "ACK_HIGH_PRIO", 0, false },
		{ "SEND_IN_CHUNKS", 0, false },
		{ "NP_SAMPLING_INTERVAL", 0, false },
		{ "CLAMP_TARGET_RATE_AFTER_TIMER", 0, false },
		{ "HAS_WIN", is_hpcc, false },
		{ "VAR_WIN", 1, true },
		{ "FAST_REACT", 1, true },
		{ "GLOBAL_T", 0, true },
		{ "MULTI_RATE", 0, true },
		{ "SAMPLE_FEEDBACK", 0, true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++)
		if (strcmp(entry->key, fixed[i].key) == 0)
			return number_at(entry, 0) == fixed[i].value ||
			       (fixed[i].only_hpcc && !is_hpcc);
	return false;
}

static void notice_the_rest(const struct config *config, bool is_hpcc)
{
	for (const struct entry *entry = config->entries; entry < config->entries + config->count;
	     entry++)
		if (!entry->is_used && !is_irrelevant(entry->key) &&
		    !is_as_modelled(entry, is_hpcc))
			topology_add_notice(config->import->builder->topology, entry->place,
					    "rocefab does not model %.64s %.64s, and ignores it",
					    entry->key, entry->values[0]);
}

static bool apply(const struct config *config)
{
	if (!import_network(config) || !find_flows(config) || !set_switches(config) ||
	    !set_loss(config) || !set_link_down(config))
		return false;
	set_simulation(config);
	notice_the_rest(config, set_hosts(config));
	return true;
}

bool read_ns3_config(struct import *import, struct tokens *tokens)
{
	struct config config = { import, tokens->error, .path = tokens->place.path };
	bool ok = true;

	while (ok && !tokens_at_end(tokens))
		ok = read_entry(&config, tokens);
	ok = ok && apply(&config);
	for (size_t i = 0; i < config.count; i++) {
		free(config.entries[i].key);
		for (size_t value = 0; value < config.entries[i].count; value++)
			free(config.entries[i].values[value]);
	}
	free(config.entries);
	return ok;
}
