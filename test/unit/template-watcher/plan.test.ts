import { expect, it } from "vitest";
import { parseDocuments } from "../../../components/platform/yaml.ts";
import { resolveConfig } from "../../../components/template-watcher/config/resolve.ts";
import { makePlan } from "../../../components/template-watcher/plan/plan.ts";

const planOf = (propagation) =>
  makePlan(resolveConfig({ image: "shiftyard:test", propagation }), { assignsPodGroups: true });
const rights = (propagation) =>
  Object.fromEntries(
    planOf(propagation).roles.map(({ namespace = "*", rules }) => [
      namespace,
      rules.map(({ resources, verbs }) => `${resources} ${verbs}`),
    ]),
  );
const ON_VMS = ["virtualmachines get,list,watch,patch", "virtualmachineinstances get", "events create"];

it("may patch VMs everywhere by default, and restart none", () => {
  expect(rights({})).toEqual({
    openshift: ["templates list,watch"],
    "*": ["templates list", ...ON_VMS, "kubevirts list", "nodes list"],
    shiftyard: ["leases get,patch"],
  });
});

it("has no right across the cluster when its Templates or VMs are confined", () => {
  expect(rights({ namespaces: ["team-a"] })).toEqual({
    "team-a": ["templates list,watch", ...ON_VMS],
    openshift: ["templates list"],
    shiftyard: ["leases get,patch"],
  });
  expect(Object.keys(rights({ vms: { namespaces: ["team-b"] } }))).toEqual([
    "openshift",
    "team-b",
    "shiftyard",
  ]);
});

it("may read KubeVirt's settings and the Nodes whenever it has a ClusterRole", () => {
  expect(rights({ instancetypes: {}, vms: { namespaces: ["team-b"] } })["*"]).toEqual(
    expect.arrayContaining(["kubevirts list", "nodes list"]),
  );
});

it("may restart VMs only if the rollout does", () => {
  expect(rights({ rollout: { restart: "ifRequired" } })["*"]).toContain("virtualmachines/restart update");
});

it.each([
  ["its namespaces", { namespaces: ["team-a"] }, {}, ["team-a"]],
  [
    "its namespaces that are in scope",
    { namespaces: ["team-a", "other"] },
    { namespaces: ["team-a", "b"] },
    ["team-a"],
  ],
  [
    "what its Templates reach",
    { templates: ["team-a/app"] },
    { namespaces: ["team-a", "openshift"] },
    ["team-a"],
  ],
  ["every namespace, if only a selector narrows it", { selector: "ring=0" }, {}, ["*"]],
  ["no namespace, if it says never", { namespaces: ["team-a"], restart: "never" }, {}, []],
])("a policy lets it restart VMs in %s", (_where, policy, section, expected) => {
  const granted = Object.entries(rights({ ...section, policies: [{ restart: "ifRequired", ...policy }] }));
  const where = granted.filter(([, rules]) => rules.includes("virtualmachines/restart update"));
  expect(where.map(([namespace]) => namespace)).toEqual(expected);
});

it("keeps users' text as text in the stack file", () => {
  const propagation = { namespaces: ["no", "010"], names: ["8.10", "$(HOME)", "a: b\n- c"] };
  expect(parseDocuments(planOf(propagation).stackFile, "stack file")).toEqual([
    { config: { "shiftyard:templatePropagation": propagation } },
  ]);
});
