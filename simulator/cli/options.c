/*
 * The option table, and getopt_long driven by it. Abbreviations are refused: a script that relied
 * on one would break when a later option began the same way.
 */
#include "simulator/cli/options.h"

#include <err.h>
#include <getopt.h>
#include <string.h>

#include "simulator/base/suggest.h"
#include "simulator/base/units.h"

const struct option_spec option_specs[OPTION_COUNT] = {
	[OPTION_TOPOLOGY] = { "topology", "FILE", "the network (default: h1 and h2 on one cable)",
			      .group = OPTIONS_NETWORK | OPTIONS_CHECK, .letter = 't' },
	[OPTION_HOSTS] = { "hosts", "N", "h1 to hN on one switch", .group = OPTIONS_NETWORK },
	[OPTION_SET] = { "set", "PATH=VALUE", "override a key: defaults.switch.buffer=32MB",
			 .group = OPTIONS_NETWORK | OPTIONS_CHECK },
	[OPTION_DEVICE] = { "device", "MODEL", "rocefab, connectx, soft_roce, infiniband or iwarp",
			    .group = OPTIONS_NETWORK },
	[OPTION_LOSS] = { "loss", "CHANCE", "every link loses frames, each way: 1%",
			  .link_key = "loss", .group = OPTIONS_NETWORK },
	[OPTION_SPARE_ACKS] = { "spare-acks", NULL, "loss leaves ACKs and NAKs alone",
				.link_key = "spare_acks", .group = OPTIONS_NETWORK },
	[OPTION_DELAY] = { "delay", "TIME", "every link's delay, each way: 50us",
			   .link_key = "delay", .group = OPTIONS_NETWORK },
	[OPTION_JITTER] = { "jitter", "TIME", "the delay varies by this much either way: 10us",
			    .link_key = "jitter", .group = OPTIONS_NETWORK },
	[OPTION_RATE] = { "rate", "RATE", "every link's rate, each way: 1Gbps", .link_key = "rate",
			  .group = OPTIONS_NETWORK },
	[OPTION_FLOWS] = { "flows", "FILE", "more flows, from a file of ns-3 or htsim",
			   .group = OPTIONS_NETWORK | OPTIONS_CHECK },
	[OPTION_FAULTS] = { "faults", "FILE", "exactly these faults, and no random ones",
			    .group = OPTIONS_NETWORK },
	[OPTION_FAULT] = { "fault", "RULE", "one more fault: '{match: {cm: req}, do: drop}'",
			   .group = OPTIONS_NETWORK },
	[OPTION_SEED] = { "seed", "N", "names the faults (default: the file's, else 1)",
			  .group = OPTIONS_NETWORK },
	[OPTION_SLOWDOWN] = { "slowdown", "N", "divide every rate, and multiply every time, by N",
			      .group = OPTIONS_NETWORK },
	[OPTION_UNTIL] = { "until", "TIME", "end a simulation, or fail a run, at this fabric time",
			   .group = OPTIONS_NETWORK },
	[OPTION_WARMUP] = { "warmup", "TIME", "percentiles omit the flows of this first stretch",
			    .group = OPTIONS_NETWORK },
	[OPTION_PCAP] = { "pcap", "FILE", "capture frames: pcapng, or FILE.pcap; - streams them",
			  .group = OPTIONS_OUTPUT },
	[OPTION_PCAP_AT] = { "pcap-at", "POINTS", "capture on these links: h1,s1:s2 or all",
			     .group = OPTIONS_OUTPUT },
	[OPTION_PCAP_FILTER] = { "pcap-filter", "FILTER", "capture what passes this tcpdump filter",
				 .group = OPTIONS_OUTPUT },
	[OPTION_PCAP_SNAP] = { "pcap-snap", "BYTES", "keep this much of each frame: 128",
			       .group = OPTIONS_OUTPUT },
	[OPTION_STATS] = { "stats", "FILE", "write the statistics, as JSON",
			   .group = OPTIONS_OUTPUT },
	[OPTION_REPORT] = { "report", "FILE", "write findings and charts, as one HTML page",
			    .group = OPTIONS_OUTPUT | OPTIONS_COMPARE },
	[OPTION_SERIES] = { "series", "FILE", "write queues, rates and pauses over time, as CSV",
			    .group = OPTIONS_OUTPUT },
	[OPTION_SERIES_STEP] = { "series-step", "TIME",
				 "between its rows (default: 1ms; for sim, 10us)",
				 .group = OPTIONS_OUTPUT },
	[OPTION_TRACE] = { "trace", "FILE", "write a line for each change of state or timer",
			   .group = OPTIONS_OUTPUT },
	[OPTION_RECORD] = { "record", "FILE", "write every fault that acted, for --faults",
			    .group = OPTIONS_OUTPUT },
	[OPTION_SURVEY] = { "survey", "FILE", "write every single fault that explore would try",
			    .group = OPTIONS_OUTPUT },
	[OPTION_EXPECT] = { "expect", "CLAIM",
			    "fail unless it holds at the end: 'totals.drops == 0'",
			    .group = OPTIONS_OUTPUT | OPTIONS_DOWN },
	[OPTION_TIME] = { "time", "CLOCK", "whose clock programs see: real or virtual",
			  .group = OPTIONS_LIVE },
	[OPTION_STOP_AT] = { "stop-at", "TIME", "stop every program at this virtual time, for gdb",
			     .group = OPTIONS_LIVE },
	[OPTION_LINK] = { "link", "KIND", "what carries frames between processes: shm or udp",
			  .group = OPTIONS_LIVE },
	[OPTION_SOCKET_BUFFER] = { "socket-buffer", "SIZE",
				   "the receive buffer of each UDP socket: 208KiB",
				   .group = OPTIONS_LIVE },
	[OPTION_FRAME_MEMORY] = { "frame-memory", "SIZE",
				  "the memory for frames in flight (default: 192MiB)",
				  .group = OPTIONS_LIVE },
	[OPTION_WIRE] = { "wire", "ADDRESS", "speak RoCEv2 on this address of the machine",
			  .group = OPTIONS_LIVE },
	[OPTION_ALLOW] = { "allow", "PREFIX", "who may be at the wire's other end: 192.0.2.0/24",
			   .group = OPTIONS_LIVE },
	[OPTION_STRICT] = { "strict", NULL, "fail a program that works only by luck",
			    .group = OPTIONS_LIVE },
	[OPTION_QUIET] = { "quiet", NULL, "print no explanations of failures, and no warnings",
			   .group = OPTIONS_LIVE },
	[OPTION_HOST] = { "host", "HOST", "where COMMAND runs (default: the first host)",
			  .group = OPTIONS_RUN },
	[OPTION_TIMEOUT] = { "timeout", "TIME", "give up after this long: 10s (default: never)",
			     .group = OPTIONS_WAIT },
	[OPTION_DOT] = { "dot", NULL, "print a Graphviz graph instead of the summary",
			 .group = OPTIONS_CHECK },
	[OPTION_NAME] = { "name", "NAME", "a fabric of 'up' (default: the working folder's)",
			  .group = OPTIONS_NAME },
	[OPTION_JSON] = { "json", NULL, "print all the statistics, as JSON",
			  .group = OPTIONS_STATS },
	[OPTION_WATCH] = { "watch", NULL, "keep showing them, with rates, until the fabric ends",
			   .group = OPTIONS_STATS },
	[OPTION_SEEDS] = { "seeds", "A..B", "the seeds to try: 1..100", .group = OPTIONS_SWEEP },
	[OPTION_VARY] = { "vary", "PATH=A,B...", "try each value of a key: defaults.link.loss=0,1%",
			  .group = OPTIONS_SWEEP },
	[OPTION_CSV] = { "csv", NULL, "print the table as CSV, with exact figures",
			 .group = OPTIONS_SWEEP | OPTIONS_COMPARE },
	[OPTION_RUN_TIMEOUT] = { "timeout", "TIME",
				 "a run that lasts longer has failed (for COMMAND: 60s)",
				 .group = OPTIONS_SWEEP | OPTIONS_EXPLORE | OPTIONS_SHRINK },
	[OPTION_RERUNS] = { "reruns", "N", "how often to try a failing run again (for COMMAND: 3)",
			    .group = OPTIONS_SWEEP | OPTIONS_SHRINK },
	[OPTION_RUNS] = { "runs", "N", "try at most this many faults (default: 1000)",
			  .group = OPTIONS_EXPLORE },
	[OPTION_JOBS] = { "jobs", "N", "how many runs at once (default: one for each core)",
			  .group = OPTIONS_SWEEP | OPTIONS_EXPLORE | OPTIONS_SHRINK },
	[OPTION_JUNIT] = { "junit", "FILE", "write each run's result, as JUnit XML",
			   .group = OPTIONS_SWEEP | OPTIONS_EXPLORE },
	[OPTION_OUT] = { "out", "FILE", "where the fewest faults are written",
			 .group = OPTIONS_SHRINK },
	[OPTION_ONE_WAY] = { "one-way", NULL, "cut only what the first hosts send to the second",
			     .group = OPTIONS_PARTITION },
	[OPTION_HELP] = { "help", NULL, "show this help", .letter = 'h' },
};

