import { writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { stringify } from "yaml";
import { Login } from "../../../components/platform/kube/login.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
afterEach(() => vi.unstubAllEnvs());

const write = (name, content) => (writeFileSync(join(site.dir, name), content), join(site.dir, name));
const config = (name, user) =>
  stringify({
    "current-context": name,
    clusters: [{ name, cluster: { server: `https://${name}.example.com:6443` } }],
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
  expect((await new Login({}).authorize()).headers).toEqual({ Authorization: "Bearer first" });
  expect(new Login({ context: "b" }).server).toBe("https://b.example.com:6443");
  expect(() => new Login({ context: "c" })).toThrow(
    'cluster.context: "c" is not in the kubeconfig. Use one of: a, b.',
  );
});

test("reads a token file afresh each time", async () => {
  write("token", "old\n");
  const login = new Login({
    kubeconfig: write("relative", config("a", { tokenFile: "token" })),
  });
  write("token", "new\n");
  expect((await login.authorize()).headers).toEqual({ Authorization: "Bearer new" });
});

test("a broken kubeconfig is refused without its content", () => {
  expect(() => new Login({ kubeconfig: "users: marker\nclusters: []\n" })).toThrow(
    /^cluster\.kubeconfig is not a kubeconfig: check users\.$/,
  );
});

test("an address with no scheme means plain HTTP, and is sent no token", async () => {
  const login = new Login({ kubeconfig: config("a", { token: "secret" }).replace("https://", "") });
  expect([login.server, (await login.authorize()).headers]).toEqual(["http://a.example.com:6443", {}]);
});
