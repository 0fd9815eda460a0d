#include "libcommon/target/spawned_child.h"

#include "libcommon/base/named.h"
#include "libcommon/process/process.h"
#include "libcommon/zend/self_check.h"
#include "libcommon/zend/value/values.h"

enum {
	MAX_NAME = 32,
	// It may wait for the disk as it looks for its program.
	MAX_SLEEPS = 32,
};

static const char *const spawning_functions[] = {
	"exec",  "imap_mail", "mail",       "mb_send_mail", "passthru",
	"popen", "proc_open", "shell_exec", "system",       "Swoole\\Coroutine\\System::exec",
};

static bool is_in_spawning_function(const struct interpreter *php)
{
	struct space *space = php->space;
	const struct layout *layout = php->layout;
	const remote_addr frame =
		space_read_pointer(space, php->executor_globals + layout->eg_current_execute_data);
	const remote_addr function = frame ? space_read_pointer(space, frame + layout->ex_func) : 0;
	if (!function)
		return false;
	const remote_addr class = space_read_pointer(space, function + layout->fn_scope);
	AUTO(buffer_free) struct buffer name = {0};
	if (class && php_string_read(space, space_read_pointer(space, class + layout->ce_name),
	                             MAX_NAME, &name))
		buffer_add_str(&name, STR("::"));
	return php_string_read(space, space_read_pointer(space, function + layout->fn_name),
	                       MAX_NAME, &name) &&
	       FIND_NAMED(spawning_functions, buffer_str(&name));
}

// The process that called such a function sleeps in it while its command runs. Its child does not.
bool is_spawned_child(const struct interpreter *php, pid_t pid)
{
	struct process_stat stat;
	struct process_status status;
	const bool is_about_to_exec = is_in_spawning_function(php) &&
	                              process_peek_stat(pid, &stat) && stat.is_forked &&
	                              stat.state != 'S' && process_peek_status(pid, &status) &&
	                              status.sleeps < MAX_SLEEPS;
	return is_about_to_exec || !self_check_globals(php);
}
