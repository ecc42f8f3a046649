import { expect, onTestFinished, test, vi } from "vitest";
import { askCluster } from "../../../components/bootstrap-vm/plan/installation.ts";
import { parseIgnition } from "../../../components/libvirt/ignition/file.ts";
import { bootstrapIgnition } from "../../../sandbox/hypervisor/installer.ts";
import { startPlainServer } from "../../support/login-servers.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

test("asks the lab's cluster directly, whatever the proxy variables say", async () => {
  const api = await startPlainServer(site, 404);
  const proxy = await startPlainServer(site);
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv("HTTP_PROXY", proxy.address);
  vi.stubEnv("NO_PROXY", "example.com");
  // Linux connects to loopback for this address, but a proxy's rules do not take it for loopback.
  const server = `http://${api.address.replace("127.0.0.1", "0.0.0.0")}`;
  const kubeconfig = JSON.stringify({
    "current-context": "admin",
    clusters: [{ name: "lab", cluster: { server } }],
    contexts: [{ name: "admin", context: { cluster: "lab" } }],
  });
  const text = bootstrapIgnition("", { "/opt/openshift/auth/kubeconfig": kubeconfig });
  await askCluster(parseIgnition(text, "bootstrap.ign"));
  expect(api.requests).not.toEqual([]);
});
