// Each form of kubeconfig is given to Shiftyard's client and to the real `oc`, and must log both in alike.
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { beforeAll, expect, test, vi } from "vitest";
import { stringify } from "yaml";
import { KubeApi } from "../../../components/platform/kube/api.ts";
import { NAMESPACES } from "../../../components/platform/kube/objects.ts";
import { CHECKOUT } from "../../../toolchain/cache.ts";
import { borrowCluster } from "../../support/cluster.ts";
import {
  makeCertificates,
  startGateway,
  startHttpProxy,
  startIssuer,
  startPlainServer,
  startSocksProxy,
} from "../../support/login-servers.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const folder = site.folder("kube");
const read = (name) => readFileSync(join(folder, name), "utf8");
const write = (name, content) => writeFileSync(join(folder, name), content, { mode: 0o755 });
let cluster, token, gateway, httpProxy, socksProxy;

beforeAll(async () => {
  [cluster] = await Promise.all([borrowCluster(site), makeCertificates(folder)]);
  token = cluster.adminToken;
  write("ca.crt", cluster.tls.cert);
  write("token", `${token}\n`);
  const { port } = new URL(cluster.server);
  gateway = await startGateway(site, cluster, folder);
  [httpProxy, socksProxy] = [await startHttpProxy(site, port), await startSocksProxy(site, port)];
});

let files = 0;
function kubeconfig({ user = { token }, cluster: entry = {}, unused = {} }) {
  const name = `config-${++files}`;
  const used = {
    clusters: [
      { name: "it", cluster: { server: cluster.server, "certificate-authority": "ca.crt", ...entry } },
    ],
    users: [{ name: "it", user }],
    contexts: [{ name: "it", context: { cluster: "it", user: "it" } }],
  };
  const lists = Object.entries(used).map(([key, list]) => [key, [...(unused[key] ?? []), ...list]]);
  write(
    name,
    stringify({ apiVersion: "v1", kind: "Config", "current-context": "it", ...Object.fromEntries(lists) }),
  );
  return join(folder, name);
}

const API_VERSION = "client.authentication.k8s.io/v1";
const credential = (status) => JSON.stringify({ apiVersion: API_VERSION, kind: "ExecCredential", status });

/** A user whose credential plugin is a shell script beside the kubeconfig. */
function plugin(script, more = {}) {
  const name = `plugin-${++files}`;
  write(name, `#!/bin/sh\ncd "$(dirname "$0")"\n${script}\n`);
  return { exec: { apiVersion: API_VERSION, interactiveMode: "Never", command: `./${name}`, ...more } };
}
const printing = (status) => `cat <<END\n${credential(status)}\nEND`;

// In a process of its own, because Node reads the trust store once.
const WHO_AM_I = `
  import { KubeApi } from "./components/platform/kube/api.ts";
  const api = new KubeApi({});
  const kind = { apiVersion: "authentication.k8s.io/v1", plural: "selfsubjectreviews" };
  console.log(JSON.stringify(await api.create(kind, { metadata: {} })));`;

// Only a proxy is ever asked for this name.
const BEHIND_PROXY = { server: "https://api.cluster.invalid:6443", "tls-server-name": "kubernetes" };
const viaGateway = (authority) => ({ server: gateway, "certificate-authority": authority });
const unsignedJwt = (claims) =>
  [{ alg: "none" }, claims, {}]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");