/* For a long option, getopt_long returns this plus the option's id, which is above every letter. */
#define LONG_OPTION 256

struct getopt_tables {
	struct option words[OPTION_COUNT + 1];
	char letters[sizeof("+:") + 2 * (size_t)OPTION_COUNT];
};

static bool takes(const struct syntax *syntax, enum option_id id)
{
	return id == OPTION_HELP || (syntax->option_groups & option_specs[id].group);
}

static void fill_tables(struct getopt_tables *tables, const struct syntax *syntax)
{
	struct option *word = tables->words;
	char *letter = stpcpy(tables->letters, syntax->takes_command ? "+:" : ":");

	for (enum option_id id = 0; id < OPTION_COUNT; id++) {
		const struct option_spec *spec = &option_specs[id];

		if (!takes(syntax, id))
			continue;
		*word++ = (struct option){ spec->name,
					   spec->value_name ? required_argument : no_argument, NULL,
					   LONG_OPTION + (int)id };
		if (spec->letter) {
			*letter++ = spec->letter;
			if (spec->value_name)
				*letter++ = ':';
		}
	}
}

static enum option_id option_of_code(int code)
{
	enum option_id id = 0;

	if (code >= LONG_OPTION)
		return (enum option_id)(code - LONG_OPTION);
	while (id < OPTION_COUNT && option_specs[id].letter != code)
		id++;
	return id;
}

