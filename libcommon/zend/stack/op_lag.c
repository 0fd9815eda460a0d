#include "libcommon/zend/stack/op_lag.h"

#include "libcommon/base/named.h"

enum {
	// Instructions in a row that store nothing. Each takes about a nanosecond.
	MAX_SHORT_RUN = 4,
	MAX_RUN_ON_OTHER_LINES = 24,
	MAX_REACHED = 128,
	BLOCK_OPS = 64,
	BLOCK_COUNT = 4,
	LAG_MASK = 3,
};

enum op_role {
	ROLE_KNOWN = 1 << 0,
	SILENT = 1 << 1, // its usual path stores nothing
	// Opcache picks a variant that stores nothing where it knows the operands' types.
	SILENT_IF_TYPED = 1 << 2,
	NEVER_GOES_ON = 1 << 3, // to the next instruction
	JUMPS_BY_OP1 = 1 << 4,
	JUMPS_BY_OP2 = 1 << 5,
	JUMPS_BY_EXTENDED_VALUE = 1 << 6,
};

// Any other instruction stores its position and goes on to the next. The cases of a switch are
// found through the comparisons that follow it.
static const struct {
	const char *name;
	uint8_t role;
} roles[] = {
	{"JMP", SILENT | NEVER_GOES_ON | JUMPS_BY_OP1},
	{"JMPZ", SILENT | JUMPS_BY_OP2},
	{"JMPNZ", SILENT | JUMPS_BY_OP2},
	{"JMPZ_EX", SILENT | JUMPS_BY_OP2},
	{"JMPNZ_EX", SILENT | JUMPS_BY_OP2},
	{"JMP_NULL", SILENT | JUMPS_BY_OP2},
	{"JMP_FRAMELESS", SILENT | JUMPS_BY_OP2},
	{"ASSERT_CHECK", SILENT | JUMPS_BY_OP2},
	{"JMPZNZ", SILENT | NEVER_GOES_ON | JUMPS_BY_OP2 | JUMPS_BY_EXTENDED_VALUE},
	{"SWITCH_LONG", SILENT | JUMPS_BY_EXTENDED_VALUE},
	{"SWITCH_STRING", SILENT | JUMPS_BY_EXTENDED_VALUE},
	{"MATCH", SILENT | JUMPS_BY_EXTENDED_VALUE},
	{"FAST_CALL", SILENT | JUMPS_BY_OP1},
	{"JMP_SET", JUMPS_BY_OP2},
	{"COALESCE", JUMPS_BY_OP2},
	{"BIND_INIT_STATIC_OR_JMP", SILENT | JUMPS_BY_OP2},
	{"FE_RESET_R", SILENT | JUMPS_BY_OP2},
	{"FE_RESET_RW", JUMPS_BY_OP2},
	{"FE_FETCH_R", JUMPS_BY_EXTENDED_VALUE},
	{"FE_FETCH_RW", JUMPS_BY_EXTENDED_VALUE},
	{"RETURN", NEVER_GOES_ON},
	{"RETURN_BY_REF", NEVER_GOES_ON},
	{"GENERATOR_RETURN", NEVER_GOES_ON},
	{"THROW", NEVER_GOES_ON},
	{"EXIT", NEVER_GOES_ON},
	{"FETCH_DIM_R", SILENT_IF_TYPED},
	{"IS_IDENTICAL", SILENT_IF_TYPED},
	{"IS_NOT_IDENTICAL", SILENT_IF_TYPED},
};

