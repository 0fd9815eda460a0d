#include "formats/rbt/rbt_writer.h"

#include <sys/stat.h>

#include "formats/rbt/rbt_request_writer.h"
#include "formats/sample_fields.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/id_cache.h"
#include "libcommon/base/scan.h"
#include "libcommon/base/string_table.h"

// Samples of several processes arrive a little out of order. A longer step back is another capture.
#define MAX_LAG_US (10 * US_PER_SECOND)

// A sample is written at once unless the last write was this recent. That bounds both its delay
// and the cost, in system calls and in bytes, of a source that hands over each sample by itself.
#define WRITE_INTERVAL_NS (25 * NS_PER_MS)

// A reader holds the last sample back, because annotations may follow. When the source has been
// quiet for this long, a repeat of no copies tells it that none will.
#define RELEASE_AFTER_NS (250 * NS_PER_MS)

enum {
	STRINGS_FULL = 12 << 20,
	FLUSH_SIZE = 64 * 1024,
};

struct written_segment {
	bool is_open;
	bool is_timed;
	uint32_t value;
	enum sample_unit unit;
	uint64_t generation;
	int64_t clock_us; // the latest time so far
	uint32_t frame_count;
	uint32_t stack_count;
	uint64_t sample_count;
};

// Equal samples in a row, with no pid and no time.
struct repeat_run {
	bool is_open;
	bool is_started; // the file has its first sample
	uint32_t stack_id;
	uint64_t unwritten;
};

// A stack in a call.
struct called_stack {
	uint32_t stack_id;
	enum sample_state state;
	enum call_kind kind;
};

struct rbt_writer {
	struct output *out;
	uint64_t written;
	int64_t last_write_ns;
	struct rbt_events events;
	struct rbt_request_writer requests;
	struct written_segment segment;
	struct buffer other_clock;
	struct spelled_sample spelled;
	struct annotation_list metadata;
	struct id_cache frame_ids; // by the source's ids
	struct id_cache stack_ids[STATE_COUNT];
	struct string_table called_stacks; // each is a struct called_stack, and its target
	struct id_cache called_stack_ids;
	struct repeat_run run;
	struct annotation_list run_annotations;
	// Payloads being built. A definition is written while an event that needs it is half done.
	struct buffer fields;
	struct buffer frame_fields;
};

struct rbt_writer *rbt_writer_new(struct output *out)
{
	struct rbt_writer *writer = xcalloc(1, sizeof(*writer));
	writer->out = out;
	writer->events.out = &out->pending;
	writer->requests.events = &writer->events;
	return writer;
}

void rbt_writer_free(struct rbt_writer *writer)
{
	buffer_free(&writer->other_clock);
	annotation_list_free(&writer->metadata);
	spelled_sample_free(&writer->spelled);
	string_table_free(&writer->events.strings);
	id_cache_free(&writer->frame_ids);
	for (enum sample_state state = 0; state < STATE_COUNT; state++)
		id_cache_free(&writer->stack_ids[state]);
	string_table_free(&writer->called_stacks);
	id_cache_free(&writer->called_stack_ids);
	rbt_request_writer_clear(&writer->requests);
	annotation_list_free(&writer->run_annotations);
	buffer_free(&writer->fields);
	buffer_free(&writer->frame_fields);
	buffer_free(&writer->events.string_fields);
	free(writer);
}

// Removes and returns what is before the last separator. A reader puts no separator after an empty
// part, so a name that starts with one is left whole.
static struct str take_qualifier(struct str *name, struct str separator)
{
	struct str before;
	struct str after;
	if (!scan_split_last(*name, separator, &before, &after) || before.len == 0)
		return STR("");
	*name = after;
	return before;
}

static void add_name(struct rbt_writer *writer, struct buffer *fields, struct str name)
{
	struct str class_name = take_qualifier(&name, STR("::"));
	struct str namespace = STR("");
	if (class_name.len == 0)
	namespace = take_qualifier(&name, STR("\\"));
	else if (!str_ends_with(class_name, STR("\\"))) namespace =
		take_qualifier(&class_name, STR("\\"));
	rbt_add_string(&writer->events, fields, namespace);
	rbt_add_string(&writer->events, fields, class_name);
	rbt_add_string(&writer->events, fields, name);
}

static void add_php_frame(struct rbt_writer *writer, struct buffer *fields,
                          const struct frame *frame)
{
	buffer_add_varint(fields, frame->opcode.len > 0 ? RBT_FRAME_OPCODE : 0);
	add_name(writer, fields, frame->function);
	rbt_add_string(&writer->events, fields, frame->file);
	buffer_add_varint(fields, (uint64_t)MAX(frame->line, 0));
	if (frame->opcode.len > 0)
		rbt_add_string(&writer->events, fields, frame->opcode);
	if (frame->line < 0 && !frame_file_has_no_lines(frame->file)) {
		buffer_add_str(fields, RBT_EXTENSION_TAG);
		buffer_add_varint(fields, RBT_LINE_IS_UNKNOWN);
	}
}

