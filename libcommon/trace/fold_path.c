#include "libcommon/trace/fold_path.h"

#include "libcommon/base/named.h"
#include "libcommon/base/scan.h"

#define DIGITS "0123456789"
#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
	// In a longer one, a search for each byte of a set beats one in the set for each byte.
	SHORT_TEXT = 32,
	MAX_SCHEME = 24,
	MAX_WORD = 24,
	MAX_ABBREVIATION = 4,
	LETTERS_PER_ODDNESS = 8, // with fewer, they are taken for a token
	MAX_EXTENSION = 5,
	TEMPORARY_LETTERS = 6, // what mkstemp() makes up
};

// What a run of letters and digits looks like.
enum piece {
	PIECE_WORD,
	PIECE_NUMBER,
	PIECE_RANDOM,
};

static bool is_lower(char byte)
{
	return byte >= 'a' && byte <= 'z';
}

static bool is_upper(char byte)
{
	return byte >= 'A' && byte <= 'Z';
}

static bool is_one_of(char byte, const char *set)
{
	return byte && strchr(set, byte);
}

static size_t length_before(struct str text, const char *set)
{
	if (text.len > SHORT_TEXT) {
		for (; *set; set++) {
			const char *found = memchr(text.data, *set, text.len);
			text.len = found ? (size_t)(found - text.data) : text.len;
		}
		return text.len;
	}
	size_t len = 0;
	while (len < text.len && !is_one_of(text.data[len], set))
		len++;
	return len;
}

static struct str first(struct str text, size_t len)
{
	return (struct str){text.data, len};
}

static struct str after(struct str text, size_t len)
{
	return len < text.len ? (struct str){text.data + len, text.len - len} : STR("");
}

static bool has_any(struct str text, const char *set)
{
	return length_before(text, set) < text.len;
}

static bool has_only(struct str text, const char *set)
{
	for (size_t i = 0; i < text.len; i++)
		if (!is_one_of(text.data[i], set))
			return false;
	return true;
}

static bool is_hex(struct str text)
{
	return has_only(text, DIGITS "abcdefABCDEF");
}

static bool is_vowel(char byte)
{
	return is_one_of(ascii_lower(byte), "aeiouy");
}

// Whether words of European languages, or a programmer's abbreviations, seldom have these together.
static bool is_odd_pair(char before, char byte)
{
	// The letters that are usual after each of a to z, beside vowels.
	static const char *const usual['z' - 'a' + 1] = {"bcdfghjklmnprstvwxz",
	                                                 "bjlmrs",
	                                                 "chklrstz",
	                                                 "bdglmprs",
	                                                 "bcdfghjklmnpqrstvwxz",
	                                                 "flrst",
	                                                 "ghlmnrs",
	                                                 "lmnprstw",
	                                                 "bcdfgjklmnpqrstvxz",
	                                                 "s",
	                                                 "lnrst",
	                                                 "bcdfgklmprstv",
	                                                 "blmpst",
	                                                 "cdfghjklmnprstvz",
	                                                 "bcdfgjklmnprstvwxz",
	                                                 "dfhlprst",
	                                                 "l",
	                                                 "bcdfgklmnprstvwz",
	                                                 "cfhklmnpqrstwz",
	                                                 "cfhlmprstwz",
	                                                 "bcdfglmnprstvxz",
	                                                 "r",
	                                                 "hlnprs",
	                                                 "cmpt",
	                                                 "bcdlmnprst",
	                                                 "tz"};
	before = ascii_lower(before);
	byte = ascii_lower(byte);
	if (before == 'q')
		return !is_one_of(byte, "ul");
	return !is_lower(before) || (!is_vowel(byte) && !is_one_of(byte, usual[before - 'a']));
}

