#include "libcommon/heap/capture/store.h"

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

struct store store_make(uint64_t max_memory)
{
	return (struct store){.bound = max_memory - max_memory % STORE_STEP, .spill_fd = -1};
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

static bool open_spill(struct store *store, struct error *err)
{
	const char *const folders[] = {getenv("TMPDIR"), "/var/tmp", "/tmp", "."};
	for (size_t i = 0; store->spill_fd < 0 && i < ARRAY_LENGTH(folders); i++) {
		if (folders[i] && is_local_disk(folders[i])) {
			store->spill_folder = folders[i];
			store->spill_fd = open_unnamed(folders[i]);
		}
	}
	return store->spill_fd >= 0 ||
	       error_set(err, "the copy does not fit in the memory that can be spared, and no "
	                      "folder on a local disk takes the rest. Name one in TMPDIR");
}

bool store_explain_spill(const struct store *store, int cause, struct error *err)
{
	return error_set(err,
	                 "the copy does not fit in the memory that can be spared, and %s does not "
	                 "take the rest: %s. Make room, or name another folder in TMPDIR",
	                 store->spill_folder, strerror(cause));
}

// Claiming the blocks now finds a full disk before the process is paused.
static bool reserve_spill(struct store *store, uint64_t size, struct error *err)
{
	if (!open_spill(store, err))
		return false;
	if (fallocate(store->spill_fd, 0, 0, (off_t)size) == 0 ||
	    (errno == EOPNOTSUPP && ftruncate(store->spill_fd, (off_t)size) == 0))
		return true;
	return store_explain_spill(store, errno, err);
}

bool store_reserve(struct store *store, uint64_t size, struct error *err)
{
	size += -size % HUGE_PAGE;
	if (size <= store->size)
		return true;
	if (size > store->bound && !reserve_spill(store, size - store->bound, err))
		return false;

	// Addresses for the file's part are set aside too, and never touched.
	char *bytes = store->bytes ? mremap(store->bytes, store->size, size, MREMAP_MAYMOVE)
	                           : mmap(NULL, size, PROT_READ | PROT_WRITE,
	                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (bytes == MAP_FAILED)
		return error_from_errno(err, "cannot make room for the copy");
	madvise(bytes, size, MADV_HUGEPAGE);
	madvise(bytes, size, MADV_DONTDUMP);
	store->bytes = bytes;
	store->size = size;
	return true;
}

void store_prefault(const struct store *store, struct progress *progress)
{
	volatile char *bytes = store->bytes;
	for (uint64_t step = 0; step < MIN(store->size, store->bound); step += STORE_STEP) {
		for (uint64_t at = step; at < step + STORE_STEP; at += SMALLEST_PAGE)
			bytes[at] = 0;
		progress_advance(progress, STORE_STEP);
	}
}

int store_spill(const struct store *store, uint64_t offset, const char *bytes, size_t len)
{
	for (size_t done = 0; done < len;) {
		const ssize_t count = pwrite(store->spill_fd, bytes + done, len - done,
		                             (off_t)(offset - store->bound + done));
		if (count >= 0)
			done += (size_t)count;
		else if (errno != EINTR)
			return errno;
	}
	return 0;
}

bool store_seal(struct store *store, struct error *err)
{
	if (store->size <= store->bound)
		return true;
	return mmap(store->bytes + store->bound, store->size - store->bound, PROT_READ,
	            MAP_SHARED | MAP_FIXED, store->spill_fd, 0) != MAP_FAILED ||
	       store_explain_spill(store, errno, err);
}

void store_free(struct store *store)
{
	if (store->bytes)
		munmap(store->bytes, store->size);
	if (store->spill_fd >= 0)
		close(store->spill_fd);
	*store = store_make(0);
}