const FORMS = {
  "a token file beside the kubeconfig": () => ({ user: { tokenFile: "token" } }),
  "a token whose file is missing": () => ({ user: { token, tokenFile: "missing" } }),
  "no check of the certificate": () => ({
    cluster: { "certificate-authority": undefined, "insecure-skip-tls-verify": true },
  }),
  "a server with a path": () => ({
    cluster: { ...viaGateway("root.crt"), server: `${gateway}/clusters/one/` },
  }),
  "a client certificate": () => ({
    cluster: viaGateway("root.crt"),
    user: { "client-certificate": "client.crt", "client-key-data": btoa(read("client.key")) },
  }),
  "a password": () => ({ cluster: viaGateway("root.crt"), user: { username: "alice", password: "sesame" } }),
  "an intermediate as the only authority": () => ({ cluster: viaGateway("intermediate.crt") }),
  "the machine's trust store": () => ({
    cluster: viaGateway(undefined),
    env: { SSL_CERT_FILE: join(folder, "root.crt") },
  }),
  "impersonation with groups, a uid and extras": () => ({
    user: {
      token,
      as: "zoë",
      "as-uid": "7",
      "as-groups": ["ops", "dev"],
      "as-user-extra": { "example.com/scope": ["a", "b"] },
    },
    username: "zoë",
  }),
  "unfinished entries that are not in use": () => ({
    unused: {
      clusters: [
        { name: "empty", cluster: {} },
        { name: "none", cluster: null },
      ],
      users: [{ name: "gone", user: { "client-certificate": "missing", exec: { command: "missing" } } }],
      contexts: [{ name: "half", context: { namespace: "x" } }, { name: "bare" }],
    },
  }),
  "a plugin at a relative path, with arguments and variables": () => ({
    user: plugin(`[ -n "$HOME" ] || exit 1\n${printing({ token: "$1$REST" })}`, {
      args: [token.slice(0, 8)],
      env: [{ name: "REST", value: token.slice(8) }],
    }),
  }),
  "a plugin that gives a certificate": () => {
    write(
      "answer",
      credential({ clientCertificateData: read("client.crt"), clientKeyData: read("client.key") }),
    );
    return { cluster: viaGateway("root.crt"), user: plugin("cat answer") };
  },
  "a token beside a plugin, which then does not run": () => ({ user: { token, ...plugin("exit 1") } }),
  "a proxy with a password": () => ({
    cluster: { ...BEHIND_PROXY, "proxy-url": `http://alice:open%20sesame@${httpProxy}` },
  }),
  "a SOCKS proxy": () => ({ cluster: { ...BEHIND_PROXY, "proxy-url": `socks5://${socksProxy}` } }),
  HTTPS_PROXY: () => ({ cluster: BEHIND_PROXY, env: { HTTPS_PROXY: `alice:open%20sesame@${httpProxy}` } }),
  "HTTPS_PROXY and a server on loopback": () => ({ env: { HTTPS_PROXY: `http://nobody@${httpProxy}` } }),
};

async function logInBoth(form) {
  const env = { PATH: cluster.env.PATH, HOME: folder, KUBECONFIG: kubeconfig(form), ...form.env };
  const userOf = async (...command) =>
    JSON.parse((await execa(command[0], command.slice(1), { cwd: CHECKOUT, env, extendEnv: false })).stdout)
      .status.userInfo;
  const theirs = await userOf("oc", "auth", "whoami", "-o", "json");
  return { theirs, ours: await userOf("node", "--input-type=module", "-e", WHO_AM_I) };
}

test.for(Object.keys(FORMS))("logs in as oc does with %s", async (name) => {
  const form = FORMS[name]();
  const { ours, theirs } = await logInBoth(form);
  expect(ours).toEqual(theirs);
  expect(ours.username).toBe(form.username ?? "admin");
});

test("logs in as oc does with an OIDC token that has not expired", async () => {
  await cluster.apply({
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: { namespace: "default", name: "jwt" },
  });
  const config = {
    "idp-issuer-url": gateway,
    "client-id": "oc",
    "id-token": await cluster.tokenOf("default", "jwt"),
  };
  const { ours, theirs } = await logInBoth({ user: { "auth-provider": { name: "oidc", config } } });
  expect([ours.username, theirs.username]).toEqual(Array(2).fill("system:serviceaccount:default:jwt"));
});

