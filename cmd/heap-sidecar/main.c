// heap-sidecar: dump PHP processes that ask for it over a Unix socket.

#include "cmd/heap-sidecar/folders.h"
#include "cmd/heap-sidecar/server.h"
#include "libcommon/cli/cli.h"

int main(int argc, char **argv)
{
	AUTO(options_free) struct options opts = parse_options(argc, argv);
	struct error err = {0};
	server_block_signals();

	AUTO(free) char *folder = folder_prepare_trusted(opts.spool.folder, &err);
	opts.spool.folder = folder;
	if (!folder || !spool_prepare(&opts.spool, &err))
		return cli_fail(&err);

	AUTO(listener_close)
	struct socket_listener *listener = listener_open(opts.socket_path, opts.socket_group, &err);
	if (!listener)
		return cli_fail(&err);
	if (!opts.is_quiet)
		message_warn("listening on %s; dumps go to %s", listener->address.sun_path, folder);
	return server_run(&opts, listener, &err) ? EXIT_SUCCESS : cli_fail(&err);
}
