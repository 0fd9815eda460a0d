#include "libcommon/bus/http.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/scan.h"
#include "libcommon/heap/query/focus.h"

enum {
	HTTP_OK = 200,
	MAX_HEAD = 8192,
	READ_SIZE = 16384,
};

static bool wait_for(int fd, short events, int64_t deadline_ns, struct error *err)
{
	for (int64_t left; (left = deadline_ns - monotonic_ns()) > 0;) {
		struct pollfd watch = {.fd = fd, .events = events};
		if (poll(&watch, 1, (int)(left / NS_PER_MS) + 1) > 0)
			return true;
	}
	return error_set(err, "it does not answer in time. Is heap-serve stopped?");
}

static bool fail_with(int code, struct error *err)
{
	return error_set(err, "%s. Is heap-serve still running there?", strerror(code));
}

static bool connect_in_time(int fd, const struct bus_url *url, int64_t deadline_ns,
                            struct error *err)
{
	if (connect(fd, &url->address.any, sizeof(url->address)) == 0)
		return true;
	if (errno != EINPROGRESS)
		return fail_with(errno, err);
	if (!wait_for(fd, POLLOUT, deadline_ns, err))
		return false;
	int code = 0;
	socklen_t size = sizeof(code);
	getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &size);
	return code == 0 || fail_with(code, err);
}

static bool send_request(int fd, const struct bus_url *url, const struct http_request *request,
                         struct error *err)
{
	AUTO(buffer_free) struct buffer text = {0};
	buffer_printf(&text, "%s %s HTTP/1.0\r\nHost: %s\r\nAuthorization: Bearer %s\r\n",
	              request->body ? "POST" : "GET", request->path, url->authority.text,
	              url->token);
	if (request->body)
		buffer_printf(&text, "Content-Type: application/json\r\nContent-Length: %zu\r\n",
		              strlen(request->body));
	buffer_printf(&text, "\r\n%s", request->body ? request->body : "");
	for (struct str rest = buffer_str(&text); rest.len > 0;) {
		if (!wait_for(fd, POLLOUT, request->deadline_ns, err))
			return false;
		const ssize_t sent = send(fd, rest.data, rest.len, MSG_NOSIGNAL);
		if (sent < 0 && errno != EAGAIN)
			return fail_with(errno, err);
		rest = scan_skip(rest, (size_t)MAX(sent, 0));
	}
	return true;
}

// Returns how many bytes it added, which is 0 at the end, or -1.
static ssize_t receive(int fd, struct buffer *to, size_t most, int64_t deadline_ns,
                       struct error *err)
{
	while (wait_for(fd, POLLIN, deadline_ns, err)) {
		const ssize_t got = recv(fd, buffer_reserve(to, most), most, 0);
		if (got >= 0) {
			to->len += (size_t)got;
			return got;
		}
		if (errno != EAGAIN) {
			fail_with(errno, err);
			break;
		}
	}
	return -1;
}

static bool receive_body(int fd, struct buffer *body, int64_t deadline_ns, struct error *err)
{
	for (ssize_t got; (got = receive(fd, body, READ_SIZE, deadline_ns, err)) != 0;) {
		if (got < 0)
			return false;
		if (body->len > HTTP_MAX_REPLY)
			return error_set(err, "its reply is longer than any of heap-serve's");
	}
	return true;
}

// A byte at a time, so that whatever follows keeps the socket readable.
static bool receive_head(int fd, int64_t deadline_ns, struct error *err)
{
	AUTO(buffer_free) struct buffer head = {0};
	while (!str_ends_with(buffer_str(&head), STR("\r\n\r\n")) && head.len < MAX_HEAD) {
		const ssize_t got = receive(fd, &head, 1, deadline_ns, err);
		if (got <= 0)
			return got == 0 && fail_with(ECONNRESET, err);
	}
	struct str line = buffer_str(&head);
	uint64_t status;
	if (!str_starts_with(scan_field(&line, STR(" ")), STR("HTTP/1.")) ||
	    !scan_number(&line, &status))
		return error_set(err, "it does not speak HTTP. Is that heap-serve's port?");
	if (status == HTTP_OK)
		return true;
	AUTO(buffer_free) struct buffer body = {0};
	return receive_body(fd, &body, deadline_ns, err) &&
	       bus_parse_refusal(buffer_str(&body), (unsigned)status, err);
}

int http_open(const struct bus_url *url, const struct http_request *request, struct error *err)
{
	const int fd =
		socket(url->address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		error_from_errno(err, "cannot make a socket");
	else if (connect_in_time(fd, url, request->deadline_ns, err) &&
	         send_request(fd, url, request, err) && receive_head(fd, request->deadline_ns, err))
		return fd;
	else
		close(fd);
	return -1;
}

bool http_fetch(const struct bus_url *url, const struct http_request *request, struct buffer *body,
                struct error *err)
{
	const int fd = http_open(url, request, err);
	if (fd < 0)
		return false;
	const bool is_whole = receive_body(fd, body, request->deadline_ns, err);
	close(fd);
	return is_whole;
}
