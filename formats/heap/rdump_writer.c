#include "formats/heap/rdump_writer.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "formats/heap/rdump_format.h"
#include "libcommon/base/byte_reader.h"

enum {
	// Small enough that what was just summed is still in the CPU's cache when it is written.
	STEP = 256 * 1024,
};

struct rdump_writer {
	struct output *out;
	XXH3_state_t *checksum;
	struct buffer pending;
};

static void add_u32(struct buffer *out, uint64_t value)
{
	buffer_add_fixed(out, value, sizeof(uint32_t));
}

static void add_u64(struct buffer *out, uint64_t value)
{
	buffer_add_fixed(out, value, sizeof(uint64_t));
}

static void add_str(struct buffer *out, struct str text)
{
	add_u32(out, text.len);
	buffer_add_str(out, text);
}

static void add_hex(struct buffer *out, uint64_t value)
{
	char text[17];
	snprintf(text, sizeof(text), "%08" PRIx64, value);
	add_str(out, str_from(text));
}

static void add_globals(struct buffer *out, const struct dump_facts *facts)
{
	AUTO(buffer_free) struct buffer entries = {0};
	uint32_t count = 0;
	for (size_t i = 0; i < ARRAY_LENGTH(rdump_globals); i++) {
		const remote_addr addr = field_u64(facts, rdump_globals[i].offset);
		if (!addr)
			continue;
		add_str(&entries, str_from(rdump_globals[i].key));
		add_u64(&entries, addr);
		count++;
	}
	add_u32(out, count + 1);
	buffer_add_str(out, buffer_str(&entries));
	add_str(out, RDUMP_TRAILER_KEY);
	add_u64(out, 1);
}

static void add_header(struct buffer *out, const struct dump_facts *facts,
                       const struct snapshot *snapshot)
{
	char php_version[24];
	snprintf(php_version, sizeof(php_version), "v%" PRIu32 "%" PRIu32, facts->php_major,
	         facts->php_minor);
	buffer_add_str(out, RDUMP_MAGIC);
	add_u32(out, RDUMP_VERSION);
	add_str(out, str_from(php_version));
	add_u64(out, facts->pid);
	add_u64(out, facts->executor_globals);
	add_u64(out, facts->compiler_globals);
	add_u64(out, facts->rss_bytes ? facts->rss_bytes : UINT64_MAX);
	add_globals(out, facts);
	add_u32(out, snapshot->mappings.count);
	add_u32(out, snapshot->region_count);
}

static void add_mapping(struct buffer *out, const struct mapping *mapping)
{
	char device[24];
	snprintf(device, sizeof(device), "%02" PRIx32 ":%02" PRIx32, mapping->device_major,
	         mapping->device_minor);
	add_hex(out, mapping->start);
	add_hex(out, mapping->end);
	add_hex(out, mapping->file_offset);
	buffer_add_fixed(out, mapping->readable, 1);
	buffer_add_fixed(out, mapping->writable, 1);
	buffer_add_fixed(out, mapping->executable, 1);
	buffer_add_fixed(out, !mapping->shared, 1);
	add_str(out, str_from(device));
	add_u64(out, mapping->inode);
	add_str(out, str_from(mapping->path));
}

static void add_trailer_fields(struct buffer *out, const struct dump_facts *facts)
{
	AUTO(buffer_free) struct buffer fields = {0};
	add_u64(&fields, facts->captured_at);
	add_u32(&fields, (facts->may_be_torn ? RDUMP_MAY_BE_TORN : 0U) |
	                         (facts->is_thread_safe ? RDUMP_THREAD_SAFE : 0U) |
	                         (facts->excludes_heap ? RDUMP_EXCLUDE_HEAP : 0U) |
	                         (facts->includes_binary ? RDUMP_INCLUDE_BINARY : 0U) |
	                         (facts->pause_was_forbidden ? RDUMP_NO_PAUSE : 0U) |
	                         (facts->has_new_block ? RDUMP_NEW_BLOCK : 0U) |
	                         (facts->limit_error.is_now ? RDUMP_AT_LIMIT_ERROR : 0U));
	add_str(&fields, str_from(facts->php_version));
	add_str(&fields, str_from(facts->build_id));
	add_str(&fields, str_from(facts->architecture));
	if (*facts->limit_error.file || facts->tracking.len > 0) {
		add_str(&fields, str_from(facts->limit_error.file));
		add_u32(&fields, facts->limit_error.line);
		add_u64(&fields, facts->limit_error.requested_bytes);
	}
	if (facts->tracking.len > 0) {
		add_str(&fields, RDUMP_TRACKING_KEY);
		add_str(&fields, facts->tracking);
	}
	add_str(out, buffer_str(&fields));
}

static bool emit(struct rdump_writer *writer, const char *bytes, size_t len, struct error *err)
{
	XXH3_64bits_update(writer->checksum, bytes, len);
	return output_write_bytes(writer->out, bytes, len, err);
}

static bool flush(struct rdump_writer *writer, struct error *err)
{
	const size_t len = writer->pending.len;
	writer->pending.len = 0;
	return emit(writer, writer->pending.data, len, err);
}

static bool write_region(struct rdump_writer *writer, const struct region *region,
                         struct progress *progress, struct error *err)
{
	add_u64(&writer->pending, region->start);
	add_u64(&writer->pending, region->size);
	if (!flush(writer, err))
		return false;
	for (uint64_t done = 0; done < region->size; done += STEP) {
		const size_t len = MIN(region->size - done, STEP);
		if (!emit(writer, region->bytes + done, len, err))
			return false;
		progress_advance(progress, len);
	}
	return true;
}

static bool write_trailer(struct rdump_writer *writer, const struct dump_facts *facts,
                          struct error *err)
{
	buffer_add_str(&writer->pending, RDUMP_TRAILER_MAGIC);
	add_trailer_fields(&writer->pending, facts);
	if (!flush(writer, err))
		return false;
	add_u64(&writer->pending, XXH3_64bits_digest(writer->checksum));
	buffer_add_str(&writer->pending, RDUMP_TRAILER_MAGIC);
	return flush(writer, err);
}

bool rdump_write(const struct dump_facts *facts, const struct snapshot *snapshot,
                 struct output *out, struct progress *progress, struct error *err)
{
	struct rdump_writer writer = {.out = out, .checksum = XXH3_createState()};
	if (!writer.checksum)
		return error_set(err, "out of memory");
	XXH3_64bits_reset(writer.checksum);

	add_header(&writer.pending, facts, snapshot);
	for (size_t i = 0; i < snapshot->mappings.count; i++)
		add_mapping(&writer.pending, &snapshot->mappings.items[i]);
	bool ok = true;
	for (size_t i = 0; ok && i < snapshot->region_count; i++)
		ok = write_region(&writer, &snapshot->regions[i], progress, err);
	ok = ok && write_trailer(&writer, facts, err);

	XXH3_freeState(writer.checksum);
	buffer_free(&writer.pending);
	return ok;
}

bool rdump_save(const struct dump_facts *facts, const struct snapshot *snapshot,
                const struct spool *spool, const struct spool_name *name, struct buffer *path,
                struct error *err)
{
	uint64_t size = 0;
	for (size_t i = 0; i < snapshot->region_count; i++)
		size += snapshot->regions[i].size;
	AUTO(output_free) struct output *out = spool_begin(spool, size, err);
	struct progress unseen = {0};
	return out && rdump_write(facts, snapshot, out, &unseen, err) &&
	       spool_commit(spool, out, name, path, err);
}