test("renews an expired OIDC token once, and leaves oc a refresh token that works", async ({
  onTestFinished,
}) => {
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("PATH", cluster.env.PATH);
  vi.stubEnv("HOME", folder);
  await cluster.apply({
    apiVersion: "v1",
    kind: "ServiceAccount",
    metadata: { namespace: "default", name: "sso" },
  });
  const issuer = await startIssuer(site, folder, await cluster.tokenOf("default", "sso"));
  const config = {
    "idp-issuer-url": issuer.url,
    "idp-certificate-authority": join(folder, "root.crt"),
    "client-id": "oc",
    "id-token": unsignedJwt({ exp: 1 }),
    "refresh-token": "refresh-0",
  };
  const file = kubeconfig({ user: { "auth-provider": { name: "oidc", config } } });
  const kind = { apiVersion: "authentication.k8s.io/v1", plural: "selfsubjectreviews" };
  const whoAmI = () => new KubeApi({ kubeconfig: file }).create(kind, { metadata: {} });
  for (const { status } of await Promise.all([whoAmI(), whoAmI(), whoAmI()]))
    expect(status.userInfo.username).toBe("system:serviceaccount:default:sso");
  expect(issuer.spent).toEqual(["refresh-0"]);
  expect(readFileSync(file, "utf8")).toContain("refresh-token: refresh-1");
});

test("asks for a large list as gzip, unless the kubeconfig says no", async () => {
  const metadata = { namespace: "default", name: "large" };
  const data = { text: "é".repeat(200_000) };
  await cluster.apply({ apiVersion: "v1", kind: "ConfigMap", metadata, data });
  const bytesOfList = async (entry) => {
    const sockets = [];
    const note = ({ response }) => sockets.push(response.socket);
    const api = new KubeApi({ kubeconfig: kubeconfig({ cluster: entry }) });
    subscribe("http.client.response.finish", note);
    const list = await api.list(
      { apiVersion: "v1", plural: "configmaps" },
      { fieldSelector: "metadata.name=large" },
    );
    unsubscribe("http.client.response.finish", note);
    expect(list[0].data).toEqual(data);
    return sockets.at(-1).bytesRead;
  };
  expect(await bytesOfList({})).toBeLessThan(40_000);
  expect(await bytesOfList({ "disable-compression": true })).toBeGreaterThan(400_000);
});

test("tells a plugin about the cluster what oc tells it", async () => {
  const extensions = [{ name: "client.authentication.k8s.io/exec", extension: { audience: "lab" } }];
  const user = plugin(`echo "$KUBERNETES_EXEC_INFO" >>told\n${printing({ token })}`, {
    provideClusterInfo: true,
  });
  await logInBoth({ user, cluster: { extensions, "tls-server-name": "kubernetes" } });
  const [theirs, ours] = read("told")
    .trim()
    .split(/\n+/)
    .map((line) => JSON.parse(line));
  expect(ours).toEqual(theirs);
});

const ask = async (ref) => new KubeApi(ref).get(NAMESPACES, { name: "default" });

test("runs a plugin once for each token, however many clients and requests wait for it", async () => {
  write("runs", "");
  const script = `[ -s runs ] && T=${token} || T=revoked\necho run >>runs\n${printing({ token: "$T" })}`;
  const ref = { kubeconfig: kubeconfig({ user: plugin(script) }) };
  await Promise.all(Array.from({ length: 8 }, () => ask(ref)));
  await ask(ref);
  expect(read("runs")).toBe("run\nrun\n");
});

test("runs a plugin again when its token has expired", async () => {
  write("renewals", "");
  const script = `echo run >>renewals\n${printing({ token, expirationTimestamp: "2020-01-01T00:00:00Z" })}`;
  const ref = { kubeconfig: kubeconfig({ user: plugin(script) }) };
  await ask(ref);
  await ask(ref);
  expect(read("renewals")).toBe("run\nrun\n");
});

