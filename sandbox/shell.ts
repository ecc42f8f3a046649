// `npm run sandbox [-- COMMAND...]`: a shell, or one command, in the sandbox.
import { PARTS, Sandbox } from "./sandbox.ts";
import { waitForKubernetesPlugin, withSite } from "./session.ts";
import { Unavailable } from "./site.ts";

const WELCOME = `
The sandbox is up, with the stack "sandbox" selected. Leaving this shell stops everything. Try:

  pulumi preview                          pulumi up
  oc get vm,machines -A                   oc edit template linux-server -n openshift
  virsh list                              ansible -i inventory.yaml -m ping new_workers
`;

await withSite(async (site) => {
  await waitForKubernetesPlugin(site);
  console.error("Starting a cluster, a hypervisor and hosts...");
  const sandbox = await Sandbox.start(site);
  const parts = await Promise.all(PARTS.map((part) => sandbox.add(part)));
  parts.forEach(
    (part, index) => part instanceof Unavailable && console.error(`Without ${PARTS[index]}: ${part.message}`),
  );
  const config = Object.assign({}, ...parts.filter((part) => !(part instanceof Unavailable))) as Record<
    string,
    unknown
  >;
  await sandbox.project.configure(config, "sandbox");

  const [command = process.env.SHELL ?? "sh", ...args] = process.argv.slice(2);
  if (process.argv.length === 2) console.error(WELCOME);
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
  if (result.exitCode === undefined) console.error(result.shortMessage);
  return result.exitCode ?? 1;
});
