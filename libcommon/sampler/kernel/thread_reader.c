#include "libcommon/sampler/kernel/thread_reader.h"

#include "libcommon/native/fiber.h"

enum {
	MAX_UNGUARDED_READS = 12,
};

_Static_assert((int)REQUEST_PART_COUNT == CAPTURE_REQUEST_PARTS && REQUEST_URI == 0,
               "the kernel numbers the parts alike");

static void describe_extras(const struct thread_reader *thread, struct sampled_row *row)
{
	const struct interpreter *php = &thread->reader.target->php;
	const struct request_wishes *wishes = &thread->plan->request;
	if (thread->plan->with_memory)
		row->memory_usage = extras_memory_addr(thread->reader.extras);
	for (enum request_part part = 0; part < REQUEST_PART_COUNT; part++)
		if (wishes->parts[part] && php->sapi_globals)
			row->request_parts[part] = request_part_addr(php, part);
	if (!wishes->has_routed_uri)
		row->server_context = php->sapi_globals + php->layout->sg_server_context;
}

void thread_reader_open(struct thread_reader *thread, struct target *target,
                        struct frame_table *frames, const struct sampler_options *options)
{
	target_reader_open(&thread->reader, target, frames, &options->style, options->extras,
	                   options->native);
	thread->plan = options->extras;
	const struct interpreter *php = &target->php;
	struct sampled_row *row = (struct sampled_row *)thread->timer.row;
	row->executor_globals = php->executor_globals;
	row->request_time =
		php->sapi_globals ? php->sapi_globals + layout_request_time(php->layout) : 0;
	row->progress =
		target->scoreboard ? target->scoreboard + offsetof(struct fpm_slot, progress) : 0;
	row->frameless_functions = php->frameless_functions;
	row->places = stack_reader_places(thread->reader.stack);
	row->max_frames = (uint32_t)stack_reader_max_frames(thread->reader.stack);
	row->is_unreadable = !captured_stacks_describe(php->layout, &row->layout);
	if (thread->reader.rules)
		row->rule_places = *rule_reader_places(thread->reader.rules);
	if (thread->plan)
		describe_extras(thread, row);
}

void thread_reader_close(struct thread_reader *thread)
{
	target_reader_close(&thread->reader);
	request_free(&thread->request);
	buffer_free(&thread->c_stack);
	buffer_free(&thread->found_of_request);
	buffer_free(&thread->found_in_frames);
}

static void set_request_part(struct live_request *request, enum request_part part, bool is_there,
                             struct str text)
{
	request->has_part[part] = is_there;
	request->parts[part].len = 0;
	buffer_add_str(&request->parts[part], text);
}

static void add_request_part(struct thread_reader *thread,
                             const struct captured_request_part *record, size_t size)
{
	struct str text = {record->text, size - offsetof(struct captured_request_part, text) - 1};
	if (record->part == REQUEST_URI && !thread->plan->request.has_routed_uri)
		text = request_without_query(text);
	uint32_t wanted = 0;
	for (enum request_part part = 0; part < REQUEST_PART_COUNT; part++)
		wanted |= (thread->timer.row->request_parts[part] ? 1U : 0) << part;
	// They come in order, and any but the first may fail to.
	const uint32_t bit = 1U << record->part;
	if ((wanted & (bit - 1)) == 0 || record->request != thread->request.time_bits)
		thread->missing_parts = wanted;
	thread->missing_parts &= ~bit;
	set_request_part(&thread->request, record->part, record->is_there, text);
	thread->request.time_bits = record->request;
	thread->request.is_settled = thread->missing_parts == 0;
}

void thread_reader_add_part(struct thread_reader *thread, const struct capture_head *record,
                            size_t size)
{
	if (record->kind == CAPTURE_REQUEST_PART) {
		add_request_part(thread, (const void *)record, size);
	} else if (record->kind == CAPTURE_FOUND_OF_REQUEST ||
	           record->kind == CAPTURE_FOUND_IN_FRAMES) {
		struct buffer *found = record->kind == CAPTURE_FOUND_OF_REQUEST
		                               ? &thread->found_of_request
		                               : &thread->found_in_frames;
		found->len = 0;
		buffer_add(found, record + 1, size - sizeof(*record));
	} else if (record->kind == CAPTURE_REGISTERS) {
		thread->registers = *(const struct captured_registers *)record;
		thread->c_stack.len = 0;
	} else if (record->kind == CAPTURE_C_PAGE) {
		const struct captured_c_page *page = (const void *)record;
		if (thread->c_stack.len == 0)
			thread->c_stack_start = page->addr;
		buffer_add(&thread->c_stack, page->bytes, sizeof(page->bytes));
	}
}

