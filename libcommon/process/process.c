#include "libcommon/process/process.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/clock.h"
#include "libcommon/base/small_file.h"

enum {
	MAX_STAT = 1200,
	MAX_STATUS = 32 * 1024, // the list of groups can be long
	MAX_TITLE = 128 * 1024,
};

// Field numbers in /proc/PID/stat, counting from 1.
enum {
	STAT_STATE = 3,
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_START_TIME = 22,
	STAT_PROCESSOR = 39,
};

#define PF_FORKNOEXEC 0x40

static int open_entry(const struct process *process, const char *name)
{
	return process->dir_fd < 0 ? -1 : openat(process->dir_fd, name, O_RDONLY | O_CLOEXEC);
}

struct process *process_open(pid_t pid, struct error *err)
{
	// The task's own folder: the process's adds up all its threads at every read.
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/task/%d", pid, pid);

	struct process *process = xcalloc(1, sizeof(*process));
	process->pid = pid;
	process->dir_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	process_unpark(process);
	if (process->stat_fd >= 0 && process->status_fd >= 0)
		return process;

	const int cause = errno;
	if (cause != ENOENT && cause != ESRCH)
		error_from_errno(err, "cannot open %s", path);
	else if (kill(pid, 0) != 0 && errno == ESRCH)
		error_set_code(err, ESRCH, "no such process. `pgrep -a php` lists PHP processes");
	else
		error_set_code(err, EPERM,
		               "it is not shown in /proc, which is mounted with hidepid or not at "
		               "all. Run with sudo, or mount /proc");
	process_close(process);
	return NULL;
}

static void close_entry(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

void process_park(struct process *process)
{
	close_entry(&process->stat_fd);
	close_entry(&process->status_fd);
	close_entry(&process->schedstat_fd);
}

// These fail once the process has ended, and so then does every query.
void process_unpark(struct process *process)
{
	process->schedstat_fd = open_entry(process, "schedstat");
	process->stat_fd = open_entry(process, "stat");
	process->status_fd = open_entry(process, "status");
}

void process_close_descriptors(struct process *process)
{
	process_park(process);
	close_entry(&process->dir_fd);
}

void process_close(struct process *process)
{
	process_close_descriptors(process);
	free(process);
}

static bool is_live_state(char state)
{
	return state != 'Z' && state != 'X' && state != '\0';
}

static const char *skip_fields(const char *text, int count)
{
	for (; *text && count > 0; text++)
		count -= *text == ' ';
	return text;
}

static int64_t leading_number(const char *text)
{
	uint64_t value = 0;
	for (; *text >= '0' && *text <= '9'; text++)
		value = value * 10 + (uint64_t)(*text - '0');
	return (int64_t)value;
}

static bool parse_stat(const char *text, struct process_stat *stat)
{
	// The second field is a name in brackets, which may itself hold brackets and spaces.
	const char *field = strrchr(text, ')');
	if (!field)
		return false;

	field = skip_fields(field, 1);
	stat->state = *field;
	field = skip_fields(field, STAT_PARENT - STAT_STATE);
	stat->parent = (pid_t)leading_number(field);
	field = skip_fields(field, STAT_FLAGS - STAT_PARENT);
	stat->is_forked = leading_number(field) & PF_FORKNOEXEC;
	field = skip_fields(field, STAT_START_TIME - STAT_FLAGS);
	stat->started_ns = leading_number(field) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
	field = skip_fields(field, STAT_PROCESSOR - STAT_START_TIME);
	stat->cpu = (int)leading_number(field);
	return is_live_state(stat->state);
}

bool process_read_stat(const struct process *process, struct process_stat *stat)
{
	char text[MAX_STAT];
	return parse_stat(small_file_reread(process->stat_fd, text, sizeof(text)).data, stat);
}

// What follows `label` in the text of a status file; empty if it is not there.
static const char *status_value(const char *text, const char *label)
{
	const char *line = strstr(text, label);
	return line ? line + strlen(label) : "";
}

static bool parse_status(const char *text, struct process_status *status)
{
	if (!*text)
		return false;

	const char *name = status_value(text, "Name:\t");
	snprintf(status->name, sizeof(status->name), "%.*s", (int)strcspn(name, "\n"), name);
	status->state = *status_value(text, "\nState:\t");
	status->uid = (uid_t)leading_number(status_value(status_value(text, "\nUid:\t"), "\t"));
	status->tracer = (pid_t)leading_number(status_value(text, "\nTracerPid:\t"));
	status->leader = (pid_t)leading_number(status_value(text, "\nTgid:\t"));
	const char *ids = status_value(text, "\nNSpid:");
	const struct str inner = str_after_last((struct str){ids, strcspn(ids, "\n")}, '\t');
	status->inner_tid = (pid_t)leading_number(inner.data);
	status->sleeps =
		(uint64_t)leading_number(status_value(text, "\nvoluntary_ctxt_switches:\t"));
	status->switches =
		status->sleeps +
		(uint64_t)leading_number(status_value(text, "\nnonvoluntary_ctxt_switches:\t"));
	status->capabilities = strtoull(status_value(text, "\nCapEff:\t"), NULL, 16);
	status->is_filtered = leading_number(status_value(text, "\nSeccomp:\t")) != 0;
	return is_live_state(status->state);
}

bool process_read_status(const struct process *process, struct process_status *status)
{
	char text[MAX_STATUS];
	return parse_status(small_file_reread(process->status_fd, text, sizeof(text)).data, status);
}

struct process_times process_read_times(const struct process *process)
{
	char text[128];
	small_file_reread(process->schedstat_fd, text, sizeof(text));
	const char *queued = skip_fields(text, 1);
	return (struct process_times){
		.ran_ns = leading_number(text),
		.queued_ns = leading_number(queued),
		.arrivals = leading_number(skip_fields(queued, 1)),
	};
}

// The file has it in milliseconds, to six places.
static int64_t read_ran_until(int folder, const char *path)
{
	char text[512];
	small_file_read(folder, path, text, sizeof(text));
	const char *value = status_value(text, "\nse.exec_start ");
	if (!*value)
		return -1;
	value += strspn(value, " :");
	return leading_number(value) * NS_PER_MS + leading_number(status_value(value, "."));
}

int64_t process_read_ran_until(const struct process *process)
{
	return read_ran_until(process->dir_fd, "sched");
}

int64_t process_scheduler_clock(void)
{
	// Asking for our CPU time makes the kernel bring its account of us up to date.
	clock_ns(CLOCK_THREAD_CPUTIME_ID);
	return read_ran_until(AT_FDCWD, "/proc/thread-self/sched");
}

bool process_is_alive(const struct process *process)
{
	struct process_stat stat;
	return process_read_stat(process, &stat);
}

static struct str peek(pid_t pid, const char *name, char *room, size_t size)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return small_file_read(AT_FDCWD, path, room, size);
}