/* Returns whether `typed` is the option's full name, after one dash or two. */
static bool is_spelled_out(const char *typed, enum option_id id)
{
	const char *word = typed + strspn(typed, "-");
	size_t length = strcspn(word, "=");

	return length == strlen(option_specs[id].name) &&
	       strncmp(word, option_specs[id].name, length) == 0;
}

/*
 * Returns whether getopt_long accepted a spelling that rocefab refuses. It reads "--top" as
 * --topology, and "-topology" as "-t opology".
 */
static bool is_misread(const char *typed, enum option_id id)
{
	if (typed[1] == '-')
		return !is_spelled_out(typed, id);
	for (enum option_id other = 0; other < OPTION_COUNT; other++)
		if (is_spelled_out(typed, other))
			return true;
	return !option_specs[id].value_name && typed[2];
}

static const char *option_meant(const struct syntax *syntax, const char *word)
{
	struct suggestion suggestion = { .typed = word };

	for (enum option_id id = 0; id < OPTION_COUNT; id++)
		if (takes(syntax, id))
			suggest(&suggestion, option_specs[id].name);
	return suggestion.nearest;
}

/*
 * Reports an unknown option, and returns false. `typed` is the whole argument, such as "--los=1%".
 */
static bool refuse_unknown(const struct syntax *syntax, const char *typed)
{
	bool is_known = false;
	bool is_taken = false;
	char word[64];

	snprintf(word, sizeof(word), "%.*s", (int)strcspn(typed, "="), typed);
	for (enum option_id id = 0; id < OPTION_COUNT; id++) {
		is_known |= is_spelled_out(word, id);
		is_taken |= is_spelled_out(word, id) && takes(syntax, id);
	}

	const char *meant = option_meant(syntax, word + strspn(word, "-"));

	if (is_known && !is_taken)
		warnx("%s is not an option of this subcommand", word);
	else if (meant)
		warnx("unknown option %s; did you mean --%s?", word, meant);
	else
		warnx("unknown option %s", word);
	return false;
}

/* Returns the argument that getopt_long will read next, skipping operands as it does; or "". */
static const char *next_option(char **argv)
{
	char **word = &argv[optind];

	while (*word && ((*word)[0] != '-' || (*word)[1] == '\0'))
		word++;
	return *word ? *word : "";
}

bool arguments_add(struct arguments *arguments, enum option_id id, const char *value)
{
	if (arguments->given_count == MAX_GIVEN_OPTIONS) {
		warnx("past the limit of %d options", MAX_GIVEN_OPTIONS);
		return false;
	}
	arguments->options[id] = value;
	if (id == OPTION_EXPECT)
		arguments->claims[arguments->claim_count++] = value;
	arguments->given[arguments->given_count++] = (struct given_option){ id, value };
	return true;
}

