import { createRequire } from "node:module";
import { expect, it } from "vitest";
import { canonical } from "../../../components/platform/json.ts";
import { resolveConfig } from "../../../components/template-watcher/config/resolve.ts";
import { makePlan } from "../../../components/template-watcher/plan/plan.ts";
import { deploymentSpec } from "../../../components/template-watcher/resources/pod.ts";
import saved from "../../fixtures/format-1/template-watcher.json";

const stored = (type) => saved.resources.filter((resource) => resource.type.endsWith(type));

/** Runs the stored line, as Pulumi's provider host does. */
function providerOf({ outputs }) {
  const exports = {};
  new Function("exports", "require", outputs.__provider)(exports, createRequire(import.meta.url));
  return exports.handler();
}

it.each([
  ["WatcherMemory", ({ kept }) => ({ offered: { cluster: kept.cluster } })],
  ["WatcherGuard", (inputs) => inputs],
])("opens a stored %s whole, and shows no change", async (type, sameAgain) => {
  const [resource] = stored(type);
  const { id, inputs, outputs } = resource;
  const provider = providerOf(resource);
  const checked = await provider.check(inputs, { ...sameAgain(inputs), __provider: inputs.__provider });
  expect(checked).toEqual({ inputs });
  expect(await provider.diff(id, outputs, checked.inputs)).toEqual({ changes: false });
});

it("gives a stored config the same stack file, pod and roles, but for the caps on Pulumi's logs and on a run, and what restarts and plans look at", () => {
  // Pulumi hands config to a program with its keys sorted.
  const spec = resolveConfig(JSON.parse(canonical(saved.config)));
  const plan = makePlan(spec, { assignsPodGroups: true });
  expect(plan.stackFile).toBe(stored(":ConfigMap")[0].inputs.data["stack.yaml"]);
  // The stored inputs have the memory limit in its canonical spelling.
  const deployment = JSON.parse(JSON.stringify(deploymentSpec(spec, plan)).replace("2048Mi", "2Gi"));
  const released = structuredClone(stored(":Deployment")[0].inputs.spec);
  released.template.spec.containers[0].env.push({ name: "PULUMI_LOG_ROTATION_MAX_TOTAL_MB", value: "20" });
  released.template.spec.containers[0].args.splice(6, 0, "--max-running-vms-per-run=100");
  expect(deployment).toEqual(released);
  const added = [
    ["policy", "poddisruptionbudgets"],
    ["kubevirt.io", "virtualmachineinstancemigrations"],
    ["export.kubevirt.io", "virtualmachineexports"],
  ].map(([group, resource]) => ({ apiGroups: [group], resources: [resource], verbs: ["list"] }));
  const roles = stored("Role").map(({ inputs }) => ({
    namespace: inputs.metadata.namespace,
    rules: inputs.rules.flatMap((rule) => [rule, ...(rule.resources[0].endsWith("/restart") ? added : [])]),
  }));
  roles
    .find(({ namespace }) => !namespace)
    .rules.push(
      { apiGroups: ["kubevirt.io"], resources: ["kubevirts"], verbs: ["list"] },
      { apiGroups: [""], resources: ["nodes"], verbs: ["list"] },
    );
  expect(new Set(plan.roles)).toEqual(new Set(roles));
});
