#include "cmd/heap-sidecar/server.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/heap-sidecar/clients.h"
#include "cmd/heap-sidecar/job.h"
#include "libcommon/base/clock.h"

#define NEVER INT64_MAX
#define ACCEPT_RETRY_NS (50 * NS_PER_MS)

struct sidecar_server {
	const struct options *opts;
	int listener_fd;
	int signal_fd;
	int64_t accepts_from_ns;
	struct refusal_log *log;
	struct clients clients;
};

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
		client_refuse(client, err.message);
}

static void hear(struct client *client)
{
	if (client->stage == STAGE_READING)
		read_request(client);
	else
		client_refuse(client, "the client gave up before its turn. Raise its timeout");
}

static void accept_client(struct sidecar_server *server)
{
	const int fd = accept4(server->listener_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd < 0) {
		// Out of descriptors, say, which trying again at once would not cure.
		server->accepts_from_ns = monotonic_ns() + ACCEPT_RETRY_NS;
		return;
	}
	clients_admit(&server->clients, peer_identify(fd, server->log),
	              monotonic_ns() + server->opts->request_timeout_ns);
}

static _Noreturn void become_job(const struct sidecar_server *server, const struct client *client,
                                 pid_t parent)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
		_exit(EXIT_FAILURE);
	close(server->listener_fd);
	close(server->signal_fd);
	for (size_t i = 0; i < server->clients.count; i++)
		if (server->clients.items[i] != client)
			close(server->clients.items[i]->peer.fd);
	job_run(server->opts, &client->peer, &client->request);
	_exit(EXIT_SUCCESS);
}

static void start_jobs(struct sidecar_server *server)
{
	const pid_t self = getpid();
	for (struct client *client; (client = clients_next_in_turn(&server->clients));) {
		client->job = fork();
		if (client->job == 0)
			become_job(server, client, self);
		client->stage = STAGE_DUMPING;
		client->deadline_ns = monotonic_ns() + server->opts->dump_timeout_ns;
		if (client->job < 0)
			client_refuse(client,
			              "the sidecar cannot start a process. Try again later");
	}
}

static void reap_jobs(struct sidecar_server *server)
{
	int status;
	for (pid_t job; (job = waitpid(-1, &status, WNOHANG)) > 0;) {
		for (size_t i = 0; i < server->clients.count; i++) {
			struct client *client = server->clients.items[i];
			if (client->stage != STAGE_DUMPING || client->job != job)
				continue;
			client->stage = STAGE_DONE;
			if (status != 0)
				client_refuse(
					client,
					"the dump ended early: it crashed, or was killed for memory");
		}
	}
}

// A job is not waited for: it may be stuck in the kernel, on a file system of the client's.
static void give_up(struct client *client, const char *cause)
{
	if (client->stage == STAGE_DUMPING)
		kill(client->job, SIGKILL);
	client_refuse(client, cause);
}

static void expire(struct sidecar_server *server)
{
	const int64_t now = monotonic_ns();
	for (size_t i = 0; i < server->clients.count; i++) {
		struct client *client = server->clients.items[i];
		if (client->stage != STAGE_DONE && now >= client->deadline_ns)
			give_up(client,
			        client->stage == STAGE_READING
			                ? "the request stalled. Send one line, with its newline"
			                : "the dump took too long. Raise --dump-timeout");
	}
}

static bool wait_for_events(struct sidecar_server *server, struct pollfd *fds, struct error *err)
{
	const int64_t now = monotonic_ns();
	const bool accepts = now >= server->accepts_from_ns;
	int64_t deadline = accepts ? NEVER : server->accepts_from_ns;
	for (size_t i = 0; i < server->clients.count; i++) {
		const struct client *client = server->clients.items[i];
		deadline = MIN(deadline, client->deadline_ns);
		// Of one in the queue, only a hang-up is of interest, which needs no asking.
		fds[i] = (struct pollfd){client->stage == STAGE_DUMPING ? -1 : client->peer.fd,
		                         client->stage == STAGE_READING ? POLLIN : 0, 0};
	}
	fds[server->clients.count] = (struct pollfd){accepts ? server->listener_fd : -1, POLLIN, 0};
	fds[server->clients.count + 1] = (struct pollfd){server->signal_fd, POLLIN, 0};
	const struct timespec timeout = timespec_from_ns(MAX(deadline - now, 0));
	return ppoll(fds, server->clients.count + 2, deadline == NEVER ? NULL : &timeout, NULL) >=
	               0 ||
	       errno == EINTR || error_from_errno(err, "cannot wait for clients");
}

static bool is_told_to_stop(const struct sidecar_server *server)
{
	struct signalfd_siginfo info;
	while (read(server->signal_fd, &info, sizeof(info)) == sizeof(info))
		if (info.ssi_signo != SIGCHLD)
			return true;
	return false;
}

static bool serve(struct sidecar_server *server, struct error *err)
{
	struct pollfd fds[MAX_CLIENTS + 2];
	while (wait_for_events(server, fds, err)) {
		const bool has_caller = fds[server->clients.count].revents;
		const bool must_stop = is_told_to_stop(server);
		reap_jobs(server);
		if (must_stop)
			return true;
		for (size_t i = 0; i < server->clients.count; i++)
			if (fds[i].revents)
				hear(server->clients.items[i]);
		expire(server);
		start_jobs(server);
		clients_sweep(&server->clients);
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

bool server_run(const struct options *opts, const struct socket_listener *listener,
                struct error *err)
{
	AUTO(refusal_log_free) struct refusal_log *log = refusal_log_new(err);
	if (!log)
		return false;
	const sigset_t set = handled_signals();
	struct sidecar_server server = {.opts = opts,
	                                .log = log,
	                                .listener_fd = listener->fd,
	                                .signal_fd =
	                                        signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC)};
	if (server.signal_fd < 0)
		return error_from_errno(err, "cannot watch for signals");
	const bool ok = serve(&server, err);
	for (size_t i = 0; i < server.clients.count; i++)
		if (server.clients.items[i]->stage != STAGE_DONE)
			give_up(server.clients.items[i], "the sidecar is stopping");
	clients_sweep(&server.clients);
	close(server.signal_fd);
	return ok;
}
