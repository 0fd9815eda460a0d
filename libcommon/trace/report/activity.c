#include "libcommon/trace/report/activity.h"

#include "libcommon/base/scan.h"

// Names have spaces between them, and a * stands for any ending.
static const struct {
	enum call_kind kind;
	const char *names;
} calling_builtins[] = {
	{CALL_SQL, "PDO::__construct PDO::connect PDO::query PDO::exec PDO::prepare PDO::commit "
                   "PDO::beginTransaction PDO::rollBack PDOStatement::execute PDOStatement::fetch* "
                   "mysqli_query mysqli_real_query mysqli_multi_query mysqli_connect "
                   "mysqli_real_connect mysqli_prepare mysqli_stmt_execute mysqli_execute_query "
                   "mysqli::query mysqli::real_query mysqli::multi_query mysqli::__construct "
                   "mysqli::real_connect mysqli::prepare mysqli::execute_query "
                   "mysqli_stmt::execute pg_query* pg_exec* pg_prepare pg_connect pg_pconnect "
                   "SQLite3::query* SQLite3::exec SQLite3Stmt::execute SQLite3Result::fetch*"},
	{CALL_HTTP, "curl_exec curl_multi_exec curl_multi_select SoapClient::__*"},
	{CALL_CACHE, "Redis::* RedisCluster::* Memcached::*"},
	{CALL_LOCK, "flock sem_acquire session_start"},
	{CALL_SLEEP, "sleep usleep time_nanosleep time_sleep_until"},
	{CALL_PROCESS, "exec shell_exec system passthru proc_close pclose pcntl_wait* mail"},
	{CALL_DNS, "gethostbyname* gethostbyaddr dns_get_record checkdnsrr getmxrr"},
	{CALL_SOCKET, "fsockopen stream_socket_client stream_socket_accept stream_select"},
};

static const struct {
	enum activity activity;
	const char *names;
} active_builtins[] = {
	{ACTIVITY_COMPILE, "<compile> opcache_compile_file"},
	{ACTIVITY_COLLECTOR, "<gc> gc_collect_cycles"},
	{ACTIVITY_PASSWORD_HASH, "password_hash password_verify crypt hash_pbkdf2"},
	{ACTIVITY_FILE_CHECK, "file_exists is_file is_dir is_link is_readable is_writable realpath "
                              "stat lstat filemtime filesize glob scandir opendir readdir "
                              "stream_resolve_include_path"},
};

static bool is_among(struct str name, const char *names)
{
	for (struct str rest = str_from(names); rest.len > 0;) {
		const struct str one = scan_field(&rest, STR(" "));
		if (str_ends_with(one, STR("*"))
		            ? str_starts_with(name, (struct str){one.data, one.len - 1})
		            : str_equal(name, one))
			return true;
	}
	return false;
}

static bool is_autoloader(const struct frame *frame)
{
	// Composer's and Debian's are closures in a file of that name.
	return str_starts_with(frame->function, STR("Composer\\Autoload\\")) ||
	       scan_contains(frame->function, STR("ClassLoader::")) ||
	       str_ends_with(frame->function, STR("::autoload")) ||
	       str_ends_with(frame->function, STR("::loadClass")) ||
	       str_ends_with(frame->function, STR("autoloader")) ||
	       str_equal(frame->function, STR("spl_autoload_call")) ||
	       str_ends_with(frame->file, STR("/autoload.php"));
}

static enum activity activity_under(const struct frame *frame)
{
	if (str_equal(frame->function, STR("session_start")))
		return ACTIVITY_SESSION;
	return is_autoloader(frame) ? ACTIVITY_AUTOLOAD : ACTIVITY_OTHER;
}

static enum activity activity_of_callers(const struct stack *stack, enum activity innermost,
                                         struct id_cache *frames)
{
	for (uint32_t depth = 0; depth < stack->depth; depth++) {
		const struct frame *frame = stack->frames[depth];
		uint32_t activity = id_cache_get(frames, frame->id);
		if (activity == ID_CACHE_MISS)
			activity = id_cache_put(frames, frame->id, activity_under(frame));
		if (activity != ACTIVITY_OTHER)
			return (enum activity)activity;
	}
	return innermost;
}

struct stack_activity activity_of(const struct stack *stack, bool is_application,
                                  struct id_cache *frames)
{
	struct stack_activity found = {is_application ? ACTIVITY_OWN_CODE : ACTIVITY_OTHER, STR(""),
	                               CALL_NONE};
	uint32_t depth = 0;
	while (depth < stack->depth && stack->frames[depth]->kind == FRAME_NATIVE)
		depth++;
	if (depth < stack->depth && frame_file_has_no_lines(stack->frames[depth]->file))
		found.builtin = stack->frames[depth]->function;
	for (size_t i = 0; found.builtin.len > 0 && i < ARRAY_LENGTH(calling_builtins); i++)
		if (is_among(found.builtin, calling_builtins[i].names))
			found.likely_call = calling_builtins[i].kind;
	for (size_t i = 0; found.builtin.len > 0 && i < ARRAY_LENGTH(active_builtins); i++)
		if (is_among(found.builtin, active_builtins[i].names))
			found.activity = active_builtins[i].activity;
	if (found.activity != ACTIVITY_COMPILE && found.activity != ACTIVITY_COLLECTOR)
		found.activity = activity_of_callers(stack, found.activity, frames);
	return found;
}
