#include "simulator/topology/import/tokens.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "simulator/base/units.h"

int tokens_peek(const struct tokens *tokens)
{
	return ungetc(getc_unlocked(tokens->stream), tokens->stream);
}

struct tokens tokens_start(FILE *stream, const char *path, struct topology_error *error)
{
	struct tokens tokens = { stream, error, .place = { path, 1 }, .line = 1 };

	for (const char *mark = BYTE_ORDER_MARK; *mark && tokens_peek(&tokens) == (uint8_t)*mark;
	     mark++)
		getc_unlocked(stream);
	return tokens;
}

FILE *open_named_file(const char *path, struct place named_at, struct topology_error *error)
{
	struct stat file;
	bool is_special = stat(path, &file) == 0 && !S_ISREG(file.st_mode);
	FILE *stream = is_special ? NULL : fopen(path, "re");

	if (!stream)
		error_at(error, named_at, "cannot open '%.300s': %s", path,
			 is_special ? "it is not a regular file" : strerror(errno));
	return stream;
}

/* A line may end with LF, CRLF or CR. */
static bool ends_line(int next)
{
	return next == '\n' || next == '\r' || next == EOF;
}

void tokens_skip_line(const struct tokens *tokens)
{
	while (!ends_line(tokens_peek(tokens)))
		getc_unlocked(tokens->stream);
}

bool tokens_at_end_of_line(const struct tokens *tokens)
{
	int next;

	while (!ends_line(next = tokens_peek(tokens)) && isspace(next))
		getc_unlocked(tokens->stream);
	if (next == '#')
		tokens_skip_line(tokens);
	return ends_line(tokens_peek(tokens));
}

/* A file that cannot be read is not at its end, so that tokens_next gets to report the cause. */
bool tokens_at_end(struct tokens *tokens)
{
	for (; tokens_at_end_of_line(tokens); tokens->line++) {
		int next = getc_unlocked(tokens->stream);

		if (next == EOF)
			return !ferror(tokens->stream);
		if (next == '\r' && tokens_peek(tokens) == '\n')
			getc_unlocked(tokens->stream);
	}
	return false;
}

bool tokens_next(struct tokens *tokens, const char *what)
{
	size_t length = 0;
	int next;

	if (tokens_at_end(tokens))
		return error_at(tokens->error, tokens->place,
				"the file ends before the next %s, with less than it declares",
				what);
	if (ferror(tokens->stream))
		return error_at(tokens->error, (struct place){ tokens->place.path, 0 },
				"cannot read it: %s", strerror(errno));
	tokens->place.line = tokens->line;
	while ((next = getc_unlocked(tokens->stream)) != EOF && !isspace(next)) {
		if (!next || length == sizeof(tokens->word) - 1)
			return error_at(tokens->error, tokens->place,
					"the %s is no short word of text", what);
		tokens->word[length++] = (char)next;
	}
	ungetc(next, tokens->stream);
	tokens->word[length] = '\0';
	return true;
}

bool tokens_next_on_line(struct tokens *tokens, const char *what)
{
	if (tokens_at_end_of_line(tokens))
		return error_at(tokens->error, tokens->place, "this line lacks the value of %s",
				what);
	return tokens_next(tokens, what);
}

bool tokens_read_value(struct tokens *tokens, const struct key *key, void *target)
{
	return tokens_next_on_line(tokens, key->name) &&
	       key_parse(key, target, tokens->word, tokens->place, tokens->error);
}

static bool is_unit(const char *word)
{
	char quantity[sizeof(token)];
	uint64_t value;

	snprintf(quantity, sizeof(quantity), "1%.32s", word);
	return !parse_time(quantity, &value) || !parse_size(quantity, &value) ||
	       !parse_rate(quantity, &value);
}

bool tokens_check_no_unit(const struct tokens *tokens)
{
	return isdigit((unsigned char)*tokens->word) || !is_unit(tokens->word) ||
	       error_at(tokens->error, tokens->place,
			"the unit '%.32s' would be ignored: give the number in the key's own unit, "
			"or a rate as one word, such as 50Mb/s",
			tokens->word);
}

bool tokens_read(struct tokens *tokens, const struct key *keys, void *target)
{
	for (; keys->name; keys++)
		if (!tokens_next(tokens, keys->name) ||
		    !key_parse(keys, target, tokens->word, tokens->place, tokens->error))
			return false;
	return true;
}

bool tokens_read_line(struct tokens *tokens, const char *what, struct line *line)
{
	line->count = 0;
	do {
		if (!tokens_next(tokens, what))
			return false;
		if (line->count < MAX_LINE_WORDS && strlen(tokens->word) >= sizeof(token))
			return error_at(tokens->error, tokens->place,
					"the %s is no short word of text", what);
		if (line->count < MAX_LINE_WORDS)
			memcpy(line->words[line->count], tokens->word, sizeof(token));
		line->count++;
	} while (!tokens_at_end_of_line(tokens));
	line->place = tokens->place;
	return true;
}
