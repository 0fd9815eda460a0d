#include "libcommon/zend/threads.h"

#include <errno.h>

#include "libcommon/space/image.h"
#include "libcommon/zend/tsrm_record.h"

enum {
	MAX_BUCKETS = 16384,
	MAX_THREADS = 1 << 16,
	MAX_DATA_BYTES = 1024 * 1024 * 1024,
	PIECE_BYTES = 256 * 1024,
	// The table's size is another variable of the same source file.
	NEARBY_BYTES = 96,
	FIRST_LOOK_BUCKETS = 512,
	LIST_TRIES = 3,
};

static bool is_pointer(uint64_t word)
{
	return word >= UINT64_C(0x10000) && word < UINT64_C(1) << 56 && word % 8 == 0;
}

static bool read_record(struct space *space, remote_addr addr, struct tsrm_record *record)
{
	return is_pointer(addr) && space_read(space, addr, record, sizeof(*record)) &&
	       is_pointer(record->storage) && record->count > 0 &&
	       record->count <= THREAD_MAX_GLOBALS && is_pointer(record->pthread) &&
	       (!record->next || is_pointer(record->next));
}

static remote_addr globals_in(struct space *space, const struct tsrm_record *record,
                              remote_addr id_addr)
{
	int32_t id;
	if (!id_addr || !space_read(space, id_addr, &id, sizeof(id)) || id < 1 ||
	    id > record->count)
		return 0;
	return space_read_pointer(space,
	                          record->storage + (uint64_t)(id - 1) * sizeof(remote_addr));
}

remote_addr thread_globals(const struct interpreter *php, remote_addr id_addr)
{
	struct tsrm_record record;
	return read_record(php->space, php->tsrm.record, &record)
	               ? globals_in(php->space, &record, id_addr)
	               : 0;
}

// From 7.4 on, the engine's globals lie in the record's own block.
static remote_addr executor_of(const struct interpreter *php, remote_addr addr,
                               const struct tsrm_record *record)
{
	const remote_addr globals = globals_in(php->space, record, php->tsrm.executor_id);
	const uint64_t offset = php->tsrm.executor_offset
	                                ? space_read_pointer(php->space, php->tsrm.executor_offset)
	                                : 0;
	return is_pointer(globals) && (!offset || globals == addr + offset) ? globals : 0;
}

// A thread's bucket is its pthread_t modulo the size, which no wrong size survives for long.
static bool list_table(struct space *space, remote_addr table, uint32_t size,
                       struct php_threads *threads)
{
	threads->count = 0;
	AUTO(free) remote_addr *buckets = xcalloc(size, sizeof(*buckets));
	if (!space_read(space, table, buckets, size * sizeof(*buckets)))
		return false;
	for (uint32_t i = 0; i < size; i++) {
		struct tsrm_record record;
		for (remote_addr addr = buckets[i]; addr; addr = record.next) {
			if (threads->count == MAX_THREADS || !read_record(space, addr, &record) ||
			    record.pthread % size != i)
				return false;
			APPEND(threads, (struct php_thread){addr, record.pthread});
		}
	}
	return threads->count > 0;
}

// The table may be caught changing.
static bool list_patiently(struct space *space, remote_addr table, uint32_t size,
                           struct php_threads *threads)
{
	for (int tries = 0; tries < LIST_TRIES; tries++)
		if (list_table(space, table, size, threads))
			return true;
	threads->count = 0;
	return false;
}

bool threads_list(const struct interpreter *php, struct php_threads *threads)
{
	return list_patiently(php->space, php->tsrm.table, php->tsrm.table_size, threads);
}

static bool leads_to_a_record(const struct interpreter *php, remote_addr table, uint32_t max_size)
{
	remote_addr buckets[FIRST_LOOK_BUCKETS];
	for (uint32_t done = 0; done < max_size; done += ARRAY_LENGTH(buckets)) {
		struct span span = {table + done * sizeof(*buckets), buckets,
		                    MIN(max_size - done, ARRAY_LENGTH(buckets)) * sizeof(*buckets),
		                    0};
		space_read_spans(php->space, &span, 1);
		struct tsrm_record record;
		for (size_t i = 0; i < span.got / sizeof(*buckets); i++) {
			if (!buckets[i])
				continue;
			if (!read_record(php->space, buckets[i], &record))
				return false;
			// A thread that is just starting has no globals yet.
			if (executor_of(php, buckets[i], &record))
				return true;
		}
		if (span.got < span.len)
			break;
	}
	return false;
}

// Tries the word at `at` as the table, with each number near it as the size. The true size is the
// largest that fits: what follows the table is not a bucket.
static bool try_variable(struct interpreter *php, struct str data, size_t at)
{
	const remote_addr table = field_u64(data.data, at);
	const size_t first = at - MIN(at, NEARBY_BYTES);
	const size_t end = MIN(at + NEARBY_BYTES, data.len - sizeof(uint32_t));
	uint32_t largest = 0;
	for (size_t i = first; i <= end; i += sizeof(uint32_t))
		if (field_u32(data.data, i) <= MAX_BUCKETS)
			largest = MAX(largest, field_u32(data.data, i));
	if (!leads_to_a_record(php, table, largest))
		return false;

	AUTO(php_threads_free) struct php_threads threads = {0};
	uint32_t best = 0;
	for (size_t i = first; i <= end; i += sizeof(uint32_t)) {
		const uint32_t size = field_u32(data.data, i);
		if (size > best && size <= MAX_BUCKETS &&
		    list_patiently(php->space, table, size, &threads))
			best = size;
	}
	php->tsrm.table = table;
	php->tsrm.table_size = best;
	return best > 0;
}

