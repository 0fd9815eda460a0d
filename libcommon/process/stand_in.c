#include "libcommon/process/stand_in.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libcommon/cli/cli.h"
#include "libcommon/cli/shutdown.h"

#define DEATH_SIGNAL SIGRTMIN

static void (*undo)(void);

static void on_death(int signal_number)
{
	(void)signal_number;
	undo();
	_exit(EXIT_FAILURE);
}

_Noreturn static void wait_for(pid_t child)
{
	// The reader of our output must see its end when the child closes it.
	close(STDOUT_FILENO);
	shutdown_catch_signals(SHUTDOWN_STOP_RUN);
	shutdown_pass_signals_to(child);
	int status = W_EXITCODE(EXIT_FAILURE, 0);
	TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	if (WIFSIGNALED(status))
		cli_die_of(WTERMSIG(status));
	_exit(WEXITSTATUS(status));
}

bool stand_in_start(void (*last_act)(void), struct error *err)
{
	const pid_t parent = getpid();
	// While SIGCHLD is ignored, the kernel discards a child's status.
	struct sigaction inherited;
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited);
	const pid_t child = fork();
	if (child > 0)
		wait_for(child);
	sigaction(SIGCHLD, &inherited, NULL);
	if (child < 0)
		return error_from_errno(err, "cannot start a process");

	undo = last_act;
	sigaction(DEATH_SIGNAL, &(struct sigaction){.sa_handler = on_death}, NULL);
	prctl(PR_SET_NAME, "pipespy-tracer");
	prctl(PR_SET_PDEATHSIG, DEATH_SIGNAL);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	return true;
}
