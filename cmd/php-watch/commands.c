#include "cmd/php-watch/commands.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "libcommon/base/clock.h"
#include "libcommon/base/message.h"
#include "libcommon/cli/spawn.h"
#include "libcommon/process/launch.h"

static const char *const prefixes[] = {"PIPESPY_WATCH_", "RELI_WATCH_"};

// A NUL in the value ends it, and so cannot start another variable.
static void add_text(struct buffer *env, const char *name, struct str value)
{
	for (size_t i = 0; i < ARRAY_LENGTH(prefixes); i++) {
		buffer_printf(env, "%s%s=%.*s", prefixes[i], name, (int)value.len,
		              value.len ? value.data : "");
		buffer_add_char(env, '\0');
	}
}

static void add_number(struct buffer *env, const char *name, bool is_known, uint64_t value)
{
	AUTO(buffer_free) struct buffer digits = {0};
	if (is_known)
		buffer_add_uint(&digits, value);
	add_text(env, name, buffer_str(&digits));
}

static void add_facts(struct buffer *env, const struct watch_event *event)
{
	add_text(env, "EVENT", str_from(event_kind_name(event->kind)));
	add_number(env, "PID", true, (uint64_t)event->pid);
	add_number(env, "TID", true, (uint64_t)event->tid);
	add_text(env, "TRIGGER", buffer_str(&event->trigger_names));
	add_number(env, "TIMESTAMP", true, (uint64_t)(event->time_ns / NS_PER_SECOND));
	add_number(env, "MEMORY_USAGE", event->has_heap, event->usage);
	add_number(env, "MEMORY_PEAK", event->has_heap, event->peak);
	add_number(env, "RSS", event->rss > 0, event->rss);
	add_text(env, "URI", buffer_str(&event->uri));
	add_text(env, "ROUTE", buffer_str(&event->route));
	add_text(env, "STATE", sample_state_name(event->state));
	AUTO(buffer_free) struct buffer call = {0};
	event_add_call(event, &call);
	add_text(env, "CALL", buffer_str(&call));
	add_text(env, "DUMP_PATH", buffer_str(&event->dump_path));
	add_text(env, "TRACE_PATH",
	         buffer_str(event->ended_trace_path.len ? &event->ended_trace_path
	                                                : &event->trace_path));
}

struct commands commands_make(const char *command)
{
	struct rlimit files = {0};
	getrlimit(RLIMIT_NOFILE, &files);
	return (struct commands){.command = command, .descriptor_limit = files.rlim_cur};
}

bool commands_run(struct commands *commands, const struct watch_event *event, struct error *err)
{
	commands_reap(commands);
	if (commands->count == MAX_RUNNING_COMMANDS)
		return error_set_code(err, EBUSY, "%d earlier commands are still running",
		                      MAX_RUNNING_COMMANDS);
	AUTO(buffer_free) struct buffer env = {0};
	add_facts(&env, event);
	// Our raised limit breaks programs that use select(). The shell lowers it, because our
	// other threads need it meanwhile.
	AUTO(buffer_free) struct buffer script = {0};
	buffer_printf(&script, "ulimit -S -n %" PRIu64 "; %s", commands->descriptor_limit,
	              commands->command);
	const struct shell_command command = {buffer_cstring(&script), "/dev/null",
	                                      buffer_str(&env), .writes_to_errors = true};
	const int code = spawn_shell_command(&command, &commands->running[commands->count]);
	commands->count += code == 0;
	return code == 0 || error_set(err, "/bin/sh: cannot run it: %s", strerror(code));
}

void commands_reap(struct commands *commands)
{
	for (size_t i = commands->count; i-- > 0;) {
		int status = 0;
		if (waitpid(commands->running[i], &status, WNOHANG) == 0)
			continue;
		commands->running[i] = commands->running[--commands->count];
		if (status != 0)
			message_warn("the command of --exec ended with status %d",
			             launch_status(status));
	}
}
