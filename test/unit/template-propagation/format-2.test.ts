import { expect, test } from "vitest";
import { digest } from "../../../components/platform/json.ts";
import { resolveConfig } from "../../../components/template-propagation/config/resolve.ts";
import {
  pinOf,
  withPinsSettled,
} from "../../../components/template-propagation/sources/instancetypes/pins.ts";
import { childKey } from "../../../components/template-propagation/plan/files/applied-templates.ts";
import { createCleanupProvider } from "../../../components/template-propagation/resources/cleanup-provider.ts";
import { versionedSettings } from "../../../components/template-propagation/plan/plan.ts";
import { recall } from "../../../components/template-propagation/plan/memory.ts";
import memoryProvider from "../../../components/template-propagation/resources/memory.ts";
import { pack } from "../../../components/template-propagation/plan/packing.ts";
import { checkRollouts } from "../../../components/template-propagation/resources/rollout-props.ts";
import { createRolloutProvider } from "../../../components/template-propagation/resources/rollout-provider.ts";
import { readChangeRecord } from "../../../components/template-propagation/rollout/change-record.ts";
import { Linker } from "../../../components/template-propagation/sources/templates/links.ts";
import saved from "../../fixtures/format-2/template-propagation.json";
import { ALL_HOLDS, domainOf, edit, propagate } from "../../support/template-propagation/merging.ts";

const { state, template, earlierTemplate, vms } = saved;
const CLAIM = "claim-VirtualMachineTemplate/team-a/native";

const KINDS = {
  // A renamed stack offers another owner name.
  memory: [memoryProvider, ({ kept }) => ({ offered: { ...kept, templates: pack({}), owner: "a/b/c" } })],
  claim: [createCleanupProvider(), (inputs) => inputs],
  rollout: [createRolloutProvider(), (inputs) => ({ ...inputs, order: "" })],
};

test.each(Object.keys(state))("the stored %s opens whole, and shows no change", async (role) => {
  const { id, inputs, outputs } = state[role];
  const [provider, sameAgain] = KINDS[role.split("-")[0]];
  const checked = await provider.check(inputs, sameAgain(inputs));
  expect(checked).toEqual({ inputs });
  expect(await provider.diff(id, outputs, checked.inputs)).toEqual({ changes: false });
  expect(await provider.read(id, outputs)).toEqual({ id, props: outputs });
});

test("a stored memory keeps the name under which the stack applied its files", () => {
  expect(recall(state.memory.outputs.kept, "shiftyard/renamed/templates").owner).toBe(
    "shiftyard/test/templates",
  );
});

test("a stored claim keeps its kind, and finds VMs by its overriding link and its reach", () => {
  const { rules, template: key } = state[CLAIM].outputs;
  expect(`claim-${childKey(state[CLAIM].outputs)}`).toBe(CLAIM);
  const vm = { name: "old", namespace: "team-b", labels: { app: "old", "vm.kubevirt.io/template": "other" } };
  expect(new Linker([key], { ...rules, vmNamespaces: [] }).resolve(vm)).toMatchObject({ template: key });
});

test("a stored failure fails the run in which it happened, and no later one", () => {
  const { failure } = state["rollout-team-a/native"].outputs;
  expect(checkRollouts([failure], failure.runId)[0].message).toContain("over quota");
  expect(checkRollouts([failure], "a-later-run")).toEqual([]);
});

test("a stored record of changes is read whole", () => {
  const record = readChangeRecord(vms.web.metadata);
  expect(record).toEqual(JSON.parse(vms.web.metadata.annotations["shiftyard/changes"]).changes);
  expect(record).toMatchObject([
    { stack: "shiftyard/test/templates", path: "domain.memory.guest", from: "2Gi", to: "4Gi" },
  ]);
});

test("stored owner fields outlast a Template that goes back", () => {
  const domain = domainOf(propagate(vms.web, earlierTemplate, { allow: ALL_HOLDS }).vm);
  expect([domain.devices.rng, domain.cpu.cores, domain.memory.guest]).toEqual([{}, 2, "2Gi"]);
});

test("after a restore that is stored as seen, an older value is the owner's edit", () => {
  const edited = edit(vms.db, ({ domain }) => (domain.memory.guest = "2Gi"));
  const { vm, warnings } = propagate(edited, template, { history: [earlierTemplate] });
  expect([domainOf(vm).memory.guest, warnings]).toEqual(["2Gi", []]);
});

test("a stored revision is known to be Shiftyard's, also once KubeVirt keeps pins in the status", () => {
  const { name, kind, revisionName } = vms.sized.spec.instancetype;
  const instancetypeRef = { name, kind, controllerRevisionRef: { name: revisionName } };
  const upgraded = { ...vms.sized, status: { instancetypeRef } };
  expect(pinOf(upgraded, "instancetype")).toEqual({ name: revisionName, chosenByOwner: false });
  expect(withPinsSettled(upgraded, undefined)).toEqual({
    metadata: { annotations: { "shiftyard/revisions": null } },
    spec: { instancetype: { revisionName: null } },
  });
});

// A plan file holds a digest of these. A new setting with a default would make every saved plan stale.
test.each([
  [{}, "708024657ce8e7a0"],
  [
    {
      instancetypes: {},
      policies: [{ namespaces: ["x"], allow: ["tpm"] }],
      links: [{ selector: "a=b", template: "a/b" }],
      rollout: { restart: "ifRequired" },
    },
    "e36b4a186fabf669",
  ],
])("the settings %j resolve as they did for a saved plan of format 2", (config, expected) => {
  const spec = resolveConfig("templates", { namespaces: ["a"], ...config });
  expect(digest(versionedSettings(spec))).toBe(expected);
});
