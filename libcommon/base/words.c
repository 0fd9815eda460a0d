#include "libcommon/base/words.h"

#include "libcommon/base/alloc.h"

#define BLANKS " \t\n"

// Returns what follows the word, or NULL if a quote is not closed.
static const char *copy_word(const char *line, char *word)
{
	char quote = '\0';
	for (; *line && (quote || !strchr(BLANKS, *line)); line++) {
		const bool is_escape = *line == '\\' && line[1] && quote != '\'' &&
		                       (!quote || strchr("\"\\$`", line[1]));
		if (is_escape)
			*word++ = *++line;
		else if (quote && *line == quote)
			quote = '\0';
		else if (!quote && (*line == '\'' || *line == '"'))
			quote = *line;
		else
			*word++ = *line;
	}
	*word = '\0';
	return quote ? NULL : line;
}

bool words_split(struct words *words, const char *line, struct error *err)
{
	char *room = arena_alloc(&words->arena, strlen(line) + 1);
	for (const char *rest = line;; room += strlen(room) + 1) {
		RESERVE(words->items, words->capacity, words->count + 1);
		words->items[words->count] = NULL;
		rest += strspn(rest, BLANKS);
		if (!*rest)
			return true;
		rest = copy_word(rest, room);
		if (!rest)
			return error_set(err, "a quote is not closed in: %s", line);
		words->items[words->count++] = room;
	}
}

void words_free(struct words *words)
{
	free(words->items);
	arena_free(&words->arena);
	*words = (struct words){0};
}
