#include "libcommon/sampler/kernel/kernel_source.h"

#include <sys/resource.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/thread.h"
#include "libcommon/sampler/kernel/holders.h"
#include "libcommon/sampler/kernel/kernel_thread.h"
#include "libcommon/sampler/scheduling.h"

// An interrupt takes some microseconds. Of ticks that are closer, only every so many is taken.
#define MIN_PERIOD_NS (50 * NS_PER_US)
#define COLLECT_INTERVAL_NS (100 * NS_PER_MS)
#define MAX_COLLECT_NS (500 * NS_PER_MS)
// The owner of a pool also looks for new workers when we wake.
#define MIN_POOL_SLEEP_NS (2 * NS_PER_MS)
#define MIN_SLEEP_NS NS_PER_MS
// A shorter wait is left to the kernel, which captures it for less.
#define PATIENCE_NS (80 * NS_PER_MS)
// A new process may take this long to get its title, or to become PHP.
#define YOUTH_NS (250 * NS_PER_MS)

enum {
	MAX_THREADS_OF_ONE = 2048, // making room for more takes time
	MIN_FILE_LIMIT = 1024,     // the programs take some 20, and two for each CPU
};

struct kernel_source {
	struct sample_source source;
	struct kernel_context context;
	struct holders *holders;
	struct {
		struct kernel_thread **items;
		size_t count;
		size_t capacity;
	} threads;
	bool is_lone;
	bool is_urgent;
	int64_t start_ns; // 0 until then
	uint64_t births;
	int64_t born_ns;   // when that count was last seen to change
	int64_t joined_ns; // when the last target did
	int64_t woke_ns;
	int64_t collect_ns; // when that is due
	int64_t checked_ns; // for the company of a lone target
	pthread_mutex_t frames_lock;

	// Holders read these. It is taken for writing to change them, or to empty the table of
	// frames.
	pthread_rwlock_t lock;
	struct kernel_thread *by_row[SAMPLING_MAX_THREADS];
};

static void *try_real_time(void *is_granted)
{
	scheduling_make_prompt();
	*(bool *)is_granted = scheduling_promptness() == PROMPTNESS_REAL_TIME;
	return NULL;
}

// On a thread of its own, since a command that we launch inherits this one's priority.
static bool may_be_real_time(void)
{
	bool is_granted = false;
	pthread_t thread;
	if (thread_start(&thread, try_real_time, &is_granted, &(struct error){0}))
		pthread_join(thread, NULL);
	return is_granted;
}

bool kernel_source_load(struct sampler_options *options, struct error *err)
{
	const struct extras_plan *plan = options->extras;
	const int64_t multiple = (MIN_PERIOD_NS + options->period_ns - 1) / options->period_ns;
	struct sampling_settings settings = {
		.period_ns = (uint64_t)(multiple * options->period_ns),
		.max_threads = options->is_one_process ? MAX_THREADS_OF_ONE : SAMPLING_MAX_THREADS,
		.by_cpu_time = options->by_cpu_time,
		.with_request = plan && plan->with_request,
		.with_memory = plan && plan->with_memory,
		.with_variables = plan && extras_plan_has_variables(plan),
		.with_c_stack = options->native.cache != NULL,
		.with_rules = plan && plan->rules,
	};
	for (int number = 0; number < MAX_SYSTEM_CALLS; number++)
		settings.descriptor_calls[number / 8] |=
			(uint8_t)(wait_has_descriptor(number) << number % 8);
	if (options->engine == ENGINE_AUTO && settings.with_variables && !may_be_real_time())
		return error_set(err,
		                 "without real-time priority, many samples would lack variables");
	struct rlimit files;
	if (options->engine == ENGINE_AUTO && getrlimit(RLIMIT_NOFILE, &files) == 0 &&
	    files.rlim_max < MIN_FILE_LIMIT)
		return error_set(err, "its descriptors would be missed for the targets");
	options->programs = sampling_programs_load(settings, err);
	if (options->programs && options->starts_later)
		sampling_programs_stop(options->programs);
	return options->programs;
}

void kernel_source_unload(struct sampler_options *options)
{
	sampling_programs_free(options->programs);
}

static void hold(void *context, const struct hold_request *request)
{
	struct kernel_source *kernel = context;
	pthread_rwlock_rdlock(&kernel->lock);
	struct kernel_thread *thread = kernel->by_row[request->head.row];
	if (thread)
		kernel_thread_hold(thread, request);
	pthread_rwlock_unlock(&kernel->lock);
}

