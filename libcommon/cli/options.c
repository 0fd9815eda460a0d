#include "libcommon/cli/options.h"

#include <getopt.h>

#include "libcommon/base/buffer.h"
#include "libcommon/base/scan.h"
#include "libcommon/cli/cli.h"
#include "libcommon/cli/help.h"
#include "libcommon/cli/option_types.h"

enum {
	MAX_OPTIONS = 128,
	FIRST_CODE = 256, // of the long options, for getopt_long()
	CODE_UNKNOWN = '?',
	CODE_LACKS_VALUE = ':',
};

struct known_option {
	const struct option_row *row;
	size_t offset; // of its field in the program's struct
	bool is_given;
	const struct given_option *applied;
};

struct given_option {
	int code;
	struct known_option *known; // NULL after a mistake
	const char *text;
	const char *long_word; // as it was typed, or NULL for a letter
	int mistaken;          // getopt's optopt
};

// A process has one command line.
static struct {
	const struct program *program;
	struct known_option known[MAX_OPTIONS];
	size_t known_count;
	struct given_option *given;
	size_t given_count;
	struct operands operands;
} line;

// NOLINTNEXTLINE(misc-no-recursion): the tables are ours
static void add_known(const struct option_row *rows, size_t offset)
{
	for (const struct option_row *row = rows; row->name || row->help || row->table; row++) {
		if (row->table)
			add_known(row->table, offset + row->at.offset);
		else if (row->name && line.known_count == MAX_OPTIONS)
			abort();
		else if (row->name)
			line.known[line.known_count++] = (struct known_option){
				.row = row, .offset = offset + row->at.offset};
	}
}

static int argument_kind(const struct option_row *row)
{
	return !row->value            ? no_argument
	       : row->value[0] == '[' ? optional_argument
	                              : required_argument;
}

static void describe_to_getopt(struct buffer *letters, struct option *words)
{
	buffer_add_str(letters, line.program->runs_command ? STR("+:") : STR(":"));
	for (size_t i = 0; i < line.known_count; i++) {
		const struct option_row *row = line.known[i].row;
		words[i] =
			(struct option){row->name, argument_kind(row), NULL, FIRST_CODE + (int)i};
		if (row->letter)
			buffer_printf(letters, "%c%.*s", row->letter, argument_kind(row), "::");
	}
}

// The only marked option that the word abbreviates, or NULL.
static const struct option *find_winner(const char *word, const struct option *words)
{
	const struct option *winner = NULL;
	for (size_t i = 0; i < line.known_count && strncmp(word, "--", 2) == 0; i++) {
		if (!line.known[i].row->wins_abbreviations ||
		    strncmp(words[i].name, word + 2, strcspn(word + 2, "=")) != 0)
			continue;
		if (winner)
			return NULL;
		winner = &words[i];
	}
	return winner;
}

static struct known_option *find_by_code(int code)
{
	for (size_t i = 0; i < line.known_count; i++)
		if (code == FIRST_CODE + (int)i || code == line.known[i].row->letter)
			return &line.known[i];
	return NULL;
}

static struct known_option *find_by_name(struct str name)
{
	for (size_t i = 0; i < line.known_count; i++)
		if (str_equal(name, str_from(line.known[i].row->name)))
			return &line.known[i];
	abort(); // a misspelling in a table
}

struct operands options_read(const struct program *program, int argc, char **argv)
{
	cli_init(program->name, program->usage_status ? program->usage_status : EXIT_USAGE);
	line.program = program;
	add_known(program->options, 0);
	AUTO(buffer_free) struct buffer letters = {0};
	struct option words[MAX_OPTIONS + 1] = {0};
	describe_to_getopt(&letters, words);

	opterr = 0;
	for (size_t capacity = 0;;) {
		const int before = optind;
		const struct option *winner =
			optind < argc ? find_winner(argv[optind], words) : NULL;
		const struct option alone[2] = {winner ? *winner : (struct option){0}};
		const int code = getopt_long(argc, argv, buffer_cstring(&letters),
		                             winner ? alone : words, NULL);
		if (code == -1)
			break;
		// Inside a cluster of letters, optind has not moved yet.
		const bool is_long = optind > before && strncmp(argv[optind - 1], "--", 2) == 0;
		struct known_option *known = find_by_code(code);
		if (known)
			known->is_given = true;
		RESERVE(line.given, capacity, line.given_count + 1);
		line.given[line.given_count++] = (struct given_option){
			code, known, optarg, is_long ? argv[optind - 1] : NULL, optopt};
	}
	const int first = MIN(optind, argc);
	line.operands = (struct operands){argv + first, (size_t)(argc - first)};
	return line.operands;
}

