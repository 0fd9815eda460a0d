// The error codes of JSON-RPC and of the protocol.
#pragma once

#include "libcommon/base/error.h"

enum rpc_code {
	RPC_PARSE_ERROR = -32700,
	RPC_INVALID_REQUEST = -32600,
	RPC_METHOD_NOT_FOUND = -32601,
	RPC_INVALID_PARAMS = -32602,
	RPC_UNSUPPORTED_VERSION = -32022,
};

// Returns false.
static inline bool rpc_refuse(struct error *err, enum rpc_code code, const char *message)
{
	error_set(err, "%s", message);
	err->code = code;
	return false;
}
