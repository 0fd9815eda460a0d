#include "cmd/rbt-split/delivery.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/cli/shutdown.h"
#include "libcommon/cli/spawn.h"

#define CHECK_INTERVAL_NS (5 * NS_PER_MS)
// After the grace period. It is less than shutdown.h allows a program to finish in.
#define LAST_CHANCE_NS (3 * NS_PER_SECOND)

enum fact {
	FACT_PIECE,
	FACT_SAMPLES,
	FACT_FROM,
	FACT_UNTIL,
	FACT_PID,
	FACT_COUNT,
};

void delivery_init(struct delivery *delivery, struct folder *folder, const char *command,
                   int64_t timeout_ns, int64_t retry_ns)
{
	*delivery = (struct delivery){
		.folder = folder,
		.command = command,
		.timeout_ns = timeout_ns,
		.retry_ns = retry_ns,
	};
	TAILQ_INIT(&delivery->waiting);
	TAILQ_INIT(&delivery->postponed);
	// While SIGCHLD is ignored, the kernel discards a child's status.
	signal(SIGCHLD, SIG_DFL);
}

static void describe(const struct piece *piece, struct buffer facts[FACT_COUNT])
{
	buffer_printf(&facts[FACT_PIECE], "RBT_PIECE=%s", piece->path);
	buffer_printf(&facts[FACT_SAMPLES], "RBT_SAMPLES=%" PRIu64, piece->samples);
	buffer_add_str(&facts[FACT_FROM], STR("RBT_FROM="));
	buffer_add_str(&facts[FACT_UNTIL], STR("RBT_UNTIL="));
	buffer_add_str(&facts[FACT_PID], STR("RBT_PID="));
	if (piece->has_time) {
		buffer_add_int(&facts[FACT_FROM], piece->first_us / US_PER_SECOND);
		buffer_add_int(&facts[FACT_UNTIL], piece->last_us / US_PER_SECOND + 1);
	}
	if (piece->has_pid)
		buffer_add_uint(&facts[FACT_PID], piece->pid);
}

// The command has a process group of its own: Ctrl-C must not cut the last piece's delivery short,
// and a timeout must reach every stage of a pipeline. Returns an errno value, or 0.
static int spawn_shell(struct delivery *delivery, const struct piece *piece)
{
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, piece->path, O_RDONLY, 0);
	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	const int code = spawn_shell_command(&delivery->child, delivery->command, &actions,
	                                     &attributes, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return code;
}

static void start(struct delivery *delivery, struct piece *piece)
{
	// setenv() would keep a copy of every value for ever.
	struct buffer facts[FACT_COUNT] = {0};
	describe(piece, facts);
	for (size_t i = 0; i < FACT_COUNT; i++) {
		buffer_cstring(&facts[i]);
		putenv(facts[i].data);
	}
	const int code = spawn_shell(delivery, piece);
	for (size_t i = 0; i < FACT_COUNT; i++) {
		AUTO(free) char *name = strndup(facts[i].data, strcspn(facts[i].data, "="));
		if (name)
			unsetenv(name);
		buffer_free(&facts[i]);
	}

	if (code != 0) {
		message_warn("%s: cannot run the command on it: %s", piece->path, strerror(code));
		folder_store(delivery->folder, piece);
		return;
	}
	delivery->current = piece;
	delivery->is_killed = false;
	delivery->deadline_ns =
		delivery->timeout_ns ? monotonic_ns() + delivery->timeout_ns : INT64_MAX;
}

static bool died_of_our_output(int status)
{
	// A shell reports its child's signal as 128 more.
	const int signal_number = WIFEXITED(status) ? WEXITSTATUS(status) - 128 : WTERMSIG(status);
	struct pollfd output = {.fd = STDOUT_FILENO};
	return signal_number == SIGPIPE && poll(&output, 1, 0) > 0;
}

// It goes last, so that a piece which always fails lets the others have their turn.
static void postpone(struct delivery *delivery, struct piece *piece)
{
	TAILQ_INSERT_TAIL(&delivery->postponed, piece, link);
	delivery->next_retry_ns =
		delivery->is_finishing ? INT64_MAX : monotonic_ns() + delivery->retry_ns;
	message_warn("%s: the command asks to try later; the piece is kept", piece->path);
}

