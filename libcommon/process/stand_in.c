#include "libcommon/process/stand_in.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/oom_score.h"
#include "libcommon/cli/cli.h"
#include "libcommon/cli/shutdown.h"

#define DEATH_SIGNAL SIGRTMIN
#define CHILD_NAME "pipespy-tracer"

static void (*undo)(void);

static struct {
	char *text; // what ps and pkill -f read
	size_t size;
	char **copy;
} command_line;

char **stand_in_copy_arguments(int argc, char **argv)
{
	command_line.text = argv[0];
	command_line.copy = xcalloc((size_t)argc + 1, sizeof(*argv));
	for (int i = 0; i < argc; i++) {
		const size_t size = strlen(argv[i]) + 1;
		command_line.copy[i] = memcpy(xcalloc(size, 1), argv[i], size);
		if (argv[i] == command_line.text + command_line.size)
			command_line.size += size;
	}
	return command_line.copy;
}

static void take_other_name(void)
{
	prctl(PR_SET_NAME, CHILD_NAME);
	memset(command_line.text, 0, command_line.size);
	snprintf(command_line.text, command_line.size, "%s", CHILD_NAME);
}

static void on_death(int signal_number)
{
	(void)signal_number;
	undo();
	_exit(EXIT_FAILURE);
}

_Noreturn static void wait_for(pid_t child, void (*last_act)(void))
{
	// The reader of our output must see its end when the child closes it.
	close(STDOUT_FILENO);
	shutdown_leave_signals_to(child);
	int status = W_EXITCODE(EXIT_FAILURE, 0);
	TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	last_act();
	if (WIFSIGNALED(status))
		cli_die_of(WTERMSIG(status));
	_exit(WEXITSTATUS(status));
}

bool stand_in_start(struct last_acts acts, struct error *err)
{
	const pid_t parent = getpid();
	// While SIGCHLD is ignored, the kernel discards a child's status.
	struct sigaction inherited;
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited);
	const pid_t child = fork();
	if (child > 0)
		wait_for(child, acts.without_child);
	sigaction(SIGCHLD, &inherited, NULL);
	if (child < 0)
		return error_from_errno(err, "cannot start a process");

	undo = acts.without_stand_in;
	sigaction(DEATH_SIGNAL, &(struct sigaction){.sa_handler = on_death}, NULL);
	take_other_name();
	prctl(PR_SET_PDEATHSIG, DEATH_SIGNAL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	return true;
}

// A group in the same session would keep a command's group from being an orphan, and the kernel
// may hang up on a group that becomes one.
void stand_in_go_first(void)
{
	setsid();
	oom_score_restore();
}
