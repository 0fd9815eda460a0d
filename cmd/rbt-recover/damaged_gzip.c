#include "cmd/rbt-recover/damaged_gzip.h"

#include "formats/rbt/rbt.h"
#include "libcommon/base/headroom.h"
#include "libcommon/base/scan.h"
#include "libcommon/io/gunzip.h"

#define MEMBER_START STR("\x1f\x8b\x08")

enum {
	STEP_SIZE = 1 << 20,
	// A member is known by its first bytes once unpacked, which lie within this many.
	PROBE_SIZE = 4096,
	// A run of zeros this long, in a member that fails, is a block that was never written.
	HOLE_SIZE = 64,
};

// Adds one member to `out`, or stops at GUNZIP_HAS_MORE when that has `limit` bytes. Leaves in
// `*packed` what follows.
static enum gunzip_state unpack_member(struct str *packed, struct buffer *out, size_t limit)
{
	AUTO(gunzip_free) struct gunzip gunzip = {.packed = *packed, .state = GUNZIP_HAS_MORE};
	while (gunzip.state == GUNZIP_HAS_MORE && out->len < limit) {
		const size_t room = MIN(limit - out->len, STEP_SIZE);
		out->len += gunzip_step(&gunzip, buffer_reserve(out, room), room);
	}
	*packed = gunzip.packed;
	return gunzip.state;
}

bool gzip_is_member(struct str bytes)
{
	return str_starts_with(bytes, MEMBER_START);
}

static bool starts_trace(struct str packed)
{
	AUTO(buffer_free) struct buffer start = {0};
	packed.len = MIN(packed.len, PROBE_SIZE);
	unpack_member(&packed, &start, RBT_MAGIC.len);
	return str_equal(buffer_str(&start), RBT_MAGIC);
}

size_t gzip_find_member(struct str packed)
{
	for (size_t offset = 0;; offset++) {
		offset += scan_find(scan_skip(packed, offset), MEMBER_START);
		if (offset == packed.len || starts_trace(scan_skip(packed, offset)))
			return offset;
	}
}

static struct str before_hole(struct str packed)
{
	static const char hole[HOLE_SIZE] = {0};
	packed.len = scan_find(packed, (struct str){hole, sizeof(hole)});
	while (packed.len > 0 && packed.data[packed.len - 1] == '\0')
		packed.len--;
	return packed;
}

// A member ends with its unpacked size. Damage can make the unpacker read on through that, and
// then ask for more, as if the member had been cut off.
static bool ends_in_size(struct str packed, size_t unpacked)
{
	if (packed.len < sizeof(uint32_t))
		return false;
	struct byte_reader trailer = {.rest = scan_skip(packed, packed.len - sizeof(uint32_t))};
	const uint64_t size = bytes_fixed(&trailer, sizeof(uint32_t));
	return size > unpacked / 2 && size < unpacked * 2;
}

// A member that was cut off may be followed by zeros or by another, which read as more of it.
static void unpack_damaged(struct str packed, size_t limit, struct gzip_part *part)
{
	packed.len = 1 + gzip_find_member(scan_skip(packed, 1));
	part->packed_size += packed.len;
	const size_t start = part->bytes.len;
	struct str before = before_hole(packed);
	const bool has_hole = packed.len - before.len >= HOLE_SIZE;
	const bool is_cut = unpack_member(&before, &part->bytes, limit) == GUNZIP_NEEDS_INPUT &&
	                    (has_hole || !ends_in_size(packed, part->bytes.len - start));
	part->fault = is_cut ? "the gzip data is cut off" : "the gzip data is damaged";
	part->doubtful_from = is_cut ? part->bytes.len : start;
}

bool gzip_unpack_part(struct str packed, struct gzip_part *part, struct error *err)
{
	const size_t limit = (headroom_bytes("") + part->bytes.capacity) / 4;
	*part = (struct gzip_part){.bytes = part->bytes};
	part->bytes.len = 0;
	while (part->packed_size < packed.len && !part->fault) {
		const struct str rest = scan_skip(packed, part->packed_size);
		struct str after = rest;
		const enum gunzip_state state = unpack_member(&after, &part->bytes, limit);
		if (state == GUNZIP_HAS_MORE)
			return error_set(err, "it does not fit in memory. Unpack it with gzip -dc, "
			                      "and name that file");
		if (state == GUNZIP_BETWEEN_MEMBERS) {
			part->packed_size += rest.len - after.len;
			part->doubtful_from = part->bytes.len;
		} else {
			part->bytes.len = part->doubtful_from;
			unpack_damaged(rest, limit, part);
		}
	}
	return true;
}
