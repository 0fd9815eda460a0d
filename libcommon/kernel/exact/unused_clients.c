#include "libcommon/kernel/exact/unused_clients.h"

#include <bpf/bpf.h>

#include "libcommon/kernel/exact/shared.h"

const char *const unused_clients_setup_methods[] = {
	"__construct", "connect", "pconnect", "open", "popen", "addserver", NULL,
};

static bool is_client(const struct rules *rules, const struct rule_function *function)
{
	const struct rule *rule = rules_of_binding(rules, function->binding);
	return str_ends_with(function->name, STR("::*")) && rule->is_built_in &&
	       rule->kind == RULE_CALL && rule->call_kind == CALL_CACHE;
}

int unused_clients_number(const struct rules *rules, const struct rule_function *function)
{
	if (!is_client(rules, function))
		return -1;
	size_t count;
	int number = 0;
	for (const struct rule_function *at = rules_functions(rules, &count); at < function; at++)
		number += is_client(rules, at);
	return number < MAX_CLIENTS ? number : -1;
}

static int states_fd(const struct unused_clients *clients)
{
	return bpf_map__fd(loader_map(clients->loader, "client_states"));
}

static client_set read_used(const struct unused_clients *clients)
{
	client_set used = 0;
	for (uint32_t i = 0; clients->are_left_out && i < MAX_CLIENTS; i++) {
		uint32_t state = CLIENT_UNUSED;
		bpf_map_lookup_elem(states_fd(clients), &i, &state);
		used |= (client_set)(state != CLIENT_UNUSED) << i;
	}
	return used;
}

void unused_clients_begin_round(struct unused_clients *clients)
{
	clients->used = read_used(clients);
	clients->is_any_lacking = false;
}

client_set unused_clients_take_turn(struct unused_clients *clients, client_set left_out)
{
	const client_set lacking = left_out & clients->used;
	return lacking && !atomic_exchange(&clients->is_any_lacking, true) ? lacking : 0;
}

bool unused_clients_end_round(struct unused_clients *clients)
{
	if (clients->is_any_lacking)
		return true;
	const uint32_t state = CLIENT_PROBED;
	for (uint32_t i = 0; i < MAX_CLIENTS; i++)
		if ((clients->used & ~clients->probed) >> i & 1)
			bpf_map_update_elem(states_fd(clients), &i, &state, 0);
	clients->probed = clients->used;
	return false;
}

bool unused_clients_are_awaited(const struct unused_clients *clients)
{
	return read_used(clients) != clients->probed;
}

bool unused_clients_were_missed(const struct unused_clients *clients)
{
	uint32_t state = CLIENT_UNUSED;
	bpf_map_lookup_elem(states_fd(clients), &(uint32_t){MISSED_CLIENT}, &state);
	return state != CLIENT_UNUSED;
}
