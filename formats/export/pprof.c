#include "formats/export/pprof.h"

#include "formats/export/protobuf.h"
#include "libcommon/base/clock.h"
#include "libcommon/trace/function_name.h"

enum {
	MAX_GROUP_MIB = 2048,
	MAPPING = 1, // the id of the only one
	// An earlier time counts from the start of a recording that did not say when it was made.
	EARLIEST_DATE_SECONDS = 1000000000,
};

// The field numbers of profile.proto.
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE = 2,
	PROFILE_MAPPING = 3,
	PROFILE_LOCATION = 4,
	PROFILE_FUNCTION = 5,
	PROFILE_STRING = 6,
	PROFILE_TIME = 9,
	PROFILE_DURATION = 10,
	PROFILE_PERIOD_TYPE = 11,
	PROFILE_PERIOD = 12,
	TYPE_NAME = 1,
	TYPE_UNIT = 2,
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES = 2,
	MAPPING_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_HAS_FUNCTIONS = 7,
	MAPPING_HAS_FILES = 8,
	MAPPING_HAS_LINES = 9,
	LOCATION_ID = 1,
	LOCATION_MAPPING = 2,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,
	FUNCTION_ID = 1,
	FUNCTION_NAME = 2,
	FUNCTION_FILE = 4,
};

// The samples that share a stack and a set of labels.
struct pprof_group {
	struct amount amount;
	uint32_t stack_id;
	uint32_t labels_id;
	struct pprof_group *next; // with the same stack
};

struct pprof {
	struct pprof_labels labels;
	struct table groups;
	struct arena arena;
	struct pprof_group **by_stack;
	size_t stack_count;
	size_t stack_capacity;

	uint64_t start_us; // of the samples that have times; UINT64_MAX if none has
	uint64_t end_us;
	double untimed_us; // the periods of the others
};

struct pprof *pprof_new(const struct pprof_label_options *options)
{
	struct pprof *pprof = xcalloc(1, sizeof(*pprof));
	pprof->labels.options = options;
	pprof->start_us = UINT64_MAX;
	return pprof;
}

static void note_time(struct pprof *pprof, const struct sample *sample)
{
	if (sample->has_time) {
		pprof->start_us = MIN(pprof->start_us, (uint64_t)sample->time_us);
		pprof->end_us = MAX(pprof->end_us, (uint64_t)sample->time_us + sample->value);
	} else if (sample_has_period(sample)) {
		pprof->untimed_us += (double)sample->count * sample->value;
	}
}

bool pprof_add(struct pprof *pprof, const struct sample *sample, struct profile_entry entry,
               struct error *err)
{
	note_time(pprof, sample);
	const uint32_t labels_id = pprof_labels_of(&pprof->labels, sample);
	const uint64_t hash = hash_pair(entry.stack_id, labels_id);
	struct table_probe probe = table_probe(&pprof->groups, hash);
	for (struct pprof_group *known; (known = table_next(&probe));) {
		if (known->stack_id == entry.stack_id && known->labels_id == labels_id) {
			amount_add(&known->amount, entry.amount);
			return true;
		}
	}

	RESERVE(pprof->by_stack, pprof->stack_capacity, (size_t)entry.stack_id + 1);
	while (pprof->stack_count <= entry.stack_id)
		pprof->by_stack[pprof->stack_count++] = NULL;
	struct pprof_group *group = arena_alloc(&pprof->arena, sizeof(*group));
	*group = (struct pprof_group){entry.amount, entry.stack_id, labels_id,
	                              pprof->by_stack[entry.stack_id]};
	pprof->by_stack[entry.stack_id] = group;
	table_add(&pprof->groups, hash, group);

	const size_t bytes = pprof_labels_bytes(&pprof->labels) + pprof->arena.bytes +
	                     table_bytes(&pprof->groups);
	return bytes >> 20 <= MAX_GROUP_MIB ||
	       error_set(err,
	                 "the labels take more than the limit of %d MiB; "
	                 "keep fewer with --keep-labels",
	                 MAX_GROUP_MIB);
}

static void add_type(struct pprof *pprof, struct buffer *out, uint32_t field, struct str name,
                     struct str unit)
{
	AUTO(buffer_free) struct buffer type = {0};
	protobuf_add_number(&type, TYPE_NAME, pprof_labels_string(&pprof->labels, name));
	protobuf_add_number(&type, TYPE_UNIT, pprof_labels_string(&pprof->labels, unit));
	protobuf_move(out, field, &type);
}

// From the unit of a period to pprof's.
static uint64_t period_scale(const struct profile *profile)
{
	return profile->is_of_calls || profile->is_of_bytes ? 1 : NS_PER_US;
}

// pprof shows the last sample type unless told otherwise.
static void add_types(struct pprof *pprof, const struct profile *profile, struct buffer *out)
{
	const struct str clock = profile_clock(profile);
	const struct str unit = profile->is_of_calls ? STR("count") : STR("nanoseconds");
	add_type(pprof, out, PROFILE_SAMPLE_TYPE, STR("samples"), STR("count"));
	// The names of Go's heap profiles, which the viewers know.
	if (profile->is_of_bytes) {
		add_type(pprof, out, PROFILE_SAMPLE_TYPE,
		         profile->is_of_live_bytes ? STR("inuse_space") : STR("alloc_space"),
		         STR("bytes"));
		add_type(pprof, out, PROFILE_PERIOD_TYPE, STR("space"), STR("bytes"));
		protobuf_add_number(out, PROFILE_PERIOD, 1);
		return;
	}
	add_type(pprof, out, PROFILE_SAMPLE_TYPE, clock, unit);
	add_type(pprof, out, PROFILE_PERIOD_TYPE, clock, unit);
	protobuf_add_number(out, PROFILE_PERIOD, profile->period_us * period_scale(profile));
}

