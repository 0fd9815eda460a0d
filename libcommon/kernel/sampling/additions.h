// What options add to a sample: the request's texts, and the C stack.
#pragma once

#include "libcommon/kernel/sampling/rules.h"

enum {
	RED_ZONE = 128,
};

VERIFIED_ALONE int send_request_part(__u64 part)
{
	struct capture capture;
	OPAQUE(part);
	if (!resume(&capture) || part >= CAPTURE_REQUEST_PARTS)
		return false;
	struct sampled_row *row = capture.row;
	if (!row->request_parts[part])
		return true;
	__u64 text, request = 0;
	copy_in(&text, sizeof(text), row->request_parts[part]);
	if (part == 0 && row->server_context)
		copy_in(&request, sizeof(request), row->server_context);
	if (request) {
		const struct rule_machine *machine = machine_of(0);
		if (!machine || !machine_find_fastcgi_uri(0, request))
			return false;
		text = machine->value.value;
	}

	struct captured_request_part *record = &capture.scratch->request_part;
	record->request = capture.sample->instant.request;
	record->part = (__u32)part;
	record->is_there = text != 0;
	__u64 size = text ? (__u64)bpf_probe_read_user_str(record->text, sizeof(record->text),
	                                                   (void *)text)
	                  : 1;
	OPAQUE(size);
	return size < sizeof(record->text) &&
	       send_quietly(&capture, &record->head, CAPTURE_REQUEST_PART,
	                    offsetof(struct captured_request_part, text) + size);
}

// Once for each request, if requests can be told apart.
INLINE bool send_request(const struct capture *capture)
{
	const __u64 request = capture->sample->instant.request;
	if (request && request == capture->row->sent_request)
		return true;
	capture->row->sent_request = request;
#pragma nounroll
	for (__u64 part = 0; part < CAPTURE_REQUEST_PARTS; part++)
		if (!send_request_part(part))
			return false;
	return true;
}

// A page that the thread has never touched is zeros.
VERIFIED_ALONE int send_c_page(__u64 addr)
{
	struct capture capture;
	if (!resume(&capture))
		return false;
	struct captured_c_page *page = bpf_ringbuf_reserve(&records, sizeof(*page), 0);
	if (!page)
		return false;
	address_record(&capture, &page->head, CAPTURE_C_PAGE);
	page->addr = addr;
	copy_in(page->bytes, sizeof(page->bytes), addr);
	bpf_ringbuf_submit(page, BPF_RB_NO_WAKEUP);
	return true;
}

// A fiber has a stack of its own, far from the thread's.
INLINE bool send_c_stack(const struct capture *capture)
{
	struct captured_registers *registers = &capture->scratch->registers;
	const __u64 end = capture->row->c_stack_end;
	__u64 addr = (registers->words[STACK_POINTER_WORD] - RED_ZONE) / C_PAGE_SIZE * C_PAGE_SIZE;
	bool is_sent =
		end - addr <= CAPTURE_MAX_C_STACK &&
		send_quietly(capture, &registers->head, CAPTURE_REGISTERS, sizeof(*registers));
#pragma nounroll
	for (int i = 0; i < CAPTURE_MAX_C_STACK / C_PAGE_SIZE && is_sent && addr < end; i++) {
		is_sent = send_c_page(addr);
		addr += C_PAGE_SIZE;
	}
	return is_sent;
}
