#include "libcommon/target/templates/twig.h"

#include "libcommon/base/scan.h"
#include "libcommon/target/templates/twig_class.h"
#include "libcommon/zend/value/members.h"

enum {
	MAX_METHOD_OPS = 24, // with those that a debugger adds
	MAX_NAME = 200,
	MAX_PATH = 4096,
	MAX_LINES = 65536,
};

// The last constant of that type which the method returns, or passes to a function.
static bool read_constant(const struct interpreter *php, struct str class, const char *method,
                          enum php_type type, struct php_zval *constant)
{
	const struct layout *layout = php->layout;
	AUTO(buffer_free) struct buffer bytes = {0};
	buffer_printf(&bytes, "%.*s::%s", (int)class.len, class.data, method);
	const remote_addr function = function_find(php, buffer_str(&bytes));
	bytes.len = 0;
	char *copy = buffer_reserve(&bytes, layout->fn_user_size);
	if (!function || !space_read(php->space, function, copy, layout->fn_user_size))
		return false;

	struct php_op ops[MAX_METHOD_OPS];
	const remote_addr opcodes = field_u64(copy, layout->fn_opcodes);
	const uint32_t count = field_u32(copy, layout->fn_op_count);
	if (count > MAX_METHOD_OPS || !space_read(php->space, opcodes, ops, count * sizeof(*ops)))
		return false;
	for (uint32_t i = count; i-- > 0;) {
		const remote_addr base = layout->fn_literals == LAYOUT_ABSENT
		                                 ? opcodes + i * sizeof(*ops)
		                                 : field_u64(copy, layout->fn_literals);
		if (ops[i].op1_type == PHP_OPERAND_CONST &&
		    zval_read(php, base + (uint64_t)(int32_t)ops[i].op1, constant) &&
		    constant->type == type)
			return true;
	}
	return false;
}

static int compare_pairs(const void *a, const void *b)
{
	const struct line_pair *left = a, *right = b;
	return (left->compiled > right->compiled) - (left->compiled < right->compiled);
}

static void sort_lines(struct template *template)
{
	if (template->lines.count > 0)
		qsort(template->lines.items, template->lines.count, sizeof(struct line_pair),
		      compare_pairs);
}

// From an array of the template's lines by compiled line.
static bool read_lines(const struct interpreter *php, remote_addr array, struct template *template)
{
	struct table_cursor cursor;
	if (!table_cursor_open_array(&cursor, php, array) || cursor.view.header.count > MAX_LINES)
		return false;
	const struct php_array *header = &cursor.view.header;
	template->sources[0] = (struct span){.addr = header->data,
	                                     .len = (size_t)MIN(header->used, MAX_LINES) *
	                                            table_slot_size(php->layout, header)};
	for (const struct php_bucket *item; (item = table_cursor_next(&cursor));) {
		if (item->key || item->value.type != PHP_TYPE_LONG ||
		    template->lines.count == header->count)
			return false;
		APPEND(&template->lines,
		       (struct line_pair){(uint32_t)item->hash, (uint32_t)item->value.value});
	}
	sort_lines(template);
	return template->lines.count == header->count;
}

// A template that was made from a string has a hash for a name, or in Drupal its whole text.
static void hide_text_in_name(struct buffer *name)
{
	const struct str text = buffer_str(name);
	if (text.len > 0 && text.len < MAX_NAME && !scan_contains(text, STR("{")) &&
	    !scan_contains(text, STR("<")) && !scan_contains(text, STR("\n")) &&
	    !str_starts_with(text, STR("__string_template__"))) {
		name->len = scan_find(text, STR(" (string template "));
		return;
	}
	name->len = 0;
	buffer_add_str(name, STR("<string>"));
}

