#include "libcommon/zend/stack/phase.h"

#include "libcommon/base/named.h"
#include "libcommon/zend/layout/abi.h"

// Bytes in the rows of flags.
enum {
	EXECUTOR_ACTIVE = 0,
	EXECUTOR_FLAGS = PHP_FLAGS_AFTER_ACTIVE,
	SAPI_STARTED = 0,
	COMPILER_BUSY = 0,
	// The lowest byte, which is enough.
	COMPILER_OPEN_FILES = PHP_COMPILING_BEFORE_FILES + PHP_LIST_COUNT_AT,
};

_Static_assert((int)COMPILER_OPEN_FILES < (int)VM_FLAG_BYTES, "the row is too short");

void phase_add_places(const struct interpreter *php, struct vm_places *places)
{
	const struct layout *layout = php->layout;
	places->flags[VM_FLAGS_EXECUTOR] = php->executor_globals + layout->eg_active;
	if (php->sapi_globals && layout->sg_started != LAYOUT_ABSENT)
		places->flags[VM_FLAGS_SAPI] = php->sapi_globals + layout_sapi_started(layout);
	if (php->compiler_globals)
		places->flags[VM_FLAGS_COMPILER] =
			php->compiler_globals + layout->cg_open_files - PHP_COMPILING_BEFORE_FILES;
}

remote_addr phase_read(const struct interpreter *php, const struct vm_places *places,
                       struct vm_instant *instant)
{
	remote_addr current = 0;
	struct span spans[VM_FLAGS_COUNT + 1] = {
		{php->executor_globals + php->layout->eg_current_execute_data, &current,
	         sizeof(current), 0}};
	size_t count = 1;
	for (enum vm_flags row = 0; row < VM_FLAGS_COUNT; row++)
		if (row != VM_FLAGS_COLLECTOR && places->flags[row])
			spans[count++] = (struct span){places->flags[row], instant->flags[row],
			                               VM_FLAG_BYTES, 0};
	space_read_spans(php->space, spans, count);
	return current;
}

// The executor is active from the start of a request until its objects are about to be freed. The
// SAPI has started once the request's body is read, and stops just before the heap is reset.
enum request_phase phase_of(const struct layout *layout, const struct vm_instant *instant)
{
	const uint8_t *executor = instant->flags[VM_FLAGS_EXECUTOR];
	const bool has_started = instant->flags[VM_FLAGS_SAPI][SAPI_STARTED];
	if (!executor[EXECUTOR_ACTIVE])
		return has_started ? PHASE_SHUTDOWN : PHASE_NONE;
	// Without the flag, finding the first script passes for shutdown.
	const bool is_ending = layout_is_at_least(layout, 7, 3)
	                               ? executor[EXECUTOR_FLAGS] & PHP_EXECUTOR_IN_SHUTDOWN
	                               : has_started && !phase_is_compiling(instant);
	return is_ending ? PHASE_SHUTDOWN : PHASE_STARTUP;
}

bool phase_is_compiling(const struct vm_instant *instant)
{
	return instant->flags[VM_FLAGS_COMPILER][COMPILER_BUSY];
}

// From 8.1 on, the first script stays open if it had to be compiled. In these servers it is cached
// after one request. Elsewhere one request may last for good.
uint8_t phase_count_kept_files(const struct interpreter *php)
{
	static const char *const servers[] = {"fpm-fcgi", "apache2handler", "litespeed"};
	if (!layout_is_at_least(php->layout, 8, 1))
		return 0;
	char name[16] = {0};
	struct span span = {space_read_pointer(php->space, php->sapi_module), name,
	                    sizeof(name) - 1, 0};
	space_read_spans(php->space, &span, 1);
	return FIND_NAMED(servers, str_from(name)) ? 0 : 1;
}

bool phase_has_new_file(const struct vm_instant *instant, uint8_t kept_files)
{
	return instant->flags[VM_FLAGS_COMPILER][COMPILER_OPEN_FILES] > kept_files;
}

bool phase_is_between_requests(const struct interpreter *php)
{
	struct vm_places places = {0};
	phase_add_places(php, &places);
	uint8_t is_active = 1, has_started = 0;
	struct span spans[] = {
		{places.flags[VM_FLAGS_EXECUTOR] + EXECUTOR_ACTIVE, &is_active, 1, 0},
		{places.flags[VM_FLAGS_SAPI] + SAPI_STARTED, &has_started, 1, 0},
	};
	space_read_spans(php->space, spans, places.flags[VM_FLAGS_SAPI] ? 2 : 1);
	return !is_active && !has_started;
}
