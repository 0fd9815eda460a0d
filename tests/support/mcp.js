// The half of serving.py that runs in Node.js: the official SDK's MCP client, driven by JSON lines.
//
// Usage: node mcp.js TIMEOUT_MS SERVER [ARGUMENT]...
// A request is {method, params}, for a method of the client. Its reply is {value} or {error, code}.
// With MCP_NEGOTIATION, it is the client of SDK 2, and that is its mode of negotiation, as JSON.
// Whatever the SDK objects to outside a request ends this program with status 1.
"use strict";

const readline = require("node:readline");

const mode = process.env.MCP_NEGOTIATION;
const { Client } = require(mode ? "@modelcontextprotocol/client"
	: "@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require(mode ? "@modelcontextprotocol/client/stdio"
	: "@modelcontextprotocol/sdk/client/stdio.js");

async function main(timeout, command, args) {
	const client = new Client({ name: "pipespy-tests", version: "1" },
		mode ? { versionNegotiation: { mode: JSON.parse(mode) } } : {});
	client.onerror = (error) => {
		console.error(error);
		process.exit(1);
	};
	await client.connect(new StdioClientTransport({ command, args, env: process.env }),
		{ timeout });
	for await (const line of readline.createInterface({ input: process.stdin })) {
		const { method, params } = JSON.parse(line);
		try {
			console.log(JSON.stringify({ value: await client[method](params) }));
		} catch (error) {
			console.log(JSON.stringify({ error: error.message, code: error.code }));
		}
	}
	await client.close();
}

main(Number(process.argv[2]), process.argv[3], process.argv.slice(4));