static uint32_t frame_id(struct rbt_writer *writer, const struct frame *frame)
{
	const uint32_t known = id_cache_get(&writer->frame_ids, frame->id);
	if (known != ID_CACHE_MISS)
		return known;

	struct buffer *fields = &writer->frame_fields;
	const uint32_t id = writer->segment.frame_count++;
	buffer_add_varint(fields, id);
	if (frame->kind == FRAME_NATIVE) {
		buffer_add_varint(fields, RBT_FRAME_NATIVE);
		rbt_add_string(&writer->events, fields, frame->function);
		rbt_add_string(&writer->events, fields, frame->file);
		buffer_add_varint(fields, frame->offset);
	} else {
		add_php_frame(writer, fields, frame);
	}
	rbt_put_event(&writer->events, RBT_FRAME_DEF, fields);
	return id_cache_put(&writer->frame_ids, frame->id, id);
}

static uint32_t define_stack(struct rbt_writer *writer, const struct sample *sample)
{
	struct buffer *fields = &writer->fields;
	const uint32_t id = writer->segment.stack_count++;
	buffer_add_varint(fields, id);
	buffer_add_varint(fields, sample->stack->depth);
	for (uint32_t depth = 0; depth < sample->stack->depth; depth++)
		buffer_add_varint(fields, frame_id(writer, sample->stack->frames[depth]));
	if (sample->state != STATE_UNKNOWN || sample->call.kind != CALL_NONE) {
		buffer_add_str(fields, RBT_EXTENSION_TAG);
		buffer_add_varint(fields, sample->state);
	}
	if (sample->call.kind != CALL_NONE) {
		buffer_add_varint(fields, sample->call.kind);
		rbt_add_string(&writer->events, fields, sample->call.target);
	}
	rbt_put_event(&writer->events, RBT_STACK_DEF, fields);
	return id;
}

static uint32_t stack_id(struct rbt_writer *writer, const struct sample *sample)
{
	struct id_cache *ids = &writer->stack_ids[sample->state];
	uint32_t key = sample->stack->id;
	if (sample->call.kind != CALL_NONE) {
		const struct called_stack called = {key, sample->state, sample->call.kind};
		buffer_add(&writer->fields, &called, sizeof(called));
		buffer_add_str(&writer->fields, sample->call.target);
		key = (uint32_t)string_table_intern(&writer->called_stacks,
		                                    buffer_str(&writer->fields));
		writer->fields.len = 0;
		ids = &writer->called_stack_ids;
	}
	const uint32_t known = id_cache_get(ids, key);
	return known != ID_CACHE_MISS ? known
	                              : id_cache_put(ids, key, define_stack(writer, sample));
}

static void put_annotations(struct rbt_writer *writer, const struct annotation *items, size_t count)
{
	if (count == 0)
		return;
	struct buffer *fields = &writer->fields;
	bool has_places = false;
	buffer_add_varint(fields, count);
	for (size_t i = 0; i < count; i++) {
		rbt_add_string(&writer->events, fields, items[i].key);
		rbt_add_string(&writer->events, fields, items[i].value);
		has_places |= items[i].above_frame > 0;
	}
	if (has_places) {
		buffer_add_str(fields, RBT_EXTENSION_TAG);
		for (size_t i = 0; i < count; i++)
			buffer_add_varint(fields, items[i].above_frame);
	}
	rbt_put_event(&writer->events, RBT_ANNOTATION, fields);
}

static void put_run(struct rbt_writer *writer)
{
	struct repeat_run *run = &writer->run;
	if (run->unwritten > 0 && !run->is_started) {
		// A pair is written out in full, as reli does it.
		for (int copies = run->unwritten == 2 ? 2 : 1; copies > 0; copies--) {
			rbt_put_head(&writer->events, RBT_COMPACT_SAMPLE, run->stack_id);
			put_annotations(writer, writer->run_annotations.items,
			                writer->run_annotations.count);
			run->unwritten--;
		}
		run->is_started = true;
	}
	if (run->unwritten > 0)
		rbt_put_head(&writer->events, RBT_REPEAT_SAMPLE, run->unwritten);
	run->unwritten = 0;
}

static void end_run(struct rbt_writer *writer)
{
	put_run(writer);
	writer->run = (struct repeat_run){0};
}

