#include "formats/file_kind.h"

#include <elf.h>

#include "formats/heap/rdump_format.h"
#include "formats/heap/rmem_layout.h"
#include "formats/rbt/rbt.h"
#include "libcommon/base/scan.h"

enum {
	SNIFFED_LEN = 256,
};

// What to tell the reader of each kind. NULL is what it says of any unknown file.
typedef const char *const file_messages[FILE_CORE + 1];

#define MAKE_DUMP "Make one with heap-dump -p PID"
#define MAKE_CORE "Make one with gcore PID; unpack one that is compressed with anything but gzip"
#define DUMP_AS_TRACE "this is a heap dump (.rdump), not a trace; it is input for heap-graph"
#define DUMP_AS_GRAPH "this is a heap dump (.rdump), not a graph; pass it through heap-graph first"
#define PACKED_WITH(program) "this is packed with " program "; pipe it through " program " -dc"

static file_messages empty = {
	[FILE_RDUMP] = "it is empty, not a heap dump. " MAKE_DUMP,
	[FILE_RMEM] = "it is empty, where a heap graph (.rmem) from heap-graph was expected",
	[FILE_CORE] = "it is empty, not an ELF core. " MAKE_CORE,
};
static file_messages unknown = {
	[FILE_RDUMP] = "not a heap dump (.rdump). " MAKE_DUMP,
	[FILE_RMEM] = "this is not a heap graph (.rmem); heap-dump -p PID | heap-graph makes one",
	[FILE_CORE] = "not an ELF core. " MAKE_CORE,
};
static file_messages trace = {
	[FILE_RDUMP] = "it is a trace, which rbt-analyze reads, not a heap dump. " MAKE_DUMP,
	[FILE_RMEM] = "this is a trace, not a heap graph; it is input for rbt-analyze",
};
static file_messages dump = {
	[FILE_TRACE] = DUMP_AS_TRACE,
	[FILE_RMEM] = DUMP_AS_GRAPH,
	[FILE_CORE] = "it is a heap dump already, not a core. Give it to heap-graph",
};
static file_messages early_dump = {
	[FILE_TRACE] = DUMP_AS_TRACE,
	[FILE_RDUMP] =
		("it is a dump in reli's pre-release format (RELIMEM), which is not supported. " MAKE_DUMP),
	[FILE_RMEM] = DUMP_AS_GRAPH,
};
static file_messages graph = {
	[FILE_TRACE] = "this is a heap graph (.rmem), not a trace; it is input for heap-report",
	[FILE_RDUMP] =
		"it is a heap graph (.rmem) already, not a heap dump. Give it to heap-report",
};
static file_messages elf = {
	[FILE_RDUMP] =
		"it is an ELF file, not a heap dump. If it is a core, pass it through heap-dump --core FILE first",
	[FILE_RMEM] =
		"this is an ELF file, not a graph; for a core, run heap-dump --core FILE | heap-graph",
};
static file_messages rbt_as_text = {
	[FILE_TRACE] =
		"this is .rbt that was saved as text, as PowerShell's > does, which destroys it; "
		"copy the original as a binary file"};
static file_messages utf16 = {
	[FILE_TRACE] = "this is UTF-16; convert it first with iconv -f UTF-16 -t UTF-8"};
static file_messages utf32 = {
	[FILE_TRACE] = "this is UTF-32; convert it first with iconv -f UTF-32 -t UTF-8"};
static file_messages zstd = {[FILE_TRACE] = PACKED_WITH("zstd")};
static file_messages xz = {[FILE_TRACE] = PACKED_WITH("xz")};
static file_messages bzip2 = {[FILE_TRACE] = PACKED_WITH("bzip2")};

const char *file_kind_mistake(struct input *input, enum file_kind wanted)
{
	const struct {
		struct str magic;
		const char *const *messages;
	} kinds[] = {
		{STR("RDUMP\0"), dump},
		{STR("RELIMEM"), early_dump},
		{RMEM_MAGIC, graph},
		{STR(ELFMAG), elf},
		{RBT_MAGIC, trace},
		{STR("0 "), trace},
		{STR("# "), trace},
		{STR("\xff\xfeR\0E\0L\0I\0"), rbt_as_text},
		{STR("\xef\xbb\xbfRELI"), rbt_as_text},
		{STR("\xff\xfe\0\0"), utf32},
		{STR("\0\0\xfe\xff"), utf32},
		{STR("\xff\xfe"), utf16},
		{STR("\xfe\xff"), utf16},
		{STR("\x28\xb5\x2f\xfd"), zstd},
		{STR("\3757zXZ"), xz},
		{STR("BZh"), bzip2},
	};
	for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
		if (kinds[i].messages[wanted] && input_starts_with(input, kinds[i].magic))
			return kinds[i].messages[wanted];
	const struct str start = {input->window.data, MIN(input->window.len, SNIFFED_LEN)};
	if (trace[wanted] && scan_contains(start, STR("\n0 ")))
		return trace[wanted];
	return start.len == 0 ? empty[wanted] : unknown[wanted];
}

bool file_kind_check(struct str bytes, enum file_kind wanted, struct error *err)
{
	const struct str magics[] = {
		[FILE_RDUMP] = RDUMP_MAGIC, [FILE_RMEM] = RMEM_MAGIC, [FILE_CORE] = STR(ELFMAG)};
	// One that ends inside its magic is cut short, which its reader says.
	if (wanted != FILE_TRACE && bytes.len > 0 &&
	    (str_starts_with(bytes, magics[wanted]) || str_starts_with(magics[wanted], bytes)))
		return true;
	struct input input = input_in_memory(bytes);
	const char *mistake = file_kind_mistake(&input, wanted);
	return !mistake || error_set(err, "%s", mistake);
}

// In UTF-16, every other byte of ASCII text is 0.
static bool is_utf16(struct str line)
{
	enum {
		MIN_SIZE = 8,
	};
	if (!scan_prefix(&line, STR("\xff\xfe")) && !scan_prefix(&line, STR("\xfe\xff")) &&
	    line.len < MIN_SIZE)
		return false;
	for (size_t i = 1; i < MIN(line.len, MIN_SIZE); i++)
		if (!line.data[i] == !line.data[i - 1])
			return false;
	return true;
}

void file_kind_refuse_binary(struct input *input, struct str line, bool follows_frames)
{
	if (is_utf16(line))
		input_fail(input, "%s; convert it first with iconv -f UTF-16%s -t UTF-8",
		           follows_frames ? "the rest is UTF-16, as PowerShell's >> adds"
		                          : "this is UTF-16",
		           line.data[0] ? "LE" : "BE");
	else if (scan_contains(line, STR("RELI\1")))
		input_refuse(input, "it has text before .rbt, as when standard error is mixed in; "
		                    "rbt-recover keeps the .rbt");
	else if (!follows_frames)
		input_refuse(input, "not a trace: it is binary, but not .rbt; if it once was, "
		                    "run rbt-recover");
}