static bool open_source(struct sample_source *source, struct error *err)
{
	struct kernel_source *kernel = (struct kernel_source *)source;
	const struct sampler_options *options = source->options;
	const struct rules *rows = options->extras ? options->extras->rules : NULL;
	if ((rows && !sampling_programs_set_rules(options->programs, rows, err)) ||
	    !sampling_programs_start(options->programs, err))
		return false;
	struct tick_rules *rules = &kernel->context.rules;
	rules->source = source;
	kernel->context.programs = options->programs;
	kernel->context.stacks = captured_stacks_new(&source->frames, options->style.naming);
	rules->period_ns = (int64_t)sampling_programs_settings(options->programs)->period_ns;
	rules->wanted_per_tick = (uint64_t)(rules->period_ns / options->period_ns);
	pthread_mutex_init(&kernel->frames_lock, NULL);
	pthread_rwlock_init(&kernel->lock, NULL);
	source->frames.lock = &kernel->frames_lock;
	kernel->holders = holders_start(options->programs, hold, kernel);
	kernel->context.are_holders_prompt = holders_are_prompt(kernel->holders);
	return true;
}

static void set_row(struct kernel_source *kernel, const struct kernel_thread *of,
                    struct kernel_thread *thread)
{
	pthread_rwlock_wrlock(&kernel->lock);
	if (of->reader.timer.row)
		kernel->by_row[of->reader.timer.index] = thread;
	pthread_rwlock_unlock(&kernel->lock);
}

static int64_t pool_sleep_ns(const struct kernel_source *kernel)
{
	return MIN(MAX(MIN_POOL_SLEEP_NS, kernel->context.rules.period_ns),
	           SOURCE_MAX_POOL_SLEEP_NS);
}

static void add_target(struct sample_source *source, struct target *target)
{
	struct kernel_source *kernel = (struct kernel_source *)source;
	struct kernel_thread *thread = kernel_thread_new(&kernel->context, target);
	APPEND(&kernel->threads, thread);
	kernel->is_lone = target->is_lone;
	source->is_unordered |= source->options->with_time && !target->is_lone;
	set_row(kernel, thread, thread);
	if (kernel->start_ns)
		kernel_thread_start(thread, false, kernel->is_lone ? 0 : pool_sleep_ns(kernel) / 2);
	kernel->joined_ns = monotonic_ns();
	kernel->collect_ns = 0;
}

// Its last samples are still in the kernel's buffer.
static void remove_target(struct sample_source *source, pid_t tid)
{
	struct kernel_source *kernel = (struct kernel_source *)source;
	for (size_t i = 0; i < kernel->threads.count; i++) {
		struct kernel_thread *thread = kernel->threads.items[i];
		if (thread->target->process->pid == tid)
			thread->is_leaving = true;
	}
	kernel->collect_ns = 0;
}

static void add_record(void *context, const struct capture_head *record, size_t size)
{
	struct kernel_source *kernel = context;
	if (record->kind == CAPTURE_FUNCTION) {
		if (!captured_stacks_learn(kernel->context.stacks, (const void *)record))
			sampling_programs_reseed(kernel->context.programs);
	} else if (record->kind != CAPTURE_WAKE && kernel->by_row[record->row]) {
		kernel_thread_add_record(kernel->by_row[record->row], record, size);
	}
}

// Returns whether the thread stays.
static bool tend(struct kernel_source *kernel, struct kernel_thread *thread, int64_t known_ns,
                 int64_t now_ns)
{
	if (!kernel_thread_is_sampled(thread))
		return false;
	const volatile struct sampled_row *row = thread->reader.timer.row;
	if (thread->ending) {
		thread->result = thread->ending;
	} else if (row->has_ended) {
		// Records that it has sent since we looked are read next time.
		if ((int64_t)row->left_ns < now_ns)
			thread->result = READ_ENDED;
	} else if (!kernel->source.options->by_cpu_time) {
		kernel_thread_catch_up(thread, thread->is_leaving ? now_ns : known_ns, now_ns);
	}
	if (thread->is_leaving || !kernel_thread_is_sampled(thread))
		return false;
	timer_plan_vary(&thread->plan, &thread->reader.timer);
	kernel_thread_recognise(thread, now_ns);
	if (thread->ending || row->has_ended)
		kernel->collect_ns = 0;
	return true;
}

// The thread that starts PHP in a server is idle, and may end.
static bool has_company(struct kernel_source *kernel, const struct kernel_thread *thread,
                        int64_t now_ns)
{
	if (!thread->target->is_lone ||
	    (thread->result == READ_TAKEN && now_ns - kernel->checked_ns < COLLECT_INTERVAL_NS))
		return false;
	kernel->checked_ns = now_ns;
	return target_has_company(thread->target);
}

static int64_t time_to_limit_ns(const struct kernel_source *kernel)
{
	const uint64_t room = source_room(&kernel->source) / MAX(kernel->threads.count, 1);
	const int64_t period_ns = kernel->context.rules.period_ns;
	return (int64_t)MIN(MAX(room, 1), (uint64_t)(INT64_MAX / period_ns)) * period_ns;
}

// The samples are wanted sooner when a limit is near, and when a target is new: the first tell what
// else must be read of it, and it may not live long.
static int64_t collect_interval_ns(const struct kernel_source *kernel, int64_t now_ns)
{
	const int64_t interval_ns = MIN(now_ns - kernel->joined_ns, time_to_limit_ns(kernel));
	return MAX(MIN(interval_ns, COLLECT_INTERVAL_NS), MIN_SLEEP_NS);
}

