#include "libcommon/io/gunzip.h"

#include "libcommon/base/alloc.h"
#include "libcommon/base/scan.h"

enum {
	GZIP_ONLY = 16,     // added to zlib's window size
	MAX_STEP = 1 << 30, // zlib counts in 32 bits
};

// It does not fail, and so neither does zlib for want of memory.
static void *allocate(void *context, uInt count, uInt size)
{
	(void)context;
	return xreallocarray(NULL, count, size);
}

static void release(void *context, void *memory)
{
	(void)context;
	free(memory);
}

size_t gunzip_step(struct gunzip *gunzip, char *room, size_t room_size)
{
	z_stream *stream = &gunzip->stream;
	if (!stream->state) {
		*stream = (z_stream){.zalloc = allocate, .zfree = release};
		inflateInit2(stream, MAX_WBITS + GZIP_ONLY);
	}
	const size_t offered = MIN(gunzip->packed.len, MAX_STEP);
	stream->next_in = (const Bytef *)gunzip->packed.data;
	stream->avail_in = (uInt)offered;
	stream->next_out = (Bytef *)room;
	stream->avail_out = (uInt)MIN(room_size, MAX_STEP);
	const int status = inflate(stream, Z_NO_FLUSH);
	gunzip->packed = scan_skip(gunzip->packed, offered - stream->avail_in);

	const bool has_more = gunzip->packed.len > 0 || stream->avail_out == 0;
	gunzip->state = has_more ? GUNZIP_HAS_MORE : GUNZIP_NEEDS_INPUT;
	if (status == Z_STREAM_END) {
		gunzip->state = GUNZIP_BETWEEN_MEMBERS;
		inflateReset(stream);
	} else if (status != Z_OK && status != Z_BUF_ERROR) {
		gunzip->state = GUNZIP_DAMAGED;
	}
	return (size_t)((char *)stream->next_out - room);
}

const char *gunzip_damage(const struct gunzip *gunzip)
{
	return gunzip->stream.msg ? gunzip->stream.msg : "no cause given";
}

void gunzip_free(struct gunzip *gunzip)
{
	inflateEnd(&gunzip->stream);
}
