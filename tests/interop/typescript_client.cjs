// An official TypeScript client under remote control: a command on each line of stdin, its answer on stdout.
const readline = require("node:readline");

const { sdk, transport, era, url, token, command } = JSON.parse(process.env.INTEROP_TARGET);
const modules =
  sdk === 1
    ? ["index", "streamableHttp", "sse", "stdio"].map((name) => `@modelcontextprotocol/sdk/client/${name}.js`)
    : ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"];
const mcp = Object.assign({}, ...modules.map((name) => require(name)));

function openTransport() {
  if (transport === "stdio") return new mcp.StdioClientTransport({ command: command[0], args: command.slice(1) });
  const options = { requestInit: { headers: { Authorization: `Bearer ${token}` } } };
  const Transport = transport === "sse" ? mcp.SSEClientTransport : mcp.StreamableHTTPClientTransport;
  return new Transport(new URL(url), options);
}

async function main() {
  const notifications = [];
  const note = async (notification) => void notifications.push(notification);
  const client = new mcp.Client(
    { name: "interop", version: "1" },
    {
      versionNegotiation: { mode: era },
      listChanged: { tools: { debounceMs: 0, onChanged: () => note({ method: "notifications/tools/list_changed" }) } },
    },
  );
  // A handler for the log message makes the client check it against MCP's schema.
  const logMessage = sdk === 1 ? require("@modelcontextprotocol/sdk/types.js").LoggingMessageNotificationSchema : null;
  client.setNotificationHandler(logMessage ?? "notifications/message", note);
  client.fallbackNotificationHandler = note;
  await client.connect(openTransport());
  client.onerror = (error) => note({ method: "error", params: { message: String(error) } });

  const commands = {
    tools: async () => (await client.listTools()).tools.map((tool) => tool.name),
    call: (name, args) => client.callTool({ name, arguments: args }),
    notifications: async () => notifications,
  };
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [name, ...values] = JSON.parse(line);
    console.log(JSON.stringify(await commands[name](...values)));
  }
  await client.close();
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