void thread_reader_keep_request(struct thread_reader *thread, uint64_t time_bits,
                                const struct sample_request *request)
{
	const bool is_same = request && request->start_us == request_start_us(time_bits);
	for (enum request_part part = 0; is_same && part < REQUEST_PART_COUNT; part++)
		set_request_part(&thread->request, part, request->has_part[part],
		                 request->parts[part]);
	thread->request.time_bits = time_bits;
	thread->request.is_settled = is_same;
}

// Of a request that neither the kernel nor a holder has given, only the start is known unless it is
// still being served.
static const struct sample_request *request_of(struct thread_reader *thread,
                                               const struct captured_sample *sample)
{
	struct live_request *request = &thread->request;
	const uint64_t time_bits = sample->instant.request;
	const bool has_data = stack_reader_has_request_data(thread->reader.stack);
	const bool is_known = request->is_settled && request->time_bits == time_bits &&
	                      !sample->lacks_request && (time_bits || has_data);
	if (!is_known && !has_data)
		return NULL;
	if (!is_known) {
		const bool may_be_served = time_bits != 0;
		request->is_settled = false;
		if (may_be_served)
			request_update(request, &thread->reader.target->php, &thread->plan->request,
			               time_bits);
		if (!may_be_served || !stack_reader_is_same_request(thread->reader.stack)) {
			memset(request->has_part, 0, sizeof(request->has_part));
			request->time_bits = time_bits;
			request->is_settled = false;
			thread->timer.row->sent_request = 0;
		}
	}
	request_show(request, &thread->shown_request);
	return &thread->shown_request;
}

// PHP is caught between two stores only at the innermost call. A doubt further out, or one that
// comes back at once, is how it really stands, an extension's doing perhaps.
static enum stack_extent extent_of(struct thread_reader *thread, struct stack_verdict verdict,
                                   bool is_guarded)
{
	const bool is_repeated = verdict.doubt == thread->last_doubt;
	thread->last_doubt = verdict.doubt;
	return verdict.state == STACK_DOUBTFUL && is_guarded &&
	                       (is_repeated || verdict.doubted_frames > 1)
	               ? STACK_ALL
	               : STACK_SOUND_PART;
}

static void conclude(struct thread_reader *thread, struct target_reader *reader,
                     struct stack_verdict verdict, struct thread_reading *reading,
                     struct error *err)
{
	const enum stack_extent extent = extent_of(thread, verdict, reading->read.is_guarded);
	reading->is_detached = verdict.is_detached;
	reading->read.is_trimmed = verdict.state == STACK_DOUBTFUL && extent == STACK_SOUND_PART;
	reading->result =
		verdict.state == STACK_TORN
			? READ_LOST
			: target_reader_take(reader, verdict.state, extent, &reading->read, err);
}

struct thread_reading thread_reader_take(struct thread_reader *thread,
                                         struct captured_stacks *stacks,
                                         const struct captured_sample *sample, struct error *err)
{
	struct thread_reading reading = {READ_LOST, .read.is_guarded = true};
	struct target_reader reader = thread->reader;
	if (!captured_stacks_resolve(stacks, &reader.target->php, sample, reader.stack))
		return reading;
	if (reader.native && sample->lacks_c_stack)
		native_reader_take(reader.native, (const uint64_t[VM_REGISTER_WORDS]){0}, 0,
		                   STR(""));
	else if (reader.native)
		native_reader_take(reader.native, thread->registers.words, thread->c_stack_start,
		                   buffer_str(&thread->c_stack));
	reader.extras = NULL;
	if (reader.rules)
		rule_reader_adopt(
			reader.rules,
			sample->is_served ? buffer_str(&thread->found_of_request) : STR(""),
			sample->has_found ? buffer_str(&thread->found_in_frames) : STR(""),
			sample->lacks_values);
	conclude(thread, &reader, stack_reader_check(reader.stack, true), &reading, err);

	if (reading.result == READ_TAKEN && thread->plan) {
		reading.read.request =
			thread->plan->with_request ? request_of(thread, sample) : NULL;
		reading.read.memory =
			(struct memory_usage){sample->memory_usage[0], sample->memory_usage[1]};
		reading.read.has_memory =
			sample->memory_usage[1] != 0 && stack_reader_has_request_data(reader.stack);
	}
	return reading;
}