// Of letters alone: how far they are from words in camel case. Real ones come to about 0.
static size_t oddness(struct str letters)
{
	size_t odd = 0;
	for (size_t from = 0, to = 1; from < letters.len; from = to++) {
		const char *text = letters.data;
		const bool is_capitals =
			to < letters.len && is_upper(text[from]) && is_upper(text[to]);
		size_t odd_pairs = 0, vowels = is_vowel(text[from]);
		for (; to < letters.len && is_upper(text[to]) == is_capitals; to++) {
			// The last capital of an abbreviation starts the next word.
			if (is_capitals && to + 1 < letters.len && is_lower(text[to + 1]))
				break;
			odd_pairs += is_odd_pair(text[to - 1], text[to]);
			vowels += is_vowel(text[to]);
		}
		const size_t len = to - from;
		odd += odd_pairs + (len == 1) + (len <= 3 && is_capitals) +
		       (len <= 2 || vowels == 0);
		odd += len > MAX_WORD ? len : 0;
	}
	return odd;
}

// "v1beta2"
static bool is_api_version(struct str text)
{
	uint64_t number;
	return scan_prefix(&text, STR("v")) && scan_number(&text, &number) && number < 100 &&
	       (scan_prefix(&text, STR("alpha")) || scan_prefix(&text, STR("beta"))) &&
	       text.len <= 2 && has_only(text, DIGITS);
}

// A word may have one short number: "oauth2", "v1", "i18n", "Utf8Validator".
static enum piece piece_kind(struct str piece)
{
	size_t digits = 0, number_at = 0;
	for (size_t i = 0; i < piece.len; i++) {
		if (!scan_is_digit(piece.data[i]) && !is_lower(ascii_lower(piece.data[i])))
			return PIECE_RANDOM;
		if (scan_is_digit(piece.data[i]) && digits++ == 0)
			number_at = i;
	}
	if (digits == piece.len)
		return digits ? PIECE_NUMBER : PIECE_WORD;
	const struct str start = first(piece, digits ? number_at : piece.len);
	const struct str end = after(piece, start.len + digits);
	if (is_api_version(piece))
		return PIECE_WORD;
	if (digits > 2 || has_any(end, DIGITS) ||
	    (piece.len >= 6 && is_hex(piece) && (digits || piece.len >= 8)))
		return PIECE_RANDOM;
	if (piece.len <= MAX_ABBREVIATION)
		return has_any(piece, SMALL_LETTERS) && has_any(after(piece, 1), CAPITALS)
		               ? PIECE_RANDOM
		               : PIECE_WORD;
	const bool splits_word = digits && end.len > 0 && (start.len == 0 || is_lower(end.data[0]));
	const size_t odd = oddness(start) + oddness(end) + (digits > 0);
	return splits_word || (odd >= 3 && odd * LETTERS_PER_ODDNESS > piece.len) ? PIECE_RANDOM
	                                                                          : PIECE_WORD;
}

static bool is_placeholder(struct str text)
{
	static const char *const placeholders[] = {"{id}", "{email}", "{date}"};
	return FIND_NAMED(placeholders, text);
}

static bool starts_with_date(struct str text)
{
	static const char shape[] = "0000-00-00";
	for (size_t i = 0; i < strlen(shape); i++)
		if (i >= text.len ||
		    (shape[i] == '0' ? !scan_is_digit(text.data[i]) : text.data[i] != '-'))
			return false;
	return true;
}

static bool has_at_sign(struct str text)
{
	return has_any(after(text, 1), "@") || (text.len && memmem(text.data, text.len, "%40", 3));
}

// Adds the words up to the first piece that is none, and a placeholder for all the rest. Pieces of
// a token can look like words, so with `is_strict` no word is kept before a random piece.
static void add_words(struct str text, bool is_strict, struct buffer *out)
{
	static const char separators[] = "-_.:~/ ";
	size_t kept = text.len, last_word = 0;
	bool is_random = false, has_capital = false;
	for (size_t at = 0; at < text.len && !is_random;) {
		const struct str piece =
			first(after(text, at), length_before(after(text, at), separators));
		const bool is_last = at + piece.len == text.len;
		const enum piece kind =
			is_last && is_placeholder(piece) ? PIECE_WORD : piece_kind(piece);
		is_random = kind == PIECE_RANDOM;
		if (kind != PIECE_WORD && kept == text.len)
			kept = is_random ? last_word : at;
		at += piece.len + 1;
		// Only words in small letters are trusted to be no part of a token that follows.
		has_capital |= !has_only(piece, SMALL_LETTERS);
		if (!has_capital && (piece.len > 2 || str_equal(piece, STR("wp"))))
			last_word = MIN(at, text.len);
	}
	const bool is_address = has_at_sign(text);
	if (is_address || (is_random && is_strict))
		kept = 0;
	buffer_add_str(out, first(text, kept));
	if (kept < text.len)
		buffer_add_str(out, is_address                            ? STR("{email}")
		                    : starts_with_date(after(text, kept)) ? STR("{date}")
		                                                          : STR("{id}"));
}

