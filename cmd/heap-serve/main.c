// heap-serve: serve a heap as a live page and as JSON, with a bus that shares the focus.

#include <unistd.h>

#include "cmd/heap-serve/address.h"
#include "cmd/heap-serve/server.h"
#include "formats/heap/rmem.h"
#include "libcommon/cli/cli.h"
#include "libcommon/cli/shutdown.h"
#include "libcommon/io/input.h"
#include "libcommon/io/output.h"

enum {
	MAX_REPLY_BYTES = 1000000,
};

static bool announce(const struct options *opts, const struct guard *guard, struct error *err)
{
	if (!address_is_loopback(&opts->address))
		message_warn("%s is open to the network, and nothing is encrypted: whoever sees a "
		             "request can read the heap. An ssh tunnel to 127.0.0.1 is safer",
		             address_text(&opts->address).text);
	if (isatty(STDOUT_FILENO))
		message_warn(
			"open this in a browser, or give it to --bus. Ctrl-C ends the server.");
	AUTO(output_free) struct output *out = output_open(NULL, err);
	if (!out)
		return false;
	const union socket_address address = address_to_visit(opts->address);
	buffer_printf(&out->pending, "http://%s/?token=%s\n", address_text(&address).text,
	              guard->token);
	return output_close(out, err);
}

int main(int argc, char **argv)
{
	struct options opts;
	parse_options(argc, argv, &opts);
	struct error err = {0};
	struct guard guard;
	if (!input_check_paths(&opts.input_path, 1, NULL, &err) || !guard_init(&guard, &opts, &err))
		return cli_fail(&err);

	// A port that is taken should be known before a pipe is used up.
	const int listener_fd = address_listen(&opts.address, &err);
	AUTO(graph_free)
	struct graph *graph = listener_fd < 0 ? NULL : rmem_open(opts.input_path, &err);
	if (!graph)
		return cli_fail(&err);

	const struct service_options limits = {opts.input_path, MAX_REPLY_BYTES, 0};
	AUTO(service_free) struct service *service = service_new(graph, &limits);
	AUTO(site_free) struct heap_site site;
	site_init(&site, service);
	shutdown_catch_signals(SHUTDOWN_STOP_RUN);
	if (!announce(&opts, &guard, &err) || !server_run(listener_fd, &guard, &site, &err))
		return cli_fail(&err);
	return EXIT_SUCCESS;
}
