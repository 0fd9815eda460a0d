#include "cmd/heap-sidecar/server.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/heap-sidecar/job.h"
#include "libcommon/base/clock.h"

#define NEVER INT64_MAX
#define ACCEPT_RETRY_NS (50 * NS_PER_MS)

enum {
	MAX_CLIENTS = 256,
	MAX_CLIENTS_OF_A_PROCESS = 16,
};

enum stage {
	STAGE_READING,
	STAGE_QUEUED,
	STAGE_DUMPING,
	STAGE_DONE,
};

struct client {
	struct peer peer;
	enum stage stage;
	int64_t deadline_ns;
	struct buffer line;
	struct request request;
	pid_t job;
};

struct server {
	const struct options *opts;
	int listener_fd;
	int signal_fd;
	int64_t accepts_from_ns;
	struct client *clients[MAX_CLIENTS]; // oldest first
	size_t count;
};

static void refuse(struct client *client, const char *cause)
{
	struct error err;
	error_set(&err, "%s", cause);
	peer_refuse(&client->peer, &err);
	client->stage = STAGE_DONE;
}

static void client_free(struct client *client)
{
	close(client->peer.fd);
	buffer_free(&client->line);
	request_free(&client->request);
	free(client);
}

static void sweep(struct server *server)
{
	size_t kept = 0;
	for (size_t i = 0; i < server->count; i++)
		if (server->clients[i]->stage == STAGE_DONE)
			client_free(server->clients[i]);
		else
			server->clients[kept++] = server->clients[i];
	server->count = kept;
}

static void read_request(struct client *client)
{
	struct buffer *line = &client->line;
	const size_t room = REQUEST_MAX_BYTES - line->len;
	char *into = buffer_reserve(line, room);
	const ssize_t count = recv(client->peer.fd, into, room, MSG_DONTWAIT);
	if (count < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	// One that says nothing is only asking whether we are there.
	if (count < 0 || (count == 0 && line->len == 0)) {
		client->stage = STAGE_DONE;
		return;
	}
	const char *end = memchr(into, '\n', (size_t)count);
	line->len += (size_t)(end ? end - into : count);
	if (!end && count > 0 && line->len < REQUEST_MAX_BYTES)
		return;

	struct error err;
	client->stage = STAGE_QUEUED;
	client->deadline_ns = NEVER;
	if (!request_parse(buffer_str(line), &client->request, &err))
		refuse(client, err.message);
}

// A full table gives up the client that has been silent the longest.
static bool make_room(struct server *server, pid_t pid)
{
	size_t siblings = 0;
	for (size_t i = 0; i < server->count; i++)
		siblings += server->clients[i]->peer.pid == pid;
	if (siblings >= MAX_CLIENTS_OF_A_PROCESS)
		return false;
	for (size_t i = 0; server->count == MAX_CLIENTS && i < server->count; i++) {
		if (server->clients[i]->stage == STAGE_READING) {
			refuse(server->clients[i], "the request stalled while others waited");
			sweep(server);
		}
	}
	return server->count < MAX_CLIENTS;
}

static void accept_client(struct server *server)
{
	const int fd = accept4(server->listener_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd < 0) {
		// Out of descriptors, say, which trying again at once would not cure.
		server->accepts_from_ns = monotonic_ns() + ACCEPT_RETRY_NS;
		return;
	}
	struct client *client = xcalloc(1, sizeof(*client));
	client->peer = peer_identify(fd);
	client->deadline_ns = monotonic_ns() + server->opts->request_timeout_ns;
	if (make_room(server, client->peer.pid)) {
		server->clients[server->count++] = client;
		return;
	}
	refuse(client, "too many connections are open. Try again later");
	client_free(client);
}

static _Noreturn void become_job(const struct server *server, const struct client *client,
                                 pid_t parent)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
		_exit(EXIT_FAILURE);
	close(server->listener_fd);
	close(server->signal_fd);
	for (size_t i = 0; i < server->count; i++)
		if (server->clients[i] != client)
			close(server->clients[i]->peer.fd);
	job_run(server->opts, &client->peer, &client->request);
	_exit(EXIT_SUCCESS);
}

// The oldest, but a user who has no job yet goes first, and no process has two.
static struct client *next_in_turn(const struct server *server)
{
	const struct peer *served[MAX_JOBS];
	size_t jobs = 0;
	for (size_t i = 0; i < server->count && jobs < MAX_JOBS; i++)
		if (server->clients[i]->stage == STAGE_DUMPING)
			served[jobs++] = &server->clients[i]->peer;

	struct client *second_choice = NULL;
	for (size_t i = 0; i < server->count && jobs < MAX_JOBS; i++) {
		struct client *client = server->clients[i];
		bool shares_user = false, shares_process = false;
		for (size_t j = 0; j < jobs; j++) {
			shares_user |= served[j]->uid == client->peer.uid;
			shares_process |= served[j]->pid == client->peer.pid;
		}
		if (client->stage != STAGE_QUEUED || shares_process)
			continue;
		if (!shares_user)
			return client;
		second_choice = second_choice ? second_choice : client;
	}
	return second_choice;
}