// clang-format off
static const char *const other_silent_ops[] = {
	"NOP", "OP_DATA", "QM_ASSIGN", "COPY_TMP", "CHECK_VAR", "FE_FREE",
	"ADD", "SUB", "MUL", "MOD", "SL", "SR", "BW_OR", "BW_AND", "BW_XOR", "BW_NOT",
	"PRE_INC", "PRE_DEC", "POST_INC", "POST_DEC", "BOOL", "BOOL_NOT",
	"IS_EQUAL", "IS_NOT_EQUAL", "IS_SMALLER", "IS_SMALLER_OR_EQUAL", "CASE",
	"TYPE_CHECK", "ISSET_ISEMPTY_CV", "DEFINED", "STRLEN", "FETCH_CONSTANT", "FETCH_THIS",
	"CONCAT", "FAST_CONCAT", "ROPE_INIT", "ROPE_ADD", "ROPE_END",
	"RECV", "RECV_INIT", "BIND_GLOBAL", "VERIFY_RETURN_TYPE",
	"INIT_FCALL", "INIT_FCALL_BY_NAME", "INIT_NS_FCALL_BY_NAME", "CHECK_FUNC_ARG",
	"SEND_VAL", "SEND_VAL_EX", "SEND_VAR", "SEND_VAR_EX", "SEND_FUNC_ARG",
};
// clang-format on

struct op_block {
	uint32_t first;
	uint32_t count; // 0 if it is not in use
	struct php_op ops[BLOCK_OPS];
};

struct reached_op {
	uint32_t index;
	uint32_t run; // the longest that ends here
	bool is_due;  // to be followed further
};

struct search {
	struct op_lags *lags;
	const struct interpreter *php;
	const struct resolved_function *function;
	struct op_block blocks[BLOCK_COUNT];
	size_t blocks_read;
	bool has_failed;

	uint32_t stored;   // the index of that instruction, or UINT32_MAX
	int64_t free_line; // what is on this line does not add to a run
	uint32_t max_run;
	struct reached_op reached[MAX_REACHED];
	size_t reached_count;
	bool is_exceeded;
};

static uint8_t role_of(struct search *search, uint8_t opcode)
{
	uint8_t *role = &search->lags->roles[opcode];
	const char *full_name = search->php->layout->opcode_names[opcode];
	if (!*role && full_name && str_starts_with(str_from(full_name), STR("ZEND_"))) {
		const struct str name = str_from(full_name + STR("ZEND_").len);
		const typeof(&roles[0]) row = FIND_NAMED(roles, name);
		*role = row ? row->role : FIND_NAMED(other_silent_ops, name) ? SILENT : 0;
	}
	return *role |= ROLE_KNOWN;
}

// NULL if there is none. The result lasts until the next call.
static const struct php_op *op_at(struct search *search, uint32_t index)
{
	if (index >= search->function->op_count || search->has_failed)
		return NULL;
	for (size_t i = 0; i < MIN(search->blocks_read, BLOCK_COUNT); i++)
		if (index - search->blocks[i].first < search->blocks[i].count)
			return &search->blocks[i].ops[index - search->blocks[i].first];

	struct op_block *block = &search->blocks[search->blocks_read++ % BLOCK_COUNT];
	block->first = index - index % BLOCK_OPS;
	block->count = MIN(BLOCK_OPS, search->function->op_count - block->first);
	search->has_failed = !space_read(
		search->php->space, search->function->opcodes + block->first * sizeof(*block->ops),
		block->ops, block->count * sizeof(*block->ops));
	return search->has_failed ? NULL : &block->ops[index - block->first];
}

static void reach(struct search *search, uint32_t index, uint32_t run)
{
	const struct php_op *op = op_at(search, index);
	// That it is the stored one shows which variant it is.
	const uint8_t silent = index == search->stored ? SILENT : SILENT | SILENT_IF_TYPED;
	if (!op || !(role_of(search, op->opcode) & silent))
		return;
	run += op->line != search->free_line;

	size_t at = 0;
	while (at < search->reached_count && search->reached[at].index != index)
		at++;
	if (run > search->max_run || at == MAX_REACHED)
		search->is_exceeded = true;
	else if (at == search->reached_count || run > search->reached[at].run)
		search->reached[at] = (struct reached_op){index, run, true};
	search->reached_count += !search->is_exceeded && at == search->reached_count;
}