// Returns NULL if the kernel has saved none.
static const uint64_t *saved_registers(const struct thread_timer *timer, uint64_t *words)
{
	const volatile struct sampled_row *row = timer->row;
	for (size_t i = 0; i < VM_REGISTER_WORDS; i++)
		words[i] = timer->saved_registers        ? timer->saved_registers[i]
		           : i == PC_WORD                ? row->pc
		           : i == row->places.frame_word ? row->frame_register
		           : i == row->places.op_word    ? row->op_register
		                                         : 0;
	return words[PC_WORD] ? words : NULL;
}

// The kernel copies a C stack once it knows where that ends.
static void note_c_stack_end(struct thread_reader *thread)
{
	volatile struct sampled_row *row = thread->timer.row;
	const struct target_reader *reader = &thread->reader;
	const size_t calls = stack_reader_call_count(reader->stack);
	bool is_on_own_stack = reader->native && !row->c_stack_end;
	for (size_t i = 0; i < calls && is_on_own_stack; i++)
		is_on_own_stack = !fiber_has_base_at(reader->stack, i) &&
		                  !stack_reader_call(reader->stack, i).frame->is_coroutine_base;
	if (is_on_own_stack)
		row->c_stack_end = native_reader_copy(reader->native)->expected_end;
}

// The kernel gets any offset that the read has found, and a sleeper's call what it waits for.
static void follow_rules(struct thread_reader *thread, const struct thread_reading *reading)
{
	volatile struct sampled_row *row = thread->timer.row;
	struct target_reader *reader = &thread->reader;
	const struct rule_places *places = rule_reader_places(reader->rules);
	for (size_t i = 0; i < RULE_MAX_OFFSETS; i++)
		row->rule_places.offsets[i] = places->offsets[i];
	if (reading->read.is_guarded && !reading->woke_ns &&
	    target_reader_read_wait(reader, &reading->read) && row->left_ns == reading->left_ns)
		sight_add_wait(reading->read.sight, &reader->wait);
}

struct thread_reading thread_reader_read(struct thread_reader *thread, bool must_be_off,
                                         struct error *err)
{
	const volatile struct sampled_row *row = thread->timer.row;
	struct thread_reading reading = {.result = READ_ELSEWHERE};
	for (int reads = 1; reads <= MAX_UNGUARDED_READS; reads++) {
		reading.left_ns = __atomic_load_n(&row->left_ns, __ATOMIC_ACQUIRE);
		if (must_be_off && !reading.left_ns)
			break;
		uint64_t words[VM_REGISTER_WORDS] = {0};
		const uint64_t *registers =
			reading.left_ns ? saved_registers(&thread->timer, words) : words;
		// Of a thread that has not run since we came, only a sleeper's C stack can be
		// found.
		if (!target_reader_copy(&thread->reader, registers))
			break;
		reading.ran_ns = row->ran_ns;
		reading.woke_ns = row->woke_ns;
		reading.pc = row->pc;
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		reading.read.is_guarded = reading.left_ns && row->left_ns == reading.left_ns;
		if (must_be_off && !reading.read.is_guarded)
			break;

		const struct stack_verdict verdict =
			target_reader_judge(&thread->reader, reading.read.is_guarded);
		if (!reading.read.is_guarded && reads < MAX_UNGUARDED_READS &&
		    (verdict.state == STACK_TORN || verdict.state == STACK_DOUBTFUL))
			continue;
		conclude(thread, &thread->reader, verdict, &reading, err);
		if (reading.result == READ_TAKEN && reading.read.is_guarded)
			note_c_stack_end(thread);
		if (reading.result == READ_TAKEN && reading.read.sight)
			follow_rules(thread, &reading);
		break;
	}
	return reading;
}