static void start_jobs(struct server *server)
{
	const pid_t self = getpid();
	for (struct client *client; (client = next_in_turn(server));) {
		client->job = fork();
		if (client->job == 0)
			become_job(server, client, self);
		client->stage = STAGE_DUMPING;
		client->deadline_ns = monotonic_ns() + server->opts->dump_timeout_ns;
		if (client->job < 0)
			refuse(client, "the sidecar cannot start a process. Try again later");
	}
}

static void reap_jobs(struct server *server)
{
	int status;
	for (pid_t job; (job = waitpid(-1, &status, WNOHANG)) > 0;) {
		for (size_t i = 0; i < server->count; i++) {
			struct client *client = server->clients[i];
			if (client->stage != STAGE_DUMPING || client->job != job)
				continue;
			client->stage = STAGE_DONE;
			if (status != 0)
				refuse(client,
				       "the dump ended early: it crashed, or was killed for memory");
		}
	}
}

// A job is not waited for: it may be stuck in the kernel, on a file system of the client's.
static void give_up(struct client *client, const char *cause)
{
	if (client->stage == STAGE_DUMPING)
		kill(client->job, SIGKILL);
	refuse(client, cause);
}

static void expire(struct server *server)
{
	const int64_t now = monotonic_ns();
	for (size_t i = 0; i < server->count; i++) {
		struct client *client = server->clients[i];
		if (client->stage != STAGE_DONE && now >= client->deadline_ns)
			give_up(client,
			        client->stage == STAGE_READING
			                ? "the request stalled. Send one line, with its newline"
			                : "the dump took too long. Raise --dump-timeout");
	}
}

static bool wait_for_events(struct server *server, struct pollfd *fds, struct error *err)
{
	const int64_t now = monotonic_ns();
	const bool accepts = now >= server->accepts_from_ns;
	int64_t deadline = accepts ? NEVER : server->accepts_from_ns;
	for (size_t i = 0; i < server->count; i++) {
		const struct client *client = server->clients[i];
		deadline = MIN(deadline, client->deadline_ns);
		fds[i] = (struct pollfd){client->stage == STAGE_READING ? client->peer.fd : -1,
		                         POLLIN, 0};
	}
	fds[server->count] = (struct pollfd){accepts ? server->listener_fd : -1, POLLIN, 0};
	fds[server->count + 1] = (struct pollfd){server->signal_fd, POLLIN, 0};
	const struct timespec timeout = timespec_from_ns(MAX(deadline - now, 0));
	return ppoll(fds, server->count + 2, deadline == NEVER ? NULL : &timeout, NULL) >= 0 ||
	       errno == EINTR || error_from_errno(err, "cannot wait for clients");
}

static bool is_told_to_stop(const struct server *server)
{
	struct signalfd_siginfo info;
	while (read(server->signal_fd, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo != SIGCHLD)
			return true;
	return false;
}

static bool serve(struct server *server, struct error *err)
{
	struct pollfd fds[MAX_CLIENTS + 2];
	while (wait_for_events(server, fds, err)) {
		const bool has_caller = fds[server->count].revents;
		const bool must_stop = is_told_to_stop(server);
		reap_jobs(server);
		if (must_stop)
			return true;
		for (size_t i = 0; i < server->count; i++)
			if (fds[i].revents)
				read_request(server->clients[i]);
		expire(server);
		start_jobs(server);
		sweep(server);
		if (has_caller)
			accept_client(server);
	}
	return false;
}

static sigset_t handled_signals(void)
{
	static const int stops[] = {SIGINT, SIGTERM, SIGHUP};
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	// A blocked signal arrives even if it is ignored, which would undo nohup.
	struct sigaction action;
	for (size_t i = 0; i < ARRAY_LENGTH(stops); i++)
		if (sigaction(stops[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&set, stops[i]);
	return set;
}

void server_block_signals(void)
{
	signal(SIGCHLD, SIG_DFL);
	const sigset_t set = handled_signals();
	sigprocmask(SIG_BLOCK, &set, NULL);
}

bool server_run(const struct options *opts, const struct listener *listener, struct error *err)
{
	const sigset_t set = handled_signals();
	struct server server = {.opts = opts,
	                        .listener_fd = listener->fd,
	                        .signal_fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC)};
	if (server.signal_fd < 0)
		return error_from_errno(err, "cannot watch for signals");
	const bool ok = serve(&server, err);
	for (size_t i = 0; i < server.count; i++)
		if (server.clients[i]->stage != STAGE_DONE)
			give_up(server.clients[i], "the sidecar is stopping");
	sweep(&server);
	close(server.signal_fd);
	return ok;
}
