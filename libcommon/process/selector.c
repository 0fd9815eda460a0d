#include "libcommon/process/selector.h"

#include <getopt.h>
#include <pwd.h>
#include <regex.h>

#include "libcommon/base/pattern.h"
#include "libcommon/base/words.h"
#include "libcommon/process/pgrep.h"
#include "libcommon/process/process.h"

#define ANY_ID (-1)

struct selector {
	struct words words;
	struct pgrep *pgrep;     // if set, it decides alone
	struct pattern *pattern; // likewise
	struct pid_list pids;    // likewise
	bool has_regex;
	regex_t regex;
	bool by_command_line;
	int64_t user;
	int64_t parent;
	struct buffer text;
};

static struct selector *selector_new(void)
{
	struct selector *selector = xcalloc(1, sizeof(*selector));
	selector->user = selector->parent = ANY_ID;
	return selector;
}

static bool parse_id(const char *text, int64_t *id)
{
	char *end;
	const bool is_first = *id == ANY_ID;
	*id = strtoll(text, &end, 10);
	return is_first && end > text && !*end && *id > 0;
}

static bool parse_user(const char *text, int64_t *id)
{
	const struct passwd *user = *id == ANY_ID ? getpwnam(text) : NULL;
	if (user)
		*id = user->pw_uid;
	return user || parse_id(text, id);
}

struct name_rule {
	const char *source;
	bool is_exact;
	bool ignores_case;
};

// False if there is anything that only pgrep knows.
static bool parse_usual(struct selector *selector, struct name_rule *rule)
{
	static const struct option usual[] = {
		{"full", no_argument, NULL, 'f'},         {"exact", no_argument, NULL, 'x'},
		{"ignore-case", no_argument, NULL, 'i'},  {"euid", required_argument, NULL, 'u'},
		{"parent", required_argument, NULL, 'P'}, {0},
	};
	// getopt_long() reorders them.
	const int count = (int)selector->words.count;
	AUTO(free) char **words = xcalloc((size_t)count + 1, sizeof(*words));
	memcpy(words, selector->words.items, (size_t)count * sizeof(*words));

	bool is_usual = true;
	optind = 0;
	for (int option;
	     is_usual && (option = getopt_long(count, words, ":fxiu:P:", usual, NULL)) != -1;) {
		selector->by_command_line |= option == 'f';
		rule->is_exact |= option == 'x';
		rule->ignores_case |= option == 'i';
		is_usual = option == 'u'   ? parse_user(optarg, &selector->user)
		           : option == 'P' ? parse_id(optarg, &selector->parent)
		                           : option != '?' && option != ':';
	}
	rule->source = optind < count ? words[optind] : NULL;
	const bool selects = rule->source || selector->user != ANY_ID || selector->parent != ANY_ID;
	is_usual = is_usual && count - optind <= 1 && selects;
	optind = 0;
	return is_usual;
}

static bool compile(struct selector *selector, struct name_rule rule, struct error *err)
{
	buffer_printf(&selector->text, rule.is_exact ? "^(%s)$" : "%s", rule.source);
	const int code = regcomp(&selector->regex, buffer_cstring(&selector->text),
	                         REG_EXTENDED | REG_NOSUB | (rule.ignores_case ? REG_ICASE : 0));
	selector->has_regex = code == 0;
	if (code == 0)
		return true;
	char cause[256];
	regerror(code, &selector->regex, cause, sizeof(cause));
	return error_set(err, "'%s' is not a POSIX extended pattern: %s", rule.source, cause);
}

struct selector *selector_from_pgrep(const char *arguments, struct error *err)
{
	struct selector *selector = selector_new();
	struct name_rule rule = {0};
	bool ok = words_split(&selector->words, "pgrep", err) &&
	          words_split(&selector->words, arguments, err);
	if (ok && !parse_usual(selector, &rule))
		selector->pgrep = pgrep_new(selector->words.items);
	else if (ok && rule.source)
		ok = compile(selector, rule, err);
	if (ok)
		return selector;
	selector_free(selector);
	return NULL;
}

struct selector *selector_from_pattern(const char *source, struct error *err)
{
	struct pattern *pattern = pattern_compile(source, err);
	if (!pattern)
		return NULL;
	struct selector *selector = selector_new();
	selector->pattern = pattern;
	return selector;
}

struct selector *selector_from_pids(struct pid_list pids)
{
	struct selector *selector = selector_new();
	selector->pids = pids;
	return selector;
}

void selector_free(struct selector *selector)
{
	pid_list_free(&selector->pids);
	if (selector->has_regex)
		regfree(&selector->regex);
	if (selector->pgrep)
		pgrep_free(selector->pgrep);
	pattern_free(selector->pattern);
	words_free(&selector->words);
	buffer_free(&selector->text);
	free(selector);
}

bool selector_begin(struct selector *selector, struct error *err)
{
	if (selector_is_list(selector))
		return pid_list_bind(&selector->pids, err);
	return !selector->pgrep || pgrep_ask(selector->pgrep, err);
}

bool selector_matches(struct selector *selector, pid_t pid)
{
	if (selector_is_list(selector))
		return pid_list_has(&selector->pids, pid);
	if (selector->pgrep)
		return pgrep_lists(selector->pgrep, pid);
	struct buffer *text = &selector->text;
	if (selector->pattern) {
		struct error ignored;
		bool is_match = false;
		return process_peek_title(pid, true, text) &&
		       pattern_test(selector->pattern, buffer_str(text), &is_match, &ignored) &&
		       is_match;
	}

	struct process_stat stat;
	if (selector->has_regex &&
	    (!process_peek_title(pid, selector->by_command_line, text) ||
	     regexec(&selector->regex, buffer_cstring(text), 0, NULL, 0) != 0))
		return false;
	if (selector->parent != ANY_ID &&
	    (!process_peek_stat(pid, &stat) || stat.parent != selector->parent))
		return false;
	struct process_status status;
	return selector->user == ANY_ID ||
	       (process_peek_status(pid, &status) && status.uid == selector->user);
}

bool selector_is_list(const struct selector *selector)
{
	return selector->pids.count > 0;
}

bool selector_has_ended(const struct selector *selector)
{
	return selector_is_list(selector) && pid_list_has_ended(&selector->pids);
}

void selector_refresh(struct selector *selector, pid_visit_fn *visit, void *context)
{
	if (selector->pgrep)
		pgrep_refresh(selector->pgrep, visit, context);
}

bool process_choice_begin(const struct process_choice *choice, struct error *err)
{
	if (choice->selector)
		return selector_begin(choice->selector, err);
	AUTO(process_close) struct process *root = process_open(choice->pid, err);
	return root || error_prefix(err, "pid %d", choice->pid);
}
