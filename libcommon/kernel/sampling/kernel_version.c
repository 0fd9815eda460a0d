#include "libcommon/kernel/sampling/kernel_version.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define VERSION(major, minor, patch) ((uint64_t)(major) << 32 | (uint64_t)(minor) << 16 | (patch))

static uint64_t parse_version(const char *text)
{
	uint64_t parts[3] = {0};
	char *end = NULL;
	for (size_t i = 0; i < 3 && (i == 0 || *end == '.'); i++)
		parts[i] = strtoul(i == 0 ? text : end + 1, &end, 10);
	return VERSION(parts[0], parts[1], parts[2]);
}

// The lock came with 5.19, and "mm: Fix copy_from_user_nofault()" with 6.4. Of the series between,
// only 6.1 was kept up, and it had the fix by the middle of 2023.
bool kernel_version_can_hang(const char *release, const char *version)
{
	// Debian's release is the same for a whole series.
	const char *debian = strstr(version, "Debian ");
	const uint64_t real = parse_version(debian ? debian + strlen("Debian ") : release);
	const bool is_mended_6_1 = real >= VERSION(6, 1, 40) && real < VERSION(6, 2, 0);
	return real >= VERSION(5, 19, 0) && real < VERSION(6, 4, 0) && !is_mended_6_1;
}