// With its dot; empty if there is none.
static struct str extension_of(struct str name)
{
	const struct str last = str_after_last(name, '.');
	const bool is_extension = last.len > 0 && last.len + 1 < name.len &&
	                          last.len <= MAX_EXTENSION && is_lower(last.data[0]) &&
	                          has_only(last, SMALL_LETTERS "234") && !has_at_sign(name);
	return after(name, is_extension ? name.len - last.len - 1 : name.len);
}

static void add_segment(struct str segment, bool is_strict, struct buffer *out)
{
	const struct str extension = extension_of(segment);
	add_words(first(segment, segment.len - extension.len), is_strict, out);
	buffer_add_str(out, extension);
}

static void limit_length(struct buffer *out, size_t start, bool is_cut)
{
	static const char ellipsis[] = "...";
	if (out->len - start <= FOLDED_PATH_MAX && !is_cut)
		return;
	out->len = MIN(out->len, start + FOLDED_PATH_MAX - strlen(ellipsis));
	while (out->len > start && !is_one_of(out->data[out->len - 1], "/_"))
		out->len--;
	buffer_add_str(out, str_from(ellipsis));
}

// Without the query, or else without a last segment that was cut and so cannot be judged.
static struct str whole_segments(struct str path, const char *ends, bool *is_cut)
{
	const size_t len = length_before(path, ends);
	*is_cut &= len == path.len;
	return first(path, *is_cut ? len - str_after_last(path, '/').len : len);
}

static void add_url_path(struct str path, bool is_cut, size_t start, struct buffer *out)
{
	path = whole_segments(path, "?#", &is_cut);
	while (path.len > 0 && out->len - start <= FOLDED_PATH_MAX) {
		const size_t len = length_before(path, "/");
		add_segment(first(path, length_before(first(path, len), ";")), true, out);
		if (len < path.len)
			buffer_add_char(out, '/');
		path = after(path, len + 1);
	}
	limit_length(out, start, is_cut);
}

// With its "://"; 0 if there is none.
static size_t scheme_length(struct str url)
{
	const size_t len = length_before(url, ":");
	const bool is_scheme =
		len > 0 && len <= MAX_SCHEME && str_starts_with(after(url, len), STR("://"));
	for (size_t i = 0; is_scheme && i < len; i++)
		if (!is_lower(ascii_lower(url.data[i])) && !is_one_of(url.data[i], DIGITS "+-."))
			return 0;
	return is_scheme ? len + strlen("://") : 0;
}

static bool is_host(struct str text)
{
	const bool is_ipv6 = str_starts_with(text, STR("["));
	const size_t len = is_ipv6 ? length_before(text, "]") + 1 : length_before(text, ":");
	for (size_t i = 0; i < MIN(len, text.len); i++)
		if (!is_lower(ascii_lower(text.data[i])) && !scan_is_digit(text.data[i]) &&
		    !is_one_of(text.data[i], is_ipv6 ? "[]:." : "-._"))
			return false;
	const struct str port = after(text, len + 1);
	return len == text.len || (port.len > 0 && text.data[len] == ':' &&
	                           port.len <= strlen("65535") && has_only(port, DIGITS));
}

