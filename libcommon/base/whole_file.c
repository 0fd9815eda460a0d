#include "libcommon/base/whole_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/headroom.h"

#define GZIP_MAGIC STR("\x1f\x8b")
#define TOO_LARGE "it does not fit in memory. Save it, unpacked, and name the file"

enum {
	FIRST_SIZE = 4 << 20,
	MAX_STEP = 1 << 30, // zlib counts in 32 bits
	PIPE_SIZE = 1 << 20,
	GZIP_ONLY = 16, // added to zlib's window size
};

static size_t machine_memory(void)
{
	return (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
}

static void unmap(const struct whole_file *file)
{
	if (file->mapped_size)
		munmap((void *)file->bytes.data, file->mapped_size);
}

static bool is_unwanted(struct str start, struct str magic)
{
	return start.len >= FIRST_SIZE && !str_starts_with(start, magic) &&
	       !str_starts_with(start, GZIP_MAGIC);
}

// Growing moves page tables, not bytes, and room that is never written costs nothing.
static char *make_room(struct whole_file *file, size_t *room, struct error *err)
{
	if (file->bytes.len == file->mapped_size) {
		const size_t old = file->mapped_size;
		const size_t step =
			old ? MIN(MIN(old, MAX_STEP), headroom_bytes("") / 2) : FIRST_SIZE;
		// What is made of the bytes needs room too.
		if (step < FIRST_SIZE || step < MIN(old / 4, MAX_STEP)) {
			error_set(err, TOO_LARGE);
			return NULL;
		}
		const size_t size = old + step / FIRST_SIZE * FIRST_SIZE;
		void *data = old ? mremap((void *)file->bytes.data, old, size, MREMAP_MAYMOVE)
		                 : mmap(NULL, size, PROT_READ | PROT_WRITE,
		                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		if (data == MAP_FAILED) {
			error_set(err, TOO_LARGE);
			return NULL;
		}
		madvise(data, size, MADV_HUGEPAGE);
		file->bytes.data = data;
		file->mapped_size = size;
	}
	*room = file->mapped_size - file->bytes.len;
	return (char *)file->bytes.data + file->bytes.len;
}

static bool read_stream(struct whole_file *file, int fd, struct str magic, struct error *err)
{
	fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
	size_t room;
	for (char *into; (into = make_room(file, &room, err));) {
		const ssize_t count = read(fd, into, room);
		if (count == 0)
			return true;
		if (count > 0)
			file->bytes.len += (size_t)count;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1);
		else if (errno != EINTR)
			return error_from_errno(err, "cannot read");
		if (is_unwanted(file->bytes, magic))
			return true;
	}
	return false;
}

static bool map_regular(struct whole_file *file, int fd)
{
	struct stat status;
	if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || lseek(fd, 0, SEEK_CUR) != 0)
		return false;
	const size_t size = (size_t)status.st_size;
	const int populate = size < machine_memory() / 4 ? MAP_POPULATE : 0;
	const char *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE | populate, fd, 0);
	if (data == MAP_FAILED)
		return false;
	file->bytes = (struct str){data, size};
	file->mapped_size = size;
	return true;
}

static bool inflate_all(z_stream *stream, struct str packed, struct str magic,
                        struct whole_file *into, struct error *err)
{
	size_t room;
	for (char *next; (next = make_room(into, &room, err));) {
		stream->next_in = (const Bytef *)packed.data;
		stream->avail_in = (uInt)MIN(packed.len, MAX_STEP);
		stream->next_out = (Bytef *)next;
		stream->avail_out = (uInt)room;
		const int status = inflate(stream, Z_NO_FLUSH);
		const size_t used = (size_t)((const char *)stream->next_in - packed.data);
		packed = (struct str){packed.data + used, packed.len - used};
		into->bytes.len += room - stream->avail_out;

		if ((status == Z_STREAM_END && packed.len == 0) || is_unwanted(into->bytes, magic))
			return true;
		if (status == Z_STREAM_END)
			inflateReset(stream);
		else if (status == Z_BUF_ERROR)
			return error_set(err, "truncated: it ends inside its gzip data");
		else if (status != Z_OK)
			return error_set(err, "damaged gzip data (%s)",
			                 stream->msg ? stream->msg : "no cause given");
	}
	return false;
}

static bool unpack(struct whole_file *file, struct str magic, struct error *err)
{
	z_stream stream = {0};
	if (inflateInit2(&stream, MAX_WBITS + GZIP_ONLY) != Z_OK)
		return error_set(err, "cannot unpack it: out of memory");
	const struct whole_file packed = *file;
	*file = (struct whole_file){.name = packed.name};
	const bool ok = inflate_all(&stream, packed.bytes, magic, file, err);
	inflateEnd(&stream);
	unmap(&packed);
	return ok;
}

static bool load(struct whole_file *file, int fd, struct str magic, struct error *err)
{
	if (fd < 0)
		return error_from_errno(err, "cannot open it");
	if (isatty(fd))
		return error_set(err, "it is a terminal. Name a file, or pipe one in");
	return map_regular(file, fd) || read_stream(file, fd, magic, err);
}

static struct whole_file *open_file(const char *path, struct str magic, bool unpacks,
                                    struct error *err)
{
	const bool is_stdin = !path || strcmp(path, "-") == 0;
	struct whole_file *file = xcalloc(1, sizeof(*file));
	file->name = is_stdin ? "standard input" : path;

	const int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	const bool ok =
		load(file, fd, magic, err) &&
		(!unpacks || !str_starts_with(file->bytes, GZIP_MAGIC) || unpack(file, magic, err));
	if (!is_stdin && fd >= 0)
		close(fd);
	if (ok)
		return file;
	error_prefix(err, "%s", file->name);
	whole_file_close(file);
	return NULL;
}

struct whole_file *whole_file_open(const char *path, struct str magic, struct error *err)
{
	return open_file(path, magic, true, err);
}

struct whole_file *whole_file_open_raw(const char *path, struct error *err)
{
	return open_file(path, STR(""), false, err);
}

void whole_file_close(struct whole_file *file)
{
	unmap(file);
	free(file);
}
