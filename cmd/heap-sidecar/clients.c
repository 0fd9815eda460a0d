#include "cmd/heap-sidecar/clients.h"

#include <unistd.h>

#include "cmd/heap-sidecar/job.h"

enum {
	MAX_CLIENTS_OF_A_PROCESS = 16,
	MAX_JOBS_OF_A_USER = MAX_JOBS - 1,
};

void client_refuse(struct client *client, const char *cause)
{
	peer_refuse(&client->peer, cause);
	client->stage = STAGE_DONE;
}

static void client_free(struct client *client)
{
	close(client->peer.fd);
	buffer_free(&client->line);
	request_free(&client->request);
	free(client);
}

void clients_sweep(struct clients *clients)
{
	size_t kept = 0;
	for (size_t i = 0; i < clients->count; i++)
		if (clients->items[i]->stage == STAGE_DONE)
			client_free(clients->items[i]);
		else
			clients->items[kept++] = clients->items[i];
	clients->count = kept;
}

static size_t count_of_user(const struct clients *clients, uid_t uid)
{
	size_t count = 0;
	for (size_t i = 0; i < clients->count; i++)
		count += clients->items[i]->peer.uid == uid;
	return count;
}

// It is of the user who has most, the newcomer included: the one silent the longest, or else the
// last in the queue. NULL if that is the newcomer.
static struct client *choose_to_drop(const struct clients *clients, uid_t newcomer)
{
	uid_t greediest = newcomer;
	size_t most = count_of_user(clients, newcomer) + 1;
	for (size_t i = 0; i < clients->count; i++) {
		const uid_t uid = clients->items[i]->peer.uid;
		const size_t count = uid == greediest ? most : count_of_user(clients, uid);
		if (count > most) {
			greediest = uid;
			most = count;
		}
	}
	struct client *last = NULL;
	for (size_t i = 0; i < clients->count; i++) {
		struct client *client = clients->items[i];
		if (client->peer.uid == greediest && client->stage == STAGE_READING)
			return client;
		if (client->peer.uid == greediest && client->stage == STAGE_QUEUED)
			last = client;
	}
	return greediest == newcomer ? NULL : last;
}

static bool make_room(struct clients *clients, const struct peer *peer)
{
	size_t siblings = 0;
	for (size_t i = 0; i < clients->count; i++)
		siblings += clients->items[i]->peer.pid == peer->pid;
	if (siblings >= MAX_CLIENTS_OF_A_PROCESS)
		return false;
	if (clients->count < MAX_CLIENTS)
		return true;
	struct client *dropped = choose_to_drop(clients, peer->uid);
	if (!dropped)
		return false;
	client_refuse(dropped, dropped->stage == STAGE_READING
	                               ? "the request stalled while others waited"
	                               : "too many of this user's requests wait. Try again later");
	clients_sweep(clients);
	return true;
}

void clients_admit(struct clients *clients, struct peer peer, int64_t deadline_ns)
{
	struct client *client = xcalloc(1, sizeof(*client));
	*client = (struct client){.peer = peer, .deadline_ns = deadline_ns};
	if (make_room(clients, &peer)) {
		clients->items[clients->count++] = client;
		return;
	}
	client_refuse(client, "too many connections are open. Try again later");
	client_free(client);
}

// The oldest, but a user who has no job yet goes first, and no process has two.
struct client *clients_next_in_turn(const struct clients *clients)
{
	const struct peer *served[MAX_JOBS];
	size_t jobs = 0;
	for (size_t i = 0; i < clients->count && jobs < MAX_JOBS; i++)
		if (clients->items[i]->stage == STAGE_DUMPING)
			served[jobs++] = &clients->items[i]->peer;

	struct client *second_choice = NULL;
	for (size_t i = 0; i < clients->count && jobs < MAX_JOBS; i++) {
		struct client *client = clients->items[i];
		size_t jobs_of_user = 0;
		bool shares_process = false;
		for (size_t j = 0; j < jobs; j++) {
			jobs_of_user += served[j]->uid == client->peer.uid;
			shares_process |= served[j]->pid == client->peer.pid;
		}
		if (client->stage != STAGE_QUEUED || shares_process ||
		    jobs_of_user >= MAX_JOBS_OF_A_USER)
			continue;
		if (jobs_of_user == 0)
			return client;
		second_choice = second_choice ? second_choice : client;
	}
	return second_choice;
}
