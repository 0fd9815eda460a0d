#include "libcommon/process/pagemap.h"

#include "libcommon/base/scan.h"
#include "libcommon/base/small_file.h"

#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)

enum {
	ENTRIES_PER_READ = 4096,
};

int pagemap_open(const struct process *process)
{
	return openat(process->dir_fd, "pagemap", O_RDONLY | O_CLOEXEC);
}

static void extend_run(struct range *run, struct range next, uint64_t max_gap, struct ranges *into)
{
	if (run->end == run->start || next.start - run->end > max_gap) {
		ranges_add(into, run->start, run->end - run->start);
		run->start = next.start;
	}
	run->end = next.end;
}

void pagemap_add_used(int fd, struct range within, uint64_t max_gap, struct ranges *into)
{
	const uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
	struct range run = {0};
	for (remote_addr at = within.start - within.start % page_size; at < within.end;) {
		uint64_t entries[ENTRIES_PER_READ];
		const size_t wanted = MIN((within.end - at - 1) / page_size + 1, ENTRIES_PER_READ);
		const ssize_t got = pread(fd, entries, wanted * sizeof(*entries),
		                          (off_t)(at / page_size * sizeof(*entries)));
		if (got < (ssize_t)sizeof(*entries)) {
			extend_run(&run, (struct range){at, within.end}, max_gap, into);
			break;
		}
		for (size_t i = 0; i < (size_t)got / sizeof(*entries); i++, at += page_size)
			if (entries[i] & (PAGE_PRESENT | PAGE_SWAPPED))
				extend_run(&run, (struct range){at, at + page_size}, max_gap, into);
	}
	ranges_add(into, run.start, run.end - run.start);
}

static uint64_t status_bytes(struct str status, struct str label)
{
	uint64_t kib;
	scan_field(&status, label);
	scan_blanks(&status);
	return scan_number(&status, &kib) ? kib * 1024 : 0;
}

struct resident_parts pagemap_resident_parts(const struct process *process)
{
	char room[16384];
	const struct str status = small_file_read(process->dir_fd, "status", room, sizeof(room));
	return (struct resident_parts){status_bytes(status, STR("\nRssAnon:")),
	                               status_bytes(status, STR("\nRssFile:")),
	                               status_bytes(status, STR("\nRssShmem:"))};
}

uint64_t pagemap_resident_size(const struct process *process)
{
	char line[128];
	struct str text = small_file_read(process->dir_fd, "statm", line, sizeof(line));
	scan_field(&text, STR(" "));
	uint64_t pages;
	return scan_number(&text, &pages) ? pages * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
}