bool process_peek_stat(pid_t pid, struct process_stat *stat)
{
	char text[MAX_STAT];
	return parse_stat(peek(pid, "stat", text, sizeof(text)).data, stat);
}

bool process_peek_status(pid_t pid, struct process_status *status)
{
	char text[MAX_STATUS];
	return parse_status(peek(pid, "status", text, sizeof(text)).data, status);
}

static bool read_title(pid_t pid, const char *name, struct buffer *title)
{
	title->len = 0;
	const size_t len = peek(pid, name, buffer_reserve(title, MAX_TITLE + 1), MAX_TITLE + 1).len;
	for (size_t i = 0; i < len; i++) {
		if (title->data[i] == '\0' || title->data[i] == '\n')
			title->data[i] = ' ';
		if (title->data[i] != ' ')
			title->len = i + 1;
	}
	return len > 0;
}

bool process_peek_title(pid_t pid, bool command_line, struct buffer *title)
{
	return (command_line && read_title(pid, "cmdline", title) && title->len > 0) ||
	       read_title(pid, "comm", title);
}

struct file_id process_peek_program(pid_t pid)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	struct stat status;
	return stat(path, &status) == 0 ? file_id_of(&status) : (struct file_id){0};
}

bool process_is_leader(pid_t pid)
{
	// Signal 0 is only a question.
	return syscall(SYS_tgkill, pid, pid, 0) == 0 || errno != ESRCH;
}

uint64_t process_raise_file_limit(void)
{
	struct rlimit files = {0};
	const bool is_raised =
		getrlimit(RLIMIT_NOFILE, &files) == 0 &&
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) == 0;
	return MIN(is_raised ? files.rlim_max : files.rlim_cur, INT32_MAX);
}
