#include "libcommon/process/launch.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libcommon/base/file_id.h"
#include "libcommon/base/oom_score.h"
#include "libcommon/io/output_file.h"

const char *expand_pid(const char *pattern, pid_t pid, struct buffer *path)
{
	for (const char *mark; (mark = strstr(pattern, "%d")); pattern = mark + 2) {
		buffer_add(path, pattern, (size_t)(mark - pattern));
		buffer_add_int(path, pid);
	}
	buffer_add_str(path, str_from(pattern));
	return buffer_cstring(path);
}

// Where execvp() would look.
static bool is_runnable(const char *command)
{
	if (strchr(command, '/'))
		return access(command, X_OK) == 0;
	const char *folders = getenv("PATH");
	AUTO(buffer_free) struct buffer path = {0};
	for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
		const size_t len = strcspn(at, ":");
		path.len = 0;
		buffer_printf(&path, "%.*s%s%s", (int)len, at, len ? "/" : "", command);
		if (access(buffer_cstring(&path), X_OK) == 0)
			return true;
		at += len;
		if (!*at)
			return false;
	}
}

static bool names_file(const char *pattern)
{
	return pattern && strcmp(pattern, "-") != 0;
}

static bool is_open_as(const char *path, int stream)
{
	struct stat named, opened;
	return stat(path, &named) == 0 && fstat(stream, &opened) == 0 &&
	       file_is_same(&named, &opened);
}

// Leaves `*file` NULL unless the pattern names one.
static bool open_stream(const char *pattern, struct buffer *path, struct output_file **file,
                        struct error *err)
{
	return !names_file(pattern) ||
	       (*file = output_file_open(expand_pid(pattern, getpid(), path), OUTPUT_PRIVATE, err));
}

static bool redirect(int stream, const char *pattern, struct output_file *file, struct error *err)
{
	int fd = pattern ? stream : STDERR_FILENO;
	if (file && stream == STDERR_FILENO && is_open_as(file->name, STDOUT_FILENO))
		fd = STDOUT_FILENO;
	else if (file && output_file_publish(file, err))
		fd = file->fd;
	else if (file)
		return false;
	return dup2(fd, stream) >= 0 ||
	       error_from_errno(err, "cannot redirect the command's output");
}

static bool redirect_both(const struct launch_options *options, struct error *err)
{
	AUTO(buffer_free) struct buffer output_path = {0};
	AUTO(buffer_free) struct buffer errors_path = {0};
	AUTO(output_file_free) struct output_file *output = NULL;
	AUTO(output_file_free) struct output_file *errors = NULL;
	return open_stream(options->stdout_path, &output_path, &output, err) &&
	       open_stream(options->stderr_path, &errors_path, &errors, err) &&
	       redirect(STDOUT_FILENO, options->stdout_path, output, err) &&
	       redirect(STDERR_FILENO, options->stderr_path, errors, err);
}

_Noreturn static void become_command(const struct launch_options *options, int link)
{
	char byte;
	if (TEMP_FAILURE_RETRY(read(link, &byte, 1)) != 1)
		_exit(EXIT_FAILURE);
	struct error err = {0};
	oom_score_restore();
	if (options->second_tracer)
		prctl(PR_SET_PTRACER, (unsigned long)options->second_tracer);
	// A command that does not exist must not cost the files that its output would replace.
	const bool replaces_files =
		names_file(options->stdout_path) || names_file(options->stderr_path);
	if (replaces_files && !is_runnable(options->argv[0])) {
		error_from_errno(&err, "%s: cannot run it", options->argv[0]);
	} else if (redirect_both(options, &err)) {
		execvp(options->argv[0], options->argv);
		error_from_errno(&err, "%s: cannot run it", options->argv[0]);
	}
	const bool is_reported = write(link, &err, sizeof(err)) == sizeof(err);
	_exit(is_reported ? EXIT_FAILURE : 127);
}

static bool is_named_by(const char *word, const struct stat *file)
{
	const char *value = strchr(word, '=');
	struct stat named;
	return (stat(word, &named) == 0 && file_is_same(&named, file)) ||
	       (value && stat(value + 1, &named) == 0 && file_is_same(&named, file));
}

static bool check_not_input(char *const *argv, const char *output_path, struct error *err)
{
	struct stat output;
	if (!names_file(output_path) || stat(output_path, &output) != 0 || !S_ISREG(output.st_mode))
		return true;
	bool is_input = is_open_as(output_path, STDIN_FILENO);
	for (char *const *word = argv; *word; word++)
		is_input |= is_named_by(*word, &output);
	return !is_input ||
	       error_set(err,
	                 "%s: the command uses it, and it would be lost. Write to another file",
	                 output_path);
}

pid_t launch_command(const struct launch_options *options, struct error *err)
{
	if (!check_not_input(options->argv, options->our_output_path, err) ||
	    !check_not_input(options->argv, options->stdout_path, err) ||
	    !check_not_input(options->argv, options->stderr_path, err))
		return -1;

	// The child waits for a byte from us, and answers only with a failure: an exec just closes
	// its end.
	int link[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link) != 0) {
		error_from_errno(err, "%s: cannot run it", options->argv[0]);
		return -1;
	}
	// While SIGCHLD is ignored, the kernel discards a child's status.
	struct sigaction inherited;
	sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited);
	const pid_t child = fork();
	if (child == 0) {
		close(link[0]);
		sigaction(SIGCHLD, &inherited, NULL);
		become_command(options, link[1]);
	}

	const bool is_prepared = child < 0 || !options->prepare || options->prepare(child, err);
	const bool is_let_go =
		is_prepared && ((child > 0 && write(link[0], "", 1) == 1) ||
	                        error_from_errno(err, "%s: cannot run it", options->argv[0]));
	close(link[1]);
	const bool runs = is_let_go && TEMP_FAILURE_RETRY(read(link[0], err, sizeof(*err))) <= 0;
	close(link[0]);
	if (child > 0 && !runs)
		launch_wait(child);
	return runs ? child : -1;
}

int launch_wait_for_usage(pid_t child, struct rusage *usage)
{
	int status = 0;
	for (pid_t ended = 0; ended != child;)
		if ((ended = wait4(-1, &status, 0, usage)) < 0 && errno != EINTR)
			return W_EXITCODE(EXIT_FAILURE, 0);
	return status;
}

int launch_wait(pid_t child)
{
	return launch_status(launch_wait_for_usage(child, NULL));
}

int launch_status(int status)
{
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