static void add_to_run(struct rbt_writer *writer, const struct sample *sample, uint32_t id)
{
	struct annotation_list *annotations = &writer->run_annotations;
	if (!writer->run.is_open || writer->run.stack_id != id ||
	    !annotation_list_equals(annotations, sample->annotations, sample->annotation_count)) {
		end_run(writer);
		writer->run = (struct repeat_run){.is_open = true, .stack_id = id};
		annotation_list_assign(annotations, sample->annotations, sample->annotation_count);
	}
	writer->run.unwritten += sample->count;
}

// Returns how far the sample is behind the segment's clock.
static uint64_t add_time(struct rbt_writer *writer, int64_t time_us)
{
	const int64_t step_us = time_us - writer->segment.clock_us;
	buffer_add_varint(&writer->fields, (uint64_t)MAX(step_us, 0));
	writer->segment.clock_us += MAX(step_us, 0);
	return (uint64_t)MAX(-step_us, 0);
}

static void put_full_sample(struct rbt_writer *writer, const struct sample *sample, uint32_t id)
{
	struct buffer *fields = &writer->fields;
	const bool has_own_pid = sample->has_pid && !sample->is_served;
	end_run(writer);
	buffer_add_varint(fields, id);
	if (has_own_pid)
		buffer_add_varint(fields, sample->pid);
	const uint64_t lag_us = sample->has_time ? add_time(writer, sample->time_us) : 0;
	const bool is_number_told =
		sample->is_served
			? rbt_add_mark(&writer->requests, sample, writer->segment.clock_us, fields)
			: sample->call.number == 0;
	if (lag_us > 0 || !is_number_told) {
		buffer_add_str(fields, RBT_EXTENSION_TAG);
		buffer_add_varint(fields, lag_us);
	}
	if (!is_number_told)
		buffer_add_varint(fields, sample->call.number);
	rbt_put_event(&writer->events, has_own_pid ? RBT_PID_SAMPLE : RBT_SAMPLE, fields);
	put_annotations(writer, sample->annotations, sample->annotation_count);
	if (sample->count > 1)
		rbt_put_head(&writer->events, RBT_REPEAT_SAMPLE, sample->count - 1);
}

static void put_metadata(struct rbt_writer *writer, struct str key, struct str value)
{
	buffer_add_counted(&writer->fields, key);
	buffer_add_counted(&writer->fields, value);
	rbt_put_event(&writer->events, RBT_METADATA, &writer->fields);
}

static void end_segment(struct rbt_writer *writer)
{
	if (!writer->segment.is_open)
		return;
	end_run(writer);
	buffer_add_varint(&writer->fields, writer->segment.frame_count);
	buffer_add_varint(&writer->fields, writer->segment.stack_count);
	buffer_add_varint(&writer->fields, writer->segment.sample_count);
	rbt_put_event(&writer->events, RBT_CHECKPOINT, &writer->fields);
	rbt_put_head(&writer->events, RBT_SEGMENT_END, 0);

	writer->segment.is_open = false;
	string_table_clear(&writer->events.strings);
	string_table_clear(&writer->called_stacks);
	id_cache_clear(&writer->called_stack_ids);
	rbt_request_writer_clear(&writer->requests);
	id_cache_clear(&writer->frame_ids);
	for (enum sample_state state = 0; state < STATE_COUNT; state++)
		id_cache_clear(&writer->stack_ids[state]);
}

static void start_segment(struct rbt_writer *writer, const struct sample *first)
{
	writer->segment = (struct written_segment){
		.is_open = true,
		.is_timed = first->has_time,
		.value = first->value,
		.unit = first->unit,
		.generation = first->generation,
		.clock_us = first->time_us,
	};
	writer->other_clock.len = 0;
	buffer_add_str(&writer->other_clock, first->other_clock);
	annotation_list_assign(&writer->metadata, first->metadata, first->metadata_count);

	struct buffer *out = &writer->out->pending;
	buffer_add_str(out, RBT_MAGIC);
	buffer_add_fixed(out, RBT_VERSION, 1);
	buffer_add_fixed(out, first->has_time ? RBT_HEADER_TIMED : 0, 3);
	buffer_add_fixed(out, first->value, 8);

	if (first->unit != UNIT_WALL_US)
		put_metadata(writer, RBT_KEY_CLOCK, sample_clock_name(first));
	if (first->has_time && first->time_us > 0) {
		AUTO(buffer_free) struct buffer origin = {0};
		buffer_add_int(&origin, first->time_us);
		put_metadata(writer, RBT_KEY_ORIGIN, buffer_str(&origin));
	}
	for (size_t i = 0; i < first->metadata_count; i++)
		put_metadata(writer, first->metadata[i].key, first->metadata[i].value);
}

