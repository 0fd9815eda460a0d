#include "libcommon/kernel/sampling/kernel_version.h"

#include "tests/unit/check.h"

int main(void)
{
	CHECK(kernel_version_can_hang("6.1.25-37.47.amzn2023.x86_64", "#1 SMP Mon Apr 24 2023"));
	CHECK(kernel_version_can_hang("5.19.0-50-generic", "#50-Ubuntu SMP PREEMPT_DYNAMIC"));
	CHECK(kernel_version_can_hang("6.2-rc1", "#1 SMP"));
	CHECK(kernel_version_can_hang("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)"));
	CHECK(!kernel_version_can_hang("6.1.0-37-amd64", "#1 SMP Debian 6.1.140-1 (2025-05-22)"));
	CHECK(!kernel_version_can_hang("5.10.0-35-amd64", "#1 SMP Debian 5.10.237-1 (2025-05-19)"));
	CHECK(!kernel_version_can_hang("5.15.0-91-generic", "#101-Ubuntu SMP"));
	CHECK(!kernel_version_can_hang("6.4.0", "#1 SMP"));
	CHECK(!kernel_version_can_hang("6.12.3", "#1 SMP"));
	return EXIT_SUCCESS;
}
