#include "cmd/rbt-split/splitter.h"

#include <sys/resource.h>

#include "cmd/rbt-split/delivery.h"
#include "cmd/rbt-split/piece_writer.h"
#include "formats/trace_pump.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/cli/shutdown.h"
#include "libcommon/trace/annotation.h"
#include "libcommon/trace/record.h"

// How long a window stays open after its end, for samples that are on their way.
#define LATENESS_US (500 * INT64_C(1000))
// A longer step back in time is another capture.
#define MAX_LAG_US (10 * US_PER_SECOND)

enum {
	MAX_OPEN = 1000,
	SPARE_DESCRIPTORS = 16,
	MAX_MEMORY = 128 << 20, // of all writers
};

struct open_piece {
	uint64_t pid;
	int64_t window;
	int64_t close_us;   // by the trace's clock
	uint64_t last_used; // the number of its latest sample
	struct piece_writer writer;
};

struct splitter {
	const struct options *opts;
	struct folder folder;
	struct delivery delivery;
	struct open_piece *slots;
	size_t slot_count;
	size_t max_slots;
	size_t memory;
	uint64_t sample_number;
	bool is_live; // the input's writer must not be kept waiting
	// The trace's clock is its latest time. While the input is quiet, it runs on with ours.
	int64_t clock_us;
	int64_t clock_set_ns;
};

static bool close_slot(struct splitter *splitter, size_t index, struct error *err)
{
	struct open_piece *slot = &splitter->slots[index];
	splitter->memory -= MIN(splitter->memory, rbt_writer_memory(slot->writer.rbt));
	const bool ok = piece_writer_finish(&slot->writer, err);
	delivery_take(&splitter->delivery, slot->writer.piece);
	splitter->slot_count--;
	memmove(slot, slot + 1, (splitter->slot_count - index) * sizeof(*slot));
	return ok;
}

static bool close_stalest(struct splitter *splitter, struct error *err)
{
	size_t stalest = 0;
	for (size_t i = 1; i < splitter->slot_count; i++)
		if (splitter->slots[i].last_used < splitter->slots[stalest].last_used)
			stalest = i;
	return close_slot(splitter, stalest, err);
}

static bool close_due(struct splitter *splitter, int64_t now_us, struct error *err)
{
	for (size_t i = 0; i < splitter->slot_count;) {
		if (splitter->slots[i].close_us > now_us)
			i++;
		else if (!close_slot(splitter, i, err))
			return false;
	}
	return true;
}

// Deletes the oldest pieces. The one that the command is reading is spared.
static bool keep_within_limit(struct splitter *splitter, struct error *err)
{
	struct folder *folder = &splitter->folder;
	while (folder_is_over_limit(folder)) {
		if (!splitter->is_live)
			delivery_drain(&splitter->delivery);
		if (!folder_is_over_limit(folder))
			break;
		struct piece *piece = TAILQ_EMPTY(&folder->stored)
		                              ? delivery_take_oldest(&splitter->delivery)
		                              : piece_list_take(&folder->stored);
		if (!piece) {
			if (splitter->slot_count == 0)
				break;
			if (!close_stalest(splitter, err))
				return false;
			continue;
		}
		if (piece->is_undelivered || piece->size > folder->limit)
			message_warn("%s: deleted%s, to stay within --keep", piece->path,
			             piece->is_undelivered ? " undelivered" : " whole");
		// What an earlier run left there is what it could not deliver.
		else if (splitter->opts->command)
			message_warn(
				"%s: deleted this piece of an earlier run, to stay within --keep",
				piece->path);
		if (!folder_delete(folder, piece, err))
			return false;
	}
	return true;
}

static bool advance_clock(struct splitter *splitter, int64_t time_us, struct error *err)
{
	const bool is_other_capture = time_us < splitter->clock_us - MAX_LAG_US;
	if (time_us < splitter->clock_us && !is_other_capture)
		return true;
	splitter->clock_us = time_us;
	splitter->clock_set_ns = monotonic_ns();
	return close_due(splitter, is_other_capture ? INT64_MAX : time_us, err);
}

