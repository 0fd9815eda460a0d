// The Model Context Protocol on standard input and output: JSON-RPC, one message a line.
#pragma once

#include "cmd/heap-mcp/tools.h"

// Answers until the input ends. A bad message gets an error, and the next one is still served.
bool protocol_serve(struct tools *tools, struct error *err);
