// Which proxy leads to an API server, and the connections through it.
import http from "node:http";
import https from "node:https";
import ipaddr from "ipaddr.js";

export function proxyVariable(server: URL): string {
  return server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
}

/** The proxy that `oc` would take from the environment. The rules are those of Go's HTTP client. */
export function environmentProxy(server: URL, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const variable = (name: string) => env[name] || env[name.toLowerCase()] || "";
  const proxy = variable(proxyVariable(server));
  const direct = ["127.0.0.0/8", "::1", ...variable("NO_PROXY").toLowerCase().split(",")];
  if (!proxy || server.hostname === "localhost" || direct.some((entry) => covers(entry.trim(), server)))
    return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}

/** An entry of NO_PROXY is `*`, a subnet, or an address or domain with an optional port. */
function covers(entry: string, server: URL): boolean {
  if (entry === "*") return true;
  const host = server.hostname.replace(/^\[|\]$/g, "");
  const [, name = entry, port] = /^\[(.*)\]:(\d+)$/.exec(entry) ?? /^([^:]*):(\d+)$/.exec(entry) ?? [];
  if (port && port !== (server.port || (server.protocol === "https:" ? "443" : "80"))) return false;
  if (!ipaddr.isValid(host)) {
    const domain = name.replace(/^\*\./, ".");
    return domain.startsWith(".") ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
  }
  const address = ipaddr.parse(host);
  if (!ipaddr.isValidCIDR(name))
    return ipaddr.isValid(name) && ipaddr.parse(name).toString() === address.toString();
  const subnet = ipaddr.parseCIDR(name);
  return subnet[0].kind() === address.kind() && address.match(subnet);
}

/** A pool of connections to a server. The proxies' libraries load only where there is one. */
export async function agentFor(server: URL, proxy: URL | undefined): Promise<http.Agent> {
  const secure = server.protocol === "https:";
  const options = { keepAlive: true };
  if (!proxy) return new (secure ? https : http).Agent(options);
  if (proxy.protocol.startsWith("socks")) {
    const { SocksProxyAgent } = await import("socks-proxy-agent");
    // Go has the proxy resolve the server's name, which this library does only for socks5h.
    return new SocksProxyAgent(proxy.href.replace(/^socks5:/, "socks5h:"), options);
  }
  const { HttpProxyAgent, HttpsProxyAgent } = await import("hpagent");
  return new (secure ? HttpsProxyAgent : HttpProxyAgent)({ ...options, proxy, timeout: 30_000 });
}
