import { VMS } from "../../components/template-propagation/vm/kinds.ts";
import { DOMAIN } from "../../components/template-propagation/vm/model/model.ts";
import { getAt } from "../../components/template-propagation/vm/model/tree.ts";
import { importedVm } from "../kubevirt/samples.ts";
import { until } from "../site.ts";
import { type Demo, PREVIEW, UP } from "./demo.ts";

const EFI = { firmware: { bootloader: { efi: { secureBoot: false } } } };

const RULE = `
rules:
  - name: machine-type
    where: { domain.machine.type: pc-q35-rhel8* }
    set: { domain.machine.type: pc-q35-rhel9.6.0 }
    allow: [machineType]
rollout: { soakSeconds: 1 } # these guests boot at once`;

const ALLOW_EFI = `
allow: [firmware]
rollout: { restart: ifRequired, timeoutSeconds: 5 }`;

export async function showTemplates(demo: Demo): Promise<void> {
  await demo.start("templatePropagation");
  await demo.sandbox.cluster.apply(importedVm("erp/ledger"));
  await demo.step(
    "Five VMs were made from one Template, and one was imported. The owner gave db-1 and db-2 8Gi.",
    ["shiftyard", "status", "--kubeconfig", "sandbox.kubeconfig"],
    { only: [/^VM |^\S+\/\S+ /] },
  );
  await demo.useStack("fleet", "templatePropagation");
  await demo.step("A stack records a base on each of the five, which is what its Template says today.", UP, {
    only: [/^Done/],
  });
  await demo.step(
    "Now the Template gets more memory and EFI. On its own, that reaches no VM that exists.",
    patchTemplate(demo, "4Gi-and-efi.json", { "memory/guest": "4Gi", ...EFI }),
  );
  await demo.configure("A rule in the stack's config moves any VM off an old machine type.", RULE);
  await demo.step(
    "The plan shows what will change (~), what is too risky (!), and what owners keep (=).",
    PREVIEW,
    {
      only: [/to update/],
    },
  );
  await demo.step(
    "Apply it. Running guests get the memory live, and one of them, the canary, goes first.",
    UP,
    {
      only: [/canary: |is healthy|batch \d/, /^Done/],
    },
  );
}

export async function showWatcher(demo: Demo): Promise<void> {
  await demo.useStack("fleet", "templatePropagation");
  const watch = ["shiftyard", "watch", "--stack", "fleet", "--port", "0"];
  demo.transcript.paragraph("Start it on the stack that looks after the Template.");
  demo.transcript.input(`$ ${watch.join(" ")} &`);
  const { running, output } = demo.launch(watch);
  const runs = () => output().split("run finished").length - 1;
  try {
    await until("the watcher's first run", () => runs() > 0);
    await demo.step(
      "Give the Template a second socket.",
      patchTemplate(demo, "sockets.json", { "cpu/sockets": 2 }),
    );
    await until("the Template's VMs to have it", async () => {
      const vms = await demo.sandbox.cluster.api.list(VMS);
      return runs() > 1 && vms.every(({ spec }) => getAt(spec, [...DOMAIN.slice(1), "cpu", "sockets"]) === 2);
    });
    await demo.step("Nobody ran Pulumi, and each of its VMs has it.", ["oc", "get", "vm", "-A"]);
  } finally {
    running.kill("SIGTERM");
    await running;
  }
}

export async function showRollback(demo: Demo): Promise<void> {
  await demo.useStack("fleet", "templatePropagation");
  if (!demo.shown.has("templates")) {
    // The VMs need their bases before the Template changes.
    await demo.runUnseen(UP);
    await demo.step("The Template of five VMs moves to EFI.", patchTemplate(demo, "efi.json", EFI));
  }
  await demo.configure(
    "These guests cannot boot under EFI. Someone allows the change anyway, and the restarts for it.",
    ALLOW_EFI,
  );
  await demo.run(UP, {
    failsWith: /was rolled back/,
    only: [/\.\.\. .*canary: /, /^error: |still waiting, because/],
  });
  await demo.step(
    "No later run gives EFI to a VM until the Template is corrected. This is how far each change got.",
    ["shiftyard", "status", "--stack", "fleet", "--by", "change"],
    { only: [/^RUNNING|^\d/] },
  );
}

/** Writes a patch of the fields of the Template's domain, and gives the command that applies it. */
function patchTemplate({ sandbox }: Demo, file: string, fields: Record<string, unknown>): string[] {
  const patch = Object.entries(fields).map(([field, value]) => ({
    op: "add",
    path: `/objects/0/${DOMAIN.join("/")}/${field}`,
    value,
  }));
  sandbox.project.write(file, JSON.stringify(patch));
  return [
    "oc",
    "patch",
    "template",
    "linux-server",
    "-n",
    "openshift",
    "--type",
    "json",
    "--patch-file",
    file,
  ];
}
