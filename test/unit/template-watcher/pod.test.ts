import { mkdirSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { resolveConfig } from "../../../components/template-watcher/config/resolve.ts";
import { makePlan } from "../../../components/template-watcher/plan/plan.ts";
import { deploymentSpec } from "../../../components/template-watcher/resources/pod.ts";
import { until } from "../../../sandbox/site.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

it("prunes old history from the volume, and never the state", async () => {
  const volume = site.folder("volume");
  const folders = ["history", "backups", "stacks"].map((name) => join(volume, ".pulumi", name));
  for (const folder of folders) {
    mkdirSync(folder, { recursive: true });
    for (const name of ["new", "old"]) writeFileSync(join(folder, name), "");
    utimesSync(join(folder, "old"), 0, 0);
  }
  const spec = resolveConfig({ image: "shiftyard:test" });
  const { args } = deploymentSpec(spec, makePlan(spec, { assignsPodGroups: true })).template.spec
    .containers[1];
  site.spawn("pruner", args.with(-1, volume));
  await until("the pruning", () => folders.slice(0, 2).every((folder) => readdirSync(folder).length < 2));
  expect(folders.map((folder) => readdirSync(folder))).toEqual([["new"], ["new"], ["new", "old"]]);
});

it.each([
  [undefined, ["--max-running-vms-per-run=100"]],
  [0, ["--max-running-vms-per-run=0"]],
  [250, ["--max-running-vms-per-run=250"]],
])("passes on a maxRunningVmsPerRun of %s as %j", (maxRunningVmsPerRun, flags) => {
  const spec = resolveConfig({ image: "shiftyard:test", maxRunningVmsPerRun });
  const { args } = deploymentSpec(spec, makePlan(spec, { assignsPodGroups: true })).template.spec
    .containers[0];
  expect(args.filter((arg) => arg.includes("per-run"))).toEqual(flags);
});
