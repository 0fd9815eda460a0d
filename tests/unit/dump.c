#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libcommon/base/headroom.h"
#include "libcommon/process/pagemap.h"
#include "tests/unit/check.h"

#define PAGE ((uint64_t)RANGE_PAGE_SIZE)

static uint64_t as_bits(const struct ranges *set)
{
	uint64_t bits = 0;
	for (size_t i = 0; i < set->count; i++) {
		CHECK(i == 0 || set->items[i - 1].end < set->items[i].start);
		for (remote_addr at = set->items[i].start; at < set->items[i].end; at += PAGE)
			bits |= UINT64_C(1) << at / PAGE;
	}
	return bits;
}

static struct ranges from_bits(uint64_t bits)
{
	struct ranges set = {0};
	for (uint64_t page = 64; page-- > 0;)
		if (bits >> page & 1)
			ranges_add(&set, page * PAGE + page, 1);
	return set;
}

static void sets_of_pages_behave_as_sets_of_bits(void)
{
	for (uint64_t a = 0, b = UINT64_MAX, round = 0; round < 500; round++) {
		AUTO(ranges_free) struct ranges common = from_bits(a), rest = from_bits(a);
		AUTO(ranges_free) struct ranges other = from_bits(b);
		ranges_intersect(&common, &other);
		ranges_subtract(&rest, &other);
		CHECK(as_bits(&common) == (a & b));
		CHECK(as_bits(&rest) == (a & ~b));
		a = a * UINT64_C(0x9e3779b97f4a7c15) + 1;
		b = b * a + round;
	}
}

static void swapped_pages_count_as_used(void)
{
	const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
	const uint64_t present = UINT64_C(1) << 63, swapped = UINT64_C(1) << 62;
	const uint64_t soft_dirty = UINT64_C(1) << 55;
	// The map ends before the range does.
	const uint64_t entries[] = {0, swapped | 77, 0, present, soft_dirty, 0, swapped, 0, 0};
	const int fd = memfd_create("pagemap", MFD_CLOEXEC);
	CHECK(write(fd, entries, sizeof(entries)) == sizeof(entries));

	AUTO(ranges_free) struct ranges used = {0};
	pagemap_add_used(fd, (struct range){0, 12 * page}, page, &used);
	const struct range expected[] = {
		{page, 4 * page}, {6 * page, 7 * page}, {9 * page, 12 * page}};
	CHECK(used.count == ARRAY_LENGTH(expected));
	CHECK(memcmp(used.items, expected, sizeof(expected)) == 0);
	close(fd);
}

static void put(const char *root, const char *name, const char *text)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/%s", root, name);
	for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	FILE *file = fopen(path, "we");
	CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status;
	(void)kind;
	(void)walk;
	return remove(path);
}

static void headroom_is_the_least_of_the_machine_and_every_cgroup(void)
{
	char root[] = "/tmp/pipespy-XXXXXX";
	CHECK(mkdtemp(root));
	put(root, "proc/meminfo", "MemTotal:  900 kB\nMemFree:  10 kB\nMemAvailable:   100 kB\n");
	CHECK(headroom_bytes(root) == 102400);

	put(root, "proc/self/cgroup", "0::/pool/job\n");
	put(root, "sys/fs/cgroup/pool/job/memory.max", "max\n");
	put(root, "sys/fs/cgroup/pool/memory.max", "90000\n");
	put(root, "sys/fs/cgroup/pool/memory.current", "50000\n");
	put(root, "sys/fs/cgroup/pool/memory.stat", "active_file 7\ninactive_file 2000\n");
	CHECK(headroom_bytes(root) == 42000 && headroom_utmost_bytes(root) == 42007);
	put(root, "sys/fs/cgroup/pool/memory.high", "40000\n");
	CHECK(headroom_bytes(root) == 0);

	put(root, "proc/self/cgroup", "5:cpu,cpuacct:/pool\n4:memory:/docker/unseen\n0::/\n");
	put(root, "sys/fs/cgroup/memory/memory.limit_in_bytes", "8000\n");
	put(root, "sys/fs/cgroup/memory/memory.usage_in_bytes", "5000\n");
	put(root, "sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 500\n");
	CHECK(headroom_bytes(root) == 3500);
	CHECK(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

int main(void)
{
	sets_of_pages_behave_as_sets_of_bits();
	swapped_pages_count_as_used();
	headroom_is_the_least_of_the_machine_and_every_cgroup();
	return EXIT_SUCCESS;
}
