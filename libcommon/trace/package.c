#include "libcommon/trace/package.h"

#include "libcommon/base/named.h"
#include "libcommon/base/scan.h"
#include "libcommon/trace/function_name.h"

#define VENDOR STR("/vendor/")
#define APPLICATION ((struct package){PACKAGE_APPLICATION, STR("application"), true})
#define WORDPRESS ((struct package){PACKAGE_LIBRARY, STR("WordPress"), false})

// Folders that say whose the files in them are. The first row that fits decides. Without a `name`,
// the next part of the path is the name.
static const struct folder {
	const char *folder; // starts with / or @
	enum package_kind kind;
	const char *name;
} folders[] = {
	{"/wp-content/plugins/", PACKAGE_PLUGIN, NULL},
	{"/mu-plugins/", PACKAGE_PLUGIN, NULL},
	{"/wp-content/themes/", PACKAGE_THEME, NULL},
	{"/web/app/plugins/", PACKAGE_PLUGIN, NULL}, // Bedrock
	{"/web/app/themes/", PACKAGE_THEME, NULL},
	{"/wp-includes/", PACKAGE_LIBRARY, "WordPress"},
	{"/wp-admin/", PACKAGE_LIBRARY, "WordPress"},
	// These stand in for WordPress's own database and cache code.
	{"/wp-content/db.php", PACKAGE_LIBRARY, "WordPress drop-ins"},
	{"/wp-content/object-cache.php", PACKAGE_LIBRARY, "WordPress drop-ins"},
	{"@swoole/", PACKAGE_LIBRARY, "swoole/library"},
	{"@swoole-src/", PACKAGE_LIBRARY, "swoole/library"},
	{"/core/lib/Drupal", PACKAGE_LIBRARY, "drupal/core"},
	{"/modules/contrib/", PACKAGE_LIBRARY, NULL},
	{"/bootstrap/cache/", PACKAGE_GENERATED, "generated code"},
	{"/storage/framework/cache/", PACKAGE_GENERATED, "generated code"},
	{"/generated/code/", PACKAGE_GENERATED, "generated code"},
	{"/__CG__", PACKAGE_GENERATED, "generated code"}, // Doctrine's proxies
};

static const char *const wordpress_scripts[] = {
	"wp-activate.php",   "wp-blog-header.php", "wp-comments-post.php", "wp-cron.php",
	"wp-links-opml.php", "wp-load.php",        "wp-login.php",         "wp-mail.php",
	"wp-settings.php",   "wp-signup.php",      "wp-trackback.php",     "xmlrpc.php",
};

// Where an application keeps its own versions of a package's templates and texts.
static const char *const overriding_folders[] = {"views", "templates", "lang", "public"};

// Scripts that start an application rather than a tool.
static const char *const entry_scripts[] = {"index.php", "artisan", "console"};

bool package_is_entry_script(struct str file)
{
	return FIND_NAMED(entry_scripts, str_after_last(file, '/')) != NULL;
}

// At most `count` parts, of which the file's own name is one only if it is the first.
static struct str first_parts(struct str path, size_t count)
{
	size_t len = scan_find(path, STR("/"));
	while (--count > 0 && len < path.len) {
		const size_t next = len + 1 + scan_find(scan_skip(path, len + 1), STR("/"));
		if (next == path.len)
			break;
		len = next;
	}
	struct str parts = {path.data, len};
	if (len == path.len && str_ends_with(parts, STR(".php")))
		parts.len -= STR(".php").len;
	return parts;
}

// What follows the last folder of Composer's.
static bool find_vendor(struct str file, struct str home, struct str *rest)
{
	if (home.len > 0 && str_starts_with(file, home))
		file = scan_skip(file, home.len - 1);
	for (struct str before; scan_split_last(file, VENDOR, &before, rest);) {
		if (!FIND_NAMED(overriding_folders, str_after_last(before, '/')) &&
		    !str_equal(before, STR("/home")))
			return true;
		file = before;
	}
	return false;
}

static bool find_in(struct str file, struct str folder, struct str *rest)
{
	const size_t at = scan_find(file, folder);
	if (at < file.len)
		*rest = scan_skip(file, at + folder.len);
	return at < file.len;
}

// Stands for the first three bytes of a row's `folder`.
static uint64_t start_bit(const char *start)
{
	return UINT64_C(1) << ((uint8_t)start[1] * 5U + (uint8_t)start[2]) % 64;
}

// One pass over the path spares the search for most rows.
static uint64_t start_bits(struct str file)
{
	uint64_t bits = 0;
	for (size_t i = 0; i + 2 < file.len; i++)
		if (file.data[i] == '/' || file.data[i] == '@')
			bits |= start_bit(file.data + i);
	return bits;
}

static struct package library(struct str name)
{
	return (struct package){PACKAGE_LIBRARY, name, false};
}

