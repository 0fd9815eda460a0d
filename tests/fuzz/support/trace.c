#include <sys/mman.h>
#include <unistd.h>

#include "formats/export/callgrind.h"
#include "formats/export/pprof.h"
#include "formats/export/speedscope.h"
#include "formats/profile_input.h"
#include "formats/rbt/rbt_writer.h"
#include "formats/text/sample_json.h"
#include "formats/text/text_writer.h"
#include "libcommon/trace/annotation.h"
#include "libcommon/trace/record.h"
#include "tests/fuzz/support/fuzz.h"

static uint64_t mixed(uint64_t sum, struct str text)
{
	return hash_bytes(text.data, text.len, sum);
}

// The same for the same samples in any order, however runs of them are split.
static uint64_t digest(const struct sample *sample)
{
	uint64_t sum = sample->value + sample->state + (sample->has_pid ? sample->pid : 0);
	sum = mixed(sum, sample_clock_name(sample));
	for (uint32_t i = 0; i < sample->stack->depth; i++) {
		const struct frame *frame = sample->stack->frames[i];
		sum = mixed(mixed(sum + (uint64_t)frame->line, frame->function), frame->file);
		sum = mixed(sum + frame->offset, frame->opcode);
	}
	const struct served_request *request = &sample->served;
	sum = mixed(sum + request->worker + (uint64_t)request->start_us +
	                    request->is_route_declared + request->is_start_estimated,
	            request->route);
	sum = mixed(sum + sample->call.kind + sample->call.number, sample->call.target);
	for (size_t i = 0; sample->record && i < RECORD_TEXT_COUNT; i++)
		sum = mixed(sum + sample->record->kind, sample->record->texts[i]);
	for (enum record_number i = 0; sample->record && i < RECORD_NUMBER_COUNT; i++)
		sum = hash_pair(sum,
		                record_has(sample->record, i) ? sample->record->numbers[i] + 1 : 0);
	// Of a repeated key, .rbt may keep only the last value.
	AUTO(annotation_list_free) struct annotation_list list = {0};
	for (size_t i = 0; i < sample->annotation_count; i++)
		annotation_list_add(&list, sample->annotations[i]);
	annotation_list_merge_keys(&list);
	for (size_t i = 0; i < list.count; i++)
		sum = mixed(mixed(sum, list.items[i].key), list.items[i].value);
	return sum * MAX(sample->count, 1);
}

static bool copy(const char *from, const char *to, uint64_t *sum)
{
	struct error err = {0};
	const struct trace_input_options opts = {
		.paths = &from, .path_count = 1, .with_records = true};
	AUTO(trace_input_free) struct trace_input *input = trace_input_open(&opts, &err);
	AUTO(output_free) struct output *out = output_open(to, &err);
	FUZZ_CHECK(input && out);
	AUTO(rbt_writer_free) struct rbt_writer *writer = rbt_writer_new(out);
	AUTO(text_writer_free) struct text_writer text = {0};
	for (const struct sample *sample; (sample = trace_input_next(input));) {
		AUTO(buffer_free) struct buffer shown = {0};
		text_writer_add(&text, sample, &shown);
		FUZZ_CHECK(memmem(shown.data, shown.len, "\n\n", 2) == shown.data + shown.len - 2);
		sample_json_add(&(struct json_writer){.out = &shown}, sample, true);
		if (!rbt_writer_add(writer, sample, &err))
			return false;
		*sum += digest(sample);
	}
	return rbt_writer_finish(writer, &err) && trace_input_report(input, &err);
}

struct exports {
	struct pprof *pprof;
	struct timeline timeline;
};

static bool see(void *context, const struct sample *sample, struct profile_entry entry,
                struct error *err)
{
	struct exports *exports = context;
	return pprof_add(exports->pprof, sample, entry, err) &&
	       timeline_add(&exports->timeline, sample, entry, err);
}

static void export(const char *path)
{
	struct error err = {0};
	const struct profile_options opts = {.input = {.paths = &path, .path_count = 1}};
	const struct pprof_label_options labels = {0};
	struct exports exports = {.pprof = pprof_new(&labels)};
	const struct profile_observer observer = {see, &exports};
	AUTO(profile_free) struct profile totals = {0};
	AUTO(profile_free) struct profile profile = {0};
	const bool has_totals = profile_load(&totals, &opts, NULL, &err);
	if (profile_load(&profile, &opts, &observer, &err)) {
		FUZZ_CHECK(has_totals && totals.samples == profile.samples);
		AUTO(output_free)
		struct output *out = output_open_document("/dev/null", OUTPUT_PUBLIC, &err);
		FUZZ_CHECK(out);
		pprof_write(exports.pprof, &profile, out);
		speedscope_write(&profile, &exports.timeline, STR("title"), out);
		callgrind_write(&totals, out);
	}
	pprof_free(exports.pprof);
	timeline_free(&exports.timeline);
}

void fuzz_trace(const char *path)
{
	static char again[32];
	if (!*again)
		snprintf(again, sizeof(again), "/proc/self/fd/%d",
		         memfd_create("rbt", MFD_CLOEXEC));
	uint64_t before = 0, after = 0;
	if (copy(path, again, &before)) {
		FUZZ_CHECK(copy(again, "/dev/null", &after) && before == after);
		fuzz_accepted += before != 0;
	}
	export(path);
}