static int64_t add_times(int64_t a_us, int64_t b_us)
{
	return a_us > INT64_MAX - b_us ? INT64_MAX : a_us + b_us;
}

static int64_t window_of(const struct splitter *splitter, const struct sample *sample)
{
	const int64_t every_us = splitter->opts->every_ns / NS_PER_US;
	return every_us ? sample->time_us / every_us : 0;
}

static struct open_piece *find_slot(struct splitter *splitter, const struct sample *sample,
                                    uint64_t pid, struct error *err)
{
	const int64_t every_us = splitter->opts->every_ns / NS_PER_US;
	const int64_t window = window_of(splitter, sample);
	for (size_t i = 0; i < splitter->slot_count; i++)
		if (splitter->slots[i].pid == pid && splitter->slots[i].window == window)
			return &splitter->slots[i];

	if (splitter->slot_count == splitter->max_slots && !close_stalest(splitter, err))
		return NULL;
	const int64_t end_us = every_us ? add_times(window * every_us, every_us) : INT64_MAX;
	struct open_piece *slot = &splitter->slots[splitter->slot_count];
	*slot = (struct open_piece){
		.pid = pid,
		.window = window,
		.close_us = add_times(MAX(end_us, splitter->clock_us), LATENESS_US),
	};
	const struct piece facts = {
		.has_time = sample->has_time,
		.first_us = sample->time_us,
		.last_us = sample->time_us,
		.has_pid = splitter->opts->by_pid,
		.pid = pid,
	};
	if (!piece_writer_start(&slot->writer, &splitter->folder, &facts, err))
		return NULL;
	splitter->slot_count++;
	splitter->memory += rbt_writer_memory(slot->writer.rbt);
	return slot;
}

// A record joins the piece of its time if that is open, or else the latest, so that few pieces
// have no sample.
static struct open_piece *find_slot_for_record(struct splitter *splitter,
                                               const struct sample *record, uint64_t pid)
{
	struct open_piece *latest = NULL;
	for (size_t i = 0; i < splitter->slot_count; i++) {
		struct open_piece *slot = &splitter->slots[i];
		if (slot->pid != pid)
			continue;
		if (slot->window == window_of(splitter, record))
			return slot;
		latest = slot;
	}
	return latest;
}

// These are repeated, and say nothing without samples.
static bool is_background(const struct record *record)
{
	return record->kind == RECORD_SETUP || record->kind == RECORD_POOL;
}

static bool add(void *context, const struct sample *sample, struct error *err)
{
	struct splitter *splitter = context;
	const struct options *opts = splitter->opts;
	uint64_t pid = 0;
	if (opts->by_pid && !sample_need_pid(sample, "--by-pid", &pid, err))
		return false;
	if (opts->every_ns && !sample->record &&
	    (!sample_need_time(sample, "--every", err) ||
	     !advance_clock(splitter, sample->time_us, err)))
		return false;
	struct open_piece *slot =
		sample->record ? find_slot_for_record(splitter, sample, pid) : NULL;
	if (!slot && sample->record && is_background(sample->record))
		return true;
	if (!slot && !(slot = find_slot(splitter, sample, pid, err)))
		return false;

	slot->last_used = splitter->sample_number++;
	splitter->memory -= MIN(splitter->memory, rbt_writer_memory(slot->writer.rbt));
	if (!piece_writer_add(&slot->writer, sample, err))
		return false;
	splitter->memory += rbt_writer_memory(slot->writer.rbt);
	if (opts->size && slot->writer.piece->size >= opts->size &&
	    !close_slot(splitter, (size_t)(slot - splitter->slots), err))
		return false;
	while (splitter->memory > MAX_MEMORY && splitter->slot_count > 1)
		if (!close_stalest(splitter, err))
			return false;
	return keep_within_limit(splitter, err);
}

