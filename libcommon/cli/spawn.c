#include "libcommon/cli/spawn.h"

#include "libcommon/base/oom_score.h"

int spawn_shell_command(pid_t *child, const char *command, const posix_spawn_file_actions_t *files,
                        const posix_spawnattr_t *attributes, char *const *environment)
{
	const char *const argv[] = {"sh", "-c", command, NULL};
	oom_score_restore();
	const int code =
		posix_spawn(child, "/bin/sh", files, attributes, (char *const *)argv, environment);
	oom_score_volunteer();
	return code;
}