// Removes all before the path, and returns the host and port; none if they cannot be told.
static struct str take_host(struct str *url, bool is_cut)
{
	*url = after(*url, str_starts_with(*url, STR("//")) ? 2 : scheme_length(*url));
	size_t len = length_before(*url, "/?#");
	struct str host = str_after_last(first(*url, len), '@');
	if (!is_host(host) && has_any(after(*url, len), "@")) {
		// A password with a slash in it, which nobody encoded.
		*url = after(*url, len + length_before(after(*url, len), "@") + 1);
		len = length_before(*url, "/?#");
		host = str_after_last(first(*url, len), '@');
	}
	const bool is_known = is_host(host) && (len < url->len || !is_cut);
	*url = is_known ? after(*url, len) : STR("");
	return is_known ? host : STR("");
}

void fold_url_path(struct str uri, bool is_cut, struct buffer *out)
{
	// A client may ask for a whole URL, as it would ask a proxy.
	if (scheme_length(uri))
		take_host(&uri, is_cut);
	add_url_path(uri, is_cut, out->len, out);
}

static void add_url(struct str url, bool is_cut, size_t start, struct buffer *out)
{
	buffer_add_str(out, take_host(&url, is_cut));
	add_url_path(url, is_cut, start, out);
}

void fold_url(struct str url, bool is_cut, struct buffer *out)
{
	if (str_equal_but_for_case(first(url, MIN(url.len, strlen("data:"))), STR("data:")) &&
	    !is_host(first(url, length_before(url, "/"))))
		buffer_add_str(out, STR("data:"));
	else
		add_url(url, is_cut, out->len, out);
}

// Caches spread their files over folders named after a hash: 3f/a9/3fa9...
static bool is_hash_folder(struct str path)
{
	size_t len = length_before(path, "/");
	if (len == 0 || len > 2)
		return false;
	for (size_t level = 0; level < 4 && len > 0 && len <= 2 && len < path.len; level++) {
		if (len == 2 && !is_hex(first(path, len)))
			return false;
		path = after(path, len + 1);
		len = length_before(path, "/");
	}
	const struct str name = first(path, length_before(first(path, len), "."));
	return name.len >= 16 && piece_kind(name) == PIECE_RANDOM;
}

// Names such as "DB2Platform.php" look random, but a generated file's has more digits.
static bool is_class_file(struct str name)
{
	size_t digits = 0;
	for (size_t i = 0; i < name.len; i++)
		digits += scan_is_digit(name.data[i]);
	return str_ends_with(name, STR(".php")) && digits <= 3 && is_upper(name.data[0]) &&
	       has_only(name, SMALL_LETTERS CAPITALS DIGITS "_.");
}

// "8.2", "v10.11.6" or "php8.2-fpm.sock". A file's name must start with a word, as a price's does
// not.
static bool is_versioned(struct str name, bool is_folder)
{
	const struct str word = first(name, length_before(name, DIGITS));
	struct str rest = after(name, word.len);
	size_t parts = 0;
	uint64_t number;
	do {
		if (!scan_number(&rest, &number) || number >= 100)
			return false;
		parts++;
	} while (rest.len > 1 && scan_is_digit(rest.data[1]) && scan_prefix(&rest, STR(".")));
	return parts >= 2 && parts <= 3 && (is_folder || word.len > 0) && name.len <= MAX_WORD &&
	       has_only(word, SMALL_LETTERS "-") && has_only(rest, SMALL_LETTERS "-.");
}

// How much of a file's name comes before a session id or what tempnam() made up; else all of it.
static size_t fixed_length(struct str folder, struct str name)
{
	if (str_starts_with(name, STR("sess_")))
		return strlen("sess_");
	if (name.len < TEMPORARY_LETTERS || !str_equal(folder, STR("tmp")) || has_any(name, ".{"))
		return name.len;
	const size_t len = name.len - TEMPORARY_LETTERS;
	const bool is_made_up = str_equal(first(name, len), STR("php")) ||
	                        !has_only(after(name, len), SMALL_LETTERS "-_");
	return is_made_up && len <= 8 && has_only(first(name, len), SMALL_LETTERS "-_") ? len
	                                                                                : name.len;
}

