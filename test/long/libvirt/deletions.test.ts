// Every way that Pulumi has to a deletion, under default settings. Each starts from the same saved state, so that
// one cluster serves them all, and none may touch a VM, a volume, a network or a Node.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { NODES } from "../../../components/libvirt-cluster/api/cluster-api.ts";
import { installFiles, makePki } from "../../../sandbox/hypervisor/cluster-files.ts";
import { startHypervisor } from "../../../sandbox/hypervisor/hypervisor.ts";
import { until } from "../../../sandbox/site.ts";
import { killTree } from "../../support/faults.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { idleCluster } from "../../support/libvirt/idle-guests.ts";
import { saveBackend } from "../../support/save-backend.ts";

const shared = useLab();
const UP = ["up", "--yes", "--skip-preview"];
const DESTROY = ["destroy", "--yes", "--skip-preview"];
const GUARDED = /will not remove test-cluster-/;
const TIMEOUT = { timeout: 45 * 60_000 };

const PROGRAM = `
import { readFileSync } from "node:fs";
import { local } from "@pulumi/command";
import { LibvirtCluster } from "./node_modules/shiftyard/components/libvirt-cluster/index.ts";

const { name, args, aliases, isUnknown } = JSON.parse(readFileSync("program.json", "utf8"));
if (isUnknown) args.installDir = new local.Command("folder", { create: "printf cluster" }).stdout;
if (args) new LibvirtCluster(name, args, { aliases });
`;

async function newStack(lab, settings) {
  const cluster = await idleCluster(lab);
  const { project, config, controlPlane } = cluster;
  const { virsh, poolDir } = lab.hypervisor;
  const setProgram = (changes) =>
    project.write(
      "program.json",
      JSON.stringify({ name: "cluster", args: { ...config, ...settings }, ...changes }),
    );
  project.write("index.ts", PROGRAM);
  setProgram({});
  await project.configure({});
  await virsh("vol-create-as", "default", "theirs.img", "1M");
  const nodes = async () => (await controlPlane.cluster.api.list(NODES)).map(({ metadata }) => metadata.uid);
  const everything = async () => ({
    domains: await virsh("list", "--all"),
    networks: await virsh("net-list", "--all"),
    volumes: readdirSync(poolDir).map((name) => [name, statSync(join(poolDir, name)).birthtimeMs]),
    nodes: await nodes(),
  });

  /** Gives a function that runs `pulumi` from today's state, expects this output, and expects nothing to be lost. */
  async function fromHere() {
    const urns = JSON.parse(await project.state()).deployment.resources.map(({ urn }) => urn);
    const [restore, before] = [saveBackend(lab.site, project), await everything()];
    async function attempt(args, expected, program = {}) {
      restore();
      setProgram(program);
      const { code, output } = await project.run("pulumi", ...args);
      const what = `pulumi ${args.join(" ")} with ${JSON.stringify(program)}:\n${output}`;
      expect(await everything(), what).toEqual(before);
      expect.soft(output, what).not.toMatch(/^\s+at .*:\d+/m);
      if (expected) expect.soft(output, what).toMatch(expected);
      else expect.soft(code, what).toBe(0);
    }
    const urn = (role) => urns.find((each) => each.endsWith(`::cluster-${role}`));
    return { attempt, urn, urns, children: urns.filter((each) => each.includes("LibvirtCluster$")) };
  }

  async function writeNewFiles() {
    const options = {
      pki: await makePki(lab.site.folder("pki")),
      publicKey: project.read("cluster/keys/core.pub"),
      adminToken: "new",
    };
    for (const [path, text] of Object.entries(installFiles(options)))
      project.write(`cluster/${path}`, text, 0o600);
  }
  return { ...cluster, nodes, everything, fromHere, writeNewFiles };
}

const replacing = (urns) => [...UP, ...urns.flatMap((urn) => ["--replace", urn])];
const RENAMED = { name: "renamed", aliases: [{ name: "cluster" }] };