static size_t table_bytes_of(const struct rbt_writer *writer)
{
	return string_table_bytes(&writer->events.strings) +
	       string_table_bytes(&writer->called_stacks) +
	       rbt_request_writer_bytes(&writer->requests);
}

static bool fits_segment(const struct rbt_writer *writer, const struct sample *sample)
{
	const struct written_segment *segment = &writer->segment;
	if (!segment->is_open || table_bytes_of(writer) >= STRINGS_FULL ||
	    !annotation_list_equals(&writer->metadata, sample->metadata, sample->metadata_count))
		return false;
	return sample->record ||
	       (segment->generation == sample->generation && segment->value == sample->value &&
	        segment->unit == sample->unit && segment->is_timed == sample->has_time &&
	        (!sample->has_time || sample->time_us >= segment->clock_us - MAX_LAG_US) &&
	        sample->count <= INT64_MAX - segment->sample_count &&
	        str_equal(buffer_str(&writer->other_clock), sample->other_clock));
}

// How many of the first `written` bytes are whole events that leave no sample half told.
static size_t whole_part(struct str events, size_t written)
{
	size_t whole = 0;
	for (size_t offset = 0; offset <= written && offset < events.len;) {
		struct rbt_event event;
		rbt_peek_event(scan_skip(events, offset), &event);
		if (rbt_closes_sample(event.type))
			whole = offset;
		offset += event.head_size + event.payload_size;
	}
	return whole;
}

// -1 unless it is a regular file.
static off_t file_size(int fd)
{
	struct stat file;
	return fstat(fd, &file) == 0 && S_ISREG(file.st_mode) ? file.st_size : -1;
}

// Half an event would stop reli's reader, and swallow the start of whatever is joined to the file.
static bool write_pending(struct rbt_writer *writer, struct error *err)
{
	struct output *out = writer->out;
	writer->written += out->pending.len;
	const struct str events = buffer_str(&out->pending);
	const off_t before = file_size(out->fd);
	if (output_write(out, err))
		return true;

	const off_t after = file_size(out->fd);
	const size_t written = (size_t)(after - before);
	if (before >= 0 && after > before)
		output_take_back(out->fd, written - whole_part(events, written));
	return false;
}

bool rbt_writer_add(struct rbt_writer *writer, const struct sample *sample, struct error *err)
{
	sample = sample_spelled(sample, &writer->spelled);
	if (!fits_segment(writer, sample)) {
		end_segment(writer);
		start_segment(writer, sample);
	}
	if (sample->record) {
		end_run(writer);
		rbt_add_record(&writer->requests, sample, writer->segment.clock_us,
		               &writer->fields);
		rbt_put_event(&writer->events, RBT_RECORD, &writer->fields);
	} else if (sample->has_pid || sample->has_time || sample->is_served ||
	           sample->call.number > 0) {
		put_full_sample(writer, sample, stack_id(writer, sample));
	} else {
		add_to_run(writer, sample, stack_id(writer, sample));
	}
	writer->segment.sample_count += sample->count;
	return writer->out->pending.len < FLUSH_SIZE || write_pending(writer, err);
}

// INT64_MAX if there is nothing to write.
static int64_t next_write_ns(const struct rbt_writer *writer)
{
	if (writer->run.unwritten > 0 || writer->out->pending.len > 0)
		return writer->last_write_ns + WRITE_INTERVAL_NS;
	return writer->events.is_sample_held ? writer->last_write_ns + RELEASE_AFTER_NS : INT64_MAX;
}

bool rbt_writer_keep_up(struct rbt_writer *writer, int64_t *wake_ns, struct error *err)
{
	const int64_t now_ns = monotonic_ns();
	if (now_ns >= next_write_ns(writer)) {
		put_run(writer);
		if (writer->out->pending.len == 0)
			rbt_put_head(&writer->events, RBT_REPEAT_SAMPLE, 0);
		writer->last_write_ns = now_ns;
		if (!write_pending(writer, err) || !output_flush(writer->out, err))
			return false;
	}
	*wake_ns = MIN(*wake_ns, next_write_ns(writer));
	return true;
}

uint64_t rbt_writer_size(const struct rbt_writer *writer)
{
	return writer->written + writer->out->pending.len;
}

size_t rbt_writer_memory(const struct rbt_writer *writer)
{
	size_t slots = writer->frame_ids.capacity + writer->called_stack_ids.capacity;
	for (enum sample_state state = 0; state < STATE_COUNT; state++)
		slots += writer->stack_ids[state].capacity;
	return slots * sizeof(struct id_cache_slot) + table_bytes_of(writer) +
	       writer->out->pending.capacity;
}

bool rbt_writer_finish(struct rbt_writer *writer, struct error *err)
{
	end_segment(writer);
	return write_pending(writer, err) && output_close(writer->out, err);
}