static void handle_exit(struct delivery *delivery, int status)
{
	struct piece *piece = delivery->current;
	delivery->current = NULL;
	if (WIFEXITED(status) && WEXITSTATUS(status) == 0) {
		delivery->undelivered--;
		struct error err = {0};
		if (!folder_delete(delivery->folder, piece, &err))
			message_warn("%s", err.message);
		return;
	}
	folder_measure_again(delivery->folder, piece);
	if (delivery->retry_ns && WIFEXITED(status) && WEXITSTATUS(status) == EX_TEMPFAIL) {
		postpone(delivery, piece);
		return;
	}
	if (died_of_our_output(status))
		delivery->is_output_closed = true;
	else if (delivery->is_killed)
		message_warn("%s: the command ran out of time; the piece is kept", piece->path);
	else
		message_warn("%s: the command %s %d; the piece is kept", piece->path,
		             WIFEXITED(status) ? "failed with status" : "died of signal",
		             WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
	folder_store(delivery->folder, piece);
}

static void check(struct delivery *delivery)
{
	int status;
	if (waitpid(delivery->child, &status, WNOHANG) == delivery->child) {
		handle_exit(delivery, status);
	} else if (!delivery->is_killed && monotonic_ns() >= delivery->deadline_ns) {
		delivery->is_killed = true;
		kill(-delivery->child, SIGKILL);
	}
}

// The list whose first piece is due, or NULL. Lowers `*wake_ns` to when one will be.
static struct piece_list *due_list(struct delivery *delivery, int64_t *wake_ns)
{
	if (delivery->current || delivery->is_output_closed)
		return NULL;
	if (!TAILQ_EMPTY(&delivery->waiting))
		return &delivery->waiting;
	if (TAILQ_EMPTY(&delivery->postponed))
		return NULL;
	if (monotonic_ns() >= delivery->next_retry_ns)
		return &delivery->postponed;
	*wake_ns = MIN(*wake_ns, delivery->next_retry_ns);
	return NULL;
}

void delivery_poll(struct delivery *delivery, int64_t *wake_ns)
{
	if (delivery->current)
		check(delivery);
	for (struct piece_list *list; (list = due_list(delivery, wake_ns));)
		start(delivery, piece_list_take(list));
	if (delivery->current) {
		const int64_t check_ns = monotonic_ns() + CHECK_INTERVAL_NS;
		*wake_ns = MIN(*wake_ns, check_ns);
	}
}

void delivery_take(struct delivery *delivery, struct piece *piece)
{
	if (!delivery->command) {
		folder_store(delivery->folder, piece);
		return;
	}
	piece->is_undelivered = true;
	delivery->undelivered++;
	TAILQ_INSERT_TAIL(&delivery->waiting, piece, link);
}

struct piece *delivery_take_oldest(struct delivery *delivery)
{
	// Names start with a number that counts up, and retries have shuffled their order.
	struct piece *oldest = TAILQ_FIRST(&delivery->postponed);
	if (!oldest)
		return TAILQ_EMPTY(&delivery->waiting) ? NULL : piece_list_take(&delivery->waiting);
	for (struct piece *piece = oldest; piece; piece = TAILQ_NEXT(piece, link))
		if (strverscmp(piece->path, oldest->path) < 0)
			oldest = piece;
	TAILQ_REMOVE(&delivery->postponed, oldest, link);
	return oldest;
}

// Returns whether a command is still running.
static bool poll_and_sleep(struct delivery *delivery)
{
	int64_t wake_ns = INT64_MAX;
	delivery_poll(delivery, &wake_ns);
	if (delivery->current)
		sleep_until(wake_ns);
	return delivery->current;
}

void delivery_drain(struct delivery *delivery)
{
	while (!shutdown_input_is_over() && poll_and_sleep(delivery))
		continue;
}

bool delivery_finish(struct delivery *delivery, struct error *err)
{
	delivery->is_finishing = true;
	delivery->next_retry_ns = 0;
	delivery_drain(delivery);
	const int64_t end_ns = monotonic_ns() + LAST_CHANCE_NS;
	while (monotonic_ns() < end_ns && poll_and_sleep(delivery))
		continue;
	delivery->retry_ns = 0;
	TAILQ_CONCAT(&delivery->waiting, &delivery->postponed, link);
	while (!TAILQ_EMPTY(&delivery->waiting))
		folder_store(delivery->folder, piece_list_take(&delivery->waiting));
	delivery->deadline_ns = 0;
	while (poll_and_sleep(delivery))
		continue;

	return delivery->undelivered == 0 ||
	       error_set(err, "%" PRIu64 " piece%s not delivered; look in %s",
	                 delivery->undelivered, delivery->undelivered == 1 ? " was" : "s were",
	                 buffer_cstring(&delivery->folder->path));
}
