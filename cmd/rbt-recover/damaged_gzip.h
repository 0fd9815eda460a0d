// Unpacks what is left of a damaged gzip file, member by member.
#pragma once

#include "libcommon/base/buffer.h"
#include "libcommon/base/error.h"

// The unpacked bytes of members that follow one another, with nothing missing between them.
struct gzip_part {
	struct buffer bytes;
	// Deflate turns one bad bit into any amount of plausible data, and only the checksum at the
	// end of the member tells. The bytes from this offset on are of a member that failed.
	size_t doubtful_from;
	const char *fault; // why it ends, or NULL at the proper end of the file
	size_t packed_size;
};

bool gzip_is_member(struct str bytes);

// The offset of the next thing that looks like a member, or the length.
size_t gzip_find_member(struct str packed);

// Unpacks from the start of `packed` up to the first damage. `packed_size` is where to go on.
bool gzip_unpack_part(struct str packed, struct gzip_part *part, struct error *err);
