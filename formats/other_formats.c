#include "formats/other_formats.h"

#include "libcommon/base/macros.h"

struct other_format {
	struct str magic;
	const char *message;
};

#define HEAP_DUMP "this is a heap dump (.rdump), not a trace; it is input for heap-graph"
#define UTF16_TEXT "this is UTF-16; convert it first with iconv -f UTF-16 -t UTF-8"
#define UTF32_TEXT "this is UTF-32; convert it first with iconv -f UTF-32 -t UTF-8"
#define RBT_AS_TEXT                                                                        \
	"this is .rbt that was saved as text, as PowerShell's > does, which destroys it; " \
	"copy the original as a binary file"
#define PACKED_WITH(program) "this is packed with " program "; pipe it through " program " -dc"

const char *other_formats_find(bool (*starts_with)(void *context, struct str magic), void *context)
{
	const struct other_format formats[] = {
		{STR("RDUMP\0"), HEAP_DUMP},
		{STR("RELIMEM"), HEAP_DUMP},
		{STR("RMEM"),
	         "this is a heap graph (.rmem), not a trace; it is input for heap-report"},
		{STR("\xff\xfeR\0E\0L\0I\0"), RBT_AS_TEXT},
		{STR("\xef\xbb\xbfRELI"), RBT_AS_TEXT},
		{STR("\xff\xfe\0\0"), UTF32_TEXT},
		{STR("\0\0\xfe\xff"), UTF32_TEXT},
		{STR("\xff\xfe"), UTF16_TEXT},
		{STR("\xfe\xff"), UTF16_TEXT},
		{STR("\x28\xb5\x2f\xfd"), PACKED_WITH("zstd")},
		{STR("\3757zXZ"), PACKED_WITH("xz")},
		{STR("BZh"), PACKED_WITH("bzip2")},
	};
	for (size_t i = 0; i < ARRAY_LENGTH(formats); i++)
		if (starts_with(context, formats[i].magic))
			return formats[i].message;
	return NULL;
}
