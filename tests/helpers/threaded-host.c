// threaded-host LIBRARY BUCKETS: stands in for FrankenPHP, around a thread-safe libphp.so.
//
// The main thread runs no PHP. A thread named php-main starts it, with a table of that many
// buckets. Each line of input then starts a thread, which prints its id and the address of its
// executor globals:
//
//     worker SCRIPT      one long request, after which the thread ends
//     requests SCRIPT    one request after another, with a rest between them
//     cold               known to PHP, but serves nothing
//     other              not PHP's at all

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "libcommon/base/alloc.h"
#include "libcommon/base/str.h"

static void *library;
static int bucket_count;
static sem_t has_started;

static void *need(const char *name)
{
	void *symbol = dlsym(library, name);
	if (!symbol) {
		fprintf(stderr, "threaded-host: no %s\n", name);
		_exit(2);
	}
	return symbol;
}

#define CALL(type, name, ...) ((__typeof__(type) *)need(#name))(__VA_ARGS__)

// Takes the place of PHP's own, which asks for one bucket.
int php_tsrm_startup(void);
int php_tsrm_startup(void)
{
	const int result = CALL(int(int, int, int, char *), tsrm_startup, bucket_count, 1, 0, NULL);
	CALL(void(void), php_reserve_tsrm_memory);
	CALL(void *(int, void *), ts_resource_ex, 0, NULL);
	return result;
}

static void announce(const char *name, int is_php)
{
	prctl(PR_SET_NAME, name);
	const int id = *(const int *)need("executor_globals_id");
	if (is_php)
		CALL(void *(int, void *), ts_resource_ex, 0, NULL);
	dprintf(STDOUT_FILENO, "%d %p\n", gettid(),
	        is_php ? CALL(void *(int, void *), ts_resource_ex, id, NULL) : NULL);
	sem_post(&has_started);
}

static void serve(const char *script)
{
	void *file_handle[64];
	CALL(int(void), php_request_startup);
	CALL(void(void *, const char *), zend_stream_init_filename, file_handle, script);
	CALL(int(void *), php_execute_script, file_handle);
	CALL(void(void *), zend_destroy_file_handle, file_handle);
	CALL(void(void *), php_request_shutdown, NULL);
}

static void *run_main(void *argv)
{
	if (CALL(int(int, char **), php_embed_init, 1, argv) != 0)
		_exit(2);
	CALL(void(void *), php_request_shutdown, NULL);
	announce("php-main", 1);
	for (;;)
		pause();
}

static void *run_thread(void *argument)
{
	static unsigned php_count;
	AUTO(free) char *line = argument;
	const struct str order = str_from(line);
	const int is_php = !str_equal(order, STR("other"));
	char name[16] = "go";
	if (is_php)
		snprintf(name, sizeof(name), "php-%x", php_count++);
	announce(name, is_php);

	if (str_starts_with(order, STR("worker "))) {
		serve(strchr(line, ' ') + 1);
		CALL(void(void), ts_free_thread);
		return NULL;
	}
	for (; str_starts_with(order, STR("requests ")); usleep(2000))
		serve(strchr(line, ' ') + 1);
	for (;;)
		pause();
}

static void start(void *(*run)(void *), void *argument)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, run, argument) != 0)
		_exit(2);
	pthread_detach(thread);
	sem_wait(&has_started);
}

int main(int argc, char **argv)
{
	library = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
	if (!library) {
		fprintf(stderr, "threaded-host: %s\n",
		        argc == 3 ? dlerror() : "needs LIBRARY and BUCKETS");
		return 2;
	}
	bucket_count = (int)strtol(argv[2], NULL, 10);
	sem_init(&has_started, 0, 0);
	start(run_main, argv);
	for (char line[4096]; fgets(line, sizeof(line), stdin);)
		start(run_thread, strndup(line, strcspn(line, "\n")));
	_exit(0);
}