static bool close_on_time(struct splitter *splitter, const struct input *input, int64_t *wake_ns,
                          struct error *err)
{
	// Samples that are waiting to be read may belong to any open piece.
	if (!splitter->opts->every_ns || shutdown_wait_readable(input->fd, 0))
		return true;
	const int64_t quiet_us = (monotonic_ns() - splitter->clock_set_ns) / NS_PER_US;
	if (!close_due(splitter, add_times(splitter->clock_us, quiet_us), err))
		return false;
	for (size_t i = 0; i < splitter->slot_count; i++) {
		const int64_t left_us = splitter->slots[i].close_us - splitter->clock_us;
		*wake_ns = MIN(*wake_ns, splitter->clock_set_ns + left_us * NS_PER_US);
	}
	return true;
}

static bool keep_up(struct splitter *splitter, int64_t *wake_ns, struct error *err)
{
	for (size_t i = 0; i < splitter->slot_count; i++)
		if (!piece_writer_keep_up(&splitter->slots[i].writer, wake_ns, err))
			return false;
	return true;
}

static bool before_wait(void *context, const struct input *input, int64_t *wake_ns,
                        struct error *err)
{
	struct splitter *splitter = context;
	splitter->is_live = !input->is_file;
	// A command that has ended may have changed its piece's size.
	delivery_poll(&splitter->delivery, wake_ns);
	const bool ok = !splitter->is_live ||
	                (close_on_time(splitter, input, wake_ns, err) &&
	                 keep_up(splitter, wake_ns, err) && keep_within_limit(splitter, err));
	delivery_poll(&splitter->delivery, wake_ns);
	return ok && (!splitter->delivery.is_output_closed ||
	              error_set(err, "stopped, because the command's output has no reader left"));
}

static bool start(void *context, struct output *out, struct error *err)
{
	(void)out;
	struct splitter *splitter = context;
	const struct options *opts = splitter->opts;
	splitter->folder.limit = opts->keep;
	bool ok = folder_open(&splitter->folder, opts->folder, err);
	for (size_t i = 0; ok && i < opts->input.path_count; i++)
		ok = folder_check_input(&splitter->folder, opts->input.paths[i], err);
	if (!ok) {
		folder_close(&splitter->folder);
		return false;
	}
	splitter->delivery = (struct delivery){&splitter->folder, opts->command, opts->timeout_ns,
	                                       .retry_ns = opts->retry_ns};
	delivery_init(&splitter->delivery);

	struct rlimit files = {.rlim_cur = RLIM_INFINITY};
	getrlimit(RLIMIT_NOFILE, &files);
	const rlim_t usable = MAX(files.rlim_cur, SPARE_DESCRIPTORS + 1) - SPARE_DESCRIPTORS;
	splitter->max_slots = MIN(usable, MAX_OPEN);
	splitter->slots = xcalloc(splitter->max_slots, sizeof(*splitter->slots));
	return true;
}

static bool finish(void *context, struct error *err)
{
	struct splitter *splitter = context;
	splitter->is_live = false;
	bool ok = true;
	struct error later = {0};
	while (splitter->slot_count > 0)
		ok &= close_slot(splitter, 0, ok ? err : &later);
	ok &= keep_within_limit(splitter, ok ? err : &later);
	if (!delivery_finish(&splitter->delivery, ok ? err : &later)) {
		if (!ok)
			error_append(err, "; %s", later.message);
		ok = false;
	}
	folder_close(&splitter->folder);
	free(splitter->slots);
	return ok;
}

int splitter_run(const struct options *opts)
{
	static const struct trace_sink sink = {start, add, before_wait, finish,
	                                       .has_own_files = true};
	struct splitter splitter = {.opts = opts};
	return trace_pump(&opts->input, &sink, &splitter);
}
