#include "libcommon/zend/stack/resolver.h"

#include "libcommon/zend/stack/functions.h"

static struct memo_key site_key(remote_addr function, remote_addr opline)
{
	return (struct memo_key){function, opline, MEMO_SITE};
}

static void op_arrived(void *context, void *item, const struct span *span)
{
	(void)context;
	struct op_site *site = item;
	site->has_op = span->got == span->len;
}

struct op_site *resolver_want_site(struct resolver *resolver, const struct vm_frame *frame)
{
	remote_addr opline = frame->opline;
	struct op_site *site = memo_find(&resolver->memo, site_key(frame->function, opline));
	if (site)
		return site;

	// All oplines that are not the function's own share one site.
	const struct resolved_function *function =
		functions_want(resolver, frame->function, frame->call_info);
	if (function->is_ready && !function_has_op(function, opline)) {
		opline = 0;
		site = memo_find(&resolver->memo, site_key(frame->function, 0));
		if (site)
			return site;
	}

	site = memo_add(&resolver->memo, site_key(frame->function, opline), sizeof(*site));
	site->function = function;
	if (opline)
		read_queue_add(&resolver->queue,
		               (struct span){opline, &site->op, sizeof(site->op), 0},
		               (struct read_callback){op_arrived, NULL, site});
	RESERVE(resolver->new_sites, resolver->new_site_capacity, resolver->new_site_count + 1);
	resolver->new_sites[resolver->new_site_count++] = site;
	return site;
}

static void read_functions(struct resolver *resolver)
{
	read_queue_run(&resolver->queue, resolver->php->space);
	functions_finish(resolver);
}

// From 8.4 on, PHP calls some built-ins straight from an instruction, which holds their index.
static const struct frame *frameless_callee(struct resolver *resolver, const struct php_op *op)
{
	const struct interpreter *php = resolver->php;
	if (op->opcode < php->layout->op_frameless_first ||
	    op->opcode > php->layout->op_frameless_last || !php->frameless_functions)
		return NULL;

	const remote_addr list = space_read_pointer(php->space, php->frameless_functions);
	const remote_addr addr =
		space_read_pointer(php->space, list + op->extended_value * sizeof(remote_addr));
	const struct resolved_function *callee = functions_want(resolver, addr, 0);
	read_functions(resolver);
	return callee->kind == FUNCTION_INTERNAL ? callee->entry : NULL;
}

static const struct frame *frame_at(struct resolver *resolver, const struct frame *entry,
                                    const struct php_op *op)
{
	struct frame frame = *entry;
	if (!resolver->naming.at_first_line && entry->line != FRAME_NO_LINE)
		frame.line = op->line;
	if (resolver->naming.with_opcode && resolver->php->layout->opcode_names[op->opcode])
		frame.opcode = str_from(resolver->php->layout->opcode_names[op->opcode]);

	const bool differs = frame.line != entry->line || frame.opcode.len > 0;
	return differs && resolver_spend(resolver, frame_text_bytes(&frame))
	               ? frame_table_intern(resolver->frames, &frame)
	               : entry;
}

void resolver_name_site(struct resolver *resolver, struct op_site *site)
{
	const struct frame *entry = site->function->entry;
	site->frame = site->has_op ? frame_at(resolver, entry, &site->op) : entry;
}

static void finish_site(struct resolver *resolver, struct op_site *site)
{
	const struct resolved_function *function = site->function;
	site->has_op = site->has_op && function_has_op(function, site->key.detail);
	resolver_name_site(resolver, site);
	if (site->has_op)
		site->frameless = frameless_callee(resolver, &site->op);

	if (function->lasts && (site->has_op || !site->key.detail)) {
		struct op_site *kept = memo_keep(&resolver->memo, site, sizeof(*site));
		kept->function = memo_find(&resolver->memo, function->key);
	}
}

void resolver_finish(struct resolver *resolver)
{
	read_functions(resolver);
	for (size_t i = 0; i < resolver->new_site_count; i++)
		finish_site(resolver, resolver->new_sites[i]);
	resolver->new_site_count = 0;
}

void resolver_free(struct resolver *resolver)
{
	memo_free(&resolver->memo);
	read_queue_free(&resolver->queue);
	buffer_free(&resolver->scratch);
	free(resolver->new_sites);
}