static void complain(const struct given_option *given, bool is_lenient)
{
	const char letter[] = {'-', (char)given->mistaken, '\0'};
	const char *name = given->long_word ? given->long_word : letter;
	const char *kind = given->long_word ? "unknown or ambiguous" : "unknown";
	const bool has_needless_value = given->long_word && given->mistaken;
	if (given->code == CODE_LACKS_VALUE)
		cli_usage_error("%s needs a value", name);
	if (is_lenient && has_needless_value)
		message_warn("ignoring %s: that option takes no value", name);
	else if (is_lenient)
		message_warn("ignoring the %s option %s", kind, name);
	else if (has_needless_value)
		cli_usage_error("%s: that option takes no value", name);
	else
		cli_usage_error("%s option %s", kind, name);
}

static void apply(const struct given_option *given, void *opts, bool is_lenient)
{
	const struct option_row *row = given->known->row;
	AUTO(buffer_free) struct buffer name = {0};
	if (given->code < FIRST_CODE)
		buffer_printf(&name, "-%c", row->letter);
	else
		buffer_printf(&name, "--%s", row->name);
	const struct given_option *earlier =
		line.program->overrides_silently ? NULL : given->known->applied;
	if (earlier && row->type == option_pattern)
		cli_usage_error("%s is given twice; join the patterns with |",
		                buffer_cstring(&name));
	if (earlier && row->is_once)
		cli_usage_error("%s is given twice; give it once", buffer_cstring(&name));
	if (earlier && earlier->text && row->type && !row->is_repeatable && !is_lenient &&
	    (!given->text || strcmp(earlier->text, given->text) != 0))
		message_warn("--%s is given more than once, so '%s' is ignored", row->name,
		             earlier->text);
	given->known->applied = given;
	if (row->type)
		row->type(&(struct option_use){row, buffer_cstring(&name), given->text,
		                               (char *)opts + given->known->offset});
}

static void check_relations(const struct option_row *row)
{
	for (struct str rest = str_from(row->excludes ? row->excludes : ""); rest.len > 0;) {
		const struct known_option *other = find_by_name(scan_field(&rest, STR(" ")));
		if (other->is_given)
			cli_usage_error("--%s and --%s exclude each other", row->name,
			                other->row->name);
	}
	AUTO(buffer_free) struct buffer missing = {0};
	for (struct str rest = str_from(row->needs ? row->needs : ""); rest.len > 0;) {
		const struct known_option *other = find_by_name(scan_field(&rest, STR(" ")));
		if (other->is_given)
			return;
		buffer_printf(&missing, "%s--%s", missing.len ? " or " : "", other->row->name);
	}
	if (missing.len > 0)
		cli_usage_error("--%s needs %s", row->name, buffer_cstring(&missing));
}

void options_apply(void *opts, bool is_lenient)
{
	for (size_t i = 0; i < line.given_count; i++) {
		if (line.given[i].known)
			apply(&line.given[i], opts, is_lenient);
		else
			complain(&line.given[i], is_lenient);
	}
	const struct program *program = line.program;
	if (line.operands.count > program->max_operands)
		cli_usage_error("'%s' %s", line.operands.words[program->max_operands],
		                program->too_many_operands
		                        ? program->too_many_operands
		                        : "belongs to no option. A value with spaces needs quotes");
	for (size_t i = 0; i < line.known_count; i++)
		if (line.known[i].is_given)
			check_relations(line.known[i].row);
}

struct operands options_parse(const struct program *program, int argc, char **argv, void *opts)
{
	options_read(program, argc, argv);
	options_apply(opts, false);
	return line.operands;
}

bool option_is_given(const char *name)
{
	return find_by_name(str_from(name))->is_given;
}

void option_help(const struct option_use *use)
{
	(void)use;
	AUTO(buffer_free) struct buffer help = {0};
	help_add(&help, line.program);
	cli_print_and_exit("%s", buffer_cstring(&help));
}

void option_version(const struct option_use *use)
{
	(void)use;
	cli_print_and_exit("%s (pipespy) %s\n", line.program->name, PIPESPY_VERSION);
}
