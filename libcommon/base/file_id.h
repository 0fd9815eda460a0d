// Tells one file, with its present contents, from another. All zeros is no file.
#pragma once

#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "libcommon/base/clock.h"

// On overlayfs, different files can have the same device and inode.
struct file_id {
	uint64_t device;
	uint64_t inode;
	int64_t size;
	int64_t modified_ns;
};

static inline struct file_id file_id_of(const struct stat *status)
{
	return (struct file_id){status->st_dev, status->st_ino, status->st_size,
	                        (int64_t)((uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND +
	                                  (uint64_t)status->st_mtim.tv_nsec)};
}

static inline bool file_id_equal(struct file_id a, struct file_id b)
{
	return memcmp(&a, &b, sizeof(a)) == 0;
}

// One file under two names, whatever it holds.
static inline bool file_is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
