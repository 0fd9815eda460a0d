#include "libcommon/process/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

const char *expand_pid(const char *pattern, pid_t pid, struct buffer *path)
{
	for (const char *mark; (mark = strstr(pattern, "%d")); pattern = mark + 2) {
		buffer_add(path, pattern, (size_t)(mark - pattern));
		buffer_add_int(path, pid);
	}
	buffer_add_str(path, str_from(pattern));
	return buffer_cstring(path);
}

static bool redirect(int stream, const char *pattern, struct error *err)
{
	if (pattern && strcmp(pattern, "-") == 0)
		return true;

	int fd = STDERR_FILENO;
	if (pattern) {
		AUTO(buffer_free) struct buffer storage = {0};
		const char *path = expand_pid(pattern, getpid(), &storage);
		// Appending lets both streams name one file.
		fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0644);
		if (fd < 0)
			return error_from_errno(err, "%s: cannot create it", path);
	}
	return dup2(fd, stream) >= 0 ||
	       error_from_errno(err, "cannot redirect the command's output");
}

_Noreturn static void become_command(const struct launch_options *options, int report_fd)
{
	struct error err = {0};
	if (redirect(STDOUT_FILENO, options->stdout_path, &err) &&
	    redirect(STDERR_FILENO, options->stderr_path, &err)) {
		execvp(options->argv[0], options->argv);
		error_from_errno(&err, "%s: cannot run it", options->argv[0]);
	}
	const bool is_reported = write(report_fd, &err, sizeof(err)) == sizeof(err);
	_exit(is_reported ? EXIT_FAILURE : 127);
}

// Like fork(), but the child goes on only once it has been prepared.
static pid_t fork_prepared(const struct launch_options *options, struct error *err)
{
	int gate[2];
	if (pipe2(gate, O_CLOEXEC) != 0) {
		error_from_errno(err, "%s: cannot run it", options->argv[0]);
		return -1;
	}
	char byte = 0;
	pid_t child = fork();
	bool is_ready = child >= 0 || error_from_errno(err, "%s: cannot run it", options->argv[0]);
	if (child > 0)
		is_ready = (!options->prepare || options->prepare(child, err)) &&
		           (write(gate[1], &byte, 1) == 1 ||
		            error_from_errno(err, "%s: cannot run it", options->argv[0]));
	close(gate[1]);
	if (child == 0 && TEMP_FAILURE_RETRY(read(gate[0], &byte, 1)) != 1)
		_exit(EXIT_FAILURE);
	close(gate[0]);
	if (child > 0 && !is_ready)
		launch_wait(child);
	return is_ready ? child : -1;
}

pid_t launch_command(const struct launch_options *options, struct error *err)
{
	// The child reports a failure through this pipe; a successful exec just closes it.
	int report[2];
	if (pipe2(report, O_CLOEXEC) != 0) {
		error_from_errno(err, "%s: cannot run it", options->argv[0]);
		return -1;
	}
	// While SIGCHLD is ignored, the kernel discards a child's status.
	struct sigaction inherited;
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited);
	pid_t child = fork_prepared(options, err);
	if (child == 0) {
		sigaction(SIGCHLD, &inherited, NULL);
		become_command(options, report[1]);
	}

	close(report[1]);
	if (child > 0 && TEMP_FAILURE_RETRY(read(report[0], err, sizeof(*err))) > 0) {
		launch_wait(child);
		child = -1;
	}
	close(report[0]);
	return child;
}

int launch_wait(pid_t child)
{
	int status = 0;
	for (pid_t ended = 0; ended != child;)
		if ((ended = wait(&status)) < 0 && errno != EINTR)
			return EXIT_FAILURE;
	return launch_status(status);
}

int launch_status(int status)
{
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
