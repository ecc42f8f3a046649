// The real API server and signer. The node is a folder, in which the real scripts run without SSH.
// long/libvirt-cluster/kubelet.test.ts has a real kubelet behind a real sshd.
import { createPrivateKey, X509Certificate } from "node:crypto";
import {
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { beforeAll, expect, test } from "vitest";
import { parse } from "yaml";
import { parseRequest, REQUESTS } from "../../../components/libvirt-cluster/api/certificate-request.ts";
import { ClusterApi } from "../../../components/libvirt-cluster/api/cluster-api.ts";
import { Renewal } from "../../../components/libvirt-cluster/certificates/renewal.ts";
import { trustRouterCa } from "../../../components/libvirt-cluster/certificates/router-ca.ts";
import { ShiftyardError } from "../../../components/platform/errors.ts";
import { KubeApi } from "../../../components/platform/kube/api.ts";
import { KubeTransport } from "../../../components/platform/kube/transport.ts";
import { DOMAIN, installFiles } from "../../../sandbox/hypervisor/cluster-files.ts";
import { ControlPlane } from "../../../sandbox/hypervisor/control-plane.ts";
import { until } from "../../../sandbox/site.ts";
import { kubeletRequest } from "../../support/libvirt/certificate-requests.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
let controlPlane, api, bootstrapper;

beforeAll(async () => {
  controlPlane = await ControlPlane.start(site);
  const { cluster } = controlPlane;
  api = new ClusterApi([{ transport: new KubeTransport({ kubeconfig: cluster.kubeconfig }) }]);
  const token = await controlPlane.bootstrapperToken();
  bootstrapper = new KubeApi({ kubeconfig: cluster.writeKubeconfig("bootstrapper", token) });
});

/** A joined node whose client certificate has `days` left, and in whose name the bootstrapper has asked again. */
async function nodeThatAsksAgain(label, days, alter = (script) => script) {
  const hostname = `${label}.${DOMAIN}`;
  const store = site.folder("store");
  const current = join(store, "kubelet-client-current.pem");
  const make = `
    openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -subj /CN=old -out request
    openssl x509 -req -in request -signkey key -days ${days} -out certificate
    cat certificate key >${current}
    rm request certificate key`;
  await execa("sh", ["-euc", make], { cwd: store });
  await bootstrapper.create(REQUESTS, kubeletRequest(`csr-${label}`, hostname));

  const printed = [];
  const shell = async (script) => {
    const local = `systemctl() { echo "$@" >>${store}/systemctl; }\n${alter(script)}`;
    const { stdout } = await execa("sh", ["-euc", local.replaceAll("/var/lib/kubelet/pki", store)]);
    printed.push(stdout);
    return stdout;
  };
  const node = { label, hostname, builtAt: 0, startedAt: 0, joined: true };
  const renewal = new Renewal(api, node, shell, () => {});
  const requests = async () =>
    (await api.list(REQUESTS)).map(parseRequest).filter(({ name }) => name.includes(`-${label}`));
  const view = async () => ({ nodes: [], requests: await requests() });
  return { node, store, current, printed, renewal, requests, view };
}

test("renews an ended client certificate with a key that stays on the node, and denies the unproven request", async () => {
  const { node, store, current, printed, renewal, requests, view } = await nodeThatAsksAgain("ended", 0);
  expect(await renewal.advance(await view())).toMatch(/^waits for the cluster to sign shiftyard-ended-/);
  await until("the renewal", async () => (await renewal.advance(await view())) === undefined);

  const pem = readFileSync(current, "utf8");
  const certificate = new X509Certificate(pem);
  expect(certificate.subject).toBe(`O=system:nodes\nCN=system:node:${node.hostname}`);
  expect(certificate.checkPrivateKey(createPrivateKey(pem))).toBe(true);
  expect([lstatSync(current).isSymbolicLink(), statSync(current).mode & 0o777]).toEqual([true, 0o600]);
  expect(readFileSync(join(store, "systemctl"), "utf8")).toBe("restart kubelet\n");
  expect(readdirSync(store).filter((name) => name.startsWith("shiftyard"))).toEqual([]);
  expect((await requests()).map(({ state }) => state)).toEqual(["denied", "issued"]);
  expect(printed.join("")).not.toContain("PRIVATE KEY");
  expect(node.startedAt).toBeGreaterThan(0);
});

test("does nothing for a request in the name of a node whose certificate is valid", async () => {
  const { store, renewal, requests, view } = await nodeThatAsksAgain("valid", 1);
  expect(await renewal.advance(await view())).toBeUndefined();
  expect((await requests()).map(({ state }) => state)).toEqual(["pending"]);
  expect(existsSync(join(store, "systemctl"))).toBe(false);
});

test("refuses a request that a node makes for another's name", async () => {
  const forOther = (script) => script.replace("system:node:odd.", "system:node:master-0.");
  const { renewal, requests, view } = await nodeThatAsksAgain("odd", 0, forOther);
  expect(await renewal.advance(await view())).toContain(`is refused, as it is not for odd.${DOMAIN}`);
  expect((await requests()).map(({ state }) => state)).toEqual(["pending"]);
});

test("approves nothing for a node that SSH does not reach, and gives the command", async () => {
  const { renewal, requests, view } = await nodeThatAsksAgain("silent", 0, () => {
    throw new ShiftyardError("no answer");
  });
  await renewal.advance(await view());
  expect(renewal.advice(await view())).toMatch(/no answer. .* `oc adm certificate approve csr-silent`/);
  expect((await requests()).map(({ state }) => state)).toEqual(["pending"]);
});

test("adds the router's CA to the installer's kubeconfig once, and leaves the rest of the file", async () => {
  const { pki } = controlPlane;
  const dir = site.folder("auth");
  const other =
    "  - name: other\n    cluster: { server: https://example.com, certificate-authority-data: YQ== }\n";
  const given = installFiles({ pki, adminToken: "token" })["auth/kubeconfig"];
  const [file, link] = [join(dir, "real"), join(dir, "kubeconfig")];
  writeFileSync(file, `# Mine\n${given.replace("contexts:", `${other}contexts:`)}`.replaceAll("\n", "\r\n"), {
    mode: 0o600,
  });
  symlinkSync(file, link);
  expect(await trustRouterCa(api, link)).toEqual([expect.stringContaining("the cluster has published none")]);

  await controlPlane.completeInstallation();
  expect([await trustRouterCa(api, link), await trustRouterCa(api, link)]).toEqual([[], []]);
  const text = readFileSync(file, "utf8");
  expect(parse(text).clusters.map(({ cluster }) => atob(cluster["certificate-authority-data"]))).toEqual([
    readFileSync(pki.caCert, "utf8") + readFileSync(pki.routerCaCert, "utf8"),
    "a",
  ]);
  expect([text.startsWith("# Mine"), statSync(file).mode & 0o777]).toEqual([true, 0o600]);
});
