#include "cmd/heap-sidecar/listener.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/heap-sidecar/folders.h"
#include "cmd/heap-sidecar/options.h"

static int new_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static bool find_address(const char *path, gid_t group, struct sockaddr_un *address,
                         struct error *err)
{
	const struct str name = str_after_last(str_from(path), '/');
	if (name.len == 0)
		return error_set(err, "'%s': the socket needs a file name, such as sidecar.sock",
		                 path);
	AUTO(buffer_free) struct buffer folder = {0};
	buffer_add(&folder, path, strlen(path) - name.len);
	AUTO(free)
	char *real = folder_prepare_private(folder.len ? buffer_cstring(&folder) : ".", group, err);
	if (!real)
		return false;
	address->sun_family = AF_UNIX;
	const int len =
		snprintf(address->sun_path, sizeof(address->sun_path), "%s/%s", real, name.data);
	return (size_t)len < sizeof(address->sun_path) ||
	       error_set(err,
	                 "%s/%s: a socket's path must be under %zu bytes. Choose a shorter one",
	                 real, name.data, sizeof(address->sun_path));
}

static bool remove_if_stale(const struct sockaddr_un *address, struct error *err)
{
	const char *path = address->sun_path;
	struct stat file;
	if (lstat(path, &file) != 0)
		return true;
	if (!S_ISSOCK(file.st_mode))
		return error_set(err, "%s: it exists and is not a socket. Choose another path",
		                 path);
	const int probe = new_socket();
	if (probe < 0)
		return error_from_errno(err, "cannot make a socket");
	const bool is_stale =
		connect(probe, (const struct sockaddr *)address, sizeof(*address)) != 0 &&
		errno == ECONNREFUSED;
	close(probe);
	if (!is_stale)
		return error_set(
			err, "%s: another process listens there. Stop it, or choose another path",
			path);
	return unlink(path) == 0 || error_from_errno(err, "%s: cannot remove it", path);
}

static bool start(struct socket_listener *listener, gid_t group, struct error *err)
{
	const char *path = listener->address.sun_path;
	listener->fd = new_socket();
	struct stat file;
	if (listener->fd < 0 ||
	    bind(listener->fd, (const struct sockaddr *)&listener->address,
	         sizeof(listener->address)) != 0 ||
	    lstat(path, &file) != 0)
		return error_from_errno(err, "%s: cannot create the socket", path);
	listener->inode = file.st_ino;
	if (chown(path, (uid_t)-1, group) != 0 || chmod(path, group == NO_GROUP ? 0600 : 0660) != 0)
		return error_from_errno(err, "%s: cannot set its group and mode", path);
	return listen(listener->fd, SOMAXCONN) == 0 ||
	       error_from_errno(err, "%s: cannot listen", path);
}

struct socket_listener *listener_open(const char *path, gid_t group, struct error *err)
{
	struct socket_listener *listener = xcalloc(1, sizeof(*listener));
	listener->fd = -1;
	if (find_address(path, group, &listener->address, err) &&
	    remove_if_stale(&listener->address, err) && start(listener, group, err))
		return listener;
	listener_close(listener);
	return NULL;
}

void listener_close(struct socket_listener *listener)
{
	struct stat file;
	if (listener->inode && lstat(listener->address.sun_path, &file) == 0 &&
	    file.st_ino == listener->inode)
		unlink(listener->address.sun_path);
	if (listener->fd >= 0)
		close(listener->fd);
	free(listener);
}
