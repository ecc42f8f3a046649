// `npm run sandbox [-- COMMAND...]`: a shell, or one command, in the sandbox.
import { join } from "node:path";
import { CHECKOUT, run } from "../toolchain/cache.ts";
import { hasKubernetesPlugin } from "../toolchain/pulumi.ts";
import { addShop } from "./kubevirt/shop.ts";
import { type Part, PARTS, type Sandbox } from "./sandbox.ts";
import { startSandbox, withSite } from "./session.ts";
import { type Site, Unavailable } from "./site.ts";

const WELCOME = `
The sandbox is up, with the stack "sandbox" selected. Stack files are in stacks/, in this folder.
Leaving this shell stops everything, and removes the folder. Try:

  shiftyard status --stack sandbox        shiftyard plan --stack sandbox
  pulumi preview                          pulumi up
  oc get vm,machines -A                   oc edit template linux-server -n openshift
  virsh list                              ansible -i inventory.yaml -m ping new_workers
`;

const LAB = `The stack "lab" installs a cluster of three masters and a worker on libvirt, in a few minutes:

  pulumi up --stack lab                   oc get nodes --kubeconfig lab.kubeconfig
`;

const COMPILING = `Pulumi's Kubernetes plugin is being compiled, once, which takes 6 to 16 minutes on two cores.
The stack "sandbox" waits for it. A stack with only templatePropagation or libvirt does not.
`;

await withSite(async (site) => {
  console.error("Starting a cluster, a hypervisor and hosts...");
  const sandbox = await startSandbox(site);
  const [config, lab] = await Promise.all([
    startParts(sandbox, PARTS),
    startParts(sandbox, ["libvirtCluster"]),
  ]);
  await addShop(sandbox.cluster);
  if (lab.libvirtCluster) await sandbox.project.configure(lab, "lab");
  // The stack that is created last is selected.
  await sandbox.project.configure(config, "sandbox");

  const [command = process.env.SHELL ?? "sh", ...args] = process.argv.slice(2);
  if (process.argv.length === 2) console.error(lab.libvirtCluster ? `${WELCOME}\n${LAB}` : WELCOME);
  if (!hasKubernetesPlugin()) compilePluginMeanwhile(site);
  // From here on, Ctrl-C is for what runs in the shell.
  process.removeAllListeners("SIGINT").on("SIGINT", () => undefined);
  sandbox.project.env.PS1 = "(sandbox) $ ";
  sandbox.project.write("../home/.bashrc", 'PS1="(sandbox) \\$ "\n');
  const result = await sandbox.project.start(command, args, {
    stdin: "inherit",
    stdout: "inherit",
    stderr: "inherit",
    all: false,
  });
  if (result.exitCode === undefined && !result.isCanceled) console.error(result.shortMessage);
  return result.exitCode ?? 1;
});

/** Gives the config of the parts that this machine can run, and says why it cannot run the others. */
async function startParts(sandbox: Sandbox, parts: readonly Part[]): Promise<Record<string, unknown>> {
  const config = {};
  for (const [index, started] of (await Promise.all(parts.map((part) => sandbox.add(part)))).entries()) {
    if (started instanceof Unavailable) console.error(`Without ${parts[index]}: ${started.message}`);
    else Object.assign(config, started);
  }
  return config;
}

/** In a process of its own, so that its progress stays out of the shell. A Pulumi that waits for it shows that. */
function compilePluginMeanwhile(site: Site): void {
  console.error(COMPILING);
  const install = [join(CHECKOUT, "toolchain/install.ts"), "kubernetes-plugin"];
  site
    .starting(run(process.execPath, install, { signal: site.signal }))
    .catch((error: unknown) => site.signal.aborted || console.error(String(error)));
}
