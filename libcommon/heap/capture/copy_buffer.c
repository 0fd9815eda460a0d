#include "libcommon/heap/capture/copy_buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "libcommon/base/buffer.h"

enum {
	SMALLEST_PAGE = 4096,
	HUGE_PAGE = 2 << 20,
};

struct copy_buffer copy_buffer_make(uint64_t max_memory)
{
	return (struct copy_buffer){.bound = max_memory - max_memory % COPY_BUFFER_STEP,
	                            .spill_fd = -1};
}

// A file in memory would defeat the bound, and one across a network would lengthen the pause.
static bool is_local_disk(const char *folder)
{
	struct statfs system;
	return statfs(folder, &system) == 0 && system.f_type != TMPFS_MAGIC &&
	       system.f_type != RAMFS_MAGIC && system.f_type != NFS_SUPER_MAGIC;
}

static int open_unnamed(const char *folder)
{
	const int unnamed = open(folder, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
	if (unnamed >= 0)
		return unnamed;
	AUTO(buffer_free) struct buffer name = {0};
	buffer_printf(&name, "%s/.pipespy-XXXXXX", folder);
	buffer_add_char(&name, '\0');
	const int fd = mkostemp(name.data, O_CLOEXEC);
	if (fd >= 0)
		unlink(name.data);
	return fd;
}

static bool open_spill(struct copy_buffer *buffer, struct error *err)
{
	const char *const folders[] = {getenv("TMPDIR"), "/var/tmp", "/tmp", "."};
	for (size_t i = 0; buffer->spill_fd < 0 && i < ARRAY_LENGTH(folders); i++) {
		if (folders[i] && is_local_disk(folders[i])) {
			buffer->spill_folder = folders[i];
			buffer->spill_fd = open_unnamed(folders[i]);
		}
	}
	return buffer->spill_fd >= 0 ||
	       error_set(err, "the copy does not fit in the memory that can be spared, and no "
	                      "folder on a local disk takes the rest. Name one in TMPDIR");
}

bool copy_buffer_explain_spill(const struct copy_buffer *buffer, int cause, struct error *err)
{
	return error_set(err,
	                 "the copy does not fit in the memory that can be spared, and %s does not "
	                 "take the rest: %s. Make room, or name another folder in TMPDIR",
	                 buffer->spill_folder, strerror(cause));
}

// Claiming the blocks now finds a full disk before the process is paused.
static bool reserve_spill(struct copy_buffer *buffer, uint64_t size, struct error *err)
{
	if (!open_spill(buffer, err))
		return false;
	if (fallocate(buffer->spill_fd, 0, 0, (off_t)size) == 0 ||
	    (errno == EOPNOTSUPP && ftruncate(buffer->spill_fd, (off_t)size) == 0))
		return true;
	return copy_buffer_explain_spill(buffer, errno, err);
}

bool copy_buffer_reserve(struct copy_buffer *buffer, uint64_t size, struct error *err)
{
	size += -size % HUGE_PAGE;
	if (size <= buffer->size)
		return true;
	if (size > buffer->bound && !reserve_spill(buffer, size - buffer->bound, err))
		return false;

	// Addresses for the file's part are set aside too, and never touched.
	char *bytes = buffer->bytes ? mremap(buffer->bytes, buffer->size, size, MREMAP_MAYMOVE)
	                            : mmap(NULL, size, PROT_READ | PROT_WRITE,
	                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (bytes == MAP_FAILED)
		return error_from_errno(err, "cannot make room for the copy");
	madvise(bytes, size, MADV_HUGEPAGE);
	madvise(bytes, size, MADV_DONTDUMP);
	buffer->bytes = bytes;
	buffer->size = size;
	return true;
}

void copy_buffer_prefault(const struct copy_buffer *buffer, struct progress *progress)
{
	volatile char *bytes = buffer->bytes;
	for (uint64_t step = 0; step < MIN(buffer->size, buffer->bound); step += COPY_BUFFER_STEP) {
		for (uint64_t at = step; at < step + COPY_BUFFER_STEP; at += SMALLEST_PAGE)
			bytes[at] = 0;
		progress_advance(progress, COPY_BUFFER_STEP);
	}
}

int copy_buffer_spill(const struct copy_buffer *buffer, uint64_t offset, const char *bytes,
                      size_t len)
{
	for (size_t done = 0; done < len;) {
		const ssize_t count = pwrite(buffer->spill_fd, bytes + done, len - done,
		                             (off_t)(offset - buffer->bound + done));
		if (count >= 0)
			done += (size_t)count;
		else if (errno != EINTR)
			return errno;
	}
	return 0;
}

bool copy_buffer_seal(struct copy_buffer *buffer, struct error *err)
{
	if (buffer->size <= buffer->bound)
		return true;
	return mmap(buffer->bytes + buffer->bound, buffer->size - buffer->bound, PROT_READ,
	            MAP_SHARED | MAP_FIXED, buffer->spill_fd, 0) != MAP_FAILED ||
	       copy_buffer_explain_spill(buffer, errno, err);
}

void copy_buffer_free(struct copy_buffer *buffer)
{
	if (buffer->bytes)
		munmap(buffer->bytes, buffer->size);
	if (buffer->spill_fd >= 0)
		close(buffer->spill_fd);
	*buffer = copy_buffer_make(0);
}
