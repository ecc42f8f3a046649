import { VMS } from "../../components/template-propagation/vm/kinds.ts";
import { DOMAIN } from "../../components/template-propagation/vm/model/model.ts";
import { getAt } from "../../components/template-propagation/vm/model/tree.ts";
import { until } from "../site.ts";
import { announce, type Demo, PREVIEW, UP } from "./demo.ts";

const EFI = { bootloader: { efi: { secureBoot: false } } };

export async function showTemplates(demo: Demo): Promise<void> {
  if (
    !(await demo.begin("templatePropagation", "templates", "Template changes reach the VMs made from them"))
  )
    return;
  await demo.step("Five VMs come from one Template. The owner of the two databases has given them 8Gi.", [
    "oc",
    "get",
    "vm",
    "-A",
  ]);
  await demo.step("The first run adopts them: it notes on each VM what the Template says today.", [
    ...UP,
    "--suppress-outputs",
  ]);
  await demo.step(
    "Now the Template gets more memory, a random number generator and EFI.",
    patchTemplate({ "memory/guest": "4Gi", "devices/rng": {}, firmware: EFI }),
  );
  await demo.step(
    "The preview shows what each VM would get, what its owner keeps, and what is too risky.",
    PREVIEW,
  );
  await demo.step(
    "Apply it. No guest is disturbed: those that run get the changes at their next restart.",
    UP,
  );
  await demo.step("The databases have kept their memory.", ["oc", "get", "vm", "-A"]);
}

export async function showWatcher(demo: Demo): Promise<void> {
  const { project, cluster } = demo.sandbox;
  if (!(await demo.begin("templatePropagation", "templates", "The watcher follows Templates as they change")))
    return;
  const watch = ["shiftyard", "watch", "--stack", "templates", "--port", "0"];
  announce("Start it on the stack that looks after the Template.", watch);
  const watcher = project.start("shiftyard", watch.slice(1));
  let log = "";
  watcher.all?.on("data", (chunk: Buffer) => {
    log += chunk.toString();
    process.stdout.write(chunk);
  });
  const runs = () => log.split("run finished").length - 1;
  await until("the watcher's first run", () => runs() > 0);
  await demo.step("Give the Template a second socket.", patchTemplate({ "cpu/sockets": 2 }));
  await until("every VM to have it", async () => {
    const vms = await cluster.api.list(VMS);
    return runs() > 1 && vms.every(({ spec }) => getAt(spec, [...DOMAIN.slice(1), "cpu", "sockets"]) === 2);
  });
  await demo.step("Nobody ran Pulumi, and every VM has it.", ["oc", "get", "vm", "-A"]);
  watcher.kill("SIGTERM");
  await watcher;
}

export async function showRollback(demo: Demo): Promise<void> {
  const { project } = demo.sandbox;
  const config = await demo.start("templatePropagation");
  if (!(await demo.begin("templatePropagation", "templates", "A bad change is caught and rolled back")))
    return;
  // The VMs need their bases, also if this part runs alone.
  await project.up();
  await demo.step(
    "The Template moves to EFI. These guests cannot boot that way.",
    patchTemplate({ firmware: EFI }),
  );
  const rollout = { restart: "ifRequired", timeoutSeconds: 8 };
  await project.configure({ ...config, templatePropagation: { allow: ["firmware"], rollout } }, "templates");
  await demo.step(
    "The stack now allows that, and restarts. The canary's agent does not come back, so it is rolled back.",
    [...UP, "--suppress-outputs"],
    { fails: true },
  );
  await demo.step("The canary runs again, and no run tries that change until the Template is fixed.", [
    "shiftyard",
    "status",
    "--stack",
    "templates",
  ]);
}

function patchTemplate(changes: Record<string, unknown>): string[] {
  const patch = Object.entries(changes).map(([field, value]) => ({
    op: "add",
    path: `/objects/0/${DOMAIN.join("/")}/${field}`,
    value,
  }));
  return [
    "oc",
    "patch",
    "template",
    "linux-server",
    "-n",
    "openshift",
    "--type=json",
    "-p",
    JSON.stringify(patch),
  ];
}