// Tries each word of the piece. A little is read on both sides of it, where the size may lie.
static bool search_piece(struct interpreter *php, struct range segment, struct range piece,
                         struct buffer *data)
{
	const remote_addr start = piece.start - MIN(piece.start - segment.start, NEARBY_BYTES);
	const size_t size = MIN(piece.end + NEARBY_BYTES, segment.end) - start;
	struct span span = {start, buffer_reserve(data, size), size, 0};
	space_read_spans(php->space, &span, 1);
	for (size_t at = MIN(span.got & ~(size_t)7, piece.end - start); at > piece.start - start;) {
		at -= sizeof(remote_addr);
		const uint64_t word = field_u64(span.into, at);
		const bool is_in_file = word >= php->tsrm.file_start && word < segment.end;
		if (is_pointer(word) && !is_in_file &&
		    try_variable(php, (struct str){span.into, span.got}, at))
			return true;
	}
	return false;
}

// From the end, since variables that start as zeros come last. They may still be far from it: in
// FrankenPHP's standalone binary, a buffer of Go's follows them with 32 MiB.
static bool search_segment(struct interpreter *php, struct range segment)
{
	segment.end -= segment.end % sizeof(remote_addr);
	const size_t size = MIN(segment.end - MIN(segment.end, segment.start), MAX_DATA_BYTES);
	segment.start = segment.end - (size & ~(size_t)7);
	AUTO(buffer_free) struct buffer data = {0};
	for (struct range piece = {segment.end, segment.end}; piece.start > segment.start;) {
		piece.end = piece.start;
		piece.start -= MIN(piece.start - segment.start, PIECE_BYTES);
		if (search_piece(php, segment, piece, &data))
			return true;
	}
	return false;
}

bool threads_find_table(struct interpreter *php, struct error *err)
{
	AUTO(mapping_list_free) struct mapping_list list = {0};
	if (!space_list_mappings(php->space, &list, err))
		return false;
	struct image_head head;
	const struct mapping *file = image_find(php->space, &list, php->tsrm.code, &head);
	AUTO(ranges_free) struct ranges segments = {0};
	if (file) {
		php->tsrm.file_start = file->start;
		image_add_segments(&head, file->start, true, &segments);
	}
	for (size_t i = segments.count; i-- > 0;)
		if (search_segment(php, segments.items[i]))
			return true;
	return error_set_code(err, EAGAIN,
	                      "it has a thread-safe PHP, but no table of threads: PHP has not "
	                      "started, has shut down, or is a patched build");
}

bool threads_enter(struct interpreter *php, remote_addr addr)
{
	struct tsrm_record record;
	if (!read_record(php->space, addr, &record))
		return false;
	php->tsrm.record = addr;
	php->executor_globals = executor_of(php, addr, &record);
	php->compiler_globals = globals_in(php->space, &record, php->tsrm.compiler_id);
	php->sapi_globals = globals_in(php->space, &record, php->tsrm.sapi_id);
	php->basic_globals = globals_in(php->space, &record, php->tsrm.basic_id);
	php->output_globals = globals_in(php->space, &record, php->tsrm.output_id);
	// The others are made in order of their numbers, and the standard extension's come last.
	return php->executor_globals && (!php->tsrm.basic_id || is_pointer(php->basic_globals));
}

int32_t thread_read_id(struct space *space, const struct php_thread *thread,
                       bool (*is_thread)(const void *context, int32_t id), const void *context)
{
	// Where a pthread_t has it: in glibc and then musl, each on x86-64 and aarch64. In the
	// others, these places hold zeros or halves of pointers.
	static const uint32_t places[] = {0x2d0, 0xd0, 0x30, 0x20};
	char bytes[0x2d0 + sizeof(int32_t)] = {0};
	struct span span = {thread->pthread, bytes, sizeof(bytes), 0};
	space_read_spans(space, &span, 1);
	for (size_t i = 0; i < ARRAY_LENGTH(places); i++) {
		const int32_t id = (int32_t)field_u32(bytes, places[i]);
		if (id > 0 && is_thread(context, id))
			return id;
	}
	return 0;
}

size_t thread_list_globals(struct space *space, remote_addr record_addr, remote_addr *blocks,
                           size_t max)
{
	struct tsrm_record record;
	if (!read_record(space, record_addr, &record))
		return 0;
	const size_t count = MIN((size_t)record.count, max);
	return space_read(space, record.storage, blocks, count * sizeof(*blocks)) ? count : 0;
}

bool thread_has_globals(struct space *space, remote_addr record, remote_addr block)
{
	remote_addr blocks[THREAD_MAX_GLOBALS];
	const size_t count = thread_list_globals(space, record, blocks, ARRAY_LENGTH(blocks));
	for (size_t i = 0; i < count; i++)
		if (blocks[i] == block)
			return true;
	return false;
}

remote_addr thread_record_from_cache(const struct interpreter *php, remote_addr cache)
{
	if (thread_has_globals(php->space, cache, php->executor_globals))
		return cache;
	const remote_addr record = space_read_pointer(php->space, cache);
	return thread_has_globals(php->space, record, php->executor_globals) ? record : 0;
}
