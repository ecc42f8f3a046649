// `npm run demo [-- PART...]`: the components, through the real engine, in the sandbox.
import { hasKubernetesPlugin } from "../../toolchain/pulumi.ts";
import { Sandbox } from "../sandbox.ts";
import { waitForKubernetesPlugin, withSite } from "../session.ts";
import { Demo, heading } from "./demo.ts";
import { showLibvirt } from "./libvirt.ts";
import { showRules } from "./rules.ts";
import { showRollback, showTemplates, showWatcher } from "./templates.ts";
import { showPools, showWorkers } from "./workers.ts";

// What needs the Kubernetes plugin comes last, since a first run may have to compile that.
const PARTS = [
  { name: "templates", show: showTemplates },
  { name: "watcher", show: showWatcher },
  { name: "rules", show: showRules },
  { name: "rollback", show: showRollback },
  { name: "libvirt", show: showLibvirt },
  { name: "pools", show: showPools, needsPlugin: true },
  { name: "workers", show: showWorkers, needsPlugin: true },
];

const asked = process.argv.slice(2);
const names = PARTS.map(({ name }) => name);
const unknown = asked.find((name) => !names.includes(name));
if (unknown !== undefined) {
  console.error(`The demo has no part "${unknown}". Use ${names.join(", ")}, or none for all.`);
  process.exit(2);
}

await withSite(async (site) => {
  console.log(
    "Starting a Kubernetes API server on loopback. KubeVirt and the Machine API are simulated on it.",
  );
  const demo = new Demo(await Sandbox.start(site));
  const chosen = PARTS.filter(({ name }) => asked.length === 0 || asked.includes(name));
  // A first run has packages to install and a guest to build. The part itself reports any error.
  if (chosen.some(({ name }) => name === "libvirt")) demo.start("libvirtCluster").catch(() => undefined);
  for (const [index, { show, needsPlugin }] of chosen.entries()) {
    if (needsPlugin && !hasKubernetesPlugin()) {
      const remaining = chosen.slice(index).map(({ name }) => name);
      heading(`What remains: ${remaining.join(", ")}`);
      console.log(
        `That has to wait for a compile. To see it later, run \`npm run demo -- ${remaining.join(" ")}\`.`,
      );
      await waitForKubernetesPlugin(site);
    }
    await show(demo);
  }
  heading("That was Shiftyard");
  if (demo.skipped.length > 0) console.log(`Skipped on this machine: ${demo.skipped.join(", ")}.`);
  console.log("Cleaning up. To try things yourself, run `npm run sandbox`.");
  return 0;
});
