#include "cmd/rbt-recover/recovery.h"

#include "cmd/rbt-recover/damaged_gzip.h"
#include "cmd/rbt-recover/segment_check.h"
#include "formats/file_kind.h"
#include "libcommon/base/message.h"
#include "libcommon/base/scan.h"

enum {
	MAX_FAULTS_SHOWN = 20,
};

// Plain bytes of .rbt, and where they came from.
struct rbt_bytes {
	struct str bytes;
	size_t doubtful_from;
	size_t offset;
	const char *kind_of_offset;
};

static void report(struct recovery *recovery, const struct rbt_bytes *source, size_t offset,
                   const char *fault)
{
	if (recovery->faults++ < MAX_FAULTS_SHOWN)
		message_warn("%s: byte %zu%s: %s", recovery->name, source->offset + offset,
		             source->kind_of_offset, fault);
}

static uint64_t add_counts(uint64_t a, uint64_t b)
{
	return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static bool copy(struct recovery *recovery, struct str bytes, struct error *err)
{
	enum {
		STEP_SIZE = 1 << 20,
	};
	while (bytes.len > 0) {
		const size_t size = MIN(bytes.len, STEP_SIZE);
		buffer_add(&recovery->out->pending, bytes.data, size);
		bytes = scan_skip(bytes, size);
		if (!output_flush_if_full(recovery->out, err))
			return false;
	}
	return true;
}

// Searching past each of many headers in vain would take quadratic time.
static struct segment_check check_at(struct str bytes, size_t offset, size_t *searched_to)
{
	const struct segment_check check =
		segment_check(scan_skip(bytes, offset), offset >= *searched_to);
	*searched_to = MAX(*searched_to, offset + check.searched);
	return check;
}

// In a member that failed, checkpoints vouch for what comes before the first sign of damage.
// If there is no sign, the damage could be anywhere.
static size_t find_trusted_end(const struct rbt_bytes *source)
{
	const struct str bytes = source->bytes;
	if (source->doubtful_from == bytes.len)
		return bytes.len;
	size_t trusted = source->doubtful_from;
	size_t searched_to = 0;
	for (size_t offset = segment_find_header(bytes); offset < bytes.len;) {
		const struct segment_check check = check_at(bytes, offset, &searched_to);
		if (check.confirmed.size > 0)
			trusted = MAX(trusted, offset + check.confirmed.size);
		offset += check.size;
		if (check.damage != DAMAGE_NONE && offset > source->doubtful_from)
			return trusted;
	}
	return source->doubtful_from;
}

// `trusted` is how many bytes from the segment's start are not in doubt for other reasons.
static struct segment_prefix choose_part(struct str segment, const struct segment_check *check,
                                         size_t trusted)
{
	const struct segment_prefix part =
		check->damage == DAMAGE_COUNT ? check->confirmed : check->sound;
	if (part.size <= trusted)
		return part;
	segment.len = trusted;
	const bool has_header = trusted > 0 && segment_find_header(segment) == 0;
	return has_header ? segment_check(segment, true).sound : (struct segment_prefix){0};
}

static bool recover_segments(struct recovery *recovery, const struct rbt_bytes *source,
                             struct error *err)
{
	static const char *const faults[] = {
		[DAMAGE_CUT] = "an event is cut off",
		[DAMAGE_GARBLED] = "damage; skipped the rest of the segment",
		[DAMAGE_COUNT] =
			"more samples than the checkpoint says; skipped the rest of the segment",
	};
	const struct str bytes = source->bytes;
	const size_t trusted_end = find_trusted_end(source);
	size_t offset = segment_find_header(bytes);
	if (offset > 0 && (offset < bytes.len || recovery->saw_header))
		report(recovery, source, 0, "no header; skipped up to the next one");

	for (size_t searched_to = 0; offset < bytes.len;) {
		recovery->saw_header = true;
		const struct segment_check check = check_at(bytes, offset, &searched_to);
		if (check.damage != DAMAGE_NONE)
			report(recovery, source, offset + check.damage_offset,
			       faults[check.damage]);
		const struct segment_prefix trusted = choose_part(
			scan_skip(bytes, offset), &check, trusted_end - MIN(trusted_end, offset));
		const struct segment_prefix kept = recovery->keeps_doubtful ? check.sound : trusted;
		recovery->doubtful =
			add_counts(recovery->doubtful,
		                   check.sound.samples - MIN(check.sound.samples, trusted.samples));
		recovery->kept = add_counts(recovery->kept, kept.samples);
		if ((kept.samples > 0 || kept.has_records) &&
		    !copy(recovery, (struct str){bytes.data + offset, kept.size}, err))
			return false;
		offset += check.size;
	}
	return true;
}

static bool recover_members(struct recovery *recovery, struct str packed, size_t offset,
                            struct error *err)
{
	const struct rbt_bytes file = {.kind_of_offset = ""};
	if (offset > 0)
		report(recovery, &file, 0, "no gzip header; skipped up to the next one");
	struct gzip_part part = {0};
	struct rbt_bytes source = {.kind_of_offset = " once unpacked"};
	bool ok = true;
	for (; ok && offset < packed.len; offset += part.packed_size) {
		ok = gzip_unpack_part(scan_skip(packed, offset), &part, err) ||
		     error_prefix(err, "%s", recovery->name);
		source.bytes = buffer_str(&part.bytes);
		source.doubtful_from = part.doubtful_from;
		ok = ok && recover_segments(recovery, &source, err);
		if (ok && part.fault)
			report(recovery, &source, source.bytes.len, part.fault);
		source.offset += source.bytes.len;
	}
	buffer_free(&part.bytes);
	return ok;
}

bool recover_file(struct recovery *recovery, const char *name, struct str bytes, struct error *err)
{
	if (bytes.len == 0)
		return true;
	recovery->name = name;
	recovery->saw_header = false;
	// If the file's start is lost, whichever kind of header comes first tells what it is.
	const size_t header = segment_find_header(bytes);
	const size_t member = gzip_is_member(bytes) || header == 0 ? 0 : gzip_find_member(bytes);
	const struct rbt_bytes plain = {bytes, .doubtful_from = bytes.len, .kind_of_offset = ""};
	if (member < header ? !recover_members(recovery, bytes, member, err)
	                    : !recover_segments(recovery, &plain, err))
		return false;
	if (recovery->saw_header)
		return true;
	if (!file_kind_check(bytes, FILE_TRACE, err))
		return error_prefix(err, "%s", name);
	return error_set(err,
	                 "%s: no header of .rbt is left in it. If it is text, rbt-encode keeps its "
	                 "whole samples",
	                 name);
}
