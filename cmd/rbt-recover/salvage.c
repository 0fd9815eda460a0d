#include "cmd/rbt-recover/salvage.h"

#include "cmd/rbt-recover/members.h"
#include "cmd/rbt-recover/survey.h"
#include "formats/other_formats.h"
#include "libcommon/base/message.h"
#include "libcommon/base/scan.h"

enum {
	MAX_FAULTS_SHOWN = 20,
};

// Plain bytes of .rbt, and where they came from.
struct source {
	struct str bytes;
	size_t doubtful_from;
	size_t offset;
	const char *kind_of_offset;
};

static void report(struct salvage *salvage, const struct source *source, size_t offset,
                   const char *fault)
{
	if (salvage->faults++ < MAX_FAULTS_SHOWN)
		message_warn("%s: byte %zu%s: %s", salvage->name, source->offset + offset,
		             source->kind_of_offset, fault);
}

static uint64_t add_counts(uint64_t a, uint64_t b)
{
	return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static bool copy(struct salvage *salvage, struct str bytes, struct error *err)
{
	enum {
		STEP_SIZE = 1 << 20,
	};
	while (bytes.len > 0) {
		const size_t size = MIN(bytes.len, STEP_SIZE);
		buffer_add(&salvage->out->pending, bytes.data, size);
		bytes = scan_skip(bytes, size);
		if (!output_flush_if_full(salvage->out, err))
			return false;
	}
	return true;
}

// Searching past each of many headers in vain would take quadratic time.
static struct survey survey_at(struct str bytes, size_t offset, size_t *searched_to)
{
	const struct survey survey =
		survey_segment(scan_skip(bytes, offset), offset >= *searched_to);
	*searched_to = MAX(*searched_to, offset + survey.searched);
	return survey;
}

// In a member that failed, checkpoints vouch for what comes before the first sign of damage.
// If there is no sign, the damage could be anywhere.
static size_t find_trusted_end(const struct source *source)
{
	const struct str bytes = source->bytes;
	if (source->doubtful_from == bytes.len)
		return bytes.len;
	size_t trusted = source->doubtful_from;
	size_t searched_to = 0;
	for (size_t offset = survey_find_header(bytes); offset < bytes.len;) {
		const struct survey survey = survey_at(bytes, offset, &searched_to);
		if (survey.confirmed.size > 0)
			trusted = MAX(trusted, offset + survey.confirmed.size);
		offset += survey.size;
		if (survey.damage != DAMAGE_NONE && offset > source->doubtful_from)
			return trusted;
	}
	return source->doubtful_from;
}

// `trusted` is how many bytes from the segment's start are not in doubt for other reasons.
static struct prefix choose_part(struct str segment, const struct survey *survey, size_t trusted)
{
	const struct prefix part =
		survey->damage == DAMAGE_COUNT ? survey->confirmed : survey->sound;
	if (part.size <= trusted)
		return part;
	segment.len = trusted;
	const bool has_header = trusted > 0 && survey_find_header(segment) == 0;
	return has_header ? survey_segment(segment, true).sound : (struct prefix){0};
}

static bool salvage_segments(struct salvage *salvage, const struct source *source,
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
	size_t offset = survey_find_header(bytes);
	if (offset > 0 && (offset < bytes.len || salvage->saw_header))
		report(salvage, source, 0, "no header; skipped up to the next one");

	for (size_t searched_to = 0; offset < bytes.len;) {
		salvage->saw_header = true;
		const struct survey survey = survey_at(bytes, offset, &searched_to);
		if (survey.damage != DAMAGE_NONE)
			report(salvage, source, offset + survey.damage_offset,
			       faults[survey.damage]);
		const struct prefix trusted = choose_part(scan_skip(bytes, offset), &survey,
		                                          trusted_end - MIN(trusted_end, offset));
		const struct prefix kept = salvage->keeps_doubtful ? survey.sound : trusted;
		salvage->doubtful = add_counts(salvage->doubtful,
		                               survey.sound.samples -
		                                       MIN(survey.sound.samples, trusted.samples));
		salvage->kept = add_counts(salvage->kept, kept.samples);
		if (kept.samples > 0 &&
		    !copy(salvage, (struct str){bytes.data + offset, kept.size}, err))
			return false;
		offset += survey.size;
	}
	return true;
}

static bool salvage_members(struct salvage *salvage, struct str packed, size_t offset,
                            struct error *err)
{
	const struct source file = {.kind_of_offset = ""};
	if (offset > 0)
		report(salvage, &file, 0, "no gzip header; skipped up to the next one");
	struct stretch stretch = {0};
	struct source source = {.kind_of_offset = " once unpacked"};
	bool ok = true;
	for (; ok && offset < packed.len; offset += stretch.packed_size) {
		ok = members_unpack(scan_skip(packed, offset), &stretch, err) ||
		     error_prefix(err, "%s", salvage->name);
		source.bytes = buffer_str(&stretch.bytes);
		source.doubtful_from = stretch.doubtful_from;
		ok = ok && salvage_segments(salvage, &source, err);
		if (ok && stretch.fault)
			report(salvage, &source, source.bytes.len, stretch.fault);
		source.offset += source.bytes.len;
	}
	buffer_free(&stretch.bytes);
	return ok;
}

static bool starts_with(void *bytes, struct str magic)
{
	return str_starts_with(*(const struct str *)bytes, magic);
}

bool salvage_file(struct salvage *salvage, const char *name, struct str bytes, struct error *err)
{
	if (bytes.len == 0)
		return true;
	salvage->name = name;
	salvage->saw_header = false;
	// If the file's start is lost, whichever kind of header comes first tells what it is.
	const size_t header = survey_find_header(bytes);
	const size_t member = members_is_gzip(bytes) || header == 0 ? 0 : members_find(bytes);
	const struct source plain = {bytes, .doubtful_from = bytes.len, .kind_of_offset = ""};
	if (member < header ? !salvage_members(salvage, bytes, member, err)
	                    : !salvage_segments(salvage, &plain, err))
		return false;
	if (salvage->saw_header)
		return true;
	const char *other_format = other_formats_find(starts_with, &bytes);
	if (other_format)
		return error_set(err, "%s: %s", name, other_format);
	return error_set(err,
	                 "%s: no header of .rbt is left in it. If it is text, rbt-encode keeps its "
	                 "whole samples",
	                 name);
}
