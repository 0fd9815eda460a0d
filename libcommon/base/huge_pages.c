#include "libcommon/base/huge_pages.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	RESERVED = 64 << 20,
	LARGEST_FROM_HEAP = 16 << 20,
	USUAL_PADDING = 128 << 10,
	PAGE_MULTIPLE = 64 << 10, // of every page size in use
};

void huge_pages_prefer(void)
{
#ifdef __GLIBC__
	if (!mallopt(M_MMAP_THRESHOLD, LARGEST_FROM_HEAP) ||
	    !mallopt(M_TRIM_THRESHOLD, 2 * RESERVED) || !mallopt(M_TOP_PAD, RESERVED))
		return;

	// One large request makes the heap grow by the padding, which it then keeps.
	const uintptr_t old_end = (uintptr_t)sbrk(0);
	void *volatile block = malloc(LARGEST_FROM_HEAP / 2);
	free(block);
	mallopt(M_TOP_PAD, USUAL_PADDING);
	const uintptr_t start = (old_end + PAGE_MULTIPLE - 1) & ~(uintptr_t)(PAGE_MULTIPLE - 1);
	const uintptr_t end = (uintptr_t)sbrk(0);
	if (end > start)
		madvise((void *)start, end - start, MADV_HUGEPAGE);
#endif
}
