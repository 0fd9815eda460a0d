#include "libcommon/process/pgrep.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "libcommon/base/buffer.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"

#define INTERVAL_NS (500 * NS_PER_MS)

enum {
	STATUS_NO_MATCH = 1,
	MAX_OUTPUT = 1024 * 1024,
};

struct pgrep {
	char *const *argv;
	pid_t child; // 0 between runs
	// Files in memory, so that it never waits for us to read.
	int output_fd;
	int errors_fd;
	int64_t due_ns;
	pid_t *pids; // in order
	size_t count;
	size_t capacity;
};

struct pgrep *pgrep_new(char *const *argv)
{
	struct pgrep *pgrep = xcalloc(1, sizeof(*pgrep));
	pgrep->argv = argv;
	pgrep->output_fd = memfd_create("pgrep", MFD_CLOEXEC);
	pgrep->errors_fd = memfd_create("pgrep", MFD_CLOEXEC);
	RESERVE(pgrep->pids, pgrep->capacity, 1);
	signal(SIGCHLD, SIG_DFL); // while it is ignored, the kernel discards a child's status
	return pgrep;
}

void pgrep_free(struct pgrep *pgrep)
{
	if (pgrep->child) {
		kill(pgrep->child, SIGKILL);
		waitpid(pgrep->child, NULL, 0);
	}
	close(pgrep->output_fd);
	close(pgrep->errors_fd);
	free(pgrep->pids);
	free(pgrep);
}

// Returns an errno value, or 0.
static int start(struct pgrep *pgrep)
{
	pgrep->due_ns = monotonic_ns() + INTERVAL_NS;
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, pgrep->output_fd, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, pgrep->errors_fd, STDERR_FILENO);
	const int code =
		posix_spawnp(&pgrep->child, pgrep->argv[0], &actions, NULL, pgrep->argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (code != 0)
		pgrep->child = 0;
	return code;
}

// Empties the file.
static struct str take_text(int fd, struct buffer *text)
{
	const off_t written = lseek(fd, 0, SEEK_CUR);
	const size_t size = (size_t)MIN(MAX(written, 0), MAX_OUTPUT);
	const ssize_t len = pread(fd, buffer_reserve(text, size), size, 0);
	text->len = (size_t)MAX(len, 0);
	lseek(fd, 0, SEEK_SET);
	return (struct str){buffer_cstring(text), text->len};
}

static int compare_pids(const void *a, const void *b)
{
	return (*(const pid_t *)a > *(const pid_t *)b) - (*(const pid_t *)a < *(const pid_t *)b);
}

static bool take_answer(struct pgrep *pgrep, int status, struct error *err)
{
	AUTO(buffer_free) struct buffer output = {0};
	AUTO(buffer_free) struct buffer errors = {0};
	struct str lines = take_text(pgrep->output_fd, &output);
	struct str message = take_text(pgrep->errors_fd, &errors);
	pgrep->child = 0;
	pgrep->count = 0;
	while (lines.len > 0) {
		const pid_t pid = (pid_t)strtol(scan_field(&lines, STR("\n")).data, NULL, 10);
		RESERVE(pgrep->pids, pgrep->capacity, pgrep->count + 1);
		pgrep->pids[pgrep->count] = pid;
		pgrep->count += pid > 0;
	}
	qsort(pgrep->pids, pgrep->count, sizeof(pid_t), compare_pids);
	if (WIFEXITED(status) && WEXITSTATUS(status) <= STATUS_NO_MATCH)
		return true;
	const struct str first = scan_field(&message, STR("\n"));
	return error_set(err, "pgrep does not accept these arguments: %.*s", (int)first.len,
	                 first.data);
}

bool pgrep_ask(struct pgrep *pgrep, struct error *err)
{
	const int code = start(pgrep);
	if (code != 0)
		return error_set(
			err,
			"cannot run pgrep: %s. Install procps, or keep to a pattern and the "
			"options -f, -x, -i, -u and -P, which do not need it",
			strerror(code));
	int status = 0;
	TEMP_FAILURE_RETRY(waitpid(pgrep->child, &status, 0));
	return take_answer(pgrep, status, err);
}

void pgrep_refresh(struct pgrep *pgrep, pid_visit_fn *visit, void *context)
{
	if (!pgrep->child) {
		if (monotonic_ns() >= pgrep->due_ns)
			start(pgrep);
		return;
	}
	int status = 0;
	struct error ignored;
	if (waitpid(pgrep->child, &status, WNOHANG) == 0 || !take_answer(pgrep, status, &ignored))
		return;
	for (size_t i = 0; i < pgrep->count; i++)
		visit(context, pgrep->pids[i]);
}

bool pgrep_lists(const struct pgrep *pgrep, pid_t pid)
{
	return bsearch(&pid, pgrep->pids, pgrep->count, sizeof(pid), compare_pids) != NULL;
}
