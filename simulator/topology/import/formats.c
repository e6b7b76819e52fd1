#include "simulator/topology/import/formats.h"

#include <ctype.h>
#include <string.h>

static size_t count_leading_numbers(const struct line *line)
{
	size_t count = 0;

	while (count < MIN(line->count, MAX_LINE_WORDS) &&
	       isdigit((unsigned char)*line->words[count]))
		count++;
	return count;
}

/* Returns whether the word looks like a key of config.txt, such as ENABLE_QCN. */
static bool is_configuration_key(const char *word)
{
	return strchr(word, '_') && !word[strspn(word, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")];
}

static bool is_htsim_heading(const char *word)
{
	static const char *const headings[] = { "Nodes", "Connections", "Tiers", "Podsize" };

	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		if (strcasecmp(word, headings[i]) == 0)
			return true;
	return false;
}

enum format format_of(const struct line *first)
{
	size_t numbers = count_leading_numbers(first);

	if (first->count >= 2 && is_htsim_heading(first->words[0]) &&
	    isdigit((unsigned char)*first->words[1]))
		return FORMAT_HTSIM;
	if (is_configuration_key(first->words[0]))
		return FORMAT_NS3_CONFIG;
	/* Six numbers could also be ns-3's three counts, and then the ids of three switches. */
	if (first->count == 6 &&
	    (numbers == 5 || (numbers == 6 && strcmp(first->words[1], "3") != 0)))
		return FORMAT_SIMAI_TOPOLOGY;
	if (numbers >= 3)
		return FORMAT_NS3_TOPOLOGY;
	if (numbers == first->count)
		return numbers == 1 ? FORMAT_NS3_FLOWS : FORMAT_SIZES;
	return FORMAT_UNKNOWN;
}

bool format_explain(enum format format, struct topology_error *error)
{
	static const char *const explanations[] = {
		[FORMAT_NS3_TOPOLOGY] = "an ns-3 topology, which goes with --topology",
		[FORMAT_SIMAI_TOPOLOGY] = "a SimAI topology, which goes with --topology",
		[FORMAT_NS3_CONFIG] = "HPCC's config.txt, which goes with --topology",
		[FORMAT_NS3_FLOWS] = "a flow file, which goes with --flows",
		[FORMAT_SIZES] = "a distribution of flow sizes, which a flow's 'sizes' can name",
		[FORMAT_HTSIM] = "an htsim file, which goes with --topology or --flows",
	};

	return format != FORMAT_UNKNOWN &&
	       error_append(error, ". This looks like %s", explanations[format]);
}

void notice_surplus(struct topology *topology, struct tokens *tokens, uint32_t count,
		    const char *items)
{
	/* The simulators' own files end with prose, which is no item. */
	if (!tokens_at_end(tokens) && isdigit(tokens_peek(tokens)))
		topology_add_notice(topology, (struct place){ tokens->place.path, tokens->line },
				    "the count of %s is %u, so the file is ignored from here on",
				    items, count);
}
