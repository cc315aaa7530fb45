// Starts the server whose command follows the first argument, makes that call, and prints what it has seen.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [call, command, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env }));

const progress = [];
const { tools } = await client.listTools();
const options = { onprogress: ({ message }) => progress.push(message), resetTimeoutOnProgress: true };
const result = await client.callTool(JSON.parse(call), undefined, options);
console.log(JSON.stringify({ tools, result, progress }));
await client.close();
