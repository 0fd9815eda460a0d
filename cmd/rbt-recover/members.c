#include "cmd/rbt-recover/members.h"

#define ZLIB_CONST
#include <zlib.h>

#include "formats/rbt/rbt.h"
#include "libcommon/base/headroom.h"
#include "libcommon/base/scan.h"

#define MEMBER_START STR("\x1f\x8b\x08")

enum {
	STEP_SIZE = 1 << 20,
	GZIP_ONLY = 16, // added to zlib's window size
	// A member is known by its first bytes once unpacked, which lie within this many.
	PROBE_SIZE = 4096,
	// A run of zeros this long, in a member that fails, is a block that was never written.
	HOLE_SIZE = 64,
};

enum ending {
	ENDING_WHOLE,
	ENDING_CUT,
	ENDING_BAD,
	ENDING_TOO_LARGE,
};

// Adds to `out` until it has `limit` bytes. `*used` is how much of `packed` that took.
static enum ending inflate_member(struct str packed, struct buffer *out, size_t limit, size_t *used)
{
	*used = 0;
	z_stream stream = {0};
	if (inflateInit2(&stream, MAX_WBITS + GZIP_ONLY) != Z_OK)
		return ENDING_TOO_LARGE;
	int status = Z_OK;
	while (status == Z_OK && out->len < limit) {
		const size_t room = MIN(limit - out->len, STEP_SIZE);
		stream.next_in = (const Bytef *)packed.data + *used;
		stream.avail_in = (uInt)MIN(packed.len - *used, STEP_SIZE);
		stream.next_out = (Bytef *)buffer_reserve(out, room);
		stream.avail_out = (uInt)room;
		status = inflate(&stream, Z_NO_FLUSH);
		out->len += room - stream.avail_out;
		*used = (size_t)((const char *)stream.next_in - packed.data);
	}
	inflateEnd(&stream);
	if (status == Z_OK)
		return ENDING_TOO_LARGE;
	if (status == Z_STREAM_END)
		return ENDING_WHOLE;
	return status == Z_BUF_ERROR ? ENDING_CUT : ENDING_BAD;
}

bool members_is_gzip(struct str bytes)
{
	return str_starts_with(bytes, MEMBER_START);
}

static bool starts_trace(struct str packed)
{
	AUTO(buffer_free) struct buffer start = {0};
	size_t used;
	packed.len = MIN(packed.len, PROBE_SIZE);
	inflate_member(packed, &start, RBT_MAGIC.len, &used);
	return str_equal(buffer_str(&start), RBT_MAGIC);
}

size_t members_find(struct str packed)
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
static void unpack_damaged(struct str packed, size_t limit, struct stretch *stretch)
{
	packed.len = 1 + members_find(scan_skip(packed, 1));
	stretch->packed_size += packed.len;
	const size_t start = stretch->bytes.len;
	size_t used;
	const struct str before = before_hole(packed);
	const bool has_hole = packed.len - before.len >= HOLE_SIZE;
	const bool is_cut = inflate_member(before, &stretch->bytes, limit, &used) == ENDING_CUT &&
	                    (has_hole || !ends_in_size(packed, stretch->bytes.len - start));
	stretch->fault = is_cut ? "the gzip data is cut off" : "the gzip data is damaged";
	stretch->doubtful_from = is_cut ? stretch->bytes.len : start;
}

bool members_unpack(struct str packed, struct stretch *stretch, struct error *err)
{
	const size_t limit = (headroom_bytes("") + stretch->bytes.capacity) / 4;
	*stretch = (struct stretch){.bytes = stretch->bytes};
	stretch->bytes.len = 0;
	while (stretch->packed_size < packed.len && !stretch->fault) {
		const struct str rest = scan_skip(packed, stretch->packed_size);
		size_t used;
		const enum ending ending = inflate_member(rest, &stretch->bytes, limit, &used);
		if (ending == ENDING_TOO_LARGE)
			return error_set(err, "it does not fit in memory. Unpack it with gzip -dc, "
			                      "and name that file");
		if (ending == ENDING_WHOLE) {
			stretch->packed_size += used;
			stretch->doubtful_from = stretch->bytes.len;
		} else {
			stretch->bytes.len = stretch->doubtful_from;
			unpack_damaged(rest, limit, stretch);
		}
	}
	return true;
}
