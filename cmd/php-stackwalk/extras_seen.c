#include "cmd/php-stackwalk/extras_seen.h"

#include <inttypes.h>

#include "libcommon/base/message.h"
#include "libcommon/base/scan.h"

#define SHOWN_TYPES "a number, string or array"

// `place` is NAME@FILE:LINE.
static bool is_of_line_peek(struct str place, const struct line_peek *peek)
{
	uint64_t line;
	return scan_prefix(&place, peek->name) && scan_prefix(&place, STR("@")) &&
	       scan_prefix(&place, peek->file) && scan_prefix(&place, STR(":")) &&
	       scan_whole_number(place, &line) && (int64_t)line >= peek->first_line &&
	       (int64_t)line <= peek->last_line;
}

static void add_annotation(struct extras_seen *seen, const struct annotation *annotation)
{
	const struct extras_plan *plan = seen->plan;
	struct str key = annotation->key;
	if (scan_prefix(&key, STR("varpeek "))) {
		seen->has_query |= str_starts_with(key, STR("#pdo_sql@"));
		for (size_t i = 0; i < plan->line_peek_count; i++)
			seen->line_peeks[i] |= is_of_line_peek(key, &plan->line_peeks[i]);
	} else if (scan_prefix(&key, STR("glopeek "))) {
		for (size_t i = 0; i < plan->global_peek_count; i++)
			seen->global_peeks[i] |= str_equal(key, plan->global_peeks[i].label);
	} else {
		for (size_t i = 0; i < plan->traced_count; i++)
			seen->traced[i] |= str_equal(key, plan->traced[i].text);
	}
}

void extras_seen_add(struct extras_seen *seen, const struct sample *sample)
{
	const struct extras_plan *plan = seen->plan;
	if (!plan)
		return;
	if (!seen->traced) {
		seen->line_peeks = xcalloc(plan->line_peek_count, sizeof(bool));
		seen->global_peeks = xcalloc(plan->global_peek_count, sizeof(bool));
		seen->traced = xcalloc(plan->traced_count, sizeof(bool));
	}
	for (size_t i = 0; sample->request && i < REQUEST_PART_COUNT; i++)
		seen->has_request |= sample->request->has_part[i];
	for (size_t i = 0; i < sample->annotation_count; i++)
		add_annotation(seen, &sample->annotations[i]);
}

static void warn_of_line_peek(const struct line_peek *peek)
{
	AUTO(buffer_free) struct buffer lines = {0};
	buffer_add_int(&lines, peek->first_line);
	if (peek->last_line != peek->first_line)
		buffer_printf(&lines, "-%" PRId64, peek->last_line);
	message_warn("-e %.*s@%.*s:%s added nothing: no sample was there while that variable "
	             "held " SHOWN_TYPES ". Give the file's path exactly as the frames have it",
	             (int)peek->name.len, peek->name.data, (int)peek->file.len, peek->file.data,
	             buffer_cstring(&lines));
}

static void warn_of_traced(struct str expression, struct str function)
{
	message_warn(
		"--trace-var '%.*s' added nothing: it had no value at any sample%s%.*s. Check it "
		"with php-peek",
		(int)expression.len, expression.data, function.len > 0 ? " inside " : "",
		(int)function.len, function.len > 0 ? function.data : "");
}

void extras_seen_warn_of_rest(const struct extras_seen *seen)
{
	const struct extras_plan *plan = seen->plan;
	if (!seen->traced)
		return;
	if (plan->with_request && !seen->has_request)
		message_warn("-r found nothing: no sample was in a request with those parts. A "
		             "command-line script, a Swoole server too, has only a path (-r p)");
	if (plan->with_queries && !seen->has_query)
		message_warn(
			"-D added nothing: no sample was inside PDO::query, PDO::exec or "
			"PDOStatement::execute. It does not read other drivers, such as mysqli");
	for (size_t i = 0; i < plan->line_peek_count; i++)
		if (!seen->line_peeks[i])
			warn_of_line_peek(&plan->line_peeks[i]);
	for (size_t i = 0; i < plan->global_peek_count; i++)
		if (!seen->global_peeks[i])
			message_warn("-g %.*s added nothing: at no sample was it " SHOWN_TYPES
			             ". --trace-var shows other types",
			             (int)plan->global_peeks[i].label.len,
			             plan->global_peeks[i].label.data);
	for (size_t i = 0; i < plan->traced_count; i++)
		if (!seen->traced[i])
			warn_of_traced(plan->traced[i].text, plan->trace_function);
}

void extras_seen_free(struct extras_seen *seen)
{
	free(seen->line_peeks);
	free(seen->global_peeks);
	free(seen->traced);
}
