#include "cmd/rbt-split/delivery.h"

#include <errno.h>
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
// After the input is over. It is less than shutdown.h allows a program to finish in.
#define LAST_CHANCE_NS (3 * NS_PER_SECOND)

void delivery_init(struct delivery *delivery)
{
	TAILQ_INIT(&delivery->waiting);
	TAILQ_INIT(&delivery->postponed);
	// While SIGCHLD is ignored, the kernel discards a child's status.
	signal(SIGCHLD, SIG_DFL);
}

static void add_number(struct buffer *env, const char *name, bool is_known, uint64_t value)
{
	buffer_printf(env, "%s=", name);
	if (is_known)
		buffer_add_uint(env, value);
	buffer_add_char(env, '\0');
}

static void start(struct delivery *delivery, struct piece *piece)
{
	AUTO(buffer_free) struct buffer env = {0};
	buffer_printf(&env, "RBT_PIECE=%s", piece->path);
	buffer_add_char(&env, '\0');
	add_number(&env, "RBT_SAMPLES", true, piece->samples);
	add_number(&env, "RBT_FROM", piece->has_time, (uint64_t)(piece->first_us / US_PER_SECOND));
	add_number(&env, "RBT_UNTIL", piece->has_time,
	           (uint64_t)(piece->last_us / US_PER_SECOND + 1));
	add_number(&env, "RBT_PID", piece->has_pid, piece->pid);
	// Ctrl-C must not cut the last piece's delivery short.
	const struct shell_command command = {delivery->command, piece->path, buffer_str(&env),
	                                      .has_own_group = true};
	const int code = spawn_shell_command(&command, &delivery->child);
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
