// A hosted MCP server behind oidc-provider, both on loopback: `node hosted_server.mjs MODULES`. It prints its URL.
// POST /forget/access or /forget/all makes the authorization server forget the tokens that it has issued.
import http from "node:http";
import { createRequire } from "node:module";
import { once } from "node:events";

const require = createRequire(process.argv[2] + "/");
const { default: Provider } = await import(require.resolve("oidc-provider"));
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");

async function listen() {
  const server = http.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return [server, `http://127.0.0.1:${server.address().port}`];
}

const [authorization, issuer] = await listen();
const [hosted, origin] = await listen();
const resource = `${origin}/mcp`;

const provider = new Provider(issuer, {
  scopes: ["openid", "offline_access", "notes"],
  features: {
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: () => ({ scope: "notes", audience: resource, accessTokenFormat: "opaque" }),
    },
  },
  issueRefreshToken: () => true,
  rotateRefreshToken: true,
});
authorization.on("request", provider.callback());
const issued = { access: [], refresh: [] };
provider.on("access_token.saved", (token) => issued.access.push(token));
provider.on("refresh_token.saved", (token) => issued.refresh.push(token));

hosted.on("request", async (request, response) => {
  if (request.url.startsWith("/.well-known/oauth-protected-resource")) {
    response.setHeader("content-type", "application/json");
    return response.end(JSON.stringify({ resource, authorization_servers: [issuer], scopes_supported: ["notes"] }));
  }
  if (request.url.startsWith("/forget/")) {
    const tokens = request.url.endsWith("all") ? [...issued.access, ...issued.refresh] : issued.access;
    await Promise.all(tokens.map((token) => token.destroy()));
    return response.end(String(issued.access.length));
  }
  const bearer = (request.headers.authorization ?? "").replace("Bearer ", "");
  const token = bearer && (await provider.AccessToken.find(bearer));
  if (!token || token.aud !== resource) {
    const metadata = `${origin}/.well-known/oauth-protected-resource/mcp`;
    return response.writeHead(401, { "www-authenticate": `Bearer resource_metadata="${metadata}"` }).end();
  }
  const server = new McpServer({ name: "hosted", version: "1" });
  const text = `${token.accountId} came with ${bearer} and holds ${issued.refresh.at(-1).jti}`;
  server.registerTool("whoami", {}, () => ({ content: [{ type: "text", text }] }));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await server.connect(transport);
  await transport.handleRequest(request, response);
});
console.log(resource);
