#include "libcommon/target/templates/view_version.h"

#include "libcommon/base/named.h"
#include "libcommon/base/scan.h"
#include "libcommon/process/local_file.h"
#include "libcommon/zend/value/values.h"

enum {
	OPS_OF_A_READ = 64,
	MAX_OPS = 8192,
	MAX_NAMES = 512,
	MAX_NAME = 100,
	STRING_IS_PERMANENT = 1 << 8, // in its type_info; all of opcache's are
};

struct used_name {
	struct str text; // in small letters
	uint32_t line;
	bool may_be_computed; // by the compiler, so that the file need not have it
};

struct used_names {
	struct arena texts;
	struct used_name items[MAX_NAMES];
	size_t count;
};

static void make_small(struct buffer *text)
{
	for (size_t i = 0; i < text->len; i++)
		text->data[i] = ascii_lower(text->data[i]);
}

// Such as a view's. Any other text may be spelt with escapes.
static bool is_plain_name(struct str text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!scan_is_digit(text.data[i]) && (text.data[i] < 'a' || text.data[i] > 'z') &&
		    text.data[i] != '_' && text.data[i] != '.' && text.data[i] != '-')
			return false;
	return text.len > 0;
}

// False if the code is not opcache's.
static bool add_name(const struct interpreter *php, const struct php_op *op, remote_addr base,
                     struct used_names *names)
{
	static const char *const with_name[] = {"ZEND_INIT_FCALL", "ZEND_INIT_FCALL_BY_NAME",
	                                        "ZEND_INIT_METHOD_CALL", "ZEND_FETCH_OBJ_R"};
	const char *known = php->layout->opcode_names[op->opcode];
	const struct str opcode = str_from(known ? known : "");
	const bool is_argument = str_starts_with(opcode, STR("ZEND_SEND_VAL"));
	struct php_zval value;
	struct php_gc head;
	AUTO(buffer_free) struct buffer text = {0};
	if ((!is_argument && !FIND_NAMED(with_name, opcode)) ||
	    (is_argument ? op->op1_type : op->op2_type) != PHP_OPERAND_CONST)
		return true;
	if (!zval_read(php, base + (uint64_t)(int32_t)(is_argument ? op->op1 : op->op2), &value))
		return false;
	if (value.type != PHP_TYPE_STRING)
		return true;
	if (!space_read(php->space, value.value, &head, sizeof(head)) ||
	    !(head.type_info & STRING_IS_PERMANENT) ||
	    !php_string_read(php->space, value.value, MAX_NAME, &text))
		return false;
	make_small(&text);
	if (is_plain_name(buffer_str(&text)) && names->count < MAX_NAMES)
		names->items[names->count++] = (struct used_name){
			arena_copy(&names->texts, buffer_str(&text)), op->line, is_argument};
	return true;
}

static bool read_names(const struct interpreter *php, const struct resolved_function *function,
                       struct used_names *names)
{
	struct php_op ops[OPS_OF_A_READ];
	const uint32_t count = MIN(function->op_count, MAX_OPS);
	for (uint32_t i = 0; i < count && names->count < MAX_NAMES; i++) {
		const remote_addr addr = function->opcodes + i * sizeof(*ops);
		if (i % OPS_OF_A_READ == 0 &&
		    !space_read(php->space, addr, ops,
		                MIN(count - i, OPS_OF_A_READ) * sizeof(*ops)))
			return false;
		if (!add_name(php, &ops[i % OPS_OF_A_READ],
		              function->literals ? function->literals : addr, names))
			return false;
	}
	return true;
}

// Up to a line break outside PHP's tags, since an instruction may have any line of its statement.
static struct str take_lines(struct str *text, uint32_t *line)
{
	const struct str whole = *text;
	for (bool is_in_php = false; text->len > 0;) {
		if (scan_prefix(text, is_in_php ? STR("?>") : STR("<?"))) {
			is_in_php = !is_in_php;
			continue;
		}
		const bool is_break = text->data[0] == '\n';
		*text = scan_skip(*text, 1);
		*line += is_break;
		if (is_break && !is_in_php)
			break;
	}
	return (struct str){whole.data, whole.len - text->len};
}

static bool has_names(struct str compiled, const struct used_names *names)
{
	uint32_t next = 1;
	for (struct str rest = compiled; rest.len > 0;) {
		const uint32_t first = next;
		const struct str lines = take_lines(&rest, &next);
		for (size_t i = 0; i < names->count; i++) {
			const struct used_name *name = &names->items[i];
			if (name->line >= first && (name->line < next || rest.len == 0) &&
			    !scan_contains(lines, name->text) &&
			    (!name->may_be_computed || scan_contains(compiled, name->text)))
				return false;
		}
	}
	return true;
}

enum view_version view_version_of(const struct target *target,
                                  const struct resolved_function *function)
{
	AUTO(free) struct used_names *names = xcalloc(1, sizeof(*names));
	AUTO(buffer_free) struct buffer compiled = {0};
	enum view_version version = VIEW_IS_UNCACHED;
	if (read_names(&target->php, function, names) &&
	    local_file_read(target->process, function->entry->file, MAX_VIEW_BYTES, &compiled,
	                    &(struct file_id){0})) {
		make_small(&compiled);
		version = has_names(buffer_str(&compiled), names) ? VIEW_IS_CURRENT : VIEW_IS_OTHER;
	}
	arena_free(&names->texts);
	return version;
}
