#include <sys/mman.h>
#include <unistd.h>

#include "libcommon/cli/cli.h"
#include "tests/fuzz/support/fuzz.h"

size_t fuzz_accepted;

const char *fuzz_file(struct str bytes)
{
	static int fd = -1;
	static char path[32];
	if (fd < 0) {
		fd = memfd_create("input", MFD_CLOEXEC);
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		message_set_quiet(true);
	}
	FUZZ_CHECK(ftruncate(fd, (off_t)bytes.len) == 0);
	FUZZ_CHECK(pwrite(fd, bytes.data, bytes.len, 0) == (ssize_t)bytes.len);
	return path;
}