void fold_file_path(struct str path, bool is_cut, struct buffer *out)
{
	static const char *const local[] = {"file://",           "php://", "phar://",
	                                    "glob://",           "zip://", "compress.zlib://",
	                                    "compress.bzip2://", "unix://"};
	const size_t start = out->len;
	if (str_equal_but_for_case(first(path, MIN(path.len, strlen("data:"))), STR("data:"))) {
		buffer_add_str(out, STR("data:"));
		return;
	}
	for (size_t len; (len = scheme_length(path)) > 0; path = after(path, len)) {
		buffer_add_str(out, first(path, len));
		if (!FIND_NAMED(local, first(path, len))) {
			add_url(path, is_cut, start, out);
			return;
		}
	}
	path = whole_segments(path, "?", &is_cut);
	for (struct str folder = {0}; path.len > 0 && out->len - start <= FOLDED_PATH_MAX;) {
		const struct str name = first(path, length_before(path, "/"));
		const size_t fixed = is_hash_folder(path)   ? 0
		                     : name.len == path.len ? fixed_length(folder, name)
		                                            : name.len;
		// php://filter/resource=... can hold any other URL.
		if (has_any(name, "=") && has_any(name, ":")) {
			is_cut = true;
			break;
		}
		if (fixed < name.len) {
			buffer_add_str(out, first(name, fixed));
			buffer_add_str(out, STR("{id}"));
		} else if (is_class_file(name) || is_versioned(name, name.len < path.len)) {
			buffer_add_str(out, name);
		} else {
			add_segment(name, false, out);
		}
		if (name.len < path.len)
			buffer_add_char(out, '/');
		folder = name;
		path = after(path, name.len + 1);
	}
	limit_length(out, start, is_cut);
}

void fold_name(struct str name, bool is_cut, struct buffer *out)
{
	const size_t start = out->len;
	add_words(name, false, out);
	limit_length(out, start, is_cut);
}

// Removes a word of the shell, and gives it without its quotes. False if it is not all there, or if
// only a shell could tell where it ends.
static bool take_shell_word(struct str *command, bool is_cut, struct buffer *word)
{
	while (command->len > 0 && is_one_of(command->data[0], " \t\n;&({"))
		*command = after(*command, 1);
	word->len = 0;
	char quote = '\0';
	size_t at = 0;
	for (; at < command->len && (quote || !is_one_of(command->data[at], " \t\n;&|<>)")); at++) {
		const char byte = command->data[at];
		if ((quote != '\'' && is_one_of(byte, "`({")) ||
		    (!quote && str_starts_with(after(*command, at), STR("$'"))))
			return false;
		if (quote ? byte == quote : is_one_of(byte, "'\""))
			quote = (char)(quote ? '\0' : byte);
		else if (byte == '\\' && quote != '\'' && at + 1 < command->len)
			buffer_add_char(word, command->data[++at]);
		else
			buffer_add_char(word, byte);
	}
	const bool is_whole = !quote && (at < command->len || !is_cut);
	*command = after(*command, at);
	return is_whole && word->len > 0;
}

void fold_command(struct str command, bool is_cut, struct buffer *out)
{
	// These start another program, or only prepare for one.
	static const char *const wrappers[] = {"cd",   "env",   "exec", "export",
	                                       "nice", "nohup", "sudo"};
	AUTO(buffer_free) struct buffer word = {0};
	const char *const *wrapper = NULL;
	while (take_shell_word(&command, is_cut, &word)) {
		const struct str program = str_after_last(buffer_str(&word), '/');
		if (has_any(buffer_str(&word), "="))
			continue;
		// Which of a wrapper's options take a value is not known.
		if (word.data[0] == '-')
			break;
		wrapper = FIND_NAMED(wrappers, program);
		if (!wrapper) {
			const size_t start = out->len;
			add_segment(program, false, out);
			limit_length(out, start, false);
			return;
		}
		if (str_equal(program, STR("cd")) && !take_shell_word(&command, is_cut, &word))
			break;
	}
	if (wrapper)
		buffer_add_str(out, str_from(*wrapper));
}
