// Unpacking gzip, a step at a time. The caller brings the packed bytes and the room.
#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include "libcommon/base/macros.h"
#include "libcommon/base/str.h"

#define GZIP_MAGIC STR("\x1f\x8b")

enum gunzip_state {
	GUNZIP_BETWEEN_MEMBERS, // so the data may end here
	GUNZIP_HAS_MORE,        // another step will get further
	GUNZIP_NEEDS_INPUT,     // `packed` ended inside a member
	GUNZIP_DAMAGED,
};

// Set `packed`, and leave the rest zero. It must not move after the first step.
struct gunzip {
	struct str packed; // what is left of it
	enum gunzip_state state;
	z_stream stream;
};

// Returns how many bytes it put into `room`. It stops at the end of each member, and at damage.
size_t gunzip_step(struct gunzip *gunzip, char *room, size_t room_size);

// What is wrong with data that is GUNZIP_DAMAGED.
const char *gunzip_damage(const struct gunzip *gunzip);

void gunzip_free(struct gunzip *gunzip);
DEFINE_AUTO_VALUE(struct gunzip, gunzip_free)