test.skipIf(noHypervisor)("an installed cluster loses nothing", TIMEOUT, async () => {
  const { project, playCluster, fromHere, writeNewFiles } = await newStack(shared);
  playCluster();
  await project.up();
  const { attempt, urn, children } = await fromHere();

  // A refusal ends a run, so only the resources that hold nothing can share one.
  await attempt(replacing([urn("cleanup")]));
  await attempt(replacing(children.filter((each) => !/::cluster-(cleanup|node-)/.test(each))));
  for (const role of ["node-master-0", "node-worker-0"]) await attempt(replacing([urn(role)]), GUARDED);
  await attempt(replacing(children), GUARDED);

  await attempt([...DESTROY, "--target", urn("cleanup")], /--target-dependents|not specified/);
  await attempt([...DESTROY, "--target", urn("node-master-0"), "--target-dependents"], GUARDED);
  await attempt(DESTROY, GUARDED);
  await attempt(UP, GUARDED, { args: null });
  await attempt(UP, undefined, RENAMED);
  await attempt(["up", "--yes"], undefined, { isUnknown: true });

  await writeNewFiles();
  await attempt(UP, /not of the installation that this stack's nodes belong to/);
  await project.must("pulumi", "stack", "rm", "--yes", "--force", "--preserve-config");
  await project.must("pulumi", "stack", "init", "test");
  expect(await project.refused(...UP)).toContain("a stack of the same name has built");
});

test.skipIf(noHypervisor)(
  "deleteJoined loses nothing when Pulumi's dynamic provider is replaced",
  TIMEOUT,
  async () => {
    const lab = { ...shared, hypervisor: await startHypervisor(shared.site), controlPlane: undefined };
    const { project, playCluster, everything, fromHere } = await newStack(lab, { deleteJoined: true });
    playCluster();
    await project.up();
    const [{ attempt, urn, urns }, before] = [await fromHere(), await everything()];
    const BLIND = /cannot tell a replacement from a `destroy`/;
    const provider = urns.find((each) => each.includes("pulumi:providers:pulumi-nodejs"));

    await attempt(replacing([provider, ...["image", "network", "node-master-0"].map(urn)]), BLIND);
    // The old image and network are now pending deletions, which the old provider carries out.
    await project.up();
    expect(await everything()).toEqual(before);
    await attempt(replacing(urns), BLIND);
  },
);

test.skipIf(noHypervisor)(
  "masters that joined after a first up was killed lose nothing, nor does their bootstrap VM",
  TIMEOUT,
  async () => {
    const lab = { ...shared, hypervisor: await startHypervisor(shared.site), controlPlane: undefined };
    const { project, playCluster, nodes, fromHere } = await newStack(lab, {
      readiness: { bootstrapTimeoutSeconds: 1 },
    });
    const STILL_INSTALLING = /Waited \d+ s for the masters to take over/;
    playCluster({ completes: false });
    const killed = project.start("pulumi", UP);
    onTestFinished(() => killTree(killed.pid));
    const mastersRun = async () =>
      (await lab.hypervisor.virsh("list", "--persistent")).match(/master.*running/g)?.length === 3;
    await until("the masters", mastersRun, 600);
    killTree(killed.pid);
    await killed;
    await project.must("pulumi", "cancel", "--yes");
    await until("their Nodes", async () => (await nodes()).length === 3, 120);
    const { attempt, urn, children } = await fromHere();

    await attempt(replacing(["memory", "cleanup", "image", "removal", "network"].map(urn)), STILL_INSTALLING);
    await attempt(replacing([urn("bootstrap")]), /the masters may still need its etcd member/);
    await attempt(replacing(children), GUARDED);
    await attempt([...DESTROY, "--target", urn("bootstrap"), "--target-dependents"], GUARDED);
    await attempt(DESTROY, GUARDED);
    await attempt(UP, GUARDED, { args: null });
    await attempt(UP, STILL_INSTALLING, RENAMED);
    await attempt(UP, STILL_INSTALLING, { isUnknown: true });
  },
);