/*
 * Returns whether the words after a flag start with a value that was meant for it. Without this
 * check, "--strict true -- make" would run the program `true` in the place of make, and pass.
 */
static bool is_truth_value(char *const *words)
{
	return words[0] && words[1] &&
	       (strcmp(words[0], "true") == 0 || strcmp(words[0], "false") == 0);
}

static bool parse_options(struct arguments *arguments, const struct syntax *syntax, int argc,
			  char **argv)
{
	struct getopt_tables tables = { 0 };

	fill_tables(&tables, syntax);
	for (;;) {
		const char *typed = next_option(argv);
		int code = getopt_long(argc, argv, tables.letters, tables.words, NULL);

		if (code == -1)
			return true;

		bool mistaken = code == '?' || code == ':';
		int which = mistaken ? optopt : code;
		enum option_id id = which ? option_of_code(which) : OPTION_COUNT;

		if (id == OPTION_COUNT || !takes(syntax, id) || is_misread(typed, id))
			return refuse_unknown(syntax, typed);

		const struct option_spec *spec = &option_specs[id];

		if (!spec->value_name &&
		    (mistaken || (syntax->takes_command && is_truth_value(&argv[optind])))) {
			warnx("--%s takes no value", spec->name);
			return false;
		}
		/*
		 * A value that starts with "--" is refused: in "--pcap --stats s.json", the user
		 * forgot a file name.
		 */
		if (spec->value_name && (mistaken || !*optarg || strncmp(optarg, "--", 2) == 0)) {
			warnx("--%s needs a value: %s", spec->name, spec->value_name);
			return false;
		}
		if (!arguments_add(arguments, id, spec->value_name ? optarg : "true"))
			return false;
	}
}

bool arguments_parse(struct arguments *arguments, const struct syntax *syntax, int argc,
		     char **argv)
{
	*arguments = (struct arguments){ 0 };
	if (syntax->own_options && argc > 1 && strcmp(argv[1], "--help") != 0 &&
	    strcmp(argv[1], "-h") != 0) {
		arguments->command = argv + 1;
		return true;
	}
	if (!parse_options(arguments, syntax, argc, argv))
		return false;
	if (arguments->options[OPTION_HELP])
		return true;

	if (argc - optind < syntax->operand_count) {
		warnx("too few arguments");
		return false;
	}
	arguments->operands = &argv[optind];

	char **rest = arguments->operands + syntax->operand_count;

	for (int i = 0; i < syntax->optional_count && *rest; i++)
		rest++;
	if (!syntax->takes_command) {
		if (*rest)
			warnx("too many arguments, from '%s' on", *rest);
		return !*rest;
	}
	arguments->command = *rest && strcmp(*rest, "--") == 0 ? rest + 1 : rest;
	if (*arguments->command || syntax->may_lack_command)
		return true;
	warnx("no COMMAND to run");
	return false;
}

bool arguments_refuse(const struct arguments *arguments, enum option_id id, const char *cause)
{
	warnx("--%s %s: %s", option_specs[id].name, arguments->options[id], cause);
	return false;
}

bool arguments_quantity(const struct arguments *arguments, enum option_id id,
			const char *(*parse)(const char *text, uint64_t *value), uint64_t *value)
{
	const char *cause = arguments->options[id] ? parse(arguments->options[id], value) : NULL;

	return !cause || arguments_refuse(arguments, id, cause);
}

bool arguments_duration(const struct arguments *arguments, enum option_id id, uint64_t *time_ps)
{
	return arguments_quantity(arguments, id, parse_time, time_ps) &&
	       (!arguments->options[id] || *time_ps ||
		arguments_refuse(arguments, id, "it must be above 0"));
}

void options_describe(const struct syntax *syntax, FILE *stream)
{
	for (enum option_id id = 0; id < OPTION_COUNT; id++) {
		const struct option_spec *spec = &option_specs[id];
		const char letter[] = { '-', spec->letter, ',', '\0' };
		char word[32];

		if (!takes(syntax, id))
			continue;
		snprintf(word, sizeof(word), "--%s %s", spec->name,
			 spec->value_name ? spec->value_name : "");
		fprintf(stream, "  %3s %-21s %s\n", spec->letter ? letter : "", word, spec->help);
	}
}
