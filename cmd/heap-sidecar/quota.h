// How much of the disk limit one client may have, so that it cannot shut the others out.
//
// Where several users may connect, each may have a share of what the other users leave. A process
// may have a share of what its user's other processes leave of that, but is not held to this for
// its first dump. Whose a dump is stands in its .meta.json, so a restart changes nothing.
#pragma once

#include "cmd/heap-sidecar/options.h"
#include "cmd/heap-sidecar/peer.h"

struct client_quota {
	uint64_t room; // the most that the client's next dump may take
	bool is_less;  // than what the disk limit leaves
};

// If there is no room at all, the error's code is EDQUOT.
bool quota_find(const struct options *opts, const struct peer *peer, struct client_quota *quota,
                struct error *err);

// Call once its dump is saved: another of the same user's may have used the same room meanwhile.
bool quota_is_kept(const struct options *opts, const struct peer *peer, struct error *err);

// Sets the error for a dump that needs more than the client's share. Returns false.
bool quota_refuse(const struct options *opts, struct error *err);