// 0 if they cannot be read.
static uint64_t hash_sources(const struct interpreter *php, const struct template *template)
{
	const size_t size = template->sources[0].len + template->sources[1].len;
	AUTO(buffer_free) struct buffer bytes = {0};
	struct span spans[TEMPLATE_SOURCES] = {template->sources[0], template->sources[1]};
	spans[0].into = buffer_reserve(&bytes, size);
	spans[1].into = bytes.data + spans[0].len;
	space_read_spans(php->space, spans, TEMPLATE_SOURCES);
	return spans[0].got + spans[1].got == size ? hash_bytes(bytes.data, size, 0) | 1 : 0;
}

struct template *twig_read(const struct interpreter *php, struct str class)
{
	AUTO(template_release) struct template *template = template_new();
	struct php_zval name, path, lines;
	if (!read_constant(php, class, "getTemplateName", PHP_TYPE_STRING, &name) ||
	    !read_constant(php, class, "getSourceContext", PHP_TYPE_STRING, &path) ||
	    !read_constant(php, class, "getDebugInfo", PHP_TYPE_ARRAY, &lines) ||
	    !php_string_read(php->space, name.value, MAX_NAME, &template->name) ||
	    !php_string_read(php->space, path.value, MAX_PATH, &template->path) ||
	    !read_lines(php, lines.value, template))
		return NULL;
	hide_text_in_name(&template->name);
	template->sources[1] = (struct span){.addr = path.value + sizeof(struct php_string),
	                                     .len = template->path.len + 1};
	// Only opcache makes arrays that need no count of their users.
	if (php->layout->heap_is_known && !zval_is_counted(&lines) && template->lines.count > 0)
		template->sources_hash = hash_sources(php, template);
	return template_share(template);
}

// Takes a string as Twig writes one, with a backslash before a quote, a dollar or a backslash.
static bool take_string(struct str *text, size_t max_len, struct buffer *out)
{
	if (!scan_prefix(text, STR("\"")))
		return false;
	while (text->len > 0 && text->data[0] != '"') {
		scan_prefix(text, STR("\\"));
		if (text->len > 0 && out->len < max_len)
			buffer_add_char(out, text->data[0]);
		*text = scan_skip(*text, MIN(text->len, 1));
	}
	return scan_prefix(text, STR("\""));
}

static void parse_lines(struct str list, struct template *template)
{
	while (list.len > 0 && template->lines.count < MAX_LINES) {
		struct str pair = scan_field(&list, STR(","));
		uint64_t compiled, own;
		scan_blanks(&pair);
		if (scan_number(&pair, &compiled) && scan_prefix(&pair, STR(" => ")) &&
		    scan_number(&pair, &own))
			APPEND(&template->lines,
			       (struct line_pair){(uint32_t)compiled, (uint32_t)own});
	}
	sort_lines(template);
}

// A template's own text can hold any of these words, but it comes before the methods that are
// sought.
struct template *twig_parse(struct str compiled, struct str class)
{
	AUTO(buffer_free) struct buffer head = {0};
	buffer_printf(&head, "\nclass %.*s extends ", (int)class.len, class.data);
	scan_field(&compiled, buffer_str(&head));
	struct str code = scan_field(&compiled, STR("\nclass " TWIG_CLASS_PREFIX)), before;
	if (!scan_split_last(code, STR("\n    public function getDebugInfo()"), &before, &code))
		return NULL;
	AUTO(template_release) struct template *template = template_new();
	scan_field(&code, STR("return array ("));
	parse_lines(scan_field(&code, STR(")")), template);
	scan_field(&code, STR("new Source("));
	AUTO(buffer_free) struct buffer source = {0};
	if (!take_string(&code, 0, &source) || !scan_prefix(&code, STR(", ")) ||
	    !take_string(&code, MAX_NAME, &template->name) || !scan_prefix(&code, STR(", ")) ||
	    !take_string(&code, MAX_PATH, &template->path))
		return NULL;
	hide_text_in_name(&template->name);
	return template_share(template);
}

bool twig_is_unchanged(const struct interpreter *php, const struct template *template)
{
	return template->sources_hash && hash_sources(php, template) == template->sources_hash;
}
