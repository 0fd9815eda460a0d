#include "libcommon/target/templates/template_frame.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"
#include "libcommon/process/local_file.h"
#include "libcommon/target/templates/twig_class.h"
#include "libcommon/zend/stack/spelling.h"

enum {
	HASH_DIGITS = 32, // at least, in the name of a compiled view
};

struct str template_frame_class(const struct frame *frame)
{
	struct str function = frame->function;
	return str_starts_with(function, STR(TWIG_CLASS_PREFIX)) ? scan_field(&function, STR("::"))
	                                                         : STR("");
}

bool template_frame_is_in_view(const struct frame *frame)
{
	const struct str name = str_after_last(frame->file, '/');
	size_t digits = 0;
	while (digits < name.len && scan_hex_digit(name.data[digits]) >= 0)
		digits++;
	return digits >= HASH_DIGITS;
}

int64_t template_frame_closure_line(const struct frame *frame)
{
	struct str end = str_after_last(frame->function, ':');
	uint64_t line;
	return scan_number(&end, &line) && str_equal(end, STR("}")) && line <= UINT32_MAX
	               ? (int64_t)line
	               : 0;
}

// Empty for the template's top level.
static struct str method_of(const struct frame *frame)
{
	struct str method = frame->function;
	const bool is_twig = template_frame_class(frame).len > 0;
	if (is_twig)
		scan_field(&method, STR("::"));
	return str_equal(method, is_twig ? STR("doDisplay") : FRAME_TOP_LEVEL) ? STR("") : method;
}

void template_frame_rename(struct frame *frame, int64_t first_line, const struct template *template,
                           bool has_lines, struct buffer *name)
{
	const struct str method = method_of(frame);
	name->len = 0;
	buffer_add_str(name, buffer_str(&template->name));
	if (scan_contains(method, STR("{closure"))) {
		const int64_t line =
			has_lines ? template_line(template, first_line) : FRAME_NO_LINE;
		buffer_add_str(name, STR("::{closure"));
		if (line > 0) {
			buffer_add_char(name, ':');
			buffer_add_int(name, line);
		}
		buffer_add_char(name, '}');
	} else if (method.len > 0) {
		buffer_add_str(name, STR("::"));
		buffer_add_str(name, method);
	}
	frame->function = buffer_str(name);
	frame->file = buffer_str(template->path.len > 0 ? &template->path : &template->name);
	frame->line = has_lines ? template_line(template, frame->line) : FRAME_NO_LINE;
}

static uint64_t noted_key(const struct frame *frame)
{
	const struct str class = template_frame_class(frame);
	return hash_pair(hash_bytes(class.data, class.len, 0),
	                 hash_bytes(frame->file.data, frame->file.len, 0));
}

static uint64_t provisional_key(const struct frame *frame)
{
	return hash_pair(noted_key(frame), 1);
}

void template_frame_note(struct template_cache *cache, const struct frame *frame,
                         struct template *template, bool has_lines)
{
	AUTO(template_release)
	struct template *noted = template_cache_find(cache, noted_key(frame));
	if (has_lines && (!noted || template_has_same_lines(noted, template))) {
		template->seen_ns = clock_ns(CLOCK_REALTIME);
		template_cache_put(cache, noted_key(frame), template);
	} else if (!noted || noted->lines.count > 0) {
		AUTO(template_release) struct template *named = template_new();
		buffer_add_str(&named->name, buffer_str(&template->name));
		buffer_add_str(&named->path, buffer_str(&template->path));
		template_cache_put(cache, noted_key(frame), named);
	}
}

void template_frame_note_provisional(struct template_cache *cache, const struct frame *frame,
                                     struct template *template)
{
	template_cache_put(cache, provisional_key(frame), template);
}

struct template *template_frame_find(struct template_cache *cache, const struct frame *frame)
{
	return template_cache_find(cache, noted_key(frame))
	               ?: template_cache_find(cache, provisional_key(frame));
}

struct template *template_frame_recall(struct template_cache *cache, const struct frame *frame)
{
	AUTO(template_release) struct template *template = template_frame_find(cache, frame);
	return template && template->name.len > 0 ? template_share(template) : NULL;
}

bool template_was_unedited(struct template *template, pid_t pid, int64_t time_ns)
{
	if (time_ns <= MAX(template->seen_ns, template->unedited_ns))
		return true;
	const int64_t now_ns = clock_ns(CLOCK_REALTIME);
	AUTO(process_close) struct process *process = process_open(pid, &(struct error){0});
	if (process &&
	    local_file_changed_ns(process, buffer_str(&template->path)) > template->seen_ns)
		return false;
	template->unedited_ns = now_ns;
	return true;
}
