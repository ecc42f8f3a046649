import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { stringify } from "yaml";
import { loadLogin } from "../../../components/platform/kube/kubeconfig.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
afterEach(() => vi.unstubAllEnvs());

const write = (name, content) => (writeFileSync(join(site.dir, name), content), join(site.dir, name));
const config = (name, user, cluster = {}) =>
  stringify({
    "current-context": name,
    clusters: [{ name, cluster: { server: `https://${name}.example.com:6443`, ...cluster } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  });

test("merges the files of KUBECONFIG as oc does: the first wins, and missing ones are skipped", async () => {
  const files = [
    join(site.dir, "missing"),
    write("a", config("a", { token: "first" })),
    write("again", config("a", { token: "second" })),
    write("b", config("b", {})),
  ];
  vi.stubEnv("KUBECONFIG", files.join(delimiter));
  expect((await loadLogin({}).options()).headers).toEqual({ Authorization: "Bearer first" });
  expect(loadLogin({ context: "b" }).server).toBe("https://b.example.com:6443");
  expect(() => loadLogin({ context: "c" })).toThrow(
    'cluster.context: "c" is not in the kubeconfig. Use one of: a, b.',
  );
});

test("finds files beside the kubeconfig, and reads a token file afresh each time", async () => {
  write("ca.crt", "the authority");
  write("token", "old\n");
  const login = loadLogin({
    kubeconfig: write("relative", config("a", { tokenFile: "token" }, { "certificate-authority": "ca.crt" })),
  });
  write("token", "new\n");
  const { ca, headers } = await login.options();
  expect([String(ca), headers]).toEqual(["the authority", { Authorization: "Bearer new" }]);
});

test("runs a credential plugin, and goes through a proxy", async () => {
  const answer = JSON.stringify({ status: { token: "from-plugin" } });
  const exec = {
    apiVersion: "client.authentication.k8s.io/v1",
    command: process.execPath,
    args: ["-p", JSON.stringify(answer)],
  };
  const { headers, agent } = await loadLogin({
    kubeconfig: config("a", { exec }, { "proxy-url": "http://127.0.0.1:3128" }),
  }).options();
  expect([headers.Authorization, String(agent.proxy)]).toEqual([
    "Bearer from-plugin",
    "http://127.0.0.1:3128/",
  ]);
});

test("a broken kubeconfig is refused without its content", () => {
  expect(() => loadLogin({ kubeconfig: "users: marker\nclusters: []\n" })).toThrow(
    /^cluster\.kubeconfig is not a kubeconfig: check users\.$/,
  );
});
