// Which proxy leads to a server. The rules are those of Go's HTTP client, and so of `oc` and Pulumi.
import ipaddr from "ipaddr.js";
import { ShiftyardError } from "../errors.ts";

export interface Proxy {
  url: URL;
  /** What to check when the server cannot be reached. It holds no password. */
  advice: string;
}

export function environmentProxy(server: URL, env: NodeJS.ProcessEnv = process.env): Proxy | undefined {
  const valueOf = (name: string) => env[name] || env[name.toLowerCase()] || "";
  const variable = server.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const address = valueOf(variable);
  const direct = ["127.0.0.0/8", "::1", ...valueOf("NO_PROXY").toLowerCase().split(",")];
  if (!address || server.hostname === "localhost" || direct.some((entry) => covers(entry.trim(), server)))
    return undefined;
  const { url } = parseProxy(address.includes("://") ? address : `http://${address}`, variable);
  const advice = `The way there is the proxy ${url.host}, from ${variable}. To go around it, add ${server.hostname} to NO_PROXY.`;
  return { url, advice };
}

export function parseProxy(address: string, place: string): Proxy {
  // A parser would take a part of the password for the host.
  if (/^\w+:\/\/[^/?#]*[/?#].*@/.test(address))
    throw new ShiftyardError(`${place} has a /, ? or # in its login. Percent-encode it, as in %2F for /.`);
  const url = URL.parse(address);
  if (!url || !/^(https?|socks\w*):$/.test(url.protocol)) {
    throw new ShiftyardError(
      `${place} is not an http, https or socks5 address. Write it like http://proxy.example.com:3128.`,
    );
  }
  try {
    decodeURIComponent(`${url.username}:${url.password}`);
  } catch {
    throw new ShiftyardError(`${place} has a % in its user or password. Write that as %25.`);
  }
  return { url, advice: `The way there is the proxy ${url.host}.` };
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
