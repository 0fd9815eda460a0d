#include "libcommon/kernel/allocations/sites.h"

#include <stdio.h>

#include "libcommon/kernel/allocations/shared.h"
#include "libcommon/space/symbols.h"
#include "libcommon/zend/page_map.h"

enum need {
	NEED_ALWAYS,
	NEED_IF_EXPORTED,
	// It calls another of these, unless the compiler has put that one's code into it.
	NEED_IF_INLINED,
};

struct entry_point {
	const char *name;
	enum allocation_probe probe;
	uint32_t argument_count;
	enum need need;
};

static const struct entry_point entry_points[] = {
	{"_emalloc", ALLOCATION_OF_SIZE, 1, NEED_ALWAYS},
	{"_emalloc_large", ALLOCATION_OF_SIZE, 1, NEED_IF_EXPORTED},
	{"_emalloc_huge", ALLOCATION_OF_SIZE, 1, NEED_IF_EXPORTED},
	{"_erealloc", REALLOCATION_TO_SIZE, 2, NEED_ALWAYS},
	{"_erealloc2", REALLOCATION_TO_SIZE, 2, NEED_ALWAYS},
	{"_ecalloc", ALLOCATION_OF_PRODUCT, 2, NEED_IF_INLINED},
	{"_safe_emalloc", ALLOCATION_OF_SUM, 3, NEED_IF_INLINED},
	{"_estrndup", ALLOCATION_OF_LENGTH, 2, NEED_IF_INLINED},
	{"_estrdup", ALLOCATION_OF_TEXT, 1, NEED_IF_INLINED},
	{"_safe_erealloc", REALLOCATION_TO_SUM, 4, NEED_IF_INLINED},
	{"init_op_array", ALLOCATION_NEW_CODE, 0, NEED_ALWAYS},
	{"php_request_startup", ALLOCATION_NEW_CODE, 0, NEED_ALWAYS},
	{"php_request_shutdown", ALLOCATION_SCRIPT_END, 0, NEED_ALWAYS},
};

enum {
	// After those, one for each size of small block. From 8.4 on, the first may call the
	// second.
	POINT_COUNT = ARRAY_LENGTH(entry_points) + ALLOCATOR_BIN_COUNT,
};

struct site_search {
	struct code_reader code;
	struct code_addrs slow_paths; // what _emalloc() calls when it has no block at hand
	struct code_flow ends;
	uint64_t entries[POINT_COUNT]; // 0 for one that needs no probe
};

static struct entry_point point_at(size_t index)
{
	return index < ARRAY_LENGTH(entry_points)
	               ? entry_points[index]
	               : (struct entry_point){NULL, ALLOCATION_OF_CONSTANT, 0, NEED_IF_INLINED};
}

static uint32_t size_at(size_t index)
{
	return index < ARRAY_LENGTH(entry_points)
	               ? 0
	               : bin_slot_size((uint32_t)(index - ARRAY_LENGTH(entry_points)));
}

static bool has_slow_path(const struct site_search *search, const struct code_flow *flow)
{
	for (size_t i = 0; i < flow->callees.count; i++)
		if (code_addrs_has(&search->slow_paths, flow->callees.items[i]))
			return true;
	return false;
}

// The return of a function that gives a small block is left alone: most allocations would meet it.
static bool add_ends(struct site_search *search, struct entry_point point, uint64_t start,
                     const struct code_flow *flow)
{
	if (point.probe == REALLOCATION_TO_SIZE || point.probe == REALLOCATION_TO_SUM ||
	    point.need == NEED_IF_EXPORTED)
		return code_flow_follow(&search->code, start, FLOW_WITH_HANDOVERS, &search->ends);
	for (size_t i = 0; i < flow->callees.count; i++)
		if (code_addrs_has(&search->slow_paths, flow->callees.items[i]) &&
		    !code_flow_follow(&search->code, flow->callees.items[i], FLOW_WITH_HANDOVERS,
		                      &search->ends))
			return false;
	return true;
}

static bool examine(struct site_search *search, size_t index, uint64_t start)
{
	const struct entry_point point = point_at(index);
	if (!start)
		return point.need != NEED_ALWAYS;
	if (point.probe < ALLOCATION_RETURN) {
		AUTO(code_flow_free) struct code_flow flow = {0};
		if (!code_flow_follow(&search->code, start, FLOW_OWN_CODE, &flow))
			return false;
		for (size_t i = 0; index == 0 && i < flow.callees.count; i++)
			APPEND(&search->slow_paths, flow.callees.items[i]);
		if (point.need == NEED_IF_INLINED && !has_slow_path(search, &flow))
			return true;
		if (!add_ends(search, point, start, &flow))
			return false;
	}
	search->entries[index] = code_flow_find_entry(&search->code, start, point.argument_count);
	return true;
}

static void add_sites(struct php_binary *binary, const struct site_search *search)
{
	for (size_t i = 0; i < POINT_COUNT; i++) {
		const struct probe_site site = {.probe = point_at(i).probe,
		                                .arguments[0].value = size_at(i)};
		if (search->entries[i])
			php_binary_add_site(binary, site, search->entries[i], 0);
	}
	for (size_t i = 0; i < search->ends.returns.count; i++)
		php_binary_add_site(binary, (struct probe_site){.probe = ALLOCATION_RETURN},
		                    search->ends.returns.items[i], 0);
	for (uint32_t probe = MALLOC_OF_SIZE; probe <= MALLOC_FREE; probe++)
		php_binary_add_loose_site(binary, probe);
}

void allocator_find_sites(struct php_binary *binary)
{
	char names[POINT_COUNT][sizeof("_emalloc_4294967295")];
	struct symbol symbols[POINT_COUNT];
	for (size_t i = 0; i < POINT_COUNT; i++) {
		snprintf(names[i], sizeof(names[i]), "_emalloc_%u", size_at(i));
		symbols[i] = (struct symbol){.name = size_at(i) ? names[i] : point_at(i).name};
	}
	symbols_find_in_fd(binary->fd, &(struct mapping){.start = binary->base}, symbols,
	                   POINT_COUNT);
	struct site_search search = {
		.code = {binary->fd, binary->elf, function_index_read(binary->elf)}};
	bool ok = FUNCTION_EDGES_ARE_KNOWN;
	for (size_t i = 0; ok && i < POINT_COUNT; i++)
		ok = examine(&search, i, symbols[i].addr);
	if (ok)
		add_sites(binary, &search);
	free(search.slow_paths.items);
	code_flow_free(&search.ends);
}

bool allocator_check_binary(const struct php_binary *binary, struct error *err)
{
	if (!binary->layout)
		return error_set(err,
		                 "%s is of a version that is not built in, so its "
		                 "allocations cannot be watched. heap-dump shows what it holds",
		                 binary->path);
	return binary->probes & PROBE_BIT(ALLOCATION_RETURN) ||
	       error_set(err,
	                 "%s: the code of its allocator is not of a kind that can be probed "
	                 "safely. heap-dump shows what it holds",
	                 binary->path);
}
