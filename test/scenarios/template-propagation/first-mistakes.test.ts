// What a new user gets wrong first, on the cluster's side. Each component's own tests have the rest.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test, vi } from "vitest";
import { openCrd } from "../../../sandbox/crd.ts";
import { freePort } from "../../../sandbox/site.ts";
import { borrowCluster } from "../../support/cluster.ts";
import { PropagationStack, refusal } from "../../support/template-propagation/propagation-stack.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const write = (name, content) => writeFileSync(join(site.dir, name), content);
let cluster;
beforeAll(async () => {
  cluster = await borrowCluster(site);
  // Paths in config are relative to the folder that Pulumi runs in.
  vi.spyOn(process, "cwd").mockReturnValue(site.dir);
  vi.stubEnv("HOME", site.dir);
  vi.stubEnv("KUBECONFIG", "");
  vi.stubEnv("KUBERNETES_SERVICE_HOST", "");
  const admin = readFileSync(cluster.kubeconfig, "utf8");
  write("admin", admin);
  write("expired", admin.replace(cluster.adminToken, "expired-marker"));
  write("unreachable", admin.replace(cluster.server, `https://127.0.0.1:${await freePort()}`));
  write("untrusted", admin.replace(/.*certificate-authority-data.*\n/, ""));
  const templates = { apiGroups: ["template.openshift.io"], resources: ["templates"], verbs: ["list"] };
  write("nobody", readFileSync(await cluster.user("nobody", {})));
  write("tenant", readFileSync(await cluster.user("tenant", { openshift: [templates] })));
  write("vm.yaml", "kind: VirtualMachine\n");
  write("tabs.yaml", "kind: Template\nmetadata:\n\tname: x\n");
  write("homeless.yaml", "kind: Template\nmetadata: { name: app }\n");
  write(
    "unquoted.yaml",
    "kind: Template\nmetadata: { name: app }\nparameters: [{ name: PIN, value: 987654 }]\n",
  );
});

const using = (kubeconfig, args = {}, context = undefined) => ({ args, login: { kubeconfig, context } });

async function expectAdvice({ args, login }, advice) {
  const output = await refusal(new PropagationStack(cluster, args, login).preview());
  expect(output).toContain(advice);
  expect(output).not.toMatch(/\n\s+at |expired-marker|987654/i);
  expect(output.split("\n").length).toBeLessThan(5);
}

test.each([
  [
    "a misspelt key",
    using("admin", { namespace: ["a"] }),
    "templatePropagation.namespace: unknown key. Did you mean namespaces?",
  ],
  ["no cluster", using(undefined), "~/.kube/config does not exist. Run `oc login`"],
  ["a missing kubeconfig", using("~/nowhere"), "cluster.kubeconfig: ~/nowhere does not exist"],
  ["a wrong context", using("admin", {}, "prod"), '"prod" is not in the kubeconfig. Use one of: admin.'],
  ["an expired login", using("expired"), "it may have expired. Run `oc login` again."],
  ["a cluster that is down", using("unreachable"), "Cannot reach the cluster at https://127.0.0.1"],
  ["an unknown certificate", using("untrusted"), "Check the certificate authority in the kubeconfig."],
  ["a cluster that is not OpenShift", using("admin"), "serves no Templates"],
  [
    "rules alone, which need no Template API, on a cluster with no KubeVirt",
    using("admin", { rules: [{ name: "a", set: { hostname: "a" } }] }),
    "serves no VirtualMachines",
  ],
  [
    "missing rights",
    using("nobody"),
    "nobody may not list templates.template.openshift.io in namespace openshift",
  ],
  [
    "a missing file",
    using("admin", { files: ["nope.yaml"] }),
    "templatePropagation.files[0]: nope.yaml does not exist",
  ],
  ["a VM in place of a Template", using("admin", { files: ["vm.yaml"] }), "vm.yaml holds a VirtualMachine"],
  ["tabs in YAML", using("admin", { history: ["tabs.yaml"] }), "tabs.yaml, line 3, column 1: not valid YAML"],
  [
    "a Template with no namespace",
    using("admin", { files: ["homeless.yaml"] }),
    "set templatePropagation.filesNamespace",
  ],
  [
    "an unquoted parameter value",
    using("admin", { files: ["unquoted.yaml"] }),
    "parameters[0].value: it was read as a number",
  ],
])("says how to fix %s", (_mistake, config, advice) => expectAdvice(config, advice));

test("says how to fix a cluster with no KubeVirt, and rights in too few namespaces", async () => {
  await cluster.apply(openCrd("template.openshift.io/v1", "Template"));
  await expectAdvice(using("admin"), "Install OpenShift Virtualization or KubeVirt");
  await expectAdvice(using("tenant"), "may not list virtualmachines.kubevirt.io across the cluster");
});
