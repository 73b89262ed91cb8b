// An OAuth provider, and an MCP server that takes only its tokens, both on loopback. It prints the server's URL, and
// stops when its input ends. POST /expire ends the access tokens, /revoke the refresh tokens too, and GET /stats counts.
import { createServer } from "node:http";
import { once } from "node:events";
import Provider, { errors } from "oidc-provider";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

async function listen() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return [server, `http://127.0.0.1:${server.address().port}`];
}
const [authority, issuer] = await listen();
const [site, origin] = await listen();
const resource = `${origin}/mcp`;

const provider = new Provider(issuer, {
  clients: [{ client_id: "known", client_secret: "s3cret", application_type: "native", token_endpoint_auth_method: "client_secret_post",
    redirect_uris: ["http://127.0.0.1/callback"], grant_types: ["authorization_code", "refresh_token"] }],
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo(_, indicator) {
        if (indicator !== resource) throw new errors.InvalidTarget();
        return { scope: "rooms", audience: resource, accessTokenFormat: "opaque" };
      },
    },
  },
  rotateRefreshToken: true,
});
const stats = { authorization_code: 0, refresh_token: 0, tokens: [] };
const issued = { access: [], refresh: [] };
provider.on("grant.success", (ctx) => {
  stats[ctx.oidc.params.grant_type]++;
  stats.tokens.push(ctx.body.access_token, ctx.body.refresh_token);
  issued.access.push(ctx.oidc.entities.AccessToken);
  issued.refresh.push(ctx.oidc.entities.RefreshToken);
});

// The person is kim, who agrees to all.
const answer = provider.callback();
authority.on("request", async (request, response) => {
  if (!request.url.startsWith("/interaction/")) return answer(request, response);
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: "kim", clientId: params.client_id });
  grant.addOIDCScope("offline_access");
  grant.addResourceScope(resource, "rooms");
  await provider.interactionFinished(request, response, { login: { accountId: "kim" }, consent: { grantId: await grant.save() } });
});

site.on("request", async (request, response) => {
  const send = (value) => response.setHeader("Content-Type", "application/json").end(JSON.stringify(value));
  if (request.url === "/metadata") return send({ resource, authorization_servers: [issuer], scopes_supported: ["rooms"] });
  if (request.url === "/stats") return send(stats);
  if (request.url === "/expire" || request.url === "/revoke") {
    await Promise.all([...issued.access, ...(request.url === "/revoke" ? issued.refresh : [])].map((token) => token.destroy()));
    return send({});
  }
  const token = await provider.AccessToken.find(request.headers.authorization?.replace("Bearer ", "") ?? "none");
  if (token?.aud !== resource) {
    return response.writeHead(401, { "WWW-Authenticate": `Bearer resource_metadata="${origin}/metadata"` }).end();
  }
  const server = new McpServer({ name: "rooms", version: "1" });
  server.registerTool("list_rooms", { description: "Lists the rooms." }, () => ({ content: [{ type: "text", text: `${token.accountId}'s rooms` }] }));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await server.connect(transport);
  await transport.handleRequest(request, response);
});

console.log(resource);
process.stdin.on("end", () => process.exit()).resume();
