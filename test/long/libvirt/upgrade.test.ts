// libvirt stacks that a released Shiftyard made, taken over by today's code.
import { expect, test } from "vitest";
import { prepareBootstrap } from "../../../sandbox/parts/bootstrap-vm.ts";
import { CHECKOUT } from "../../../toolchain/cache.ts";
import { noHypervisor, useLab } from "../../support/libvirt/bootstrap-lab.ts";
import { JOINED } from "../../support/libvirt/bootstrap-samples.ts";
import { idleCluster, playBootstrapGuest } from "../../support/libvirt/idle-guests.ts";
import { hasCommit, install, unpackRelease } from "../../support/releases.ts";
import { saveBackend } from "../../support/save-backend.ts";

const lab = useLab();
const domains = () => lab.hypervisor.virsh("list", "--all");

test.skipIf(noHypervisor).for([
  ["eb75382", ["bootstrapVm"]],
  ["e7205e1", ["bootstrapVm", "libvirtCluster"]],
])(
  "a stack from %s keeps its VMs through an up, and can be destroyed without one",
  { timeout: 20 * 60_000 },
  async ([commit, sections], { skip }) => {
    skip(!hasCommit(commit), `this clone does not have commit ${commit}`);
    const { project, config, playCluster } = await idleCluster(lab);
    const bootstrapVm = await prepareBootstrap(lab.hypervisor, project);
    project.write("install/guest.qcow2", lab.blankImage("1G"));
    const answer = await playBootstrapGuest(lab, bootstrapVm.ipAddress, project.read("keys/core.pub"));
    const all = { bootstrapVm, libvirtCluster: { ...config, deleteJoined: true } };
    await project.configure(Object.fromEntries(sections.map((section) => [section, all[section]])));
    playCluster();
    install(project, await unpackRelease(lab.site, commit));
    await project.up();
    const [made, restore] = [[await domains(), await lab.contents()], saveBackend(lab.site, project)];

    install(project, CHECKOUT);
    const { output } = await project.must("pulumi", "up", "--yes", "--refresh");
    expect(output).not.toMatch(/\d+ (to )?(replace|delete)/);
    expect([await domains(), await lab.contents()]).toEqual(made);
    await project.preview("--expect-no-changes");

    // That up has stored how the guest is asked.
    answer(JOINED);
    const urns = ["HypervisorClaim::bootstrap-claim", "Domain::bootstrap-domain"].flatMap((name) => [
      "--replace",
      `urn:pulumi:test::shiftyard::shiftyard:index:BootstrapVm$pulumi-nodejs:dynamic/shiftyard:${name}`,
    ]);
    expect(await project.refused("up", "--yes", "--skip-preview", ...urns)).toContain(
      "will not replace test-bootstrap: masters have joined",
    );
    expect([await domains(), await lab.contents()]).toEqual(made);

    restore();
    await project.destroy();
    expect([
      await lab.contents(),
      (await lab.hypervisor.virsh("net-list", "--all", "--name")).trim(),
    ]).toEqual([[], "default"]);
  },
);
