#include "libcommon/base/oom_score.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "libcommon/base/str.h"

#define HIGHEST_SCORE STR("1000")

static char inherited[16];

// A program with file capabilities is not dumpable, which makes its files in /proc root's.
static int open_score(void)
{
	const bool is_hidden = prctl(PR_GET_DUMPABLE) != 1 && geteuid() == getuid();
	if (is_hidden)
		prctl(PR_SET_DUMPABLE, 1UL);
	const int fd = open("/proc/self/oom_score_adj", O_RDWR | O_CLOEXEC);
	if (is_hidden)
		prctl(PR_SET_DUMPABLE, 0UL);
	return fd;
}

static bool set_score(struct str score)
{
	const int fd = open_score();
	if (fd < 0)
		return false;
	const bool ok = (inherited[0] || read(fd, inherited, sizeof(inherited) - 1) > 0) &&
	                write(fd, score.data, score.len) > 0;
	close(fd);
	return ok;
}

void oom_score_volunteer(void)
{
	set_score(HIGHEST_SCORE);
}

void oom_score_restore(void)
{
	if (inherited[0])
		set_score(str_from(inherited));
}
