import { mkdirSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { parseDocuments } from "../../../components/platform/yaml.ts";
import { deploymentSpec, stackFile } from "../../../components/template-watcher/pod.ts";
import { grantsOf } from "../../../components/template-watcher/rights.ts";
import { templateWatcherSchema } from "../../../components/template-watcher/config/schema.ts";
import { until } from "../../../sandbox/site.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();
const specOf = (propagation = {}) => templateWatcherSchema.parse({ image: "shiftyard:test", propagation });
const rights = (propagation) =>
  Object.fromEntries(
    grantsOf(specOf(propagation)).map(({ namespace = "*", rules }) => [
      namespace,
      rules.map(({ resources, verbs }) => `${resources} ${verbs}`),
    ]),
  );
const ON_VMS = ["virtualmachines get,list,watch,patch", "virtualmachineinstances get", "events create"];

it("may patch VMs everywhere by default, and restart none", () => {
  expect(rights({})).toEqual({
    openshift: ["templates list,watch"],
    "*": ["templates list", ...ON_VMS],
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

it("may restart VMs only if the rollout does", () => {
  expect(rights({ rollout: { restart: "ifRequired" } })["*"]).toContain("virtualmachines/restart update");
});

it("refuses files, which a watcher may not apply", () => {
  expect(() => rights({ files: ["app.yaml"] })).toThrow("templateWatcher.propagation.files: must be empty.");
});

it("keeps users' text as text in the stack file", () => {
  const propagation = { namespaces: ["no", "010"], names: ["8.10", "$(HOME)", "a: b\n- c"] };
  expect(parseDocuments(stackFile(specOf(propagation)), "stack file")).toEqual([
    { config: { "shiftyard:templatePropagation": propagation } },
  ]);
});

it("prunes old history from the volume, and never the state", async () => {
  const volume = site.folder("volume");
  const folders = ["history", "backups", "stacks"].map((name) => join(volume, ".pulumi", name));
  for (const folder of folders) {
    mkdirSync(folder, { recursive: true });
    for (const name of ["new", "old"]) writeFileSync(join(folder, name), "");
    utimesSync(join(folder, "old"), 0, 0);
  }
  const { args } = deploymentSpec(specOf()).template.spec.containers[1];
  site.spawn("pruner", args.with(-1, volume));
  await until("the pruning", () => folders.slice(0, 2).every((folder) => readdirSync(folder).length < 2));
  expect(folders.map((folder) => readdirSync(folder))).toEqual([["new"], ["new"], ["new", "old"]]);
});