// A jump's operand is its distance in bytes.
static uint32_t jump_target(uint32_t index, uint32_t operand)
{
	return index + (uint32_t)((int32_t)operand / (int32_t)sizeof(struct php_op));
}

static void follow(struct search *search, uint32_t index, uint32_t run)
{
	const struct php_op *found = op_at(search, index);
	if (!found)
		return;
	const struct php_op op = *found;
	const uint8_t role = role_of(search, op.opcode);
	if (!(role & NEVER_GOES_ON))
		reach(search, index + 1, run);
	if (role & JUMPS_BY_OP1)
		reach(search, jump_target(index, op.op1), run);
	if (role & JUMPS_BY_OP2)
		reach(search, jump_target(index, op.op2), run);
	if (role & JUMPS_BY_EXTENDED_VALUE)
		reach(search, jump_target(index, op.extended_value), run);
}

// A loop exceeds any limit, unless it is all on the free line.
static bool can_exceed(struct search *search, uint32_t max_run, int64_t free_line, bool from_entry)
{
	search->max_run = max_run;
	search->free_line = free_line;
	search->reached_count = 0;
	search->is_exceeded = false;
	follow(search, search->stored, 0);
	if (from_entry)
		reach(search, 0, 0);
	for (size_t at = 0; at < search->reached_count && !search->is_exceeded;) {
		struct reached_op *reached = &search->reached[at++];
		if (reached->is_due) {
			reached->is_due = false;
			follow(search, reached->index, reached->run);
			at = 0;
		}
	}
	return search->is_exceeded;
}

static enum op_lag measure(struct op_lags *lags, const struct interpreter *php,
                           struct call_end call, uint32_t stored)
{
	const struct op_site *site = call.site;
	struct search search = {
		.lags = lags, .php = php, .function = site->function, .stored = stored};
	const struct php_op *now = op_at(&search, stored);
	if (now && (now->opcode != site->op.opcode || now->line != site->op.line))
		return LAG_UNKNOWN;

	// The top level of a file does store its first instruction.
	const bool from_entry = !site->has_op || !(call.frame->call_info & php->layout->call_code);
	const int64_t line = site->has_op ? site->op.line : site->function->entry->line;
	const enum op_lag lag =
		can_exceed(&search, MAX_RUN_ON_OTHER_LINES, line, from_entry) ? LAG_FAR
		: can_exceed(&search, MAX_SHORT_RUN, FRAME_NO_LINE, false)    ? LAG_NEAR
									      : LAG_SHORT;
	return search.has_failed ? LAG_UNKNOWN : lag;
}

enum op_lag op_lag_of(struct op_lags *lags, const struct interpreter *php, struct call_end call)
{
	struct op_site *site = call.site;
	if (site->lag != LAG_UNKNOWN)
		return site->lag;

	const struct resolved_function *function = site->function;
	const uint32_t stored =
		site->has_op ? (uint32_t)((site->key.detail - function->opcodes) / sizeof(site->op))
			     : UINT32_MAX;
	uint64_t hash = hash_pair((uint64_t)function->entry->line,
	                          (uint64_t)function->op_count << 32 | stored);
	hash = hash_bytes(function->entry->file.data, function->entry->file.len, hash);
	hash = hash_bytes(function->entry->function.data, function->entry->function.len, hash);
	if (site->has_op)
		hash = hash_bytes(&site->op, sizeof(site->op), hash);

	uint64_t *slot = &lags->cache[hash % OP_LAG_CACHE_SIZE];
	hash &= ~(uint64_t)LAG_MASK;
	if ((*slot ^ hash) > LAG_MASK || (*slot & LAG_MASK) == LAG_UNKNOWN)
		*slot = hash | measure(lags, php, call, stored);
	site->lag = *slot & LAG_MASK;
	return site->lag == LAG_UNKNOWN ? LAG_FAR : site->lag;
}
