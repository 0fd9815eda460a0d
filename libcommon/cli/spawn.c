#include "libcommon/cli/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/oom_score.h"
#include "libcommon/base/scan.h"

struct environment {
	const char **items;
	size_t count;
	size_t capacity;
};

static struct environment list_variables(struct str ours)
{
	struct environment env = {0};
	while (ours.len > 0)
		APPEND(&env, scan_field(&ours, STR("\0")).data);
	const size_t our_count = env.count;
	for (char **item = environ; *item; item++) {
		size_t i = 0;
		while (i < our_count && strncmp(env.items[i], *item, strcspn(*item, "=") + 1) != 0)
			i++;
		if (i == our_count)
			APPEND(&env, *item);
	}
	APPEND(&env, NULL);
	return env;
}

int spawn_shell_command(const struct shell_command *command, pid_t *child)
{
	posix_spawn_file_actions_t files;
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_addopen(&files, STDIN_FILENO, command->input_path, O_RDONLY, 0);
	if (command->writes_to_errors)
		posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);

	sigset_t none;
	sigemptyset(&none);
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, command->has_own_group ? POSIX_SPAWN_SETSIGMASK |
	                                                                       POSIX_SPAWN_SETPGROUP
	                                                             : POSIX_SPAWN_SETSIGMASK);

	const char *const argv[] = {"sh", "-c", command->line, NULL};
	const struct environment env = list_variables(command->variables);
	oom_score_restore();
	const int code = posix_spawn(child, "/bin/sh", &files, &attributes, (char *const *)argv,
	                             (char *const *)env.items);
	oom_score_volunteer();
	free(env.items);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return code;
}
