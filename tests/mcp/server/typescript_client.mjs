// Runs a session with the official TypeScript client, and prints what it saw.
// Arguments: the folder with node_modules, the package's major version, and the server as JSON.
import { createRequire } from "node:module";

const [folder, major, target] = process.argv.slice(2);
const load = createRequire(`${folder}/`);
const sdk =
  major === "1"
    ? ["client/index.js", "client/stdio.js", "client/streamableHttp.js", "types.js"].map((name) => `sdk/${name}`)
    : ["client", "client/stdio"];
const { Client, StdioClientTransport, StreamableHTTPClientTransport, ElicitRequestSchema } = Object.assign(
  {},
  ...sdk.map((name) => load(`@modelcontextprotocol/${name}`)),
);

const server = JSON.parse(target);
const transport = server.url
  ? new StreamableHTTPClientTransport(new URL(server.url), { requestInit: { headers: server.headers } })
  : new StdioClientTransport(server);
const client = new Client(
  { name: "tests", version: "1" },
  { capabilities: { elicitation: {} }, versionNegotiation: { mode: { pin: "2026-07-28" } } },
);
const asked = [];
client.setRequestHandler(major === "1" ? ElicitRequestSchema : "elicitation/create", ({ params }) => {
  asked.push(params.message);
  return { action: "accept", content: {} };
});

await client.connect(transport);
const call = (name, args) => client.callTool({ name, arguments: args });
const seen = {
  tools: (await client.listTools()).tools.map((tool) => tool.name),
  written: await call("write_file", { path: "note.txt", content: "héllo 世界" }),
  read: await call("read_file", { path: "note.txt" }),
  ran: await call("execute_command", { command: "wc -c < note.txt" }),
  found: await call("search_files", { pattern: "世界" }),
  wrong: await call("read_file", { path: 5, colour: "red" }),
  undone: await call("undo", {}),
  history: await call("history", {}),
  asked,
};
await client.close();
console.log(JSON.stringify(seen));