static struct package composer_package(struct str rest)
{
	const struct str name = first_parts(rest, 2);
	return library(scan_contains(name, STR("/")) ? name : STR("composer"));
}

// Debian's folders are namespaces.
static struct package system_package(struct str rest)
{
	if (str_starts_with(rest, STR("Symfony/")))
		return library(first_parts(rest, 3));
	const bool is_family = str_starts_with(rest, STR("Illuminate/")) ||
	                       str_starts_with(rest, STR("Doctrine/"));
	return library(first_parts(rest, is_family ? 2 : 1));
}

struct package package_of_file(struct str file, struct str home)
{
	if (file.len == 0 || frame_file_has_no_lines(file))
		return (struct package){PACKAGE_NONE, STR("PHP"), false};
	file = frame_source_file(&(struct frame){.file = file});
	struct str rest;
	struct str bundled;
	const uint64_t starts = start_bits(file);
	for (const struct folder *row = folders; row < folders + ARRAY_LENGTH(folders); row++) {
		if (!(starts & start_bit(row->folder)) ||
		    !find_in(file, str_from(row->folder), &rest))
			continue;
		const bool is_extension = row->kind == PACKAGE_PLUGIN || row->kind == PACKAGE_THEME;
		return (struct package){row->kind,
		                        row->name ? str_from(row->name) : first_parts(rest, 1),
		                        is_extension && !find_vendor(rest, STR(""), &bundled)};
	}
	if (find_vendor(file, home, &rest))
		return composer_package(rest);
	if (find_in(file, STR("/usr/share/php/"), &rest) ||
	    find_in(file, STR("/usr/local/lib/php/"), &rest))
		return system_package(rest);
	if (find_in(file, STR("/var/cache/"), &rest) && !scan_contains(rest, STR("twig/")) &&
	    !str_starts_with(file, STR("/var/cache/")))
		return (struct package){PACKAGE_GENERATED, STR("generated code"), false};
	return FIND_NAMED(wordpress_scripts, str_after_last(file, '/')) ? WORDPRESS : APPLICATION;
}

static bool has_php_file(const struct frame *frame)
{
	return frame->kind == FRAME_PHP && frame->file.len > 0 &&
	       !frame_file_has_no_lines(frame->file);
}

// A tool such as PHPUnit also starts under vendor. An application is told from it by its script's
// name, by a vendor folder of its own, or by its namespace.
struct str package_home(const struct stack *stack)
{
	uint32_t depth = stack->depth;
	while (depth > 0 && !has_php_file(stack->frames[depth - 1]))
		depth--;
	struct str rest;
	if (depth == 0 || !find_vendor(stack->frames[depth - 1]->file, STR(""), &rest))
		return STR("");
	const struct str script = stack->frames[depth - 1]->file;
	const struct str home = {script.data, script.len - rest.len};
	if (package_is_entry_script(script))
		return home;
	for (uint32_t i = 0; i < depth; i++) {
		struct str file = stack->frames[i]->file;
		if (scan_prefix(&file, home) &&
		    (scan_contains(file, VENDOR) ||
		     str_starts_with(stack->frames[i]->function, STR("App\\"))))
			return home;
	}
	return STR("");
}

static bool includes(const struct stack *stack, uint32_t depth, struct str file,
                     struct str included)
{
	return str_ends_with(stack->frames[depth]->file, file) &&
	       str_ends_with(stack->frames[depth - 1]->file, included);
}

struct package package_of_frame(const struct stack *stack, uint32_t depth, struct str home)
{
	const struct frame *frame = stack->frames[depth];
	// Nothing in the path of WordPress's index.php says whose it is. And all of WordPress's
	// start is called from the last line of wp-config.php.
	if (depth > 0 && (includes(stack, depth, STR("/index.php"), STR("/wp-blog-header.php")) ||
	                  includes(stack, depth, STR("/wp-config.php"), STR("/wp-settings.php"))))
		return WORDPRESS;
	return package_of_file(has_php_file(frame) ? frame->file : STR(""), home);
}

void package_add_name(const struct package *package, struct buffer *out)
{
	if (package->kind == PACKAGE_PLUGIN)
		buffer_add_str(out, STR("plugin "));
	else if (package->kind == PACKAGE_THEME)
		buffer_add_str(out, STR("theme "));
	buffer_add_str(out, package->name);
}

const struct frame *stack_application_frame(const struct stack *stack)
{
	const struct str home = package_home(stack);
	for (uint32_t depth = 0; depth < stack->depth; depth++)
		if (package_of_frame(stack, depth, home).is_application)
			return stack->frames[depth];
	return NULL;
}

const struct frame *stack_place(const struct stack *stack)
{
	const struct frame *frame = stack_application_frame(stack);
	for (uint32_t depth = 0; !frame && depth < stack->depth; depth++)
		if (has_php_file(stack->frames[depth]))
			frame = stack->frames[depth];
	return frame;
}
