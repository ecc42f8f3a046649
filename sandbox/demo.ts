// `npm run demo`: all three components and the watcher, through the real engine, in the sandbox.
import { styleText } from "node:util";
import { quote } from "shlex";
import { VMS } from "../components/template-propagation/kinds.ts";
import { DOMAIN } from "../components/template-propagation/merge/model/model.ts";
import { getAt } from "../components/template-propagation/merge/model/tree.ts";
import { type Part, Sandbox } from "./sandbox.ts";
import { withSite } from "./session.ts";
import { Unavailable, until } from "./site.ts";

const PREVIEW = ["pulumi", "preview", "--suppress-progress", "--suppress-outputs"];
const UP = ["pulumi", "up", "--yes", "--skip-preview", "--suppress-progress"];
const DESTROY = ["pulumi", "destroy", "--yes", "--skip-preview", "--suppress-progress", "--suppress-outputs"];
const ON_TERMINAL = { stdout: "inherit", stderr: "inherit", all: false } as const;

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

class Demo {
  readonly #sandbox: Sandbox;
  readonly skipped: string[] = [];

  constructor(sandbox: Sandbox) {
    this.#sandbox = sandbox;
  }

  async templates(): Promise<void> {
    if (
      !(await this.#begin(
        "templatePropagation",
        "templates",
        "Template changes reach the VMs made from them",
      ))
    )
      return;
    await this.#step("Five VMs come from one Template. The owner of the two databases has given them 8Gi.", [
      "oc",
      "get",
      "vm",
      "-A",
    ]);
    await this.#step("The first run adopts them: it notes on each VM what the Template says today.", [
      ...UP,
      "--suppress-outputs",
    ]);
    const efi = { bootloader: { efi: { secureBoot: false } } };
    await this.#step(
      "Now the Template gets more memory, a random number generator and EFI.",
      patchTemplate({ "memory/guest": "4Gi", "devices/rng": {}, firmware: efi }),
    );
    await this.#step(
      "The preview shows what each VM would get, what its owner keeps, and what is too risky.",
      PREVIEW,
    );
    await this.#step("Apply it: one running VM first, as a canary, and then the rest.", UP);
    await this.#step("The databases have kept their memory.", ["oc", "get", "vm", "-A"]);
  }

  async bootstrap(): Promise<void> {
    if (!(await this.#begin("bootstrapVm", "lab", "The installer's bootstrap VM, on real libvirt"))) return;
    await this.#step(
      "The preview checks the hypervisor, image and Ignition file. It warns, as this guest is tiny.",
      PREVIEW,
    );
    await this.#step("Boot the guest, and follow its stages until masters may start.", UP);
    await this.#step("It is an ordinary libvirt domain.", ["virsh", "list"]);
    await this.#step("Destroy removes the domain and its volumes.", DESTROY);
  }

  async workers(plugin: Promise<void>): Promise<void> {
    if (!(await this.#begin("rhelWorkers", "workers", "RHEL workers from the cluster's MachineSets"))) return;
    const notice = setTimeout(
      () => console.log("This part needs the Kubernetes plugin, which is still compiling."),
      1000,
    );
    await plugin.finally(() => clearTimeout(notice));
    await this.#step("The preview says which MachineSets are cloned, and why the others are not.", PREVIEW);
    await this.#step("Clone them, wait for their Machines, and reach each host through the bastion.", [
      ...UP,
      "--suppress-outputs",
    ]);
    await this.#step("Ansible takes it from here, with the inventory that was written.", [
      "ansible",
      "-i",
      "inventory.yaml",
      "-m",
      "ping",
      "new_workers",
    ]);
  }

  async watcher(): Promise<void> {
    const { project, cluster } = this.#sandbox;
    heading("The watcher follows Templates as they change");
    const watch = ["shiftyard", "watch", "--stack", "templates", "--port", "0"];
    announce("Start it on the stack from the first part.", watch);
    const watcher = project.start("shiftyard", watch.slice(1));
    let log = "";
    watcher.all?.on("data", (chunk: Buffer) => {
      log += chunk.toString();
      process.stdout.write(chunk);
    });
    const runs = () => log.split(RUN_FINISHED).length - 1;
    await until("the watcher's first run", () => runs() > 0);
    await this.#step("Give the Template a second socket.", patchTemplate({ "cpu/sockets": 2 }));
    await until("every VM to have it", async () => {
      const vms = await cluster.api.list(VMS);
      return runs() > 1 && vms.every(({ spec }) => getAt(spec, [...DOMAIN.slice(1), "cpu", "sockets"]) === 2);
    });
    await this.#step("Nobody ran Pulumi, and every VM has it.", ["oc", "get", "vm", "-A"]);
    watcher.kill("SIGTERM");
    await watcher;
  }

  async #begin(part: Part, stack: string, title: string): Promise<boolean> {
    heading(title);
    const config = await this.#sandbox.add(part);
    if (config instanceof Unavailable) {
      console.log(`This machine cannot run this part: ${config.message}`);
      this.skipped.push(part);
      return false;
    }
    await this.#sandbox.project.configure(config, stack);
    return true;
  }

  async #step(sentence: string, command: string[]): Promise<void> {
    announce(sentence, command);
    const [program = "", ...args] = command;
    const result = await this.#sandbox.project.start(program, args, ON_TERMINAL);
    if (result.exitCode !== 0) throw new Error(`The demo stops here, because ${program} failed.`);
  }
}

const RUN_FINISHED = "run finished";

function heading(title: string): void {
  console.log(`\n${styleText("bold", `==== ${title} ====`)}`);
}

function announce(sentence: string, command: string[]): void {
  console.log(`\n${styleText("cyan", sentence)}\n${styleText("dim", `$ ${command.map(quote).join(" ")}`)}`);
}

await withSite(async (site, plugin) => {
  console.log(
    "Starting a Kubernetes API server on loopback. KubeVirt and the Machine API are simulated on it.",
  );
  const demo = new Demo(await Sandbox.start(site));
  await demo.templates();
  await demo.bootstrap();
  await demo.workers(plugin);
  await demo.watcher();
  heading("That was Shiftyard");
  if (demo.skipped.length > 0) console.log(`Skipped on this machine: ${demo.skipped.join(", ")}.`);
  console.log("Cleaning up. To try things yourself, run `npm run sandbox`.");
  return 0;
});