// `patience_ns` is the longest wait that is left for later.
static void collect(struct kernel_source *kernel, int64_t now_ns, int64_t patience_ns)
{
	struct sample_source *source = &kernel->source;
	const int64_t known_ns = now_ns - patience_ns;
	kernel->context.rules.give_up_ns = now_ns + MAX_COLLECT_NS;
	kernel->context.births = sampling_programs_count_births(kernel->context.programs);
	sampling_programs_read(kernel->context.programs, add_record, kernel);
	size_t count = 0;
	for (size_t i = 0; i < kernel->threads.count; i++) {
		struct kernel_thread *thread = kernel->threads.items[i];
		const bool stays = tend(kernel, thread, known_ns, now_ns);
		const bool is_joined = !thread->is_leaving && has_company(kernel, thread, now_ns);
		if (stays && !is_joined) {
			kernel->threads.items[count++] = thread;
			continue;
		}
		if (!thread->is_leaving)
			source_lose_target(source, thread->target,
			                   (struct target_end){thread->result, thread->failure,
			                                       is_joined,
			                                       thread->account.counts.taken > 0});
		set_row(kernel, thread, NULL);
		kernel_thread_finish(thread, now_ns);
	}
	kernel->threads.count = count;

	source_release(source, known_ns);
	sample_queue_prompt(source->queue);
	pthread_rwlock_wrlock(&kernel->lock);
	source_bound_frames(source, kernel->is_lone ? 0 : count);
	pthread_rwlock_unlock(&kernel->lock);
}

static void push(struct sample_source *source, int64_t now_ns)
{
	struct kernel_source *kernel = (struct kernel_source *)source;
	kernel->woke_ns = now_ns;
	if (!kernel->is_urgent && now_ns < kernel->collect_ns)
		return;
	const int64_t interval_ns = collect_interval_ns(kernel, now_ns);
	kernel->collect_ns = now_ns + interval_ns;
	// New workers do not shorten it: each look would then cost a read of all those that wait.
	const int64_t patience_ns = MIN(now_ns - kernel->start_ns, time_to_limit_ns(kernel)) / 2;
	collect(kernel, now_ns, MIN(patience_ns, PATIENCE_NS));
}

static void flush(struct sample_source *source)
{
	collect((struct kernel_source *)source, monotonic_ns(), 0);
}

// Whether the owner of a pool may have a new target for us. If not, a birth wakes us.
static bool expects_targets(struct kernel_source *kernel)
{
	const struct sample_source *source = &kernel->source;
	// A thread may begin to run PHP at any time.
	if (!source->options->targets_are_born || source->counts->has_threads)
		return true;
	const bool was_calm = kernel->woke_ns - kernel->born_ns >= YOUTH_NS;
	sampling_programs_wake_at_birth(kernel->context.programs, was_calm);
	const uint64_t births = sampling_programs_count_births(kernel->context.programs);
	if (births == kernel->births)
		return !was_calm;
	kernel->births = births;
	kernel->born_ns = kernel->woke_ns;
	return true;
}

static bool wait_for_records(struct sample_source *source)
{
	struct kernel_source *kernel = (struct kernel_source *)source;
	int64_t until_ns = MIN(kernel->collect_ns, source->end_ns);
	// The looks keep to one schedule, so that a worker is found at no particular age.
	const int64_t look_ns = pool_sleep_ns(kernel);
	if (!kernel->is_lone && expects_targets(kernel))
		until_ns = MIN(until_ns, (kernel->woke_ns / look_ns + 1) * look_ns);
	kernel->is_urgent =
		sampling_programs_wait(kernel->context.programs, until_ns - monotonic_ns());
	return monotonic_ns() < source->end_ns;
}

static void start(struct sample_source *source, int64_t now_ns)
{
	struct kernel_source *kernel = (struct kernel_source *)source;
	kernel->start_ns = kernel->born_ns = kernel->joined_ns = kernel->woke_ns = now_ns;
	for (size_t i = 0; i < kernel->threads.count; i++)
		kernel_thread_start(kernel->threads.items[i], true, 0);
}

static void stop(struct sample_source *source)
{
	struct kernel_source *kernel = (struct kernel_source *)source;
	for (size_t i = 0; i < kernel->threads.count; i++)
		kernel->threads.items[i]->is_leaving = true;
	flush(source);
	holders_stop(kernel->holders);
	sampling_programs_stop(kernel->context.programs);
	captured_stacks_free(kernel->context.stacks);
	free(kernel->threads.items);
}

const struct source_type kernel_source_type = {
	.size = sizeof(struct kernel_source),
	.add = add_target,
	.remove = remove_target,
	.start = start,
	.wait = wait_for_records,
	.push = push,
	.stop = stop,
	.open = open_source,
	.flush = flush,
};
