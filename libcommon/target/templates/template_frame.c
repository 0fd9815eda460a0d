#include "libcommon/target/templates/template_frame.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"
#include "libcommon/process/local_file.h"
#include "libcommon/target/templates/twig_class.h"
#include "libcommon/zend/stack/spelling.h"

struct str template_frame_class(const struct frame *frame)
{
	struct str function = frame->function;
	return str_starts_with(function, STR(TWIG_CLASS_PREFIX)) ? scan_field(&function, STR("::"))
	                                                         : STR("");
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

static struct str line_bytes(const struct template *template)
{
	return (struct str){(const char *)template->lines.items,
	                    template->lines.count * sizeof(struct line_pair)};
}

void template_frame_note(struct template_cache *cache, const struct frame *frame,
                         struct template *template, bool has_lines)
{
	AUTO(template_release) struct template *noted = template_frame_recall(cache, frame);
	if (has_lines && (!noted || str_equal(line_bytes(noted), line_bytes(template)))) {
		template->seen_ns = clock_ns(CLOCK_REALTIME);
		template_cache_put(cache, noted_key(frame), template);
	} else if (!noted || noted->lines.count > 0) {
		AUTO(template_release) struct template *named = template_new();
		buffer_add_str(&named->name, buffer_str(&template->name));
		buffer_add_str(&named->path, buffer_str(&template->path));
		template_cache_put(cache, noted_key(frame), named);
	}
}

struct template *template_frame_recall(struct template_cache *cache, const struct frame *frame)
{
	return template_cache_find(cache, noted_key(frame));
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
