#include "libcommon/target/templates/compiled_file.h"

#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"
#include "libcommon/process/local_file.h"
#include "libcommon/target/php_setup.h"
#include "libcommon/target/templates/blade.h"
#include "libcommon/target/templates/template_frame.h"
#include "libcommon/target/templates/twig.h"
#include "libcommon/target/templates/view_version.h"

#define RETRY_NS NS_PER_SECOND
#define CLASS_RETRY_NS (10 * NS_PER_MS)
// The kernel rounds a process's start down by up to this much.
#define START_ERROR_NS (10 * NS_PER_MS)

struct template *compiled_file_read_view(const struct process *process, struct str path,
                                         struct str compiled_path, struct file_id *compiled_id)
{
	struct template *template = template_new();
	struct str folder, name = str_after_last(path, '/');
	scan_split_last(path, STR("/views/"), &folder, &name);
	buffer_add_str(&template->name, name);
	buffer_add_str(&template->path, path);

	AUTO(buffer_free) struct buffer view = {0};
	AUTO(buffer_free) struct buffer compiled = {0};
	if (local_file_read(process, path, MAX_VIEW_BYTES, &view, &(struct file_id){0}) &&
	    local_file_read(process, compiled_path, MAX_VIEW_BYTES, &compiled, compiled_id))
		blade_match_lines(buffer_str(&view), buffer_str(&compiled), template);
	return template;
}

// Blade ends a compiled file with its view's path.
static struct template *read_file(const struct process *process, const struct frame *frame)
{
	AUTO(buffer_free) struct buffer compiled = {0};
	struct file_id id;
	if (!local_file_read(process, frame->file, MAX_VIEW_BYTES, &compiled, &id))
		return NULL;
	const struct str class = template_frame_class(frame);
	if (class.len > 0)
		return twig_parse(buffer_str(&compiled), class);
	struct str code, end;
	if (!scan_split_last(buffer_str(&compiled), STR("/**PATH "), &code, &end) ||
	    !scan_contains(end, STR(" ENDPATH**/")))
		return NULL;
	return compiled_file_read_view(process, scan_field(&end, STR(" ENDPATH**/")), frame->file,
	                               &id);
}

// PHP is running, and may free the class under the first reading.
static struct template *read_class(const struct interpreter *php, struct str class)
{
	AUTO(template_release) struct template *first = twig_read(php, class);
	AUTO(template_release) struct template *second = first ? twig_read(php, class) : NULL;
	const bool is_same = second &&
	                     str_equal(buffer_str(&first->name), buffer_str(&second->name)) &&
	                     str_equal(buffer_str(&first->path), buffer_str(&second->path)) &&
	                     template_has_same_lines(first, second);
	return is_same ? template_share(first) : NULL;
}

// By the real-time clock. Workers have their master's opcache.
static int64_t server_start_ns(const struct process *process)
{
	struct process_stat stat;
	if (!process_read_stat(process, &stat))
		return 0;
	const struct file_id program = process_peek_program(process->pid);
	for (struct process_stat parent;
	     stat.is_forked && file_id_equal(process_peek_program(stat.parent), program) &&
	     process_peek_stat(stat.parent, &parent);)
		stat = parent;
	return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) + stat.started_ns +
	       START_ERROR_NS;
}

static bool runs_disk_version(const struct template *template, const struct frame *frame,
                              const struct process *process, const struct interpreter *php)
{
	const int64_t compiled_ns = local_file_changed_ns(process, frame->file);
	const int64_t edited_ns = local_file_changed_ns(process, buffer_str(&template->path));
	if (MIN(compiled_ns, edited_ns ?: INT64_MAX) < server_start_ns(process))
		return true;
	const int64_t lag_s = php ? php_setup_read_code_lag(php) : -1;
	// The frame was seen a moment ago.
	return lag_s >= 0 && (clock_ns(CLOCK_REALTIME) - compiled_ns) / NS_PER_SECOND > lag_s;
}

bool compiled_file_is_due(struct template_cache *cache, const struct frame *frame)
{
	AUTO(template_release) struct template *known = template_frame_find(cache, frame);
	return !known || (known->is_provisional && known->retry_ns <= monotonic_ns());
}

void compiled_file_learn(struct template_cache *cache, const struct frame *frame,
                         const struct process *process, const struct interpreter *php)
{
	const struct str class = template_frame_class(frame);
	AUTO(template_release)
	struct template *template = php && class.len > 0 ? read_class(php, class) : NULL;
	if (template || ((template = read_file(process, frame)) && template->lines.count > 0 &&
	                 runs_disk_version(template, frame, process, php))) {
		template_frame_note(cache, frame, template, true);
		return;
	}
	if (!template && !process_is_alive(process))
		return;
	// Without a file, Twig's class can still be found during a later request.
	const int64_t pause_ns = !template && class.len > 0 ? CLASS_RETRY_NS : RETRY_NS;
	if (!template)
		template = template_new();
	template->lines.count = 0;
	template->is_provisional = true;
	template->retry_ns = monotonic_ns() + pause_ns;
	template_frame_note_provisional(cache, frame, template);
}
