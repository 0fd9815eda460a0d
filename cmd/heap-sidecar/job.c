#include "cmd/heap-sidecar/job.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/heap-sidecar/dump_record.h"
#include "cmd/heap-sidecar/quota.h"
#include "formats/heap/rdump_writer.h"
#include "libcommon/base/headroom.h"
#include "libcommon/base/message.h"
#include "libcommon/base/size_text.h"
#include "libcommon/heap/capture/capture.h"
#include "libcommon/heap/walk/calls.h"
#include "libcommon/process/tasks.h"
#include "libcommon/target/target.h"

static struct target *attach(const struct peer *peer, pid_t inner_tid, struct error *err)
{
	struct attach_options options = {.patience = ATTACH_DO_NOT_WAIT};
	if (inner_tid) {
		AUTO(task_list_free) struct task_list tasks = {0};
		task_list_read(&tasks, peer->pid);
		const struct task_name *task = task_list_find_inner(&tasks, inner_tid);
		if (!task) {
			error_set(err, "\"tid\" %d is not one of the client's own threads",
			          inner_tid);
			return NULL;
		}
		options.thread = task->tid;
	}
	struct target *target = target_attach(peer->pid, &options, err);
	if (!target && err->code == EEXIST)
		error_set(err, "the client has several PHP threads. Say which with \"tid\"");
	return target;
}

// Leaves in `php` the interpreter as it is in the capture.
static struct heap_capture *take(const struct options *opts, const struct peer *peer,
                                 const struct dump_request *request, struct interpreter *php,
                                 struct error *err)
{
	struct client_quota quota;
	if (!quota_find(opts, peer, &quota, err) || !peer_confirm(peer, err))
		return NULL;
	struct capture_options options = opts->capture;
	options.max_size = quota.room;
	options.max_memory = headroom_bytes("") / 2 / MAX_JOBS;
	AUTO(target_free) struct target *target = attach(peer, request->tid, err);
	struct heap_capture *capture =
		target ? capture_take(&target->php, target->process, &options, err) : NULL;
	if (!capture && err->code == EDQUOT && quota.is_less)
		quota_refuse(opts, err);
	// Also after a failure, whose message could tell of another process.
	if (!peer_confirm(peer, err) && capture) {
		capture_free(capture);
		return NULL;
	}
	if (!capture)
		return NULL;
	capture->facts.pid = (uint64_t)peer->pid;
	capture->facts.limit_error = request->limit_error;
	*php = target->php;
	php->space = &capture->snapshot.space;
	return capture;
}

static struct heap_summary summarize(const struct interpreter *php, const struct limit_error *error,
                                     struct arena *arena)
{
	struct heap_summary summary = {.limit_file = str_from(error->file),
	                               .limit_line = error->line};
	struct error ignored;
	AUTO(allocator_free) struct allocator allocator = {0};
	if (allocator_find(&allocator, php, &ignored) &&
	    allocator_read(&allocator, php->space, &ignored)) {
		summary.memory_get_usage = allocator.size;
		summary.real_bytes = allocator.real_size;
		summary.peak_bytes = allocator.peak;
		summary.memory_limit = allocator.limit;
	}
	AUTO(dead_stack_free) struct dead_stack dead = {0};
	heap_calls_describe(php, &summary, &dead, arena);
	return summary;
}

// The server's tags, and over them the client's own, as the text of a JSON object.
static struct str merge_metadata(json_t *tags, json_t *own, struct arena *arena)
{
	json_auto_t *merged = json_copy(tags);
	json_object_update(merged, own);
	AUTO(free) char *text = json_dumps(merged, JSON_COMPACT | JSON_ENSURE_ASCII);
	return text ? arena_copy(arena, str_from(text)) : STR("{}");
}

static bool save_meta(const struct options *opts, const struct peer *peer,
                      const struct dump_record *record, struct error *err)
{
	AUTO(buffer_free) struct buffer text = {0};
	AUTO(buffer_free) struct buffer path = {0};
	dump_record_add_meta(&text, record);
	dump_record_name_meta(&path, record->path);
	AUTO(output_free) struct output *out = spool_begin(&opts->spool, text.len, err);
	if (!out || !output_write_bytes(out, text.data, text.len, err) ||
	    !output_file_publish_as(out->file, buffer_cstring(&path), err))
		return false;
	if (quota_is_kept(opts, peer, err))
		return true;
	unlink(path.data);
	return false;
}

static bool serve(const struct options *opts, const struct peer *peer,
                  const struct dump_request *request, struct error *err)
{
	struct interpreter php;
	AUTO(capture_free) struct heap_capture *capture = take(opts, peer, request, &php, err);
	if (!capture)
		return false;
	AUTO(arena_free) struct arena arena = {0};
	struct dump_record record = {
		.uid = peer->uid,
		.request = request,
		.facts = &capture->facts,
		.summary = summarize(&php, &request->limit_error, &arena),
		.metadata = merge_metadata(opts->tags, request->metadata, &arena),
	};

	const struct spool_name name = {"sidecar", capture->facts.pid, capture->facts.captured_at,
	                                request->label, DUMP_SUFFIX};
	AUTO(buffer_free) struct buffer path = {0};
	if (!rdump_save(&capture->facts, &capture->snapshot, &opts->spool, &name, &path, err))
		return false;
	struct stat file = {0};
	stat(buffer_cstring(&path), &file);
	record.path = buffer_str(&path);
	record.bytes = (uint64_t)file.st_size;
	if (!save_meta(opts, peer, &record, err)) {
		unlink(path.data);
		return false;
	}

	AUTO(buffer_free) struct buffer reply = {0};
	dump_record_add_reply(&reply, &record);
	peer_send(peer, buffer_str(&reply));
	if (!opts->is_quiet)
		message_warn("dumped pid %d%s: %s, %s", peer->pid,
		             record.summary.limit_file.len ? " at memory_limit" : "", path.data,
		             size_text(record.bytes).text);
	return true;
}

void job_run(const struct options *opts, const struct peer *peer,
             const struct dump_request *request)
{
	struct error err = {0};
	if (!serve(opts, peer, request, &err))
		peer_refuse(peer, err.message);
}