test("a failure names the proxy that HTTPS_PROXY chose, and the way around it", async ({
  onTestFinished,
}) => {
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("HTTPS_PROXY", `http://alice:wrong@${httpProxy}`);
  vi.stubEnv("NO_PROXY", "example.com");
  await expect(ask({ kubeconfig: kubeconfig({ cluster: BEHIND_PROXY }) })).rejects.toThrow(
    `the proxy ${httpProxy}, from HTTPS_PROXY. To go around it, add api.cluster.invalid to NO_PROXY.`,
  );
});

test.for([
  ["a token", "http://", () => ({ token })],
  ["a token, and a scheme in capitals", "HTTP://", () => ({ token })],
  ["a token file", "http://", () => ({ tokenFile: "token" })],
  ["a password", "http://", () => ({ username: "alice", password: "sesame" })],
  ["a plugin", "http://", () => plugin(printing({ token }))],
  ["impersonation", "http://", () => ({ token, as: "bob", "as-groups": ["ops"] })],
  ["impersonation, and no scheme", "", () => ({ token, as: "bob" })],
])("over plain HTTP, sends no credential, as oc does, with %s", async ([, scheme, user]) => {
  const { address, requests } = await startPlainServer(site);
  const file = kubeconfig({ cluster: { server: scheme + address }, user: user() });
  const env = { PATH: cluster.env.PATH, HOME: folder, KUBECONFIG: file };
  await execa("oc", ["get", "--raw", "/version"], { env, extendEnv: false, reject: false });
  await expect(ask({ kubeconfig: file })).rejects.toThrow("none is sent over plain HTTP");
  const logins = requests.map((headers) =>
    Object.entries(headers)
      .filter(([name]) => /^(authorization|impersonate-)/.test(name))
      .sort(),
  );
  expect(requests[0]["user-agent"]).not.toBe("shiftyard");
  expect(logins.at(-1)).toEqual(logins[0]);
  expect(requests.filter((headers) => headers.authorization)).toEqual([]);
});

test.for([
  [
    "a plugin that fails",
    () => ({ user: plugin("echo marker; exit 3", { args: ["marker"] }) }),
    "failed (exit code 3)",
  ],
  [
    "a plugin that prints a bare token",
    () => ({ user: plugin("echo '{marker'") }),
    "printed no ExecCredential",
  ],
  [
    "a missing plugin",
    () => ({ user: plugin("", { command: "no-such-plugin", installHint: "Ask ops." }) }),
    "is not installed. Ask ops.",
  ],
  [
    "a proxy's wrong password",
    () => ({ cluster: { "proxy-url": `http://alice:marker@${httpProxy}` } }),
    "407",
  ],
  [
    "a proxy that is no address",
    () => ({ cluster: { "proxy-url": "alice:marker@" } }),
    "proxy-url is not an http",
  ],
  [
    "a password in the server's address",
    () => ({ cluster: { server: cluster.server.replace("//", "//a:marker@") }, user: { token: "marker" } }),
    "does not accept the login",
  ],
  [
    "a broken key",
    () => ({ user: { "client-certificate": "client.crt", "client-key-data": btoa("marker") } }),
    "cannot be used",
  ],
  ["a token that is no text", () => ({ user: { token: ["marker"] } }), 'check token of the user "it"'],
  [
    "an OIDC token that is broken",
    () => ({
      user: { "auth-provider": { name: "oidc", config: { "id-token": `marker${unsignedJwt({})}` } } },
    }),
    "has no OIDC token that is still valid",
  ],
  [
    "an auth-provider that Kubernetes has removed",
    () => ({ user: { "auth-provider": { name: "gcp", config: { "access-token": "marker" } } } }),
    "credential plugin instead",
  ],
])("the error for %s says so, and quotes no credential", async ([, form, advice]) => {
  const error = await ask({ kubeconfig: kubeconfig(form()) }).catch((caught) => caught);
  expect(error.message).toContain(advice);
  expect(error.message).not.toContain("marker");
});