static void add_times(const struct pprof *pprof, struct buffer *out)
{
	const uint64_t max_us = INT64_MAX / NS_PER_US;
	const bool has_times = pprof->start_us != UINT64_MAX;
	if (pprof->start_us <= max_us && pprof->start_us / US_PER_SECOND >= EARLIEST_DATE_SECONDS)
		protobuf_add_number(out, PROFILE_TIME, pprof->start_us * NS_PER_US);
	const double duration_us =
		pprof->untimed_us + (has_times ? (double)(pprof->end_us - pprof->start_us) : 0);
	if (duration_us < (double)max_us)
		protobuf_add_number(out, PROFILE_DURATION, (uint64_t)duration_us * NS_PER_US);
}

// Without one, pprof warns that it cannot find the main binary.
static void add_mapping(struct pprof *pprof, struct buffer *out)
{
	AUTO(buffer_free) struct buffer mapping = {0};
	protobuf_add_number(&mapping, MAPPING_ID, MAPPING);
	protobuf_add_number(&mapping, MAPPING_FILE,
	                    pprof_labels_string(&pprof->labels, STR("php")));
	protobuf_add_number(&mapping, MAPPING_HAS_FUNCTIONS, true);
	protobuf_add_number(&mapping, MAPPING_HAS_FILES, true);
	protobuf_add_number(&mapping, MAPPING_HAS_LINES, true);
	protobuf_move(out, PROFILE_MAPPING, &mapping);
}

// A function gets no system name: with one, pprof tidies `<main>` away as a C++ template.
static uint64_t define_function(struct pprof *pprof, struct string_table *functions,
                                const struct frame *frame, struct buffer *out)
{
	AUTO(buffer_free) struct buffer name = {0};
	function_add_name(frame, &name);
	const uint64_t names[] = {pprof_labels_string(&pprof->labels, buffer_str(&name)),
	                          pprof_labels_string(&pprof->labels, frame->file)};
	const size_t known = functions->count;
	const size_t id =
		string_table_intern(functions, (struct str){(const char *)names, sizeof(names)});
	if (id == known) {
		AUTO(buffer_free) struct buffer function = {0};
		protobuf_add_number(&function, FUNCTION_ID, id + 1);
		protobuf_add_number(&function, FUNCTION_NAME, names[0]);
		protobuf_add_number(&function, FUNCTION_FILE, names[1]);
		protobuf_move(out, PROFILE_FUNCTION, &function);
	}
	return id + 1;
}

static void write_locations(struct pprof *pprof, const struct profile *profile, struct output *out)
{
	AUTO(string_table_free) struct string_table functions = {0};
	AUTO(buffer_free) struct buffer location = {0};
	AUTO(buffer_free) struct buffer line = {0};
	for (size_t id = 0; id < profile->frames.count; id++) {
		const struct frame *frame = profile->frames.by_id[id];
		protobuf_add_number(&line, LINE_FUNCTION,
		                    define_function(pprof, &functions, frame, &out->pending));
		protobuf_add_number(&line, LINE_NUMBER, (uint64_t)MAX(frame->line, 0));
		protobuf_add_number(&location, LOCATION_ID, id + 1);
		protobuf_add_number(&location, LOCATION_MAPPING, MAPPING);
		protobuf_move(&location, LOCATION_LINE, &line);
		protobuf_move(&out->pending, PROFILE_LOCATION, &location);
		output_flush_unchecked(out);
	}
}

// A stack's groups are neighbours, so that gzip finds its locations again.
static void write_samples(const struct pprof *pprof, const struct profile *profile,
                          struct output *out)
{
	const uint64_t scale = period_scale(profile);
	AUTO(buffer_free) struct buffer locations = {0};
	AUTO(buffer_free) struct buffer values = {0};
	AUTO(buffer_free) struct buffer sample = {0};
	for (size_t id = 0; id < pprof->stack_count; id++) {
		const struct profile_stack stack = profile_stack(profile, id);
		locations.len = 0;
		for (size_t depth = 0; depth < stack.depth; depth++)
			buffer_add_varint(&locations, stack.frames[depth] + 1);
		for (const struct pprof_group *group = pprof->by_stack[id]; group;
		     group = group->next) {
			protobuf_add_bytes(&sample, SAMPLE_LOCATIONS, buffer_str(&locations));
			buffer_add_varint(&values, group->amount.count);
			buffer_add_varint(&values, group->amount.weight * scale);
			protobuf_move(&sample, SAMPLE_VALUES, &values);
			buffer_add_str(&sample, pprof->labels.encoded[group->labels_id]);
			protobuf_move(&out->pending, PROFILE_SAMPLE, &sample);
			output_flush_unchecked(out);
		}
	}
}

void pprof_write(struct pprof *pprof, const struct profile *profile, struct output *out)
{
	output_use_gzip(out);
	add_types(pprof, profile, &out->pending);
	add_times(pprof, &out->pending);
	add_mapping(pprof, &out->pending);
	write_locations(pprof, profile, out);
	write_samples(pprof, profile, out);
	const struct string_table *strings = &pprof->labels.strings;
	for (size_t id = 0; id < strings->count; id++) {
		protobuf_add_bytes(&out->pending, PROFILE_STRING, strings->by_id[id]);
		output_flush_unchecked(out);
	}
}

void pprof_free(struct pprof *pprof)
{
	pprof_labels_free(&pprof->labels);
	table_free(&pprof->groups);
	arena_free(&pprof->arena);
	free(pprof->by_stack);
	free(pprof);
}
